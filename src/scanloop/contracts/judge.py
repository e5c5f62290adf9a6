"""The one judge of records: a contract, its tool's fields and an as-of time.

It knows nothing of sources, and makes none of the checks that new input must pass. So a stored
receipt can be sealed, shown, exported and verified whatever readers are installed, and however
strict those checks become.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from msgspec import structs

from scanloop.contracts.contract import OWN, Contract
from scanloop.contracts.parameters import defaults
from scanloop.contracts.related.lists import Lists, Partners, WithLists
from scanloop.contracts.related.relation import Relation, only_reading, tool_of, vocabulary_of
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault, Refusal
from scanloop.limits import MAX_RECORD_BYTES, MAX_RELATED_ELEMENTS, MAX_STEPS
from scanloop.readers import Record
from scanloop.records.cut_lists import CutLists
from scanloop.records.extraction import Extractor
from scanloop.records.fields import Field, narrow, with_parts
from scanloop.records.outcomes import Entry, Failed, Item, Matched, NotMatched
from scanloop.records.values import Values, hash_values, one_line, restore, stored_with_hash
from scanloop.rules import Clock, Rule
from scanloop.rules.nodes import ID, OutOfSteps
from scanloop.secrets import Secrets

Judged = Matched | NotMatched | Failed
_Columns = tuple[Any, Any, Any, Any, Any, Any, Any, Any, Any, Any]
_NO_INPUTS: Values = {}
# It ends the reason of each item that waits on a related record.
RETRY_ADVICE = "Retry once that can be read."
_NO_RECORD = hash_values(None)
MAX_SHOWN = 200  # Characters of a label or a source's version.
_TOO_SLOW = (
    f"The rule takes more than the limit of {MAX_STEPS:,} steps on this item. "
    "Narrow its lists, or move one list function out of another."
)


class Judge:
    """Raises Refusal if the rule is not a condition on the tool's fields.

    `others` are the tools of its related lists, by name. With no `parameters`, each has its
    default or else is null. One that is `reading` some fields has no rule: see `side`.
    """

    unreadable: str | None = None  # Why a stored rule cannot be read. Such a rule decides nothing.

    def __init__(
        self,
        tool: Tool,
        contract: Contract,
        as_of: datetime,
        *,
        others: Mapping[str, Tool] | None = None,
        parameters: Values | None = None,
        steps: float = MAX_STEPS,
        reading: Sequence[Field] | None = None,
    ) -> None:
        self.tool = tool
        self.contract = contract
        self.as_of = as_of.astimezone(UTC)
        self.others = others or {}
        self.parameters = defaults(contract.parameters) if parameters is None else parameters
        self.secrets: Secrets = tool.plain_secrets()
        self.clock = self._clock()
        self.vocabulary = replace(vocabulary_of(contract, tool, self.others), given=self.parameters)
        self.rule = self._read_rule(steps) if reading is None else Rule.constant(False, reading)
        self.relations = self._read_relations()
        self.reads = self._own_reads()
        self.fields = self._allowed_fields() if reading is None else list(reading)
        self._label = tool.label or ""
        self._has_secrets = bool(self.secrets)
        self._cut_lists = CutLists.of(self.fields)
        # One look at all the values finds that a record echoes no secret, sooner than a look at
        # each would.
        self.extractor = Extractor(self.fields)
        self._extract = self.extractor.extract
        self.currencies = self.extractor.currencies
        self._extract_masking = Extractor(self.fields, self.secrets, self.reads).extract

    def _read_rule(self, steps: float) -> Rule:
        return Rule(self.contract.rule, self.vocabulary, steps)

    def _read_relations(self) -> dict[str, Relation]:
        relations = {}
        for name, related in self.contract.related.items():
            tool = tool_of(name, related, self.tool, self.others)
            relations[name] = Relation(
                name, self.contract, tool, self.vocabulary, self.clock, self.rule.reads
            )
        return relations

    def _clock(self) -> Clock:
        zone = ZoneInfo(self.contract.timezone)
        try:
            return Clock(self.as_of, self.as_of.astimezone(zone).date(), zone)
        except OverflowError:
            raise Refusal(
                "The as-of time is outside the years 1 to 9999 in the contract's zone.", "as_of"
            ) from None

    def _own_reads(self) -> list[str]:
        """The dotted names of the tool's fields that can decide an outcome."""
        reads = [name for name in self.rule.reads if name.partition(".")[0] not in self.relations]
        for relation in self.relations.values():
            reads += relation.ours.reads
            if relation.is_own:
                reads += relation.reads
        return list(dict.fromkeys(reads))

    def _allowed_fields(self) -> list[Field]:
        """By default, what the rule, the keys and the summary read.

        A list that is named brings all its parts.
        """
        fields = self.tool.fields
        if self.contract.fields is not None:
            return narrow(fields, with_parts(fields, self.contract.fields))
        names = set(self.reads)
        if self.contract.summary:
            names.update(self.contract.summary.names())
        for relation in self.relations.values():
            if relation.is_own:
                names |= with_parts(fields, relation.related.fields or ())
        return narrow(fields, names)

    @property
    def side_names(self) -> list[str]:
        """What is read before anything is judged. Empty for a contract with no related lists."""
        sides = [relation.side for relation in self.relations.values()]
        return list(dict.fromkeys([OWN, *sides])) if sides else []

    def side(self, name: str) -> Self:
        """What reads one side's records. It finds no match: a record is read, or it is not."""
        tool = self.tool
        contract = only_reading(self.contract)
        fields = self.fields
        if name != OWN:
            relation = self.relations[name]
            tool = relation.tool
            contract = relation.reading()
            fields = relation.fields
        return type(self)(tool, contract, self.as_of, parameters=self.parameters, reading=fields)

    def judge(
        self, position: int, entry: Entry, result: Record | Fault, read_at: datetime | None = None
    ) -> Judged:
        read_at = read_at or datetime.now(UTC)
        if not isinstance(result, Record):
            return self._without_record(position, entry, result, read_at)
        if self._cut_lists:
            cut = self._cut_lists.fault_in(result.data)
            if cut:
                return self._without_record(position, entry, cut, read_at)
        values, fault = self._extract(result.data)
        text, hashed = stored_with_hash(values)
        if fault or (self._has_secrets and self.secrets.may_be_in(text)):
            values, fault = self._extract_masking(result.data)
            text, hashed = stored_with_hash(values)
        if len(text) > MAX_RECORD_BYTES:
            reason = "The allowed fields hold more than the limit of 5 MB. Allow fewer fields."
            return self._without_record(position, entry, Fault("too_large", reason), read_at)
        label = values.get(self._label)
        if label:
            label = one_line(label, MAX_SHOWN)
        version = self.shown_version(result.version)
        if fault:
            read = (position, entry.item_id, entry.inputs, text, hashed, label, version, read_at)
            return Failed(*read, False, False, fault.code, fault.reason)
        inputs = restore(entry.inputs, self.contract.inputs) if entry.inputs else _NO_INPUTS
        if self.rule.reads_id:
            values[ID] = entry.item_id
        item = NotMatched(
            position,
            entry.item_id,
            entry.inputs,
            text,
            hashed,
            label,
            version,
            read_at,
            False,
            False,
        )
        return self.decided(item, values, inputs)

    def shown_version(self, version: str | None) -> str | None:
        return version and one_line(self.secrets.mask(version), MAX_SHOWN)

    def judge_staged(self, staged: WithLists) -> Item:
        """An item that its own side has read, with its related lists."""
        item = staged.item
        if not isinstance(item, NotMatched):
            return item
        if item.missing:
            entry = Entry(item.item_id, item.inputs)
            missing = Fault("not_found", "There is no such record.")
            return self._without_record(item.position, entry, missing, item.read_at)
        item = structs.replace(item)
        too_long = too_long_a_list(staged.lists)
        if too_long:
            return Failed(*_columns(item), "too_large", too_long)
        return self.decided(item, {**staged.values, **staged.lists}, staged.inputs)

    def decided(self, item: NotMatched, values: Values, inputs: Values) -> Judged:
        """`item` is how it stays if the rule is false, which is by far the commonest case."""
        try:
            answer, item.borderline = self.rule.decide(values, inputs, self.clock)
        except OutOfSteps:
            return Failed(*_columns(item), "too_large", _TOO_SLOW)
        if answer is False:
            return item
        if answer:
            return Matched(*_columns(item), self.rule.evidence(values, inputs, self.clock))
        cause = self.rule.why_unknown(values, inputs, self.clock)
        advice = "Make the rule say what that case means."
        if has_open_list(values):
            advice = RETRY_ADVICE
        reason = f"The rule cannot decide, because {cause}. {advice}"
        return Failed(*_columns(item), "undecidable", reason)

    def _without_record(
        self, position: int, entry: Entry, fault: Fault, read_at: datetime
    ) -> Judged:
        missing = fault.code == "not_found"
        meaning = self.contract.not_found if missing else "fail"
        values_hash = None if meaning == "fail" else _NO_RECORD
        unread = (
            position,
            entry.item_id,
            entry.inputs,
            None,
            values_hash,
            None,
            None,
            read_at,
            missing,
            False,
        )
        if meaning == "match":
            return Matched(*unread, "no record has this ID")
        if meaning == "no_match":
            return NotMatched(*unread)
        return Failed(*unread, fault.code, one_line(fault.reason, 500))


def _columns(item: NotMatched) -> _Columns:
    """Those that every outcome has."""
    return structs.astuple(item)[:10]


def has_open_list(values: Mapping[str, Any]) -> bool:
    return any(type(one) is Partners and one.is_open for one in values.values())


def too_long_a_list(lists: Lists) -> str | None:
    for name, found in lists.items():
        if type(found) is Partners and len(found) > MAX_RELATED_ELEMENTS:
            return (
                f"{len(found):,} records in {name} relate to this item, and the limit is "
                f"{MAX_RELATED_ELEMENTS:,}. Add to its keys, so that fewer do."
            )
    return None


class StoredJudge(Judge):
    """For a receipt's own contract, which must open even if its rule no longer parses."""

    def _read_rule(self, steps: float) -> Rule:
        try:
            return super()._read_rule(steps)
        except Refusal as refusal:
            self.unreadable = refusal.problems[0].message
            return Rule.constant(None, [*self.tool.fields, *self.vocabulary.related])
