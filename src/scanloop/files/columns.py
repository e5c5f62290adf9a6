"""Finding a column by its name, whatever its letter case and spaces."""

from collections.abc import Sequence
from unicodedata import normalize

from scanloop.errors import Fault, shown, suggest


def folded(name: str) -> str:
    return " ".join(normalize("NFC", name).split()).casefold()


def find_column(name: str, columns: Sequence[str]) -> str | None:
    found = [column for column in columns if folded(column) == folded(name)]
    found = [column for column in found if column == name] or found
    if len(found) > 1:
        raise Fault(
            "malformed",
            f"The source has {len(found)} columns called {shown(name)}. Give each its own name.",
        )
    return found[0] if found else None


def need_column(name: str, columns: Sequence[str]) -> str:
    column = find_column(name, columns)
    if column is None:
        raise Fault(
            "missing_field",
            f"The source has no column {shown(name)}. {suggest(name, filter(None, columns))}",
        )
    return column
