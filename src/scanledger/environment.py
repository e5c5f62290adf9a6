"""The settings that an administrator gives, checked. docs/reference/settings.md has their table."""

import os
import re
from difflib import get_close_matches
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from scanledger import redis_url
from scanledger.accounts.roles import ROLES
from scanloop.errors import Problem, Refusal, suggest
from scanloop.net import commands, proxies
from scanloop.records.documents import Document

SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_SERVICE_NEEDS = ("DATABASE_URL", "REDIS_URL", "SCANLEDGER_SECRET_KEY", "SCANLEDGER_URL")
READ_ELSEWHERE = ("SCANLEDGER_HOME", commands.VARIABLE, *proxies.VARIABLES)
_OIDC = ("SCANLEDGER_OIDC_ISSUER", "SCANLEDGER_OIDC_CLIENT_ID", "SCANLEDGER_OIDC_CLIENT_SECRET")


def _address(example: str, *schemes: str, needs_host: bool = True) -> AfterValidator:
    """The value is never quoted, since it may hold a password."""

    def check(text: str) -> str:
        try:
            parts = urlsplit(text)
            sound = (
                parts.scheme in schemes and parts.port != 0 and (parts.hostname or not needs_host)
            )
        except ValueError:
            sound = False
        if not sound:
            raise ValueError(
                f"Write an address such as {example}. Percent-encode any @, / or # in a password."
            )
        return text

    return AfterValidator(check)


def _origin(text: str) -> str:
    if not re.fullmatch(r"https?://[^/?#@]+/?", text):
        raise ValueError(
            "Give only the scheme, host and port. Scanledger cannot be served below a path."
        )
    return text.rstrip("/").lower().removesuffix(":443" if text.startswith("https") else ":80")


def _secure(text: str) -> str:
    if not (
        text.startswith("https://") or urlsplit(text).hostname in ("127.0.0.1", "localhost", "::1")
    ):
        raise ValueError("Use https://, since a secret is sent there.")
    return text.rstrip("/")


def _sender(text: str) -> str:
    if not re.search(r"\S@\S", text):
        raise ValueError("Give an address, such as Scanledger <scanledger@example.com>.")
    return text


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise ValueError(
            f"{text!r:.80} is not a network. List networks such as 10.0.0.0/8."
        ) from None


def _absolute(text: str) -> Path:
    if not os.path.isabs(text):
        raise ValueError(f"{text!r:.80} is not an absolute path. Start it with /.")
    return Path(text)


def _folder(text: str) -> str:
    return str(_absolute(text))


def _role(text: str) -> str:
    if text not in ROLES:
        raise ValueError(f"There is no role {text!r:.80}. {suggest(text, ROLES)}")
    return text


def _each(read: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda text: [read(part.strip()) for part in text.split(",") if part.strip()]
    )


_Web = Annotated[str, _address("https://example.com", "http", "https")]
_Redis = Annotated[str, _address("redis://host:6379/0", "redis", "rediss")]
_LOWER = BeforeValidator(str.lower)


class Environment(Document):
    DATABASE_URL: Annotated[
        str,
        _address(
            "postgresql://user:password@host/name", "postgresql", "postgres", needs_host=False
        ),
    ] = "postgresql:///scanledger"
    SCANLEDGER_DATABASE_FOLDER: Annotated[str, AfterValidator(_folder)] = ""
    REDIS_URL: Annotated[_Redis, AfterValidator(redis_url.verifying)] = "redis://127.0.0.1:6379/0"
    SCANLEDGER_SECRET_KEY: str = ""
    SCANLEDGER_URL: Annotated[_Web, AfterValidator(_origin)] = "http://127.0.0.1:8000"
    SCANLEDGER_ALLOWED_NETWORKS: Annotated[list[IPv4Network | IPv6Network], _each(_network)] = []
    SCANLEDGER_FILE_ROOTS: Annotated[list[Path], _each(_absolute)] = []
    SCANLEDGER_FILE_DROPS: Annotated[Literal["on", "off"], _LOWER] = "off"
    SCANLEDGER_ODBC_SOURCES: Annotated[list[str], _each(str)] = []
    SCANLEDGER_SMTP_URL: Annotated[
        str, _address("smtp+starttls://user:password@host", *SMTP_PORTS)
    ] = ""
    SCANLEDGER_MAIL_FROM: Annotated[str, AfterValidator(_sender)] = "scanledger@localhost"
    SCANLEDGER_ASSISTANT_URL: _Web = (
        "https://api.anthropic.com"  # Not a page's field, since the API key goes there.
    )
    SCANLEDGER_OIDC_ISSUER: Annotated[_Web, AfterValidator(_secure)] = ""
    SCANLEDGER_OIDC_CLIENT_ID: str = ""
    SCANLEDGER_OIDC_CLIENT_SECRET: str = ""
    SCANLEDGER_TOTP_ROLES: Annotated[list[str], _each(_role)] = []
    SCANLEDGER_LOG_FORMAT: Annotated[Literal["text", "json"], _LOWER] = "text"
    SCANLEDGER_LOG_LEVEL: Annotated[Literal["info", "warning", "error"], _LOWER] = "warning"

    @classmethod
    def read(cls, *, for_a_service: bool = False) -> Self:
        """A blank counts as not set.

        A service has no home, so it takes no default for where its state is.
        """
        given = {name: value for name, value in os.environ.items() if value.strip()}
        known = [*cls.model_fields, *READ_ELSEWHERE]
        problems = []
        for name in sorted(given.keys() - set(known)):
            # An orchestrator sets variables of its own with this prefix, so only a near miss is
            # refused.
            if not name.startswith("SCANLEDGER_"):
                continue
            close = get_close_matches(name, known, 1, 0.9)
            if close:
                problems.append(
                    Problem(name, f"There is no such setting. Did you mean {close[0]}?")
                )
        needed = list(_SERVICE_NEEDS) if for_a_service else []
        if any(name in given for name in _OIDC):
            needed += _OIDC
        problems += [Problem(name, "It must be set.") for name in needed if name not in given]
        key = "SCANLEDGER_SECRET_KEY"
        if for_a_service and 0 < len(given.get(key, "")) < 32:
            problems.append(
                Problem(key, "It needs at least 32 characters. Make one with: openssl rand -hex 32")
            )
        try:
            read = cls.parse({name: given[name] for name in cls.model_fields if name in given})
            commands.from_environment()
        except Refusal as refusal:
            problems += refusal.problems
        if problems:
            raise Refusal.of(problems)
        return read
