"""What a search has learnt of a person, and could not learn again once some of it is erased."""

from typing import NamedTuple

import msgspec


class Record(NamedTuple):
    tool: str
    item_id: str


class Known(msgspec.Struct, frozen=True):
    names: list[str] = []  # The words by which other texts name them.
    records: list[Record] = []  # Their own.
    mentions: list[Record] = []  # Those that hold a value, and may be another person's.
    ending: list[Record] = []  # Others, whose open findings the request ends.
