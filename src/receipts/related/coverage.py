"""How much of each side a receipt read, and what the gaps leave in doubt."""

from dataclasses import dataclass

from receipts.models import Receipt
from receipts.related.records import RecordList
from receipts.related.stored import doubts_of
from scanloop.contracts.contract import OWN
from scanloop.contracts.judge import RETRY_ADVICE


def waiting(receipt: Receipt) -> int:
    """How many items cannot be decided until more related records are read."""
    if not (receipt.related and receipt.failures_by_code.get("undecidable")):
        return 0
    return receipt.rows.filter(outcome="failed", detail__endswith=RETRY_ADVICE).count()


def doubt_about_unrelated(records: RecordList) -> str:
    """Why an unrelated record may yet have a partner. Empty if none can."""
    if not (records.relation and records.counts.get("unrelated")):
        return ""
    causes = []
    unknown = doubts_of(records.receipt, records.name).ours
    if unknown:
        causes.append(f"the key of {unknown:,} of the scan's own items is unknown")
    if records.receipt.sides[OWN].gaps:
        causes.append("the scan's own list of IDs is incomplete")
    if not causes:
        return ""
    return f"An unrelated record may yet have a partner, because {', and '.join(causes)}."


def doubts_about_list(records: RecordList) -> list[str]:
    """A list of unrelated records is whole only if both sides are."""
    side = records.side
    doubts = [*side.gaps, *(f"Warning: {one.message}" for one in records.receipt.scan_warnings)]
    if side.failed or side.not_scanned:
        doubts.append(f"{side.failed + side.not_scanned:,} could not be read.")
    if records.relation and "unrelated" not in records.counts:
        doubts.append("The run ended before it related these records.")
    return [*doubts, *filter(None, [doubt_about_unrelated(records)])]


@dataclass(frozen=True)
class SideRow:
    records: RecordList
    doubt: str


def side_rows(receipt: Receipt) -> list[SideRow]:
    """The scan's own records, and then those of each other tool. Empty if it read no other."""
    lists = [RecordList(receipt, name) for name in receipt.sides]
    if len(lists) < 2:
        return []
    return [SideRow(records, doubt_about_unrelated(records)) for records in lists]
