"""A read tool: where reads go, and which fields can ever be seen."""

import re
from functools import cached_property
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, SecretStr

from scanloop.documents import WHOLE, Document
from scanloop.errors import Refusal, suggest
from scanloop.fields import Fields
from scanloop.readers import Reader, ReaderConfig, reader_for
from scanloop.secrets import REFERENCE, Secrets


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("Use up to 64 letters, digits, _ and -, as in billing_get_account.")
    return name


ToolName = Annotated[str, AfterValidator(_tool_name)]


class ToolLimits(Document):
    concurrency: Annotated[int, pydantic.Field(ge=1, le=1024, strict=True, title="Calls at once"), WHOLE] = 16
    calls_per_second: float | None = pydantic.Field(None, ge=0.01, le=1_000_000, title="Calls a second")


class Tool(Document):
    name: ToolName
    description: str = pydantic.Field("", max_length=2000)
    kind: str
    config: dict[str, Any]
    secrets: dict[str, SecretStr] = pydantic.Field({}, exclude=True, json_schema_extra={"writeOnly": True})
    fields: Fields
    label: str | None = None
    limits: ToolLimits = ToolLimits()

    @cached_property
    def reader(self) -> type[Reader[Any]]:
        return reader_for(self.kind)

    @property
    def kind_title(self) -> str:
        return self.reader.title

    @cached_property
    def settings(self) -> ReaderConfig:
        """`config`, as the reader's own model."""
        return self.reader.config_model.parse(self.config, "config")

    def definition(self) -> dict[str, Any]:
        """Everything but the secrets."""
        return self.model_dump(exclude_defaults=True) | {"limits": self.limits.model_dump()}

    def secret_names(self) -> list[str]:
        """The secrets that the configuration refers to."""
        return sorted(set(REFERENCE.findall(repr(self.settings.model_dump()))))

    def secret_values(self) -> dict[str, str]:
        return {name: secret.get_secret_value() for name, secret in self.secrets.items()}

    def with_secrets(self, values: dict[str, str]) -> Self:
        return self.model_copy(update={"secrets": {name: SecretStr(value) for name, value in values.items()}})

    def unlocked(self) -> Secrets:
        return Secrets(self.secret_values())

    def check(self) -> None:
        """Refuse a tool whose parts do not fit together."""
        values = self.secret_values()
        for name in self.secret_names():
            if not values.get(name):
                raise Refusal(f"The configuration uses {{secret.{name}}}. Give that secret a value.", "secrets")
        for name, value in values.items():
            if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
                raise Refusal("Name each secret with up to 64 letters, digits and _.", "secrets")
            if not value.isprintable() or len(value) > 16_384:
                raise Refusal(f"The secret {name} must be one line of at most 16,384 characters.", "secrets")
        texts = [field.name for field in self.fields if field.type == "text"]
        if self.label is not None and self.label not in texts:
            raise Refusal(f"The label must name a text field. {suggest(self.label, texts)}", "label")
        if not self.fields:
            raise Refusal("Add at least one field.", "fields")
