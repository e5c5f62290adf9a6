"""The base of tools and contracts: strict models whose errors name the key at fault."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from functools import cache
from types import UnionType
from typing import Annotated, Any, Self, TypeVar, Union, cast, get_args, get_origin
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from scanloop.errors import Problem, Refusal, suggest
from scanloop.limits import MAX_EXPONENT
from scanloop.records.jsondata import decode_file

MAX_PROBLEMS = 20

D = TypeVar("D", bound="Document")


class Document(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_and_plain_text(cls, data: Any) -> Any:
        for key, value in data.items() if isinstance(data, dict) else ():
            if key not in _keys(cls):
                raise ValueError(f"Unknown key {key!r:.80}. {suggest(str(key), _keys(cls))}")
            if isinstance(value, str) and "\0" in value and key != "response":
                raise ValueError(f"The text of {key} holds a NUL character. Remove it.")
            # Pydantic would expand it to see whether it is whole.
            if (
                isinstance(value, Decimal)
                and max(abs(value.adjusted()), len(str(value))) > MAX_EXPONENT
            ):
                raise ValueError(
                    f"The number in {key} is past the limit of {MAX_EXPONENT:,} digits."
                )
        return data

    @classmethod
    def parse(cls, data: object, under: str = "") -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise refusal_from(error.errors(), under) from None

    @classmethod
    def load(cls, content: bytes) -> Self:
        """From a JSON file."""
        try:
            return cls.parse(decode_file(content))
        except ValueError as error:
            raise Refusal(f"It is not JSON: {error}.") from None

    def only(self, base: type[D]) -> D:
        """Without the keys that its own class adds to `base`."""
        values = {name: getattr(self, name) for name in base.model_fields}
        return cast(D, base.model_construct(**values))

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        """As it was saved, with no check.

        It passed those of its own day, and today's may be stricter.
        """
        values = {
            name: _restored(stored[name], annotation)
            for name, annotation in _annotations(cls).items()
            if name in stored
        }
        return cast(Self, cls.model_construct(**values))


@cache
def _keys(model: type[Document]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


@cache
def _annotations(model: type[Document]) -> dict[str, Any]:
    return {name: field.annotation for name, field in model.model_fields.items()}


def _restored(value: Any, annotation: Any) -> Any:
    """A value of stored JSON, in the type that validating would have given it."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if value is None:
        return None
    if origin in (Annotated, Union, UnionType):
        # In these documents, the first arm is the one that is not None.
        return _restored(value, arguments[0])
    if origin in (list, tuple):
        return origin(_restored(element, arguments[0]) for element in value)
    if origin is dict:
        return {key: _restored(element, arguments[1]) for key, element in value.items()}
    if annotation is float:
        return float(value)
    if annotation is datetime:
        return datetime.fromisoformat(value)
    if isinstance(annotation, type) and issubclass(annotation, Document):
        return annotation.restore(value)
    return value


def refusal_from(errors: Iterable[Mapping[str, Any]], under: str = "") -> Refusal:
    """Pydantic's errors in our words. They never quote the input, which may hold a secret."""
    problems = []
    for error in errors:
        # Pydantic names each arm of a union, such as "list[str]", as if it were a key.
        steps = [
            str(step)
            for step in error["loc"]
            if "[" not in str(step) and step not in ("str", "constrained-str")
        ]
        message = {
            "missing": "This key is required. Add it.",
            "model_type": "This must be an object with keys and values.",
            "model_attributes_type": "This must be an object with keys and values.",
        }.get(error["type"], _sentence(error["msg"]))
        problems.append(Problem(".".join([under, *steps] if under else steps), message))
    return Refusal.of(problems[:MAX_PROBLEMS])


def _sentence(message: str) -> str:
    message = re.sub(
        r"^(Input|String|List|Tuple) should", "This must", message.removeprefix("Value error, ")
    )
    return message if message.endswith((".", "?")) else f"{message}."


@cache
def zone_names() -> frozenset[str]:
    # "localtime" differs between machines, and so would the outcomes.
    return frozenset(available_timezones() - {"localtime", "Factory"})


def _known_zone(name: str) -> str:
    if name not in zone_names():
        raise ValueError(
            f"There is no time zone {name!r:.80}. Use a name such as UTC or Europe/London."
        )
    return name


def _without_point(number: object) -> object:
    """Some programs write every number with a point, as in 1000.0."""
    if (
        isinstance(number, Decimal | float)
        and -1e15 < float(number) < 1e15
        and number == int(number)
    ):
        return int(number)
    return number


WHOLE = BeforeValidator(_without_point)
ZoneName = Annotated[str, AfterValidator(_known_zone)]


def _without_default(schema: dict[str, Any]) -> None:
    schema.pop("default", None)


# For a key whose default is a document. Generators of API clients cannot take that, and the
# document's own keys state their defaults.
NO_STATED_DEFAULT = Field(json_schema_extra=_without_default)
