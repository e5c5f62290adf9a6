"""Comparing what is stored with what the ledger says of it. Each check raises Broken."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from django.db.models import CharField, Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat

from approvals.models import ActionVersion, Proposal, Request, Send, Standing
from approvals.models.sends import key_of
from receipts.erasing.steps import count_of
from receipts.evidence import with_approvals
from receipts.models import EntryText, LedgerEntry, Receipt
from receipts.models.ledger import TEXT_HASH
from receipts.proofs import Broken, sha256
from receipts.proofs import packs as pack_proofs
from receipts.proofs.chain import Entry
from receipts.proofs.erasures import APPLIED, REQUEST, Erasures, unpacked
from receipts.proofs.history import version_name
from receipts.proofs.keys import Keyring
from scanloop.records.erased import is_erased
from scanloop.records.times import instant
from scanloop.records.values import quote
from scans.findings import history
from scans.models import ContractVersion, FindingChange, PackRun, PackVersion, Run, ToolVersion
from scans.packs.evidence import evidence_of as pack_evidence
from scans.packs.turns import results_of

# The model of each kind of version, the lookup of what the ledger calls its owner, and the actions
# that add one.
VERSIONS: dict[str, tuple[Any, str, tuple[str, ...]]] = {
    "tool": (ToolVersion, "tool__name", ("tool.registered", "tool.edited")),
    "action": (ActionVersion, "action__name", ("action.registered", "action.edited")),
    "contract": (ContractVersion, "contract_id", ("contract.saved", "contract.edited")),
    "pack": (PackVersion, "pack_id", ("pack.saved", "pack.edited")),
}


def check_run(receipt: Receipt, entries: Iterable[Entry]) -> None:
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


def check_pack_run(key: str, keyring: Keyring) -> None:
    pack_run = PackRun.objects.filter(pk=key).exclude(sealed_at=None).first()
    if pack_run is None:
        raise Broken("It is missing.")
    signed = pack_proofs.check(pack_evidence(pack_run), keyring)
    stored = (key, str(pack_run.pack_id), instant(pack_run.as_of), pack_run.started_by.username)
    if stored != (signed.id, signed.pack, signed.as_of, signed.started_by):
        raise Broken("It is not the run that was signed.")
    if results_of(pack_run) != signed.parts:
        raise Broken("Its results are not those that were signed.")


def check_listing(request: Proposal | Standing) -> None:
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


def check_erased_sends(request: Request, erasures: Erasures) -> None:
    """A page shows no payload for a send that is marked as erased."""
    steps = erasures.of(request.subject, REQUEST)
    covered = {position for one in steps for position in unpacked(one.place.members)}
    marked = Send.objects.filter(proposal=request.pk).exclude(erased_at=None)
    if not covered.issuperset(marked.values_list("position", flat=True)):
        raise Broken("A send is marked as erased, and no erasure in the ledger covers it.")


class Erased:
    """The erasures of each subject. They are read again only once there are more."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._of = lru_cache(maxsize=16)(self._read)

    def among(self, wanted: Q) -> Erasures:
        return Erasures([one.line.entry() for one in with_approvals(wanted)], self._keyring)

    def _read(self, subject: str, steps: int) -> Erasures:
        return self.among(Q(subject=subject, action=APPLIED))

    def explain(self, found: str, recorded: str, subject: str, name: str) -> bool:
        """Whether a hash is as it was recorded, or else as this subject's erasures left it."""
        if found == recorded:
            return True
        return found == self._of(subject, count_of(subject)).now(subject, name, recorded)


def check_text(entry: Entry, erased: Erased) -> None:
    if TEXT_HASH not in entry.detail:
        return
    text = EntryText.objects.filter(entry=entry.number).first()
    recorded = entry.detail[TEXT_HASH]
    name = f"entry {entry.number}"
    if not (text and erased.explain(text.hash, recorded, "ledger:", name)):
        raise Broken(f"The text of ledger entry {entry.number} is not the one that it records.")


def check_version(kind: str, name: str, entry: Entry, erased: Erased) -> None:
    model, lookup, _ = VERSIONS[kind]
    endings = [f"{kind}.deleted", *([f"{kind}.renamed"] if lookup.endswith("name") else [])]
    later = LedgerEntry.objects.filter(subject=entry.subject, number__gt=entry.number)
    if later.filter(action__in=endings).exists():
        return  # It was never used, and its versions went with it.
    version = model.objects.filter(**{lookup: name}, number=entry.detail["version"]).first()
    recorded = entry.detail["definition_hash"]
    if version is None or not erased.explain(
        sha256(version.json), recorded, entry.subject, version_name(version.number)
    ):
        raise Broken(
            f"Version {entry.detail['version']} of {kind} {name} is not what ledger entry "
            f"{entry.number} records."
        )


def check_finding_change(entry: Entry, erased: Erased) -> None:
    change = FindingChange.objects.filter(pk=entry.detail["change"]).first()
    recorded = entry.detail["text_hash"]
    has_its_text = change and erased.explain(
        history.text_hash(change), recorded, entry.subject, f"change {change.pk}"
    )
    stated = change and (
        history.ACTION_PREFIX + change.kind,
        f"contract:{change.contract_id}",
        change.person and change.person.username,
        history.ledger_detail(change) | {"text_hash": recorded},
    )
    if not has_its_text or stated != (entry.action, entry.subject, entry.actor, entry.detail):
        raise Broken(f"A change to findings is not what ledger entry {entry.number} records.")


def check_recorded(rows: QuerySet[Any], key: str, action: str) -> None:
    kind = action.partition(".")[0]
    subject = Concat(Value(f"{kind}:"), Cast(OuterRef(key), CharField()))
    unrecorded = rows.filter(~Exists(LedgerEntry.objects.filter(subject=subject, action=action)))
    name = unrecorded.values_list(key, flat=True).first()
    if name:
        raise Broken(f"{kind.capitalize().replace('_', ' ')} {name} has no entry in the ledger.")
