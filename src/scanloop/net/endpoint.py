"""What a read tool and an action share: a name, a kind with its configuration, and secrets."""

import re
from collections.abc import Container
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import pydantic
from pydantic import AfterValidator, SecretStr

from scanloop.errors import Refusal
from scanloop.net.guard import Guard
from scanloop.records.documents import Document
from scanloop.secrets import REFERENCE, Secrets


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("Use up to 64 letters, digits, _ and -, as in billing_get_account.")
    return name


class NamedSecret(NamedTuple):
    title: str
    # The values of `auth` that need it. With none, it is used if it is given.
    when: tuple[str, ...] = ()
    part: str = "login"  # Of the form.
    is_pem: bool = False  # It may run over several lines.


class Config(Document):
    """A kind's `config`.

    The titles and descriptions of its fields make the form that registers it.
    """

    # Secrets that the kind knows by name. Each has its own box in the form.
    named_secrets: ClassVar[dict[str, "NamedSecret"]] = {}

    def destinations(self) -> set[str]:
        """Where the secrets are sent. They are cleared when an edit adds to these."""
        return set()

    def hosts_by_key(self) -> dict[str, str]:
        """For a kind with several addresses: the destination of each.

        An edit that moves one address, and gives new secrets, is then asked about the others.
        """
        return {}

    def secret_names(self) -> set[str]:
        named = {
            name
            for name, secret in self.named_secrets.items()
            if getattr(self, "auth", None) in secret.when
        }
        return named | set(REFERENCE.findall(repr(self.model_dump())))

    def key_of(self, secret: str) -> str:
        return f"secrets.{secret}" if secret in self.named_secrets else "secrets"

    def optional_secrets(self) -> set[str]:
        return {name for name, secret in self.named_secrets.items() if not secret.when}

    def require_secrets(self, given: Container[str]) -> None:
        for name in sorted(self.secret_names()):
            if name not in given:
                raise Refusal(
                    f"The configuration needs a secret called {name}. Give that secret a value.",
                    self.key_of(name),
                )

    def check_secrets(self, values: dict[str, str]) -> None:
        """Raise Refusal for a value that cannot work. Each that is needed is there."""

    def check_reach(self, guard: Guard) -> None:
        """Raise Fault for what the guard is sure to refuse. This makes no network call."""


class Endpoint(Document):
    name: Annotated[str, AfterValidator(_plain_name)]
    description: str = pydantic.Field("", max_length=2000)
    kind: str
    config: dict[str, Any]
    secrets: dict[str, SecretStr] = pydantic.Field(
        {}, exclude=True, json_schema_extra={"writeOnly": True}
    )

    @cached_property
    def settings(self) -> Config:
        """`config`, as its kind's own model."""
        raise NotImplementedError

    def definition(self) -> dict[str, Any]:
        """Everything but the secrets."""
        return self.model_dump(exclude_defaults=True)

    def secret_names(self) -> list[str]:
        """The secrets that the configuration needs."""
        return sorted(self.settings.secret_names())

    def secret_values(self) -> dict[str, str]:
        return {name: secret.get_secret_value() for name, secret in self.secrets.items()}

    def with_secrets(self, values: dict[str, str]) -> Self:
        return self.model_copy(
            update={"secrets": {name: SecretStr(value) for name, value in values.items()}}
        )

    def secret_titles(self) -> list[str]:
        """As its form calls them."""
        named = self.settings.named_secrets
        return [named[name].title if name in named else name for name in self.secret_names()]

    def plain_secrets(self) -> Secrets:
        return Secrets(self.secret_values())

    def check(self) -> None:
        """Refuse it if its parts do not fit together."""
        self.check_secrets()
        self.check_definition()

    def check_secrets(self) -> None:
        values = self.secret_values()
        self.settings.require_secrets({name for name, value in values.items() if value})
        for name, value in values.items():
            if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
                raise Refusal("Name each secret with up to 64 letters, digits and _.", "secrets")
            named = self.settings.named_secrets.get(name)
            line = "".join(value.split()) if named and named.is_pem else value
            if not line.isprintable() or len(value) > 16_384:
                raise Refusal(
                    f"The secret {name} must be one line of at most 16,384 characters.", "secrets"
                )
        self.settings.check_secrets(values)

    def check_definition(self) -> None:
        """The checks that need no secret."""
