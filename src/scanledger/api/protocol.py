"""Tokens in, and JSON with exact numbers both ways."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from ninja import Header
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from ninja.security import HttpBearer

from scanbase.actors import Actor, Idempotency
from scanledger.accounts.tokens import actor_for
from scanloop.records.jsondata import decode, encode

KEY: Any = Header(  # type: ignore[type-arg]
    None,
    alias="Idempotency-Key",
    min_length=1,
    max_length=255,
)


class Call(HttpRequest):
    auth: Actor


class Bearer(HttpBearer):
    """`needs` turns a caller away before the body is read. The service checks again."""

    def __init__(
        self, needs: str = "receipts.read", unless: Callable[[Any], bool] | None = None
    ) -> None:
        super().__init__()
        self._unless = unless  # Whether a person gets in without it.
        self._needs = needs

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        actor = actor_for(token, "api")
        if actor and not (self._unless and self._unless(actor.person)):
            actor.require(self._needs)
        return actor


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return decode(request.body)


class ExactRenderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return encode(data)


def file_reply(*media_types: str) -> dict[str, Any]:
    """For the OpenAPI document."""
    binary = {"type": "string", "format": "binary"}
    content = {
        media_type: {"schema": {"type": "object"} if media_type == "application/json" else binary}
        for media_type in media_types
    }
    return {"responses": {200: {"description": "OK", "content": content}}}


def once(key: str | None, request: object) -> Idempotency | None:
    return Idempotency.of(key, request) if key else None
