"""The form of a chunk: up to a block of items with one outcome, as a text for each column.

PostgreSQL compresses these texts, and can still take them apart for a query. IDs, labels, versions
and times are JSON lists. Values and inputs have a line each. A position that the chunk does not
hold has null, or an empty line. The hash of an item's values is not stored: the values give it.

One seed gives every item's salt. So once any item is erased, the seed goes, and each position has
its own entry in `salts`: a salt, or the hash that stands for an erased item.
"""

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import shake_128
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from receipts.models import BLOCK
from receipts.proofs import Broken
from receipts.proofs.items import SALT_BYTES
from scanloop.records.erased import erased_id
from scanloop.records.outcomes import Item, NotMatched, NotScanned
from scanloop.records.values import hash_stored

# A longer record gets a row. So a block's chunks are small, and a row adds little to what it holds.
MAX_TEXT = 2_000

HOLE = "."
PLAIN = "n"
MISSING = "m"
BORDERLINE = "b"

_NULLS: list[Any] = [None] * 8
_HOLE = NotMatched(*_NULLS, False, False)  # type: ignore[call-arg, arg-type]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_decode_texts = msgspec.json.Decoder(list[str | None]).decode
_decode_salts = msgspec.msgpack.Decoder(list[bytes | None]).decode
_decode_numbers = msgspec.json.Decoder(list[int | None]).decode


class Packed(NamedTuple):
    """The columns of `receipts.models.Chunk`."""

    block: int
    start: int
    outcome: str
    marks: str
    ids: str
    inputs: str
    values: str
    labels: str
    source_versions: str
    read_times: str
    number_fields: list[str]
    seed: bytes
    erased_times: str = "[]"  # In seconds.
    salts: bytes = b""  # A list in MessagePack.

    @classmethod
    def of(cls, items: Sequence[Any], number_fields: list[str]) -> Self:
        """They are in order, in one block, and all `NotMatched` or all `NotScanned`."""
        start = items[0].position
        outcome = items[0].outcome
        if outcome == NotScanned.outcome:
            items = [
                replace(_HOLE, position=one.position, item_id=one.item_id, inputs=one.inputs)
                for one in items
            ]
        slots = [_HOLE] * (items[-1].position + 1 - start)
        for item in items:
            slots[item.position - start] = item
        times = [item.read_at for item in slots]
        microseconds = {one: one and (one - _EPOCH) // _MICROSECOND for one in set(times)}
        return cls(
            block=start // BLOCK,
            start=start,
            outcome=outcome,
            marks="".join(map(_mark, slots)),
            ids=_json([item.item_id for item in slots]),
            inputs="\n".join([item.inputs or "" for item in slots]).rstrip("\n"),
            values="\n".join([item.values or "" for item in slots]).rstrip("\n"),
            labels=_json([item.label for item in slots]),
            source_versions=_json([item.source_version for item in slots]),
            read_times=_json(list(map(microseconds.__getitem__, times))),
            number_fields=number_fields,
            seed=os.urandom(SALT_BYTES),
        )

    def items(self, wanted: Iterable[int] | None = None) -> list[Item]:
        """Those at the positions that are `wanted`, which it need not hold. Raises Broken."""
        places: Iterable[int] = range(len(self.marks))
        if wanted is not None:
            stop = self.start + len(self.marks)
            places = [one - self.start for one in wanted if self.start <= one < stop]
        try:
            return self._items([place for place in places if self.marks[place] != HOLE])
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise Broken(
                f"The items from {self.start + 1:,} on were changed, and cannot be read."
            ) from None

    def positions_of(self, item_id: str) -> list[int]:
        ids = _decode_texts(self.ids)
        return [self.start + place for place, one in enumerate(ids) if one == item_id]

    def _items(self, places: list[int]) -> list[Item]:
        def picked(column: list[Any]) -> list[Any]:
            column += [None] * (len(self.marks) - len(column))
            return [column[place] for place in places]

        def lines(text: str) -> list[str | None]:
            return [line or None for line in picked(text.split("\n"))]

        positions = [self.start + place for place in places]
        listed = (positions, picked(_decode_texts(self.ids)), lines(self.inputs))
        if self.outcome == NotScanned.outcome:
            return self._with_erasures(list(map(NotScanned, *listed)))
        values = lines(self.values)
        microseconds = picked(_decode_numbers(self.read_times))
        times = {one: _EPOCH + one * _MICROSECOND for one in set(microseconds)}
        marks = picked(list(self.marks))
        found: list[Item] = list(
            map(
                NotMatched,
                *listed,
                values,
                hash_stored(values, self.number_fields),
                picked(_decode_texts(self.labels)),
                picked(_decode_texts(self.source_versions)),
                map(times.__getitem__, microseconds),
                map(MISSING.__eq__, marks),
                map(BORDERLINE.__eq__, marks),
            )
        )
        return self._with_erasures(found)

    def _with_erasures(self, found: list[Item]) -> list[Item]:
        seconds = _decode_numbers(self.erased_times)
        times = {one: datetime.fromtimestamp(one, UTC) for one in set(seconds) if one}
        for item in found if seconds else ():
            item.erased_at = times.get(seconds[item.position - self.start] or 0)
            if item.erased_at and type(item) is NotMatched:
                item.values_hash = None
        return found

    def erased(self, kept: Mapping[int, bytes], losing_id: Container[int], at: datetime) -> Self:
        """Without the values at these positions. `kept` has the hash that stands for each."""
        count = len(self.marks)

        def padded(column: list[Any], blank: object = None) -> list[Any]:
            return column + [blank] * (count - len(column))

        ids = padded(_decode_texts(self.ids))
        inputs = padded(self.inputs.split("\n"), "")
        values = padded(self.values.split("\n"), "")
        labels = padded(_decode_texts(self.labels))
        versions = padded(_decode_texts(self.source_versions))
        times = padded(_decode_numbers(self.erased_times))
        seconds = int(at.timestamp())
        for position in kept:
            place = position - self.start
            inputs[place] = values[place] = ""
            labels[place] = versions[place] = None
            times[place] = times[place] or seconds
            if position in losing_id:
                ids[place] = erased_id(position + 1)
        salts = salts_from(self.start, self.marks, self.seed, self.salts) | dict(kept)
        return self._replace(
            ids=_json(ids),
            inputs="\n".join(inputs).rstrip("\n"),
            values="\n".join(values).rstrip("\n"),
            labels=_json(labels),
            source_versions=_json(versions),
            erased_times=_json(times),
            seed=b"",
            salts=msgspec.msgpack.encode([salts.get(self.start + one) for one in range(count)]),
        )


def fits(item: Item) -> bool:
    if type(item) is NotMatched:
        return len(item.values or "") + len(item.inputs or "") <= MAX_TEXT
    return type(item) is NotScanned and len(item.inputs or "") <= MAX_TEXT


def salts_from(start: int, marks: str, seed: bytes, salts: bytes) -> dict[int, bytes]:
    """By position. Raises Broken."""
    if salts:
        try:
            return {at: one for at, one in enumerate(_decode_salts(salts), start) if one}
        except msgspec.DecodeError:
            raise Broken(f"The salts of the items from {start + 1:,} on were changed.") from None
    stream = shake_128(seed).digest(SALT_BYTES * len(marks))
    return {
        start + place: stream[place * SALT_BYTES : (place + 1) * SALT_BYTES]
        for place, mark in enumerate(marks)
        if mark != HOLE
    }


def _mark(item: NotMatched) -> str:
    if item is _HOLE:
        return HOLE
    if item.missing:
        return MISSING
    return BORDERLINE if item.borderline else PLAIN


def _json(column: list[Any]) -> str:
    is_empty = column.count(None) == len(column)
    return msgspec.json.encode([] if is_empty else column).decode()
