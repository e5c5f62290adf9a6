"""The one judge of records: a contract, its tool's fields and an as-of time.

It knows nothing of sources, and makes none of the checks that new input must pass. So a stored
receipt can be sealed, shown, exported and verified whatever readers are installed, and however
strict those checks become.
"""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault, Refusal
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.readers import Record
from scanloop.records.cut_lists import CutLists
from scanloop.records.extraction import Extractor
from scanloop.records.fields import Field, narrow, walk
from scanloop.records.outcomes import Entry, Failed, Matched, NotMatched
from scanloop.records.values import Values, hash_values, one_line, restore, stored_with_hash
from scanloop.rules import Clock, Rule
from scanloop.secrets import Secrets

Judged = Matched | NotMatched | Failed
_NO_INPUTS: Values = {}
_NO_RECORD = hash_values(None)
_MAX_SHOWN = 200  # Characters of a label or a source's version.


class Judge:
    """Raises Refusal if the rule is not a condition on the tool's fields."""

    unreadable: str | None = None  # Why a stored rule cannot be read. Such a rule decides nothing.

    def __init__(self, tool: Tool, contract: Contract, as_of: datetime) -> None:
        self.tool = tool
        self.contract = contract
        self.as_of = as_of.astimezone(UTC)
        self.secrets: Secrets = tool.plain_secrets()
        self.rule = self._read_rule()
        self.fields = self._allowed_fields()
        self.clock = Clock(self.as_of, self._today())
        self._label = tool.label or ""
        self._has_secrets = bool(self.secrets)
        self._cut_lists = CutLists.of(self.fields)
        # One look at all the values finds that a record echoes no secret, sooner than a look at
        # each would.
        self._extract = Extractor(self.fields).extract
        self._extract_masking = Extractor(self.fields, self.secrets, self.rule.reads).extract

    def _read_rule(self) -> Rule:
        return Rule(self.contract.rule, self.tool.fields, self.contract.inputs)

    def _today(self) -> date:
        try:
            return self.as_of.astimezone(ZoneInfo(self.contract.timezone)).date()
        except OverflowError:
            raise Refusal(
                "The as-of time is outside the years 1 to 9999 in the contract's zone.", "as_of"
            ) from None

    def _allowed_fields(self) -> list[Field]:
        """By default, what the rule and the summary read.

        A list that is named brings all its parts.
        """
        named = self.contract.fields
        summary = self.contract.summary
        if named is None:
            return narrow(
                self.tool.fields, [*self.rule.reads, *(summary.names() if summary else ())]
            )
        lists = tuple(f"{name}." for name in named)
        parts = [name for name, _ in walk(self.tool.fields) if name.startswith(lists)]
        return narrow(self.tool.fields, {*named, *parts})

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
            label = one_line(label, _MAX_SHOWN)
        version = result.version
        if version:
            version = one_line(self.secrets.mask(version), _MAX_SHOWN)
        if fault is None:
            inputs = restore(entry.inputs, self.contract.inputs) if entry.inputs else _NO_INPUTS
            answer, borderline = self.rule.decide(values, inputs, self.clock)
            if answer is False:
                return NotMatched(
                    position,
                    entry.item_id,
                    entry.inputs,
                    text,
                    hashed,
                    label,
                    version,
                    read_at,
                    False,
                    borderline,
                )
        read = (position, entry.item_id, entry.inputs, text, hashed, label, version, read_at, False)
        if fault:
            return Failed(*read, False, fault.code, fault.reason)
        if answer:
            return Matched(*read, borderline, self.rule.evidence(values, inputs, self.clock))
        cause = self.rule.why_unknown(values, inputs, self.clock)
        reason = f"The rule cannot decide, because {cause}. Make the rule say what that case means."
        return Failed(*read, borderline, "undecidable", reason)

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


class StoredJudge(Judge):
    """For a receipt's own contract, which must open even if its rule no longer parses."""

    def _read_rule(self) -> Rule:
        try:
            return super()._read_rule()
        except Refusal as refusal:
            self.unreadable = refusal.problems[0].message
            return Rule.undecidable(self.tool.fields)
