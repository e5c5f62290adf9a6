"""A pack's parameters. Each value goes to every contract that declares its name."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from scanloop.contracts.contract import Contract
from scanloop.contracts.parameters import Parameter, read_parameters
from scanloop.contracts.relative_dates import resolved
from scanloop.errors import Problems, Refusal, shown, suggest


def declared_by(contracts: Sequence[Contract]) -> dict[str, list[Parameter]]:
    """By name, as each contract that has it declares it."""
    declared: dict[str, list[Parameter]] = {}
    for contract in contracts:
        for parameter in contract.parameters:
            declared.setdefault(parameter.name, []).append(parameter)
    return declared


def share_of(
    contract: Contract, given: Mapping[str, Any], moment: datetime, zone: str | None = None
) -> dict[str, Any]:
    """Relative dates are worked out in `zone`, or else in the contract's. Raises Refusal."""
    own = {one.name: given[one.name] for one in contract.parameters if one.name in given}
    return resolved(contract.parameters, own, moment, zone or contract.timezone)


def check_values(
    contracts: Sequence[Contract], given: Mapping[str, Any], moment: datetime, *, whole: bool
) -> None:
    """With `whole`, no parameter may be left without a value. Raises Refusal."""
    problems = Problems()
    declared = declared_by(contracts)
    for name in sorted(given.keys() - declared.keys()):
        advice = suggest(name, declared)
        problems.add(
            f"No contract of the pack has a parameter {shown(name)}. {advice}", "parameters"
        )
    faults: dict[str, str] = {}
    for contract in contracts:
        checked = [one for one in contract.parameters if whole or one.name in given]
        try:
            read_parameters(checked, share_of(contract, given, moment))
        except Refusal as refusal:
            for key, message in refusal.problems:
                faults.setdefault(key, f"For {contract.name!r}: {message}")
    for key, message in faults.items():
        problems.add(message, key)
    problems.refuse_if_any()
