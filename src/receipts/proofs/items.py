"""The hash of a receipt's items, and checking each item against it and against the rule."""

from collections.abc import Container, Iterable, Iterator, Sequence
from hashlib import sha256

from msgspec import Raw

from receipts.proofs import Broken
from receipts.proofs.erased_items import WHOLE_BYTES, ErasedItems
from scanloop.contracts.judge import Judge
from scanloop.contracts.related.lists import Lookups
from scanloop.engine.replay import replay
from scanloop.records.outcomes import Failed, Item, NotMatched, NotScanned, code_and_detail
from scanloop.records.values import canonical_json, hash_lines, hash_values, json_lines, quote
from scanloop.rules.nodes import ID

TAG_BYTES = 4
SALT_BYTES = 16
_CONTENT_BYTES = 16
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

# An item with its salt or, once it is erased, the hash that stands for what went. One that was
# stored before format 3 has no salt.
Salted = tuple[Item, bytes | None]


def content_hashes(items: Sequence[Item], salts: Sequence[bytes]) -> list[bytes]:
    """What can quote a record goes into an item's hash as one salted hash, CONTENT.

    It can then be erased with its salt, and the rest still be checked.
    """
    # This runs for every item, so each step is taken for all of them at once.
    quoting: list[object] = []
    for item, salt in zip(items, salts, strict=True):
        inputs = item.inputs and Raw(item.inputs)
        if type(item) is NotScanned:
            quoting.append((salt, inputs, None, None, None, None))
            continue
        detail = None if type(item) is NotMatched else code_and_detail(item)[1]
        values = item.values and Raw(item.values)
        quoting.append((salt, inputs, values, item.label, item.source_version, detail))
    return [content[:_CONTENT_BYTES] for content in hash_lines(json_lines(quoting))]


def _with_contents(items: Sequence[Item], contents: Sequence[bytes]) -> list[bytes]:
    rest: list[object] = []
    for item in items:
        if type(item) is NotScanned:
            rest.append((item.position, item.item_id, item.outcome, None, None, False, False))
            continue
        code = item.code if type(item) is Failed else None
        flags = (item.missing, item.borderline)
        rest.append((item.position, item.item_id, item.outcome, code, item.read_at, *flags))
    return hash_lines(json_lines(zip(contents, rest, strict=True)))


def item_hashes(items: Sequence[Item], salts: Sequence[bytes]) -> list[bytes]:
    """None of them is erased."""
    return _with_contents(items, content_hashes(items, salts))


def item_hash(item: Item, salt: bytes | None) -> bytes:
    if salt is None:
        return _unsalted_hash(item)
    if item.erased_at:
        return salt if len(salt) == WHOLE_BYTES else _with_contents([item], [salt])[0]
    try:
        [found] = item_hashes([item], [salt])
    except ValueError:  # Values that were tampered with may hold a line break.
        return bytes(WHOLE_BYTES)
    return found


def kept_hashes(salted: Sequence[Salted], losing_id: Container[int]) -> list[bytes]:
    """For each, what must stay when it is erased, so that its hash can still be found."""
    plain = {
        item.position: (item, salt)
        for item, salt in salted
        if salt and not item.erased_at and item.position not in losing_id
    }
    contents = content_hashes(*zip(*plain.values(), strict=True)) if plain else []
    by_position = dict(zip(plain, contents, strict=True))
    return [by_position.get(item.position) or item_hash(item, salt) for item, salt in salted]


def _unsalted_hash(item: Item) -> bytes:
    inputs = item.inputs and Raw(item.inputs)
    if type(item) is NotScanned:
        return sha256(canonical_json((item.position, item.item_id, inputs, item.outcome))).digest()
    code, detail = code_and_detail(item)
    line = (
        item.position,
        item.item_id,
        inputs,
        item.outcome,
        code,
        item.values_hash and item.values_hash.hex(),
        item.source_version,
        item.read_at,
        item.missing,
        item.borderline,
        sha256(canonical_json((item.values and Raw(item.values), item.label, detail))).hexdigest(),
    )
    return sha256(canonical_json(line)).digest()


class ItemsHash:
    """The whole hash is the proof.

    The tags, each the start of one item's hash, only say which item differs.
    """

    def __init__(self) -> None:
        self._whole = sha256()
        self.tags = bytearray()

    def add(self, hashes: bytes) -> None:
        """Those of the next items, end to end."""
        self._whole.update(hashes)
        self.tags += memoryview(hashes).cast("I")[:: self._whole.digest_size // TAG_BYTES].tobytes()

    def __str__(self) -> str:
        return self._whole.hexdigest()


class Replay:
    """Applies the rule to stored values, and counts the items for which it cannot.

    With `is_partial`, some of what the rule read beside the items was erased. It may then give
    another outcome than it did, and only the item's hash vouches for the one that is recorded.
    """

    def __init__(
        self, judge: Judge, lookups: Lookups | None = None, is_partial: bool = False
    ) -> None:
        self.left_out = 0
        self._judge = judge
        self._lookups = lookups or Lookups(judge.fields, judge.contract.inputs)
        self._is_partial = is_partial

    def fault(self, item: Item) -> str | None:
        if isinstance(item, NotScanned):
            return None
        if item.erased_at:
            self.left_out += 1
            return None
        try:
            stored = self._lookups.of(item)
            values = {name: value for name, value in stored.values.items() if name != ID}
            found = hash_values(None if item.values is None else values)
            was_read = item.values is not None or item.values_hash is not None
            if was_read and found != item.values_hash:
                return "has values that were changed: they do not give their hash"
            outcome, _ = replay(self._judge, self._judge, stored)
        except _MISFITS:
            return "has values or inputs that do not fit their fields"
        if outcome == item.outcome:
            return None
        if self._is_partial:
            self.left_out += 1
            return None
        recorded = item.outcome.replace("_", " ")
        return f"is recorded as {recorded}, but the rule gives {outcome.replace('_', ' ')}"


def checked(
    items: Iterable[Salted],
    count: int,
    hashing: ItemsHash,
    tags: bytes | None,
    replaying: Replay,
    erased: ErasedItems,
) -> Iterator[Item]:
    """Passes the items on, and raises Broken at the first that is missing, changed or misjudged."""
    position = 0
    after = ""
    for item, salt in items:
        hashing.add(item_hash(item, salt))
        if item.position > position and position < count:
            break
        fault: str | None = "does not belong here"
        if item.position == position and position < count:
            fault = erased.fault(item, salt) or replaying.fault(item)
        tag = hashing.tags[-TAG_BYTES:]
        if not fault and tags is not None and not tags.startswith(tag, position * TAG_BYTES):
            fault = (
                "is not as it was signed: "
                "its ID, values, wording, source version or read time was changed"
            )
        if fault:
            raise Broken(f"Item {item.position + 1:,}, {quote(item.item_id)}, {fault}.")
        yield item
        position += 1
        after = item.item_id
    if position < count:
        place = f", after {quote(after)}," if position else ""
        raise Broken(f"Item {position + 1:,} of {count:,}{place} is missing.")
    erased.finish()
