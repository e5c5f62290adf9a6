"""The `http` kind: one request for each item."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

import pydantic
from pydantic import field_validator

from approvals.placeholders import PLACEHOLDER, Filler, HeldBack
from approvals.senders.answers import AnswerReader
from approvals.senders.base import (
    Arrived,
    Line,
    NotSent,
    Payload,
    Result,
    Sender,
    SenderConfig,
    Unknown,
)
from approvals.senders.kept_values import MAX_KEPT, with_kept
from scanloop.errors import Fault
from scanloop.net import templates
from scanloop.net.guard import Guard
from scanloop.net.login_config import LoginConfig
from scanloop.net.logins import Login
from scanloop.net.statuses import Unauthorized
from scanloop.net.web import Answer, MaybeSent, Origin, Receiver
from scanloop.records.fields import Name, Path
from scanloop.records.jsondata import encode, readable
from scanloop.secrets import Secrets


def _origin(url: str) -> Origin:
    return templates.check_url(PLACEHOLDER.sub("{id}", url))


def _fits_a_header(value: str) -> str:
    # With no braces, a value cannot spell {secret.NAME}.
    if not (value.isascii() and value.isprintable()) or "{" in value or "}" in value:
        raise ValueError(
            "has a line break, a brace or a character outside ASCII, so it cannot go in a header"
        )
    return value


class RequestConfig(LoginConfig, SenderConfig):
    url: str = pydantic.Field(
        max_length=4000,
        title="Address",
        description="The path and the query may hold {id}, or a value such as {values.region}.",
        examples=["https://billing.example.com/accounts/{id}/suspend"],
    )
    headers: dict[str, str] = pydantic.Field(
        {},
        title="Headers",
        description="Write a credential as a secret, such as Bearer {secret.token}.",
        json_schema_extra={"noun": "header"},
    )
    honours_key: bool = pydantic.Field(
        False,
        title="The receiver ignores a repeat of an idempotency key",
        description=(
            "Tick this only if you know it. A send with no clear answer is then repeated unasked."
        ),
    )
    ok_path: Path | None = pydantic.Field(
        None,
        title="Path to the success flag",
        description="A send counts as sent only if the reply has true here, such as at ok.",
    )
    error_path: Path | None = pydantic.Field(
        None,
        title="Path to errors",
        description="Anything here in the reply fails the send, such as GraphQL's errors.",
    )
    keep: dict[Name, Path] = pydantic.Field(
        {},
        max_length=MAX_KEPT,
        title="Values to keep from the reply",
        description=(
            "A name, and its path in the reply, such as ticket and key. "
            "The finding shows them, and an address as a link."
        ),
        json_schema_extra={
            "noun": "kept value",
            "additionalProperties": {"type": "string", "title": "Path"},
        },
    )
    timeout_seconds: float = pydantic.Field(15, gt=0, le=120, title="Timeout, in seconds")

    @field_validator("url")
    @classmethod
    def _fixed_origin(cls, url: str) -> str:
        _origin(url)
        return url

    @field_validator("headers")
    @classmethod
    def _safe_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        templates.check_headers(
            {name: PLACEHOLDER.sub("value", text) for name, text in headers.items()}
        )
        for name in headers:
            if name.lower() == "idempotency-key" or name.lower().startswith("webhook-"):
                raise ValueError(f"The header {name} is set for you. Remove it.")
        return headers

    @property
    def repeats_are_safe(self) -> bool:
        return self.honours_key

    def urls(self) -> dict[str, str]:
        return {"url": PLACEHOLDER.sub("{id}", self.url)}

    def templates(self) -> list[str]:
        return [self.url, *self.headers.values()]

    def compose(self, template: dict[str, Any], fill: Filler) -> Payload:
        url = fill.text(self.url, templates.escape)
        if templates.climbs(url.partition("?")[0]):
            raise HeldBack("A value would lead outside the action's address.")
        headers = {name: fill.text(text, _fits_a_header) for name, text in self.headers.items()}
        return {"method": "POST", "url": url, "headers": headers, "body": fill.json(template)}


class HttpConfig(RequestConfig):
    method: Literal["POST", "PUT", "PATCH", "DELETE"] = pydantic.Field("POST", title="Method")
    body_format: Literal["json", "form"] = pydantic.Field(
        "json",
        title="Format of the body",
        json_schema_extra={"labels": {"json": "JSON", "form": "A form (URL-encoded)"}},
    )

    def compose(self, template: dict[str, Any], fill: Filler) -> Payload:
        payload = super().compose(template, fill) | {"method": self.method}
        if not template:
            return payload | {"body": None}
        return payload | {"format": "form"} if self.body_format == "form" else payload


def _form_fields(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """What nests is named with brackets, as in metadata[order] and items[0]."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _form_fields(inner, f"{name}[{key}]" if name else str(key))
    elif value is None or isinstance(value, str):
        yield name, value or ""
    else:
        yield name, encode(value).decode()


def _body_of(payload: Payload) -> tuple[bytes | None, dict[str, str]]:
    """With the header that says what it is."""
    if payload["body"] is None:
        return None, {}
    if payload.get("format") == "form":
        form = urlencode(list(_form_fields(payload["body"])))
        return form.encode(), {"content-type": "application/x-www-form-urlencoded"}
    return encode(payload["body"]), {"content-type": "application/json"}


class _Refused(Unauthorized):
    def __init__(self, answer: Answer) -> None:
        super().__init__("denied", "")
        self.answer = answer


RequestT = TypeVar("RequestT", bound=RequestConfig)


class RequestSender(Sender[RequestT]):
    def __init__(self, config: RequestT, secrets: Secrets, guard: Guard) -> None:
        super().__init__(config, secrets, guard)
        timeout = config.timeout_seconds
        self._login = Login(config, secrets, guard, timeout)
        self._receiver = Receiver(_origin(config.url), guard, {}, timeout, self._login.tls)
        self._answers = AnswerReader(secrets, config.ok_path, config.error_path)

    @classmethod
    def preview(cls, payload: Payload) -> list[Line]:
        lines = [Line(f"{payload['method']} {payload['url']}")]
        lines += [Line(f"{name}:", value) for name, value in payload["headers"].items()]
        if payload.get("format") == "form":
            lines += [Line(f"{name} =", value) for name, value in _form_fields(payload["body"])]
        elif payload["body"] is not None:
            lines.append(Line(text=readable(encode(payload["body"]))))
        return lines

    def key_headers(self, key: str, body: bytes | None) -> dict[str, str]:
        return {"idempotency-key": key}

    async def send(self, payload: Payload, key: str) -> Result:
        body, headers = _body_of(payload)
        headers |= {
            name.lower(): self.secrets.fill(text).strip()
            for name, text in payload["headers"].items()
        }
        headers |= self._login.headers | self.key_headers(key, body)
        url = self._login.keyed(self.secrets.fill(payload["url"], templates.escape))

        async def attempt(more: Mapping[str, str]) -> Answer:
            answer = await self._receiver.send(payload["method"], url, {**headers, **more}, body)
            if answer.status == 401:  # It had no effect, so it can go again with a new token.
                raise _Refused(answer)
            return answer

        try:
            answer = await self._login.call(attempt)
        except _Refused as refused:
            answer = refused.answer
        except Fault as fault:
            # New secrets cure a refusal without a new approval.
            return NotSent(
                fault.reason, fault.retryable or fault.code == "denied", fault.retry_after
            )
        except MaybeSent as error:
            return Unknown(str(error))
        result = self._answers.result_of(answer, payload["body"])
        if isinstance(result, Arrived) and self.config.keep:
            return with_kept(result, answer.body, self.config.keep, self.secrets)
        return result

    async def close(self) -> None:
        await self._receiver.close()
        await self._login.close()


class HttpSender(RequestSender[HttpConfig]):
    title = "HTTP request"
    blurb = "One request for each item to an API, with an Idempotency-Key header."
    config_model = HttpConfig
