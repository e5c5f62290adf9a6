"""Sets of IDs: exact text, in order, each once."""

import csv
from collections.abc import Iterator, Sequence
from typing import Any

from scanloop.errors import Refusal, suggest
from scanloop.limits import MAX_ID_LENGTH, MAX_IDS
from scanloop.records.extraction import Extractor
from scanloop.records.fields import Field
from scanloop.records.outcomes import Entry
from scanloop.records.values import canonical, quote
from scanloop.secrets import Secrets

TOO_MANY = f"is past the limit of {MAX_IDS:,} IDs in a set"


def read_id(raw: object) -> str:
    """Raises ValueError, with the rest of a sentence about the entry."""
    if type(raw) is int:
        raw = str(raw)
    if type(raw) is not str:
        raise ValueError("is not text or a whole number")
    if not raw:
        raise ValueError("is empty")
    if len(raw) > MAX_ID_LENGTH:
        raise ValueError(
            f"has {len(raw):,} characters, and the limit for an ID is {MAX_ID_LENGTH:,}"
        )
    if "\0" in raw:
        raise ValueError("holds a NUL character")
    return raw


def read_listed_id(raw: object, secrets: Secrets) -> str:
    """As `read_id`, for one that a source gave."""
    item_id = read_id(raw)
    if secrets and secrets.mask(item_id) != item_id:
        raise ValueError("holds the text of a secret")
    return item_id


def split_line(text: str) -> list[str] | None:
    """The IDs of a list that is one line with commas or semicolons. None for any other text."""
    line = text.strip()
    if any(mark in line for mark in "\r\n\t"):
        return None
    for delimiter in ";,":  # Where there are both, the commas are inside the IDs.
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader, [])
        except csv.Error:
            continue
        if len(cells) > 1:
            return [cell.strip() for cell in cells]
    return None


def about_split(count: int) -> str:
    return (
        f"The list is one line, and was split into {counted(count, 'ID')} at its commas "
        "or semicolons. If an ID holds one of those, put it in double quotes."
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class IdList:
    """Drops repeats, and keeps the first in its place."""

    def __init__(self) -> None:
        self._inputs: dict[str, str | None] = {}
        self.duplicates = 0

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[Entry]:
        return map(Entry, self._inputs, self._inputs.values())

    def add(self, item_id: str, inputs: str | None = None) -> None:
        """Raises ValueError, as `read_id` does."""
        if item_id in self._inputs:
            if self._inputs[item_id] != inputs:
                raise ValueError(f"repeats the ID {quote(item_id)} with different inputs")
            self.duplicates += 1
        elif len(self._inputs) == MAX_IDS:
            raise ValueError(TOO_MANY)
        else:
            self._inputs[item_id] = inputs


class InputReader:
    """Reads the inputs that come with an ID, to their canonical JSON."""

    def __init__(self, inputs: Sequence[Field]) -> None:
        self._extractor = Extractor(inputs)
        self._keys = {
            "id",
            *(key for field in inputs for key in (field.location, field.location.split(".")[0])),
        }
        self._wanted = bool(inputs)

    def read(self, given: dict[str, Any]) -> str | None:
        """Raises ValueError, as `read_id` does."""
        for key in given.keys() - self._keys:
            hint = suggest(key, sorted(self._keys))[:-1]
            raise ValueError(f"has the key {quote(key)}, which is not in inputs. {hint}")
        if not self._wanted:
            return None
        values, fault = self._extractor.extract(given)
        if fault:
            raise ValueError(f"has a bad input: {fault.reason[:-1]}")
        return canonical(values).decode()


def from_list(entries: Sequence[Any], inputs: Sequence[Field]) -> IdList:
    if not entries:
        raise Refusal("The list of IDs is empty. Add at least one ID.", "ids")
    if len(entries) > MAX_IDS:
        raise Refusal(
            f"The list has {len(entries):,} IDs. The limit is {MAX_IDS:,}: split it.", "ids"
        )
    ids = IdList()
    reader = InputReader(inputs)
    for number, entry in enumerate(entries, 1):
        try:
            if type(entry) is not dict:
                ids.add(read_id(entry), reader.read({}) if inputs else None)
            elif "id" in entry:
                ids.add(read_id(entry["id"]), reader.read(entry))
            else:
                raise ValueError("has no id")
        except ValueError as error:
            raise Refusal(f"Entry {number:,} {error}. Correct or remove it.", "ids") from None
    return ids
