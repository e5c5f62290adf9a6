"""Recording each change to findings, in their own history and in the ledger."""

from collections.abc import Collection
from typing import Any

from django.utils import timezone

from receipts import ledger
from receipts.proofs import new_salt, sha256
from scanbase.actors import Actor
from scans.findings import ages
from scans.models import ChangeKind, FindingChange, SavedContract, Tally

ACTION_PREFIX = "finding."


def new_change(
    actor: Actor,
    saved: SavedContract,
    kind: ChangeKind,
    finding_ids: Collection[int],
    text: str = "",
    **detail: object,
) -> FindingChange:
    """The caller gives it to `enter`, last in its transaction."""
    return FindingChange.objects.create(
        contract=saved,
        findings=sorted(finding_ids),
        kind=kind,
        person=actor.person,
        at=timezone.now(),
        detail=detail,
        text=text,
        salt=new_salt(),
    )


def ledger_detail(change: FindingChange) -> dict[str, Any]:
    return {
        **change.detail,
        "change": change.pk,
        "count": len(change.findings),
        "findings_hash": sha256(",".join(map(str, change.findings))),
        "text_hash": text_hash(change),
    }


def text_hash(change: FindingChange) -> str:
    return sha256(change.salt + change.text)


def enter(actor: Actor, changes: Collection[FindingChange]) -> None:
    for change in changes:
        subject = f"contract:{change.contract_id}"
        ledger.append(actor, ACTION_PREFIX + change.kind, subject, **ledger_detail(change))


def tally(saved: SavedContract) -> None:
    """Call it under the contract's lock, after anything that changes what is outstanding."""
    day = ages.today()
    outstanding = saved.findings.none() if saved.archived_at else saved.findings.outstanding()
    counts = ages.counted_on(day, outstanding)
    today = Tally(
        contract=saved, day=day, outstanding=counts.total(), by_age=sorted(counts.items())
    )
    Tally.objects.bulk_create(
        [today],
        update_conflicts=True,
        unique_fields=["contract", "day"],
        update_fields=["outstanding", "by_age"],
    )
