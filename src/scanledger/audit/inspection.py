"""What an integrity check looks at: each entry of the ledger, and whatever that entry speaks of."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django.db.models import CharField, Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat
from django.urls import reverse

from approvals import proofs as request_proofs
from approvals.evidence import request_record, send_records
from approvals.models import ActionVersion, Proposal, Request, Send, Standing
from approvals.models.sends import key_of
from receipts import ledger, signing
from receipts.erasing.steps import count_of
from receipts.evidence import check_storage, evidence_of, snapshot, with_approvals
from receipts.models import EntryText, LedgerEntry, Receipt, SigningKey
from receipts.models.ledger import TEXT_HASH
from receipts.proofs import Broken, envelopes, sha256
from receipts.proofs import packs as pack_proofs
from receipts.proofs import receipt as receipt_proofs
from receipts.proofs.chain import Checkpoint, Entry, Mark
from receipts.proofs.erasures import APPLIED, Erasures
from receipts.proofs.items import Salted
from receipts.proofs.keys import Keyring
from receipts.proofs.receipt import version_name
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import LeaseLost
from scanledger.audit.models import Check, KeptCheckpoint
from scanloop.records.erased import is_erased
from scanloop.records.times import instant
from scanloop.records.values import quote
from scans.findings import history
from scans.models import ContractVersion, FindingChange, PackRun, PackVersion, Run, ToolVersion
from scans.packs.evidence import evidence_of as pack_evidence
from scans.packs.turns import results_of

MAX_FAULTS = 20
# The model of each kind of version, the lookup of what the ledger calls its owner, and the actions
# that add one.
_VERSIONS: dict[str, tuple[Any, str, tuple[str, ...]]] = {
    "tool": (ToolVersion, "tool__name", ("tool.registered", "tool.edited")),
    "action": (ActionVersion, "action__name", ("action.registered", "action.edited")),
    "contract": (ContractVersion, "contract_id", ("contract.saved", "contract.edited")),
    "pack": (PackVersion, "pack_id", ("pack.saved", "pack.edited")),
}


class Inspection:
    """It writes what it finds on `check`, and calls `heartbeat` during long work."""

    def __init__(self, check: Check, heartbeat: Callable[[], None]) -> None:
        self._check = check
        self._heartbeat = heartbeat
        self._keyring = Keyring()
        for key in SigningKey.objects.order_by("pk"):
            with self._noting(url=reverse("keys")):
                if self._keyring.add(key.envelope) != key.fingerprint:
                    raise Broken(
                        f"Signing key {key.fingerprint} is not the key of that fingerprint."
                    )

    @contextmanager
    def _noting(self, about: str = "", url: str | None = None) -> Iterator[None]:
        """What cannot be checked has not passed."""
        try:
            yield
            return
        except Broken as broken:
            text = str(broken)
        except (*DATABASE_LOST, LeaseLost):
            raise
        except Exception as error:
            text = f"It could not be checked. {log_unforeseen(f'check:{self._check.pk}', error)}"
        fault = {"text": f"{about}: {text}" if about else text, "url": url}
        if fault in self._check.faults:
            return
        if len(self._check.faults) < MAX_FAULTS:
            self._check.faults.append(fault)
        else:
            self._check.more_faults += 1

    def entry(self, stored: LedgerEntry) -> None:
        """Give it each in turn."""
        check = self._check
        before = Mark(self._check.entries_done, self._check.last_hash)
        with self._noting(url=f"{reverse('ledger')}?near={stored.number}"):
            entry = stored.line.entry_after(before)
            if any(
                getattr(entry, name) != getattr(stored, name)
                for name in ("at", "actor", "action", "subject")
            ):
                raise Broken(
                    f"Ledger entry {stored.number} was changed: its columns do not say what "
                    "its text does."
                )
        if stored.has_text:
            with self._noting(url=f"{reverse('ledger')}?near={stored.number}"), snapshot():
                _check_text(stored.line.entry(), self._keyring)
        kind, _, name = stored.subject.partition(":")
        if stored.action == APPLIED:
            with self._noting(url=f"{reverse('ledger')}?near={stored.number}"):
                _erasures(Q(pk=stored.pk), self._keyring)
        elif stored.action == "receipt.sealed":
            self._receipt(name, stored.number)
        elif stored.action == "pack_run.sealed":
            url = f"{reverse('ledger')}?about={stored.subject}"
            with self._noting(f"Pack run {name}", url), snapshot():
                _check_pack_run(name, self._keyring)
        elif stored.action in ("proposal.proposed", "standing.proposed"):
            self._request(stored.subject, name)
        elif kind in _VERSIONS and stored.action in _VERSIONS[kind][2]:
            with self._noting(), snapshot():
                _check_version(kind, name, stored.line.entry(), self._keyring)
        elif stored.action.startswith(history.ACTION_PREFIX):
            with self._noting(url=f"{reverse('ledger')}?near={stored.number}"), snapshot():
                _check_finding_change(stored.line.entry(), self._keyring)
        elif stored.action == "key.created" and name not in self._keyring.keys:
            with self._noting(url=reverse("keys")):
                raise Broken(f"The signing key of ledger entry {stored.number} is missing.")
        check.entries_done = stored.number
        check.last_hash = stored.hash

    def _receipt(self, public_id: str, number: int) -> None:
        receipt = None
        with self._noting():
            receipt = Receipt.objects.exclude(sealed_at=None).filter(public_id=public_id).first()
            if not receipt:
                raise Broken(
                    f"Receipt {public_id}, which ledger entry {number} sealed, is missing."
                )
        if receipt:
            with self._noting(
                f"Receipt {public_id} of {quote(receipt.title)}",
                f"{reverse('ledger')}?about={receipt.subject}",
            ):
                self._between_erasures(receipt)
            self._check.items_done = self._check.items_done + receipt.requested
            self._check.items_in_hand = 0

    def _between_erasures(self, receipt: Receipt) -> None:
        """No snapshot could last as long as this may. So it begins again if an erasure came."""
        contract = Run.objects.filter(receipt=receipt).values_list("contract_version__contract")
        subjects = [receipt.subject, *(f"contract:{key}" for (key,) in contract)]
        while True:
            steps = count_of(*subjects)
            try:
                return self._whole(Receipt.objects.get(pk=receipt.pk))
            except Broken:
                if count_of(*subjects) == steps:
                    raise

    def _whole(self, receipt: Receipt) -> None:
        evidence = evidence_of(receipt)
        evidence = replace(evidence, items=self._counted(evidence.items))
        checked = receipt_proofs.check(evidence, self._keyring, self._heartbeat)
        check_storage(receipt)
        _check_run(receipt, evidence.entries)
        self._check.signed += evidence.signature is not None
        self._check.unsigned += evidence.signature is None
        self._check.erased += checked.erased
        self._check.not_replayed += checked.not_replayed

    def _counted(self, items: Iterable[Salted]) -> Iterator[Salted]:
        for count, item in enumerate(items, 1):
            if not count % 100:
                self._check.items_in_hand = count
                self._heartbeat()
            yield item

    def _request(self, subject: str, request_id: str) -> None:
        with (
            self._noting(
                subject.replace(":", " ").capitalize(), f"{reverse('ledger')}?about={subject}"
            ),
            snapshot(),
        ):
            request = Request.objects.filter(pk=request_id).first()
            if not request:
                raise Broken("It is missing.")
            entries = [one.line.entry() for one in with_approvals(Q(subject=subject))]
            request_proofs.check(
                request_record(request),
                list(send_records(request)),
                [entry for entry in entries if entry.subject == subject],
                Erasures(entries, self._keyring),
            )
            _check_listing(request.specific)

    def ending(self) -> None:
        """What the entries alone cannot show: that the ledger is the one that was signed, and that
        it omits nothing.
        """
        vouched_for = signing.vouched_for()
        for name, mark in self._keyring.made_at.items():
            with self._noting(url=reverse("keys")):
                if name not in vouched_for:
                    raise Broken(
                        f"Signing key {name} was not made under this installation's secret key."
                    )
                ledger.check_signed(mark, f"signing key {name[:16]}")
        if self._check.checkpoint:
            with self._noting():
                self._checkpoint(self._check.checkpoint, "the checkpoint that you gave")
        with self._noting(url=reverse("keys")):
            for kept in KeptCheckpoint.objects.order_by("number").iterator():
                self._checkpoint(
                    kept.envelope, f"the checkpoint of {kept.made_at:%Y-%m-%d %H:%M} UTC"
                )
                self._heartbeat()
        for rows, key, action in (
            (Receipt.objects.exclude(sealed_at=None), "public_id", "receipt.sealed"),
            (PackRun.objects.exclude(sealed_at=None), "id", "pack_run.sealed"),
            (Proposal.objects.all(), "id", "proposal.proposed"),
            (Standing.objects.all(), "id", "standing.proposed"),
        ):
            with self._noting():
                _check_recorded(rows, key, action)
        for kind, (model, _, actions) in _VERSIONS.items():
            with self._noting(), snapshot():
                if model.objects.count() > LedgerEntry.objects.filter(action__in=actions).count():
                    article = "an" if kind == "action" else "a"
                    raise Broken(f"A version of {article} {kind} has no entry in the ledger.")

    def _checkpoint(self, text: str, name: str) -> None:
        what = name[0].upper() + name[1:]
        ledger.check_signed(
            envelopes.read(text, what).opened(Checkpoint, self._keyring.keys, what).ledger, name
        )


def _check_run(receipt: Receipt, entries: Iterable[Entry]) -> None:
    """Pages find a receipt by its run."""
    started = next(entry for entry in entries if entry.action == "run.started")
    version = {
        "contract_version__contract": started.detail["contract"],
        "contract_version__json": receipt.contract_json,
    }
    same = {
        "tool__name": receipt.tool_name,
        "tool_version__json": receipt.tool_json,
        "finished_at": receipt.sealed_at,
    }
    if not Run.objects.filter(
        pk=receipt.public_id, receipt=receipt, started_by=receipt.started_by, **version, **same
    ).exists():
        raise Broken(
            f"Its run is missing, or is not the one that ledger entry {started.number} started."
        )


def _check_pack_run(key: str, keyring: Keyring) -> None:
    pack_run = PackRun.objects.filter(pk=key).exclude(sealed_at=None).first()
    if pack_run is None:
        raise Broken("It is missing.")
    signed = pack_proofs.check(pack_evidence(pack_run), keyring)
    stored = (key, str(pack_run.pack_id), instant(pack_run.as_of), pack_run.started_by.username)
    if stored != (signed.id, signed.pack, signed.as_of, signed.started_by):
        raise Broken("It is not the run that was signed.")
    if results_of(pack_run) != signed.parts:
        raise Broken("Its results are not those that were signed.")


def _check_listing(request: Proposal | Standing) -> None:
    """Pages find a request by its tool and title, and a send by its key."""
    receipt = (request if isinstance(request, Proposal) else request.example).receipt
    if (request.title, request.tool_names, request.action_id) != (
        receipt.title,
        receipt.tool_names,
        request.action_version.action_id,
    ):
        raise Broken("Its title, tool or action was changed.")
    for item_id, key in (
        Send.objects.filter(proposal=request.pk).values_list("item_id", "item_key").iterator()
    ):
        if key != key_of(item_id) and not is_erased(item_id):
            raise Broken(f"The send to {quote(item_id)} is filed under another ID.")


def _erasures(wanted: Q, keyring: Keyring) -> Erasures:
    return Erasures([one.line.entry() for one in with_approvals(wanted)], keyring)


def _is_as_recorded(found: str, recorded: str, subject: str, name: str, keyring: Keyring) -> bool:
    """Or else as the erasures of this subject left it."""
    if found == recorded:
        return True
    erasures = _erasures(Q(subject=subject, action=APPLIED), keyring)
    return found == erasures.now(subject, name, recorded)


def _check_text(entry: Entry, keyring: Keyring) -> None:
    if TEXT_HASH not in entry.detail:
        return
    text = EntryText.objects.filter(entry=entry.number).first()
    recorded = entry.detail[TEXT_HASH]
    name = f"entry {entry.number}"
    if not (text and _is_as_recorded(text.hash, recorded, "ledger:", name, keyring)):
        raise Broken(f"The text of ledger entry {entry.number} is not the one that it records.")


def _check_version(kind: str, name: str, entry: Entry, keyring: Keyring) -> None:
    model, lookup, _ = _VERSIONS[kind]
    endings = [f"{kind}.deleted", *([f"{kind}.renamed"] if lookup.endswith("name") else [])]
    later = LedgerEntry.objects.filter(subject=entry.subject, number__gt=entry.number)
    if later.filter(action__in=endings).exists():
        return  # It was never used, and its versions went with it.
    version = model.objects.filter(**{lookup: name}, number=entry.detail["version"]).first()
    recorded = entry.detail["definition_hash"]
    if version is None or not _is_as_recorded(
        sha256(version.json), recorded, entry.subject, version_name(version.number), keyring
    ):
        raise Broken(
            f"Version {entry.detail['version']} of {kind} {name} is not what ledger entry "
            f"{entry.number} records."
        )


def _check_finding_change(entry: Entry, keyring: Keyring) -> None:
    change = FindingChange.objects.filter(pk=entry.detail["change"]).first()
    recorded = entry.detail["text_hash"]
    has_its_text = change and _is_as_recorded(
        history.text_hash(change), recorded, entry.subject, f"change {change.pk}", keyring
    )
    stated = change and (
        history.ACTION_PREFIX + change.kind,
        f"contract:{change.contract_id}",
        change.person and change.person.username,
        history.ledger_detail(change) | {"text_hash": recorded},
    )
    if not has_its_text or stated != (entry.action, entry.subject, entry.actor, entry.detail):
        raise Broken(f"A change to findings is not what ledger entry {entry.number} records.")


def _check_recorded(rows: QuerySet[Any], key: str, action: str) -> None:
    kind = action.partition(".")[0]
    subject = Concat(Value(f"{kind}:"), Cast(OuterRef(key), CharField()))
    unrecorded = rows.filter(~Exists(LedgerEntry.objects.filter(subject=subject, action=action)))
    name = unrecorded.values_list(key, flat=True).first()
    if name:
        raise Broken(f"{kind.capitalize().replace('_', ' ')} {name} has no entry in the ledger.")
