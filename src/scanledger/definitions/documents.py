"""What a file's documents may hold. Nothing here needs a database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

import pydantic

from approvals.action import Action
from approvals.grouping import Grouping
from scanloop.contracts.contract import Contract
from scanloop.contracts.pack import Names, Pack, Timing, or_cron_alone
from scanloop.contracts.tool import Tool
from scanloop.errors import Problems, Refusal, shown, suggest, under
from scanloop.records.documents import Document

Kind = Literal["tool", "action", "contract", "pack"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # Each may name only those before it.
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]{0,199}"

ContractEvent = Literal["incomplete", "missed", "new"]


class Notices(Document):
    events: Annotated[list[ContractEvent], pydantic.AfterValidator(sorted)] = list(
        get_args(ContractEvent)
    )
    people: Names = []
    channels: Names = []


class Proposing(Document):
    """What a schedule proposes for its new matches. A reviewer still has to approve that."""

    action: str
    reason: Annotated[str, pydantic.StringConstraints(strip_whitespace=True)]
    payload: dict[str, Any]
    group: Grouping | None = None


class ContractSchedule(Timing):
    notify: Notices | None = None
    propose: Proposing | None = None


class ContractInFile(Contract):
    schedule: Annotated[ContractSchedule, or_cron_alone(ContractSchedule)] | None = None


class PackInFile(Pack):
    schedule: Annotated[Timing, or_cron_alone(Timing)] | None = None


@dataclass(frozen=True)
class Entry:
    """One definition. A tool's or an action's has no secrets yet."""

    number: int
    kind: Kind
    definition: Any
    schedule: Any = None
    variables: Mapping[str, str] = field(default_factory=dict)  # By the secret that each holds.

    @property
    def name(self) -> str:
        return str(self.definition.name)

    @property
    def key(self) -> str:
        return f"documents.{self.number}.{self.kind}"


def entries_in(documents: Sequence[Any]) -> list[Entry]:
    """In the order in which they are applied. Raises Refusal, with the faults of them all."""
    problems = Problems()
    entries: dict[tuple[Kind, str], Entry] = {}
    for number, document in enumerate(documents):
        with problems.noting(), under(f"documents.{number}"):
            entry = _entry(number, document)
            if entries.setdefault((entry.kind, entry.name), entry) is not entry:
                twice = f"Another {entry.kind} in these files is called {shown(entry.name)}."
                raise Refusal(f"{twice} Keep one.", f"{entry.kind}.name")
    problems.refuse_if_any()
    return sorted(entries.values(), key=lambda entry: KINDS.index(entry.kind))


def _entry(number: int, document: Any) -> Entry:
    keys = [key for key in document if key != "$schema"] if isinstance(document, dict) else []
    one_of = f"A document has exactly one of the keys {', '.join(KINDS)}."
    for key in keys:
        if key not in KINDS:
            raise Refusal(f"Unknown key {key!r:.80}. {one_of} {suggest(key, KINDS)}")
    if len(keys) != 1:
        raise Refusal(f"{one_of} Put a line of --- between two.")
    [kind] = keys
    body = document[kind]
    with under(kind):
        if kind in ("tool", "action"):
            return _endpoint(number, kind, body)
        plain, in_file = (Pack, PackInFile) if kind == "pack" else (Contract, ContractInFile)
        whole: Any = in_file.parse(body)
        return Entry(number, kind, whole.only(plain), whole.schedule)


def _endpoint(number: int, kind: Kind, body: Any) -> Entry:
    variables = {}
    if isinstance(body, dict) and "secrets" in body:
        variables = _variables(body["secrets"])
        body = body | {"secrets": {}}
    endpoint = (Tool if kind == "tool" else Action).parse(body)
    return Entry(number, kind, endpoint, variables=variables)


def _variables(secrets: Any) -> dict[str, str]:
    advice = "Write a secret as {env: NAME}, and put its value in that environment variable."
    if not isinstance(secrets, dict):
        raise Refusal(f"Give each secret under its name. {advice}", "secrets")
    for name, given in secrets.items():
        is_sound = isinstance(given, dict) and list(given) == ["env"]
        if not (
            is_sound and isinstance(given["env"], str) and re.fullmatch(VARIABLE, given["env"])
        ):
            raise Refusal(advice, f"secrets.{shown(name)}")
    return {name: given["env"] for name, given in secrets.items()}
