"""Checking definitions against each other, with no server, and no call to any source."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from scanledger.definitions.documents import KINDS, Entry
from scanloop.contracts.contract import Contract
from scanloop.contracts.examples.kinds import Drafter, what_is_lacking
from scanloop.contracts.pack import Timing
from scanloop.contracts.parameters import read_parameters
from scanloop.contracts.plan import Plan
from scanloop.contracts.relative_dates import resolved
from scanloop.contracts.shared_values import check_values
from scanloop.errors import Problems, Refusal, suggest, under
from scanloop.records.ids import from_list
from scans.timetable import times_after


def check(entries: Sequence[Entry]) -> None:
    """Raises Refusal, with the faults of them all."""
    checker = _Checker(entries)
    problems = Problems()
    for entry in entries:
        with problems.noting(), under(entry.key):
            checker.check(entry)
    problems.refuse_if_any()


class _Checker:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._now = datetime.now(UTC).replace(microsecond=0)
        self._named: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        for entry in entries:
            self._named[entry.kind][entry.name] = entry.definition
        # Whatever depends on one that is at fault is passed over, so that a fault is told once.
        self._sound_tools: set[str] = set()
        self._plans: dict[str, Plan] = {}

    def check(self, entry: Entry) -> None:
        if entry.kind == "contract":
            self._contract(entry)
        elif entry.kind == "pack":
            self._pack(entry)
        else:
            entry.definition.settings.require_secrets(entry.variables)
            entry.definition.check_definition()
            if entry.kind == "tool":
                self._sound_tools.add(entry.name)

    def _find(self, kind: str, name: str, key: str) -> Any:
        known: Mapping[str, Any] = self._named[kind]
        if name not in known:
            advice = suggest(name, known) if known else "Give its file too."
            raise Refusal(f"There is no {kind} {name!r:.210} in these files. {advice}", key)
        return known[name]

    def _contract(self, entry: Entry) -> None:
        contract: Contract = entry.definition
        tool = self._find("tool", contract.tool, "tool")
        others = {
            one.tool: self._find("tool", one.tool, f"related.{name}.tool")
            for name, one in contract.related.items()
            if one.tool
        }
        if not self._sound_tools >= {tool.name, *others}:
            return
        if contract.ids.file is not None:
            advice = "List the IDs here, or upload them as an ID set and give that set's id."
            raise Refusal(f"A server reads no file of IDs. {advice}", "ids.file")
        if contract.ids.list is not None:
            from_list(contract.ids.list, contract.inputs)
        plan = Plan(tool, contract, self._now, others=others)
        plan.check_examples()
        self._plans[contract.name] = plan
        schedule = entry.schedule
        if schedule:
            with under("schedule"):
                given = resolved(
                    contract.parameters, schedule.parameters, self._now, schedule.timezone
                )
                read_parameters(contract.parameters, given)
                self._timing(schedule, [plan])
                if schedule.propose:
                    self._find("action", schedule.propose.action, "propose.action")

    def _pack(self, entry: Entry) -> None:
        pack = entry.definition
        contracts = [
            self._find("contract", name, f"contracts.{number}")
            for number, name in enumerate(pack.contracts)
        ]
        check_values(contracts, pack.parameters, self._now, whole=False)
        if entry.schedule:
            with under("schedule"):
                values = pack.parameters | entry.schedule.parameters
                check_values(contracts, values, self._now, whole=True)
                plans = [self._plans[name] for name in pack.contracts if name in self._plans]
                self._timing(entry.schedule, plans)

    def _timing(self, timing: Timing, plans: Sequence[Plan]) -> None:
        next(times_after(self._now, timing.cron, timing.timezone))
        problems = Problems()
        for plan in () if timing.paused else plans:
            lacking = what_is_lacking(Drafter(plan))
            if lacking:
                problems.add(f"{plan.contract.name!r} cannot run on a schedule. {lacking}")
        problems.refuse_if_any()
