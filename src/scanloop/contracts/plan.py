"""A judge bound to its source: a contract that has passed every check, and can be run."""

from datetime import datetime
from typing import Any

from scanloop.contracts.contract import Contract, Example
from scanloop.contracts.judge import Judge, Judged
from scanloop.contracts.summary import check_summary
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault, Problem, Refusal, suggest
from scanloop.net.guard import Guard
from scanloop.readers import Access, Reader, Record
from scanloop.records.documents import MAX_PROBLEMS
from scanloop.records.fields import walk
from scanloop.records.ids import InputReader
from scanloop.records.outcomes import Entry, Failed


class Plan(Judge):
    """Raises Refusal if the contract does not fit the tool."""

    def __init__(self, tool: Tool, contract: Contract, as_of: datetime) -> None:
        if contract.tool != tool.name:
            raise Refusal(
                f"The contract is for {contract.tool!r:.80}, but the tool is {tool.name!r}.", "tool"
            )
        super().__init__(tool, contract, as_of)
        self._check_fields()
        self._check_ids()

    def _check_fields(self) -> None:
        known = dict(walk(self.tool.fields))
        summarised = check_summary(self.contract.summary, self.tool.fields, self.contract.inputs)
        for name in self.contract.fields or ():
            if name not in known:
                raise Refusal(
                    f"{self.tool.name} has no field {name!r:.80}. {suggest(name, known)}", "fields"
                )
        covered = dict(walk(self.fields))
        for reader, needed in (("rule", self.rule.reads), ("summary", summarised)):
            outside = [name for name in needed if name not in covered]
            if outside:
                fix = f"Add to the allowed fields, or change the {reader}."
                raise Refusal(
                    f"The {reader} reads what is not allowed: {', '.join(outside)}. {fix}", "fields"
                )

    def _check_ids(self) -> None:
        ids = self.contract.ids
        queries = self.tool.settings.query_names()
        if ids.query is not None and ids.query not in queries:
            advice = suggest(ids.query, queries)
            raise Refusal(
                f"{self.tool.name} has no saved query {ids.query!r:.80}. {advice}", "ids.query"
            )
        if self.contract.inputs and (ids.query is not None or ids.range):
            raise Refusal(
                "A range or a saved query brings no inputs. List the IDs with theirs.", "inputs"
            )

    def open_reader(self, guard: Guard) -> Reader[Any]:
        timeout = self.contract.limits.call_timeout_seconds
        access = Access(self.secrets, guard, self.fields, timeout, registered=self.tool.fields)
        return self.tool.reader(self.tool.settings, access)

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
        broken = self.broken_examples()
        if broken:
            raise Refusal.of(list(broken.values())[:MAX_PROBLEMS])

    def judge_example(self, example: Example) -> Judged:
        try:
            entry = Entry("example", InputReader(self.contract.inputs).read(example.inputs))
        except ValueError as error:
            raise Refusal(f"The example {example.name!r} {error}.", "examples") from None
        result: Record | Fault
        try:
            result = Record(
                self.tool.settings.example(example.record, example.response, self.fields)
            )
        except Fault as fault:
            result = fault
        plan = self
        if example.as_of is not None and example.as_of != self.as_of:
            plan = Plan(self.tool, self.contract, example.as_of)
        return plan.judge(0, entry, result)
