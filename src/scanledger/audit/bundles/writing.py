"""Writing a bundle. It holds what the database does, right or wrong: the verifier is the judge."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, ClassVar, NamedTuple
from uuid import UUID

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils import timezone

from approvals.evidence import request_record, send_records
from approvals.models import Request
from receipts import items, ledger, signing, sizes
from receipts.background import about_receipt, receipt_for
from receipts.documents import receipt_document, whole_receipt
from receipts.erasing.steps import count_of
from receipts.evidence import about, saved_as, snapshot, with_approvals
from receipts.models import LedgerEntry, Receipt, Signature, SigningKey
from receipts.proofs import envelopes
from receipts.related.words import sides_in_words
from scanbase.actors import Actor, Conflict
from scanbase.background.work import About, Progress, Work
from scanbase.tables.zipping import Member, gathered, zipped
from scanbase.web.downloads import File, file_name
from scanledger.audit.bundles.layout import (
    ITEMS,
    MANIFEST,
    TAGS,
    ItemLine,
    Manifest,
    PackManifest,
    request_files,
    side_files,
)
from scanledger.audit.bundles.ledger_files import Follower, ledger_files
from scanledger.audit.sentences import told

_encode = msgspec.json.encode


class Bundle(Work):
    kind: ClassVar[str] = "bundle.receipt"

    receipt_id: UUID

    def about(self, actor: Actor) -> About:
        return about_receipt("Bundle of", receipt_for(actor, self.receipt_id))

    def run(self, actor: Actor, progress: Progress) -> File:
        receipt = receipt_for(actor, self.receipt_id)
        progress.total = sum(one.requested for one in sizes.with_sides([receipt]))
        name = file_name(receipt.title, str(receipt.public_id)[:8], "bundle")
        return File(f"{name}.zip", "application/zip", bundle(actor, receipt, progress))


class Contents(NamedTuple):
    members: Iterator[Member]
    large: list[str]  # The names of those that may pass 2 GB.


def bundle(actor: Actor, receipt: Receipt, progress: Progress | None = None) -> Iterator[bytes]:
    actor.require("receipts.read")
    key = signing.current()
    ledger.note(actor, "bundle.exported", receipt.subject)
    members, large = contents(receipt, key, Follower(), progress or Progress())
    return zipped(members, large=large)


def contents(
    receipt: Receipt, key: Ed25519PrivateKey, follower: Follower, progress: Progress
) -> Contents:
    """What can still change is read now. The items are read as the zip is sent."""
    with snapshot():
        receipt = Receipt.objects.get(pk=receipt.pk)
        steps = count_of(receipt.subject)
        own = Request.objects.filter(proposal__receipt=receipt)
        requests = list(
            Request.objects.filter(Q(pk__in=own) | Q(pk__in=own.values("covered_by"))).for_lists()
        )[::-1]
        entries = _entries(receipt, requests)
        members = [
            *_about(receipt),
            *ledger_files(entries, key, follower),
            *chain.from_iterable(map(_request, requests)),
        ]
        with timezone.override("UTC"):
            context = {
                "receipt": receipt,
                "listed": receipt_document(receipt),
                "sides": sides_in_words(whole_receipt(receipt)),
                "requests": requests,
            }
            page = render_to_string(
                "audit/bundle.html", context | {"entries": told(entries), "at": timezone.now()}
            )
    members = [("index.html", [page.encode()]), *members]
    large = {ITEMS: progress.counting(_lines(receipt, receipt.subject, steps))}
    for name, side in receipt.sides.items():
        tool_file, items_file = side_files(name)
        members.append((tool_file, [side.tool_json.encode()]))
        large[items_file] = progress.counting(_lines(side, receipt.subject, steps))
    members += large.items()
    manifest = Manifest(
        receipt=str(receipt.public_id),
        at=timezone.now(),
        requests=[str(one.pk) for one in requests],
        files={},
    )
    return Contents(with_manifest(members, manifest, key), list(large))


def with_manifest(
    members: Iterable[Member], manifest: Manifest | PackManifest, key: Ed25519PrivateKey
) -> Iterator[Member]:
    def hashed(name: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in gathered(pieces):
            digest.update(chunk)
            yield chunk
        manifest.files[name] = digest.hexdigest()

    yield from ((name, hashed(name, pieces)) for name, pieces in members)
    yield MANIFEST, [envelopes.sign(manifest, key).text().encode()]


def _lines(part: Receipt, subject: str, steps: int) -> Iterator[bytes]:
    """`steps` is how many erasures the bundle's entries tell of."""
    yield from (_encode(ItemLine.of(*one)) + b"\n" for one in items.salted(part))
    if count_of(subject) != steps:
        raise Conflict("Values were erased while the bundle was being made. Ask for it again.")


def indented(value: object) -> list[bytes]:
    return [msgspec.json.format(_encode(value)), b"\n"]


def _about(receipt: Receipt) -> Iterator[Member]:
    yield "receipt.json", indented(whole_receipt(receipt))
    yield "contract.json", [receipt.contract_json.encode()]
    yield "tool.json", [receipt.tool_json.encode()]
    signature = Signature.objects.filter(receipt=receipt).first()
    if signature:
        yield "signature.json", [signature.envelope.encode()]
        yield TAGS, [bytes(signature.tags)]
    yield keys_file()


def keys_file() -> Member:
    """Any other key may have been slipped in, and must not ride on this bundle's signature."""
    keys = SigningKey.objects.filter(fingerprint__in=signing.vouched_for()).order_by("pk")
    return "keys.jsonl", [f"{key.introduction}\n".encode() for key in keys]


def _entries(receipt: Receipt, requests: list[Request]) -> list[LedgerEntry]:
    wanted = about(receipt) | Q(subject__in=[request.subject for request in requests])
    wanted |= Q(action="proposal.proposed", body__contains=f'"receipt":"{receipt.public_id}"')
    for version in {request.action_version for request in requests}:
        wanted |= saved_as(f"action:{version.action.name}", version.json)
    return with_approvals(wanted)


def _request(request: Request) -> Iterator[Member]:
    record, sends = request_files(str(request.pk))
    yield record, indented(request_record(request))
    # It is closed once it has been sent.
    spool: IO[bytes] = SpooledTemporaryFile(2**16)  # noqa: SIM115
    for send in send_records(request):
        spool.write(_encode(send) + b"\n")
    yield sends, _read_back(spool)


def _read_back(spool: IO[bytes]) -> Iterator[bytes]:
    with spool:
        spool.seek(0)
        yield from iter(partial(spool.read, 2**16), b"")
