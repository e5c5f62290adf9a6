"""What every kind of action provides, and what can come of one try."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from approvals.placeholders import Filler
from approvals.senders.payload_forms import JsonBodyForm, PayloadForm
from scanloop.net.endpoint import Config
from scanloop.net.guard import Guard
from scanloop.records.jsondata import encode, readable
from scanloop.secrets import Secrets

# All that is sent for one item, with {secret.NAME} where a secret goes.
# This is what a reviewer approves.
Payload = dict[str, Any]


class Line(NamedTuple):
    """A line of a preview. The page escapes both parts, and shows the label muted."""

    label: str = ""
    text: str = ""


@dataclass(frozen=True)
class Result:
    note: str


@dataclass(frozen=True)
class Arrived(Result):
    kept: dict[str, str] | None = None  # Values of the reply that the action asks for.


@dataclass(frozen=True)
class Unknown(Result):
    """It may or may not have had its effect. If `retryable`, a repeat could settle that."""

    retryable: bool = True
    retry_after: float | None = None


@dataclass(frozen=True)
class NotSent(Result):
    """It certainly had no effect. A `retryable` cause is worth another try."""

    retryable: bool = False
    retry_after: float | None = None


class SenderConfig(Config):
    if TYPE_CHECKING:  # Each kind declares it, so that it keeps its place in that kind's form.
        timeout_seconds: float

    @property
    def repeats_are_safe(self) -> bool:
        return False

    def templates(self) -> list[str]:
        """Its own text that holds placeholders."""
        return []

    def check_template(self, template: dict[str, Any]) -> None:
        """Raises Refusal if a proposal's template does not suit this kind."""

    @abstractmethod
    def compose(self, template: dict[str, Any], fill: Filler) -> Payload:
        """Raises HeldBack."""


ConfigT = TypeVar("ConfigT", bound=SenderConfig)


class Sender(ABC, Generic[ConfigT]):
    """A kind of action: how its payload is written, how a reviewer sees it, and how it is sent."""

    title: ClassVar[str]
    blurb: ClassVar[str]
    config_model: ClassVar[type[SenderConfig]]
    payload_form: ClassVar[type[PayloadForm]] = JsonBodyForm
    payload_help: ClassVar[str] = "Any JSON object. It is the body of the request."  # For an agent.

    def __init__(self, config: ConfigT, secrets: Secrets, guard: Guard) -> None:
        self.config = config
        self.secrets = secrets
        self.guard = guard

    @classmethod
    def preview(cls, payload: Payload) -> list[Line]:
        """What a reviewer reads before approving, so it must leave out nothing that is sent."""
        return [Line(text=readable(encode(payload)))]

    @abstractmethod
    async def send(self, payload: Payload, key: str) -> Result:
        """One try. `key` is the same for each try of an item."""

    async def close(self) -> None:
        """Release any connection."""
