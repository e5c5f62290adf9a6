"""The hash of a receipt's items, and checking each item against it and against the rule."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from msgspec import Raw

from receipts.proofs import Broken
from scanloop.contracts.judge import Judge
from scanloop.contracts.related.lists import Lookups
from scanloop.engine.replay import replay
from scanloop.records.outcomes import Item, NotMatched, NotScanned, code_and_detail
from scanloop.records.values import canonical_json, hash_lines, hash_values, json_lines, quote
from scanloop.rules.nodes import ID

TAG_BYTES = 4
SALT_BYTES = 16
_CONTENT_BYTES = 16

Salted = tuple[Item, bytes | None]  # An item that was stored before format 3 has no salt.


def item_hashes(items: Sequence[Item], salts: Sequence[bytes]) -> list[bytes]:
    """What can quote a record goes in as one salted hash, CONTENT.

    It can then be erased with its salt, and the rest still be checked.
    """
    # This runs for every item, so each step is taken for all of them at once.
    quoting: list[object] = []
    rest: list[object] = []
    for item, salt in zip(items, salts, strict=True):
        inputs = item.inputs and Raw(item.inputs)
        if type(item) is NotScanned:
            quoting.append((salt, inputs, None, None, None, None))
            rest.append((item.position, item.item_id, item.outcome, None, None, False, False))
            continue
        code, detail = (None, None) if type(item) is NotMatched else code_and_detail(item)
        values = item.values and Raw(item.values)
        quoting.append((salt, inputs, values, item.label, item.source_version, detail))
        flags = (item.missing, item.borderline)
        rest.append((item.position, item.item_id, item.outcome, code, item.read_at, *flags))
    contents = [content[:_CONTENT_BYTES] for content in hash_lines(json_lines(quoting))]
    return hash_lines(json_lines(zip(contents, rest, strict=True)))


def item_hash(item: Item, salt: bytes | None) -> bytes:
    if salt is None:
        return _unsalted_hash(item)
    try:
        [found] = item_hashes([item], [salt])
    except ValueError:  # Values that were tampered with may hold a line break.
        return bytes(sha256().digest_size)
    return found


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


def checked(
    judge: Judge,
    items: Iterable[Salted],
    count: int,
    hashing: ItemsHash,
    tags: bytes | None,
    lookups: Lookups | None = None,
) -> Iterator[Item]:
    """Passes the items on, and raises Broken at the first that is missing, changed or misjudged."""
    lookups = lookups or Lookups(judge.fields, judge.contract.inputs)
    position = 0
    after = ""
    for item, salt in items:
        hashing.add(item_hash(item, salt))
        if item.position > position and position < count:
            break
        in_place = item.position == position and position < count
        fault = _fault(judge, item, lookups) if in_place else "does not belong here"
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


def _fault(judge: Judge, item: Item, lookups: Lookups) -> str | None:
    if isinstance(item, NotScanned):
        return None
    try:
        stored = lookups.of(item)
        values = {name: value for name, value in stored.values.items() if name != ID}
        found = hash_values(None if item.values is None else values)
        was_read = item.values is not None or item.values_hash is not None
        if was_read and found != item.values_hash:
            return "has values that were changed: they do not give their hash"
        outcome, _ = replay(judge, judge, stored)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        return "has values or inputs that do not fit their fields"
    if outcome != item.outcome:
        recorded = item.outcome.replace("_", " ")
        return f"is recorded as {recorded}, but the rule gives {outcome.replace('_', ' ')}"
    return None
