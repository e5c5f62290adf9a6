"""What an agent's tool is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import pydantic

from receipts.proofs import sha256
from scanbase.actors import Actor, Idempotency
from scanloop.records.documents import Document

PREFIX = "scanledger_"
Offset = Annotated[
    int, pydantic.Field(ge=0, le=10_000_000, description="How many entries to skip. Default 0.")
]
Key = Annotated[
    str,
    pydantic.Field(
        min_length=1,
        max_length=200,
        description="Any text that is new for this request, such as a UUID. "
        "Repeating a call with it does nothing twice.",
    ),
]


def scoped_key(subject: str, given: object) -> str:
    """Models choose much the same keys, so each token and conversation has its own."""
    return sha256(f"{subject}:{given!a}")


@dataclass(frozen=True)
class Caller:
    actor: Actor
    subject: str  # Its token or conversation, as the ledger calls that.
    wait_seconds: float  # How long a call may wait for a run.
    timezone: str = "UTC"

    def once(self, arguments: Any) -> Idempotency:
        request = [type(arguments).__name__, arguments.model_dump()]
        return Idempotency.of(scoped_key(self.subject, arguments.idempotency_key), request)


class Answer(NamedTuple):
    document: dict[str, Any]
    about: str | None = None  # A subject in the ledger.


@dataclass(frozen=True)
class AgentTool:
    name: str
    title: str
    description: str
    arguments: type[Document]
    run: Callable[[Caller, Any], Answer]
    needs: str = "receipts.read"
    reaches_out: bool = False  # Whether it causes calls to a source.

    @property
    def writes(self) -> bool:
        return "idempotency_key" in self.arguments.model_fields

    @property
    def schema(self) -> dict[str, Any]:
        return strict_schema(self.arguments)


def strict_schema(model: type[Document]) -> dict[str, Any]:
    """With only what a strict schema may hold. Bounds are left to the model's own validation.

    Required keys come first. A model that writes them first cannot go back to an
    optional key that is listed before one.
    """
    whole = model.model_json_schema()

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        node = next((arm for arm in node.get("anyOf", ()) if arm.get("type") != "null"), {}) | node
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] | node if "$ref" in node else node
        kept = {key: node[key] for key in ("type", "description", "enum") if key in node}
        if "items" in node:
            kept["items"] = plain(node["items"])
        if "properties" in node:
            required = node.get("required", [])
            names = sorted(node["properties"], key=lambda name: name not in required)
            kept["properties"] = {name: plain(node["properties"][name]) for name in names}
            kept |= {"required": required, "additionalProperties": False}
        return kept

    return plain(whole)
