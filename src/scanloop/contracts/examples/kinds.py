"""The kinds of example that prove a rule.

An example's kind is what it does now, so no label can go stale.
"""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from scanloop.contracts.contract import Example, ExampleRecord
from scanloop.contracts.examples.records import as_record
from scanloop.contracts.examples.related import aligned, list_fields
from scanloop.contracts.examples.search import Case, Search
from scanloop.contracts.judge import Judged
from scanloop.contracts.parameters import Parameter
from scanloop.contracts.plan import Plan
from scanloop.records.fields import Field
from scanloop.records.jsondata import ABSENT, find
from scanloop.records.outcomes import Failed
from scanloop.records.values import Values, restore
from scanloop.rules.nodes import ID, Clock, Ordering, descendants

Kind = Literal["match", "non_match", "missing", "malformed", "threshold", "unread"]
KINDS: dict[Kind, str] = {
    "match": "A clear match",
    "non_match": "A clear non-match",
    "missing": "A missing field",
    "malformed": "A malformed response",
    "threshold": "Exactly on the threshold",
    "unread": "A related record that was not read",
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
    if any(one.record is None for records in example.related.values() for one in records):
        return {"unread"}
    return kinds


@dataclass
class Drafter:
    plan: Plan

    def __post_init__(self) -> None:
        plan = self.plan
        parameters = with_stand_ins(plan.contract.parameters, plan.parameters, plan.clock)
        if parameters != plan.parameters:
            self.plan = Plan(
                plan.tool, plan.contract, plan.as_of, others=plan.others, parameters=parameters
            )

    @cached_property
    def _search(self) -> Search:
        return Search(self.plan)

    @cached_property
    def _match(self) -> Case | None:
        return self._search.find(self._search.ordinary(), True, borderline=False)

    @property
    def ordinary(self) -> Case:
        """A new one, with a value for each field and one element in each list."""
        return self._search.ordinary()

    @property
    def typical(self) -> Case:
        return self._match or self.ordinary

    @property
    def has_threshold(self) -> bool:
        return any(isinstance(node, Ordering) for node in descendants(self.plan.rule.root))

    def example(self, name: str, case: Case, **given: Any) -> Example:
        """It expects whatever the contract now gives, which is for a person to confirm."""
        plan = self.plan
        values = aligned(plan, case[1], case[0])
        keys = {
            "record": as_record(values, plan.fields),
            "inputs": as_record(case[0], plan.contract.inputs),
            "parameters": as_record(plan.parameters, plan.contract.parameters),
            "related": {
                field.name: [_related_record(one, field.fields) for one in values[field.name]]
                for field in list_fields(plan)
                if values[field.name]
            },
        } | given
        if plan.relations or plan.rule.reads_id:
            keys["id"] = values[ID]
        example = Example(name=name, as_of=plan.as_of, expect="failed", **keys)
        return example.model_copy(update={"expect": plan.judge_example(example).outcome})

    def topped_up(self, example: Example, earlier: Collection[str]) -> Example:
        """With ordinary values for fields that the rule does not read and `earlier` lacks.

        It also gains the parameters that it needs, and loses those and the lists that have gone.
        """

        reads = {*self.plan.rule.reads, *self.plan.reads}

        def add(record: Any, fields: Sequence[Field], prefix: str) -> None:
            if type(record) is not dict:
                return
            for field in fields:
                dotted = prefix + field.name
                there = find(record, field.location)
                if there is ABSENT and dotted not in earlier and dotted not in reads:
                    record.update(as_record(self._search.ordinary_values([field], prefix), [field]))
                if type(there) is list:
                    for element in there:
                        add(element, field.fields, dotted + ".")

        record = deepcopy(example.record)
        add(record, self.plan.fields, "")
        related = {}
        for field in list_fields(self.plan):
            records = deepcopy(example.related.get(field.name, []))
            is_own = self.plan.relations[field.name].is_own
            for one in records:
                add(one.record, field.fields, "" if is_own else f"{field.name}.")
            if records:
                related[field.name] = records
        required = [one for one in self.plan.contract.parameters if one.is_required]
        given = example.parameters
        kept = {name: given[name] for name in given if name in self.plan.parameters}
        parameters = as_record(self.plan.parameters, required) | kept
        changes = {"record": record, "related": related, "parameters": parameters}
        return example.model_copy(update=changes)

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
                own = [name for name in values if name not in self.plan.relations]
                names = sorted(own, key=lambda name: name not in self.plan.reads)
                tried = [
                    ([inputs, {key: values[key] for key in values if key != name}], {})
                    for name in names
                ]
            case "malformed":
                tried = [(case, {"record": None, "response": GARBLED})]
            case "unread":
                tried = []
                for name in self.plan.relations:
                    partner = aligned(self.plan, self._search.ordinary()[1], inputs)[name][0]
                    unread = ExampleRecord(id=partner[ID])
                    tried.append((case, {"related": {name: [unread]}}))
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


def _related_record(values: Values, fields: Sequence[Field]) -> ExampleRecord:
    return ExampleRecord(id=values[ID], record=as_record(values, fields))


def case_of(plan: Plan, item: Judged) -> Case:
    return [
        restore(item.inputs or "{}", plan.contract.inputs),
        restore(item.values or "{}", plan.fields),
    ]


def with_stand_ins(declared: Sequence[Parameter], values: Values, clock: Clock) -> Values:
    """An ordinary value for each parameter that needs one and has none."""
    ordinary = {
        "text": "something",
        "number": Decimal(100),
        "boolean": True,
        "date": clock.today,
        "datetime": clock.now,
    }
    lacking = [one for one in declared if one.is_required and values.get(one.name) is None]
    return values | {one.name: ordinary[one.type] for one in lacking}


def what_is_lacking(drafts: Drafter) -> str | None:
    """Why a contract whose examples hold may still not run unattended."""
    lacking = [KINDS[kind].lower() for kind in drafts.lacking()]
    if lacking:
        return f"Its examples are not all confirmed. It lacks: {', '.join(lacking)}."
    return None
