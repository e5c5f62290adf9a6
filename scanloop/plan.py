"""A contract bound to its tool and its as-of time: the one judge of records."""

from datetime import UTC, date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from scanloop.contract import Contract, Example
from scanloop.documents import MAX_PROBLEMS
from scanloop.errors import Fault, Problem, Refusal, suggest
from scanloop.fields import Field, narrow, walk
from scanloop.guard import Guard
from scanloop.ids import InputReader
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.outcomes import Entry, Failed, Matched, NotMatched
from scanloop.readers import Access, Reader, Record
from scanloop.records import Extractor
from scanloop.rules import Clock, Rule
from scanloop.summary import check_summary
from scanloop.tool import Tool
from scanloop.values import Values, hash_values, one_line, restore, stored_with_hash

Judged = Matched | NotMatched | Failed
_NO_INPUTS: Values = {}
_NO_RECORD = hash_values(None)


class Plan:
    """Raises Refusal if the contract does not fit the tool."""

    def __init__(self, tool: Tool, contract: Contract, as_of: datetime) -> None:
        if contract.tool != tool.name:
            raise Refusal(f"The contract is for {contract.tool!r:.80}, but the tool is {tool.name!r}.", "tool")
        self.tool = tool
        self.contract = contract
        self.as_of = as_of.astimezone(UTC)
        self.secrets = tool.unlocked()
        self.rule = Rule(contract.rule, tool.fields, contract.inputs)
        self.fields = self._allowed_fields()
        self.clock = Clock(self.as_of, self._today())
        self._label, self._has_secrets = tool.label or "", bool(self.secrets)
        # One look at all the values finds that a record echoes no secret, sooner than a look at each would.
        self._extract = Extractor(self.fields).extract
        self._extract_masking = Extractor(self.fields, self.secrets, self.rule.reads).extract
        self._check_ids()

    def _today(self) -> date:
        try:
            return self.as_of.astimezone(ZoneInfo(self.contract.timezone)).date()
        except OverflowError:
            raise Refusal("The as-of time is outside the years 1 to 9999 in the contract's zone.", "as_of") from None

    def _allowed_fields(self) -> list[Field]:
        known = dict(walk(self.tool.fields))
        summarised = check_summary(self.contract.summary, self.tool.fields, self.contract.inputs)
        if self.contract.fields is None:
            return narrow(self.tool.fields, [*self.rule.reads, *summarised])
        names = []
        for name in self.contract.fields:
            if name not in known:
                raise Refusal(f"{self.tool.name} has no field {name!r:.80}. {suggest(name, known)}", "fields")
            names += [name, *(inner for inner, _ in walk(known[name].fields, name + "."))]
        allowed = narrow(self.tool.fields, names)
        covered = dict(walk(allowed))
        for reader, needed in (("rule", self.rule.reads), ("summary", summarised)):
            if outside := [name for name in needed if name not in covered]:
                fix = f"Add to the allowed fields, or change the {reader}."
                raise Refusal(f"The {reader} reads what is not allowed: {', '.join(outside)}. {fix}", "fields")
        return allowed

    def _check_ids(self) -> None:
        ids, queries = self.contract.ids, self.tool.settings.query_names()
        if ids.query is not None and ids.query not in queries:
            advice = suggest(ids.query, queries)
            raise Refusal(f"{self.tool.name} has no saved query {ids.query!r:.80}. {advice}", "ids.query")
        if self.contract.inputs and (ids.query is not None or ids.range):
            raise Refusal("A range or a saved query brings no inputs. List the IDs with theirs.", "inputs")

    def open_reader(self, guard: Guard) -> Reader[Any]:
        access = Access(self.secrets, guard, self.fields, self.contract.limits.call_timeout_seconds)
        return self.tool.reader(self.tool.settings, access)

    def judge(self, position: int, entry: Entry, result: Record | Fault, read_at: datetime | None = None) -> Judged:
        read_at = read_at or datetime.now(UTC)
        if not isinstance(result, Record):
            return self._without_record(position, entry, result, read_at)
        values, fault = self._extract(result.data)
        text, hashed = stored_with_hash(values)
        if fault or (self._has_secrets and self.secrets.may_be_in(text)):
            values, fault = self._extract_masking(result.data)
            text, hashed = stored_with_hash(values)
        if len(text) > MAX_RECORD_BYTES:
            reason = "The allowed fields hold more than the limit of 5 MB. Allow fewer fields."
            return self._without_record(position, entry, Fault("too_large", reason), read_at)
        label = (label := values.get(self._label)) and one_line(label, 200)
        version = result.version and one_line(self.secrets.mask(result.version), 200)
        if fault is None:
            inputs = restore(entry.inputs, self.contract.inputs) if entry.inputs else _NO_INPUTS
            answer, borderline = self.rule.decide(values, inputs, self.clock)
            if answer is False:
                return NotMatched(
                    position, entry.item_id, entry.inputs, text, hashed, label, version, read_at, False, borderline
                )
        read = (position, entry.item_id, entry.inputs, text, hashed, label, version, read_at, False)
        if fault:
            return Failed(*read, False, fault.code, fault.reason)
        if answer:
            return Matched(*read, borderline, self.rule.evidence(values, inputs, self.clock))
        cause = self.rule.why_unknown(values, inputs, self.clock)
        reason = f"The rule cannot decide, because {cause}. Make the rule say what that case means."
        return Failed(*read, borderline, "undecidable", reason)

    def _without_record(self, position: int, entry: Entry, fault: Fault, read_at: datetime) -> Judged:
        missing = fault.code == "not_found"
        meaning = self.contract.not_found if missing else "fail"
        values_hash = None if meaning == "fail" else _NO_RECORD
        unread = (position, entry.item_id, entry.inputs, None, values_hash, None, None, read_at, missing, False)
        if meaning == "match":
            return Matched(*unread, "no record has this ID")
        if meaning == "no_match":
            return NotMatched(*unread)
        return Failed(*unread, fault.code, one_line(fault.reason, 500))

    def broken_examples(self) -> dict[int, Problem]:
        """By index: those that give another outcome than they expect."""
        broken = {}
        for number, example in enumerate(self.contract.examples):
            try:
                item = self.judge_example(example)
            except Refusal as refusal:
                broken[number] = Problem(f"examples.{number}", refusal.problems[0].message)
                continue
            if item.outcome != example.expect:
                why = f": {item.reason}" if isinstance(item, Failed) else "."
                gives = f"expects {example.expect}, but the contract gives {item.outcome}{why}"
                message = f"The example {example.name!r} {gives} Correct the rule or the example."
                broken[number] = Problem(f"examples.{number}", message)
        return broken

    def check_examples(self) -> None:
        if broken := self.broken_examples():
            raise Refusal.of(list(broken.values())[:MAX_PROBLEMS])

    def judge_example(self, example: Example) -> Judged:
        try:
            entry = Entry("example", InputReader(self.contract.inputs).read(example.inputs))
        except ValueError as error:
            raise Refusal(f"The example {example.name!r} {error}.", "examples") from None
        result: Record | Fault
        try:
            result = Record(self.tool.settings.example(example.record, example.response, self.fields))
        except Fault as fault:
            result = fault
        plan = (
            self
            if example.as_of is None or example.as_of == self.as_of
            else Plan(self.tool, self.contract, example.as_of)
        )
        return plan.judge(0, entry, result)
