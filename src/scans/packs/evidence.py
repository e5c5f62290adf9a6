"""A pack's run as it is stored, in the form that `receipts.proofs.packs` checks."""

from django.db.models import Q

from receipts.evidence import saved_as, with_approvals
from receipts.models import LedgerEntry
from receipts.proofs import envelopes
from receipts.proofs.packs import PackEvidence
from scans.models import PackRun
from scans.packs.sign_offs import record_of


def entries_of(pack_run: PackRun) -> list[LedgerEntry]:
    wanted = Q(subject=pack_run.subject) | saved_as(pack_run.pack.subject, pack_run.version.json)
    return with_approvals(wanted)


def evidence_of(pack_run: PackRun) -> PackEvidence:
    sign_offs = pack_run.sign_offs.select_related("person").order_by("pk")
    return PackEvidence(
        signature=envelopes.read(pack_run.signature, "Its signature"),
        pack=pack_run.version.json.encode(),
        sign_offs=list(map(record_of, sign_offs)),
        entries=[entry.line.entry() for entry in entries_of(pack_run)],
    )
