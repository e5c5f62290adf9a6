"""A contract: a fixed set of IDs, one tool, the fields allowed, a rule and limits."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import model_validator

from scanloop.contracts.parameters import Parameters
from scanloop.files.opening import Encoding
from scanloop.limits import MAX_IDS, MAX_RELATED_LISTS
from scanloop.records.documents import NO_STATED_DEFAULT, WHOLE, Document, ZoneName
from scanloop.records.fields import Fields, Name, Path
from scanloop.records.outcomes import Outcome
from scanloop.records.times import read_datetime
from scanloop.records.warnings import WarningCode

OWN = "this"  # The name of the side that holds the scan's own records.

Count = Annotated[int, pydantic.Field(ge=1, le=MAX_IDS, strict=True), WHOLE]
Bound = Annotated[int, pydantic.Field(gt=-(10**30), lt=10**30, strict=True), WHOLE]
Deadline = Annotated[float, pydantic.Field(ge=0.001, le=7 * 86_400, strict=True)]
CallTimeout = Annotated[float, pydantic.Field(ge=0.001, le=600, strict=True)]
Severity = Literal["low", "medium", "high", "critical"]
Entries = list[Any]
Outcomes = Annotated[list[Outcome], pydantic.Field(min_length=1)]


def read_as_of(given: object) -> datetime:
    try:
        if not isinstance(given, datetime):
            given = datetime.fromisoformat(given)  # type: ignore[arg-type]
        moment = read_datetime(given)
    except (TypeError, ValueError):
        raise ValueError("Write a time with its zone, such as 2026-03-02T09:00:00Z.") from None
    if not 1900 <= moment.year <= 9000:
        raise ValueError("Give a time in the years 1900 to 9000.")
    return moment


AsOf = Annotated[datetime, pydantic.BeforeValidator(read_as_of)]


class Ids(Document):
    """Where the IDs come from: exactly one of list, range, query, set, receipt and file."""

    sources: ClassVar[tuple[str, ...]] = ("list", "range", "query", "set", "receipt", "file")

    list: Entries | None = None
    range: tuple[Bound, Bound] | None = None
    query: str | None = None
    set: str | None = None
    receipt: str | None = None
    outcomes: Outcomes | None = None
    file: Path | None = None
    column: Path | None = None
    sheet: str | None = None
    encoding: Encoding | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(getattr(self, source) is not None for source in self.sources) != 1:
            raise ValueError(f"Give exactly one of: {', '.join(self.sources)}.")
        if (self.receipt is None) != (self.outcomes is None):
            raise ValueError(
                'Give receipt and outcomes together, as in {"receipt": '
                'ID, "outcomes": ["matched"]}.'
            )
        if self.file is None and (self.column or self.sheet or self.encoding):
            raise ValueError("column, sheet and encoding go only with file.")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("The range is empty. Put its lower end first.")
        if self.range:
            size = self.range[1] - self.range[0] + 1
            if size > MAX_IDS:
                raise ValueError(
                    f"The range holds {size:,} IDs. The limit is {MAX_IDS:,}: split it."
                )
        return self


class Limits(Document):
    max_items: Count = pydantic.Field(10_000, title="Most IDs to scan")
    max_matches: Count | None = pydantic.Field(None, title="Most matches")
    max_consecutive_failures: Count = pydantic.Field(100, title="Most failures in a row")
    deadline_seconds: Deadline = pydantic.Field(300, title="Deadline, in seconds")
    call_timeout_seconds: CallTimeout = pydantic.Field(10, title="Call timeout, in seconds")


class RelatedIds(Ids):
    sources: ClassVar[tuple[str, ...]] = (*Ids.sources, "same")

    same: Literal[True] | None = None  # Those of the scan itself.


class RelatedLimits(Document):
    """Those that are left out are the contract's, but for the failures in a row."""

    max_items: Count | None = None
    max_consecutive_failures: Count = 100
    deadline_seconds: Deadline | None = None
    call_timeout_seconds: CallTimeout | None = None


class KeyPair(Document):
    ours: str
    theirs: str


def _on_both_sides(given: object) -> object:
    return {"ours": given, "theirs": given} if isinstance(given, str) else given


class Related(Document):
    """A further list for the rule: the records whose key equals the item's."""

    # With none, the other items of the same scan.
    tool: str | None = pydantic.Field(None, min_length=1)
    on: list[Annotated[KeyPair, pydantic.BeforeValidator(_on_both_sides, KeyPair | str)]] = (
        pydantic.Field([], max_length=10)
    )
    ids: RelatedIds | None = None
    fields: list[str] | None = None
    limits: RelatedLimits | None = None
    allow_empty: bool = False
    not_found: Literal["fail", "absent"] = "fail"

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.tool is None and (self.limits or (self.ids and not self.ids.same)):
            raise ValueError(
                "With no tool, the list holds the other items of this scan. "
                "Name a tool, or remove ids and limits."
            )
        if not (self.on or (self.tool and self.has_same_ids)):
            raise ValueError('Say in "on" which values must be equal, as in ["vendor", "amount"].')
        return self

    @property
    def has_same_ids(self) -> bool:
        return bool(self.ids and self.ids.same)

    @property
    def pairs(self) -> list[KeyPair]:
        return self.on or [KeyPair(ours="id()", theirs="id()")]


class ExampleRecord(Document):
    id: str = pydantic.Field(min_length=1, max_length=200)
    record: Any = None  # Null for one that could not be read.


class SummaryRequest(Document):
    totals: list[str] = []
    group_by: str | None = None
    order_by: str | None = None

    def names(self) -> list[str]:
        return [
            *self.totals,
            *filter(None, [self.group_by, (self.order_by or "").removeprefix("-")]),
        ]


class Example(Document):
    name: str = pydantic.Field(min_length=1, max_length=200)
    record: Any = None  # Null, with no response, is a missing record.
    response: str | None = None
    id: str = pydantic.Field("example", min_length=1, max_length=200)
    inputs: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    # By list, all the records that its source holds. Their keys say which of them relate.
    related: dict[str, Annotated[list[ExampleRecord], pydantic.Field(max_length=1000)]] = {}
    as_of: AsOf | None = None
    expect: Literal["matched", "not_matched", "failed"]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.record is not None and self.response is not None:
            raise ValueError(
                f"The example {self.name!r} has both a record and a response. Keep one."
            )
        return self


class Contract(Document):
    name: Annotated[
        str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=200)
    ]
    goal: str = pydantic.Field("", max_length=2000)
    tool: str
    ids: Ids
    allow_empty: bool = False
    inputs: Fields = []
    parameters: Parameters = []
    related: dict[Name, Related] = {}
    fields: list[str] | None = None
    rule: str
    not_found: Literal["fail", "match", "no_match"] = "fail"
    summary: SummaryRequest | None = None
    timezone: ZoneName = "UTC"
    expected_warnings: list[WarningCode] = []
    max_data_age_days: float | None = pydantic.Field(None, gt=0, le=36_500, strict=True)
    examples: list[Example] = pydantic.Field([], max_length=200)
    limits: Annotated[Limits, NO_STATED_DEFAULT] = Limits()
    keep_non_matches: bool = True  # If not, their values are erased as the receipt is sealed.
    # These four are about its findings, and change nothing in a scan.
    severity: Severity = "medium"
    owner: str | None = pydantic.Field(None, min_length=1, max_length=150)  # A user's name.
    how_to_fix: str = pydantic.Field("", max_length=4000)
    accepting_needs_review: bool = False

    @pydantic.field_validator("related")
    @classmethod
    def _few_lists(cls, related: dict[str, Related]) -> dict[str, Related]:
        if len(related) > MAX_RELATED_LISTS:
            raise ValueError(f"There are {len(related)} lists. The limit is {MAX_RELATED_LISTS}.")
        if OWN in related:
            raise ValueError(f"A list cannot be called {OWN}. Choose another name.")
        return related

    @property
    def related_tools(self) -> list[str]:
        """The names of those that its related lists read."""
        return list(dict.fromkeys(one.tool for one in self.related.values() if one.tool))

    def definition(self) -> dict[str, Any]:
        """With every limit spelled out, so that a stored contract does not depend on defaults."""
        return self.model_dump(exclude_defaults=True) | {"limits": self.limits.model_dump()}
