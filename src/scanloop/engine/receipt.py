"""The receipt: every ID accounted for, and what it is safe to do next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

import msgspec

from scanloop.contracts.judge import Judge
from scanloop.contracts.parameters import written
from scanloop.contracts.summary import Summary
from scanloop.engine.data_age import DataAge
from scanloop.engine.digest import DIGEST_VERSION, Digest, SideDigest, digest_lines
from scanloop.engine.remarks import Remarks
from scanloop.engine.stopping import StopReason
from scanloop.records.outcomes import Failed, Item, Matched, NotScanned, item_document
from scanloop.records.times import instant
from scanloop.records.warnings import ScanWarning

NextAction = Literal["review", "fetch_named_item", "none"]
COUNTED = ("matched", "not_matched", "failed", "not_scanned", "not_found", "borderline")
_LISTED_KEYS = (
    *("item_id", "label", "evidence", "source_ref", "source_version"),
    *("code", "reason", "erased"),
)


@dataclass(frozen=True)
class Counts:
    matched: int
    not_matched: int
    failed: int
    not_scanned: int
    not_found: int
    borderline: int
    has_gaps: bool  # The ID set itself may be short of the truth.
    warning_count: int = 0

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        """From `document()`.

        That shows gaps only where every listed ID was scanned, unless it has them beside it.
        """
        has_gaps = bool(document.get("gaps", document["truncated"] and not document["not_scanned"]))
        counted = {name: document[name] for name in COUNTED}
        return cls(**counted, has_gaps=has_gaps, warning_count=document.get("warning_count", 0))

    @property
    def scanned(self) -> int:
        return self.matched + self.not_matched + self.failed

    @property
    def requested(self) -> int:
        return self.scanned + self.not_scanned

    @property
    def truncated(self) -> bool:
        return self.has_gaps or self.not_scanned > 0

    @property
    def covered(self) -> bool:
        """Whether every ID has an answer."""
        return not (self.truncated or self.failed)

    @property
    def complete(self) -> bool:
        return self.covered and not self.warning_count

    @property
    def all_missing(self) -> bool:
        """A mistyped address looks just like this."""
        return 0 < self.scanned == self.not_found == self.not_matched

    @property
    def next_safe_action(self) -> NextAction:
        if self.matched or self.truncated or self.all_missing or self.warning_count:
            return "review"
        return "fetch_named_item" if self.failed else "none"

    def document(self) -> dict[str, Any]:
        keys = (
            "requested",
            "scanned",
            "matched",
            "not_matched",
            "failed",
            "not_scanned",
            "not_found",
            "borderline",
        )
        return {key: getattr(self, key) for key in (*keys, "truncated", "next_safe_action")}


@dataclass(frozen=True)
class Findings:
    """A receipt, apart from its lists."""

    as_of: datetime
    counts: Counts
    stop_reason: StopReason
    notes: Sequence[str]
    reads: int
    summary: dict[str, Any] | None
    digest: str
    digest_version: int = DIGEST_VERSION
    warnings: Sequence[ScanWarning] = ()
    data_ages: Sequence[DataAge] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)  # As the digest writes them.
    related: Mapping[str, Any] = field(default_factory=dict)  # See scanloop.engine.relating.

    def with_remarks(self, remarks: Remarks) -> Self:
        return replace(
            self,
            counts=replace(self.counts, warning_count=len(remarks.warnings)),
            notes=[*self.notes, *remarks.notes],
            warnings=remarks.warnings,
            data_ages=remarks.data_ages,
        )

    def document(self, receipt_id: str, tool: str, listed: Sequence[Item]) -> dict[str, Any]:
        """The receipt, with the matches and failures among `listed`."""
        matches = [_listed(tool, item) for item in listed if isinstance(item, Matched)]
        failures = [_listed(tool, item) for item in listed if isinstance(item, Failed)]
        return {
            "id": receipt_id,
            "tool": tool,
            "as_of": instant(self.as_of),
            "parameters": dict(self.parameters),
            **self.counts.document(),
            "stop_reason": self.stop_reason,
            "notes": list(self.notes),
            "warnings": msgspec.to_builtins(list(self.warnings)),
            "data_ages": msgspec.to_builtins(list(self.data_ages)),
            "reads": self.reads,
            "related": dict(self.related),
            "summary": self.summary,
            "matches": matches,
            "failures": failures,
            "matches_omitted": self.counts.matched - len(matches),
            "failures_omitted": self.counts.failed - len(failures),
            "digest": self.digest,
            "digest_version": self.digest_version,
        }


def _listed(tool: str, item: Item) -> dict[str, Any]:
    document = item_document(tool, item)
    return {key: document[key] for key in _LISTED_KEYS if document.get(key) is not None}


def tally(
    judge: Judge,
    items: Iterable[Item],
    stop_reason: StopReason,
    *,
    reads: int,
    gaps: Sequence[str],
    sides: Mapping[str, SideDigest] | None = None,
) -> Findings:
    """Go once over every item of the set, in order.

    `gaps` says why the set itself may be incomplete.
    """
    request = judge.contract.summary
    summary = Summary(request, judge.fields, judge.contract.inputs) if request else None
    digest = Digest(judge, sides)
    outcomes = {"matched": 0, "not_matched": 0, "failed": 0, "not_scanned": 0}
    not_found = borderline = 0
    for item in items:
        digest.add(digest_lines([item]))
        outcomes[item.outcome] += 1
        if not isinstance(item, NotScanned):
            not_found += item.missing
            borderline += item.borderline
            if summary and isinstance(item, Matched):
                summary.add(item)
    counts = Counts(**outcomes, not_found=not_found, borderline=borderline, has_gaps=bool(gaps))
    summarised = summary.document(partial=not counts.covered) if summary else None
    return Findings(
        judge.as_of,
        counts,
        stop_reason,
        gaps,
        reads,
        summarised,
        str(digest),
        parameters=written(judge.parameters),
    )
