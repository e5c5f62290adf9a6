"""The five kinds of example that prove a rule.

An example's kind is what it does now, so no label can go stale.
"""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from scanloop.contracts.contract import Example
from scanloop.contracts.examples.records import as_record
from scanloop.contracts.examples.search import Case, Search
from scanloop.contracts.judge import Judged
from scanloop.contracts.plan import Plan
from scanloop.records.fields import Field
from scanloop.records.jsondata import ABSENT, find
from scanloop.records.outcomes import Failed
from scanloop.records.values import restore
from scanloop.rules.nodes import Ordering, descendants

Kind = Literal["match", "non_match", "missing", "malformed", "threshold"]
KINDS: dict[Kind, str] = {
    "match": "A clear match",
    "non_match": "A clear non-match",
    "missing": "A missing field",
    "malformed": "A malformed response",
    "threshold": "Exactly on the threshold",
}
GARBLED = "<html><body>Service Unavailable</body></html>"


def kinds_of(plan: Plan, example: Example) -> set[Kind]:
    item = plan.judge_example(example)
    kinds: set[Kind] = {"threshold"} if item.borderline else set()
    if isinstance(item, Failed):
        if item.code == "missing_field":
            kinds.add("missing")
        elif item.code == "malformed":
            kinds.add("malformed")
    elif not item.borderline:
        kinds.add("match" if item.outcome == "matched" else "non_match")
    # A log takes any text as a line, and an optional field may be absent.
    # What comes of each is still worth seeing.
    lacks = type(example.record) is dict and any(
        one.optional and one.location not in example.record for one in plan.fields
    )
    if example.response == GARBLED:
        kinds.add("malformed")
    if lacks:
        kinds.add("missing")
    return kinds


@dataclass
class Drafter:
    plan: Plan

    @cached_property
    def _search(self) -> Search:
        return Search(self.plan)

    @cached_property
    def _match(self) -> Case | None:
        return self._search.find(self._search.ordinary(), True, borderline=False)

    @property
    def typical(self) -> Case:
        return self._match or self._search.ordinary()

    @property
    def has_threshold(self) -> bool:
        return any(isinstance(node, Ordering) for node in descendants(self.plan.rule.root))

    def example(self, name: str, case: Case, **given: Any) -> Example:
        """It expects whatever the contract now gives, which is for a person to confirm."""
        plan = self.plan
        keys = {
            "record": as_record(case[1], plan.fields),
            "inputs": as_record(case[0], plan.contract.inputs),
        } | given
        example = Example(name=name, as_of=plan.as_of, expect="failed", **keys)
        return example.model_copy(update={"expect": plan.judge_example(example).outcome})

    def topped_up(self, example: Example, earlier: Collection[str]) -> Example:
        """With ordinary values for fields that the rule does not read and `earlier` lacks."""

        def add(record: Any, fields: Sequence[Field], prefix: str) -> None:
            if type(record) is not dict:
                return
            for field in fields:
                dotted = prefix + field.name
                there = find(record, field.location)
                if there is ABSENT and dotted not in earlier and dotted not in self.plan.rule.reads:
                    record.update(as_record(self._search.ordinary_values([field], prefix), [field]))
                if type(there) is list:
                    for element in there:
                        add(element, field.fields, dotted + ".")

        record = deepcopy(example.record)
        add(record, self.plan.fields, "")
        return example.model_copy(update={"record": record})

    def draft(self, kind: Kind) -> Example | None:
        """None if no such case could be found."""
        tried: list[tuple[Case | None, dict[str, Any]]]
        inputs, values = case = self.typical
        match kind:
            case "match":
                tried = [(self._match, {}), (case, {"record": None})]
            case "non_match":
                found = self._search.find(case, False, borderline=False)
                tried = [(found, {}), (case, {"record": None})]
            case "threshold":
                found = None
                if self.has_threshold:
                    found = self._search.find(case, None, borderline=True)
                tried = [(found, {})]
            case "missing":
                names = sorted(values, key=lambda name: name not in self.plan.rule.reads)
                tried = [
                    ([inputs, {key: values[key] for key in values if key != name}], {})
                    for name in names
                ]
            case "malformed":
                tried = [(case, {"record": None, "response": GARBLED})]
        examples = (self.example(KINDS[kind], one, **given) for one, given in tried if one)
        return next((example for example in examples if kind in kinds_of(self.plan, example)), None)

    def lacking(self) -> dict[Kind, Example | None]:
        """The kinds that the contract still needs, each with its draft if there is one."""
        have = {
            kind for example in self.plan.contract.examples for kind in kinds_of(self.plan, example)
        }
        drafts = {kind: self.draft(kind) for kind in KINDS if kind not in have}
        # A rule may have no threshold, and may read no field. It must be able to match, and not to.
        return {
            kind: draft for kind, draft in drafts.items() if draft or kind in ("match", "non_match")
        }


def case_of(plan: Plan, item: Judged) -> Case:
    return [
        restore(item.inputs or "{}", plan.contract.inputs),
        restore(item.values or "{}", plan.fields),
    ]
