"""A pack: contracts that run together, and when a pack or a contract runs by itself."""

from typing import Annotated, Any, Literal

import pydantic

from scanloop.contracts.parameters import MAX_PARAMETERS, Parameter
from scanloop.errors import Refusal, shown
from scanloop.records.documents import Document, ZoneName

MAX_CONTRACTS = 200

PackEvent = Literal["ended", "new", "incomplete", "missed"]


def _defaults_of_a_list(given: object) -> object:
    """Parameters may be copied from a contract as they stand there."""
    if not isinstance(given, list):
        return given
    try:
        declared = [Parameter.parse(one) for one in given[: MAX_PARAMETERS + 1]]
    except Refusal as refusal:
        raise ValueError(str(refusal.problems[0])) from None
    return {one.name: one.default for one in declared if one.default is not None}


def _cron_alone(given: object) -> object:
    return {"cron": given} if isinstance(given, str) else given


# By name. A date may be relative, as in {"relative": "start of last month"}.
GivenValues = Annotated[
    dict[str, Any],
    pydantic.Field(max_length=MAX_PARAMETERS),
    pydantic.BeforeValidator(_defaults_of_a_list, dict[str, Any] | list[Parameter]),
]
Names = Annotated[list[str], pydantic.Field(max_length=100), pydantic.AfterValidator(sorted)]


def or_cron_alone(schedule: type["Timing"]) -> pydantic.BeforeValidator:
    return pydantic.BeforeValidator(_cron_alone, schedule | str)


class Timing(Document):
    """A schedule."""

    cron: Annotated[str, pydantic.AfterValidator(lambda cron: " ".join(cron.split()))]
    timezone: ZoneName = "UTC"
    parameters: GivenValues = {}
    paused: bool = False


class PackNotices(Document):
    events: Annotated[list[PackEvent], pydantic.AfterValidator(sorted)] = ["ended", "missed"]
    people: Names = []
    channels: Names = []


class Pack(Document):
    name: Annotated[
        str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=200)
    ]
    goal: str = pydantic.Field("", max_length=2000)
    contracts: list[str] = pydantic.Field(min_length=1, max_length=MAX_CONTRACTS)
    parameters: GivenValues = {}
    notify: PackNotices | None = None

    @pydantic.field_validator("contracts")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{shown(name)} is listed twice. Keep one.")
        return names

    def definition(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)
