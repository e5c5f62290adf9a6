"""What a run makes of its contract's findings: which are new, still matching or resolved."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Q, QuerySet

from receipts.models import Receipt
from scanbase import planner
from scanbase.actors import WORKER
from scanbase.stalls import staying_awake
from scans.findings import history, risks
from scans.findings.rule_changes import no_longer_checked
from scans.models import (
    ChangeKind,
    Doubt,
    Finding,
    FindingChange,
    FindingState,
    Run,
    SavedContract,
    Status,
)

# Only a non-match closes a finding. For anything else that is not a match, the state stays and the
# doubt says why.
_UPDATE_OPEN = """
    WITH seen AS (
        SELECT finding.id, item.position, item.label, CASE
            WHEN item.outcome = 'matched' THEN 'still'
            WHEN item.outcome = 'not_matched' THEN coalesce(%(doubt)s, CASE
                WHEN finding.id = ANY(%(dropped)s::bigint[]) THEN 'dropped' ELSE 'resolved' END)
            ELSE coalesce(item.outcome, %(absent)s) END AS verdict
        FROM scans_finding AS finding LEFT JOIN receipts_anyitem AS item
            ON item.receipt_id = %(receipt)s AND item.item_id = finding.item_id
                AND finding.tool_id = %(tool)s
        WHERE finding.contract_id = %(contract)s AND finding.state IN ('new', 'still')
            AND finding.parameters_key = %(parameters)s
    ), settled AS (
        UPDATE scans_finding AS finding
        SET state = verdict, doubt = NULL, receipt_id = %(receipt)s, position = seen.position,
            label = coalesce(seen.label, finding.label),
            since = CASE verdict WHEN 'still' THEN since ELSE now() END
        FROM seen WHERE seen.id = finding.id AND verdict IN ('still', 'resolved', 'dropped')
        RETURNING verdict
    ), doubted AS (
        UPDATE scans_finding AS finding SET doubt = verdict FROM seen
        WHERE seen.id = finding.id AND verdict NOT IN ('still', 'resolved', 'dropped')
            AND (verdict, doubt) IS DISTINCT FROM ('left', 'left')
        RETURNING CASE verdict WHEN 'left' THEN 'left' ELSE 'unchecked' END
    )
    SELECT verdict, count(*) FROM (TABLE settled UNION ALL TABLE doubted) AS changed
    GROUP BY verdict
"""
# One that comes back keeps its assignee and its ticket. If it had been resolved, the work on it
# begins again. xmax is 0 for a row that was inserted.
_ADD_NEW = """
    WITH added AS (
        INSERT INTO scans_finding AS finding
            (contract_id, tool_id, parameters_key, item_id, item_key, label,
            state, since, receipt_id, position, announced)
        SELECT %(contract)s, %(tool)s, %(parameters)s, item_id, sha256(convert_to(item_id, 'UTF8')),
            label, 'new', now(), receipt_id, position, false
        FROM receipts_item AS item
        WHERE receipt_id = %(receipt)s AND outcome = 'matched' AND NOT EXISTS (
            SELECT FROM scans_finding AS still
            WHERE still.contract_id = %(contract)s AND still.receipt_id = %(receipt)s
                AND still.position = item.position
        )
        ON CONFLICT (contract_id, tool_id, parameters_key, item_key) DO UPDATE
        SET state = 'new', since = now(),
            receipt_id = excluded.receipt_id, position = excluded.position,
            label = excluded.label, announced = false,
            status = CASE finding.state WHEN 'dropped' THEN finding.status ELSE 'to_do' END,
            due_on = CASE finding.state WHEN 'dropped' THEN finding.due_on END
        WHERE finding.state IN ('resolved', 'dropped')
        RETURNING id, xmax <> 0 AS came_back
    )
    SELECT count(*), array_agg(id) FILTER (WHERE came_back) FROM added
"""
_PLANNED_BY = "contract_id, tool_id, parameters_key, receipt_id, state, accepted, acceptance_id"


class Tracked(NamedTuple):
    # By what became of them. None for a run that does not tell how things stand now.
    counts: dict[str, int] | None = None
    changes: Sequence[FindingChange] = ()  # For the ledger, once the receipt is in it.


def update_from_run(run: Run) -> Tracked:
    """Call it once the receipt is totalled up."""
    receipt = run.receipt
    contract_id = run.contract_version.contract_id
    if receipt.as_of_given:
        return Tracked()
    listed = SavedContract.objects.filter(pk=contract_id, listed=True)
    saved = listed.select_for_update(no_key=True).first()
    if saved is None:
        return Tracked()
    counted = Run.objects.filter(
        contract_version__contract=contract_id,
        receipt__parameters_json=receipt.parameters_json,
        changes__isnull=False,
    )
    if counted.filter(chain_began_at__gt=run.chain_began_at).exists():
        return Tracked()
    given: dict[str, Any] = {
        "contract": contract_id,
        "tool": run.tool_id,
        "parameters": receipt.parameters_key,
        "receipt": receipt.pk,
        "doubt": _doubt_of_non_matches(receipt),
        "absent": _doubt_of_absent(receipt),
    }
    with connection.cursor() as cursor:
        # The planner does not yet know how many items there are.
        cursor.execute("SET LOCAL enable_nestloop = off")
        cursor.execute("SET LOCAL work_mem = '64MB'")
        cursor.execute(_UPDATE_OPEN, given | {"dropped": list(no_longer_checked(run))})
        counts = Counter(dict(cursor.fetchall()))
        cursor.execute(_ADD_NEW, given)
        new, came_back = cursor.fetchone()
        cursor.execute("SET LOCAL enable_nestloop = on")
    planner.tell_of("scans_finding", _PLANNED_BY, new + counts.total())

    totals = {"new": new, **dict.fromkeys(("still", "resolved", "unchecked", "left"), 0), **counts}
    if not counted.exists():
        totals["first"] = True
    changes = _follow_through(saved, receipt, came_back or [])
    history.tally(saved)
    return Tracked(totals, changes)


def _follow_through(
    saved: SavedContract, receipt: Receipt, came_back: list[int]
) -> list[FindingChange]:
    """What the scan means for the work that people have done."""
    read = saved.findings.filter(receipt=receipt)
    resolved = read.filter(state=FindingState.RESOLVED)
    resolved.exclude(acceptance=None).update(**risks.NOT_ACCEPTED)
    began = receipt.run.created_at
    not_fixed = _keys(read.open().filter(status=Status.FIXED, status_at__lt=began))
    Finding.objects.filter(pk__in=not_fixed).update(status=Status.TO_DO)
    happened = {
        ChangeKind.RESOLVED: _keys(resolved),
        ChangeKind.REOPENED: came_back,
        ChangeKind.NOT_FIXED: not_fixed,
    }
    by = {"receipt": str(receipt.public_id)}
    changes = [
        history.new_change(WORKER, saved, kind, ids, **by) for kind, ids in happened.items() if ids
    ]
    with staying_awake():
        lapsed = list(risks.with_other_values(saved, receipt))
    return changes + risks.clear(WORKER, saved, lapsed, ChangeKind.ACCEPTANCE_LAPSED, **by)


def _keys(findings: QuerySet[Finding]) -> list[int]:
    return list(findings.values_list("pk", flat=True))


def _doubt_of_non_matches(receipt: Receipt) -> Doubt | None:
    """Why they cannot be trusted to close a finding."""
    was_read = Q(values__isnull=False) | Q(erased_at__isnull=False, missing=False, code=None)
    read_any = any(one.items.filter(was_read).exists() for one in receipt.chain())
    if not read_any:
        return Doubt.FAILED  # If every record is missing, the tool's address is probably wrong.
    return Doubt.WARNED if receipt.warnings else None


def _doubt_of_absent(receipt: Receipt) -> Doubt | None:
    """For a finding whose ID is not in the receipt. A retry says nothing of those."""
    if receipt.retry_of_id:
        return None
    return Doubt.NOT_SCANNED if receipt.gaps or receipt.warnings else Doubt.LEFT
