"""The digest of a scan.

docs/reference/receipts.md defines its canonical form; any change needs a new version.
"""

import hashlib

import msgspec

from scanloop.contracts.judge import Judge
from scanloop.records.fields import walk
from scanloop.records.outcomes import Failed, Item, NotScanned
from scanloop.records.times import instant
from scanloop.records.values import canonical_json

DIGEST_VERSION = 1


def digest_line(item: Item) -> bytes:
    values_hash = None if type(item) is NotScanned else item.values_hash
    line = (
        item.item_id,
        msgspec.Raw(item.inputs) if item.inputs else item.inputs,
        item.outcome,
        item.code if type(item) is Failed else None,
        values_hash.hex() if values_hash else values_hash,
    )
    return canonical_json(line) + b"\n"


class Digest:
    """Give it the line of every item of the set, in order."""

    def __init__(self, judge: Judge) -> None:
        header = {
            "as_of": instant(judge.as_of),
            "fields": {name: field.type for name, field in walk(judge.fields)},
            "not_found": judge.contract.not_found,
            "rule": judge.rule.canonical(),
            "timezone": judge.contract.timezone,
            "version": DIGEST_VERSION,
        }
        self._hash = hashlib.sha256(canonical_json(header) + b"\n")

    def add(self, lines: bytes) -> None:
        self._hash.update(lines)

    def __str__(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"
