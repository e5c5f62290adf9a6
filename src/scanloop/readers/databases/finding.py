"""Matching rows to IDs, in the ways that the databases share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from itertools import combinations, pairwise
from math import comb
from typing import NamedTuple

from scanloop.readers.databases.base import Pages, Row, RowsById

# A number as a database spells one, whatever its scale. So 007 is not 7.
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]+)?")
_MAX_SPLITS = 50


class Key(NamedTuple):
    """One way to read an ID: a text for each of its columns."""

    item_id: str
    parts: Sequence[str]


class Split(NamedTuple):
    keys: list[Key]
    tangled: list[str]  # IDs with so many commas that they are only compared as a whole, as text.


def split(ids: Sequence[str], width: int) -> Split:
    """A value may itself hold a comma, so an ID of several columns can have several keys."""
    result = Split([], [])
    for item_id in ids:
        pieces = item_id.split(",")
        if len(pieces) == width:
            result.keys.append(Key(item_id, pieces))
        elif comb(len(pieces) - 1, width - 1) > _MAX_SPLITS:
            result.tangled.append(item_id)
        else:
            for cuts in combinations(range(1, len(pieces)), width - 1):
                spans = pairwise([0, *cuts, len(pieces)])
                result.keys.append(Key(item_id, [",".join(pieces[a:b]) for a, b in spans]))
    return result


def joined(texts: Iterable[str]) -> str:
    return " || ',' || ".join(texts)


async def by_spelling(pages: Pages) -> RowsById:
    """From rows that begin with their ID."""
    found: defaultdict[str, list[Row]] = defaultdict(list)
    async with aclosing(pages):
        async for page in pages:
            for row in page:
                found[row[0]].append(row[1:])
    return found


class Match(NamedTuple):
    item_id: str
    spelling: str  # The row's own spelling of its ID.
    row: Row


def by_equality(matches: Iterable[Match], many: bool) -> RowsById:
    """Where an ID must have one row, that which spells it exactly is chosen over its equals."""
    equal: defaultdict[str, list[Row]] = defaultdict(list)
    exact: defaultdict[str, list[Row]] = defaultdict(list)
    for item_id, spelling, row in matches:
        equal[item_id].append(row)
        if spelling == item_id and not many:
            exact[item_id].append(row)
    return {**equal, **exact}
