"""RE2 patterns whose named groups become parts of a record."""

from collections.abc import Callable
from typing import Annotated, Any

import pydantic
import re2
from pydantic import AfterValidator

from scanloop.records.values import one_line


def compiled(pattern: str) -> Any:
    """Raises ValueError."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(
            f"not an RE2 pattern ({one_line(error.args[0].decode(errors='replace'), 120)})"
        ) from None


def _checked(pattern: str) -> str:
    try:
        compiled(pattern)
    except ValueError as error:
        raise ValueError(f"This is {error}. Correct it.") from None
    return pattern


Pattern = Annotated[str, pydantic.Field(min_length=1, max_length=10_000), AfterValidator(_checked)]


def group_names(pattern: str | None) -> list[str]:
    places = compiled(pattern).groupindex if pattern else {}
    return sorted(places, key=places.__getitem__)


def groups_of(pattern: str | None) -> Callable[[str], dict[str, str]]:
    """Gives the named groups that took part in the first match."""
    if not pattern:
        return lambda text: {}
    regex = compiled(pattern)
    search = regex.search
    places = list(regex.groupindex.items())

    def groups(text: str) -> dict[str, str]:
        found = search(text)
        if not found:
            return {}
        # Dense because it runs for every line of a log.
        return {name: part for name, at in places if (part := found.group(at)) is not None}

    return groups
