"""The digest of a scan.

docs/reference/receipts.md defines its canonical form; any change needs a new version.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Raw

from scanloop.contracts.judge import Judge
from scanloop.contracts.parameters import written
from scanloop.records.fields import walk
from scanloop.records.outcomes import Failed, Item, NotScanned
from scanloop.records.times import instant
from scanloop.records.values import canonical_json, json_lines

DIGEST_VERSION = 1


def digest_lines(items: Iterable[Item]) -> bytes:
    return json_lines(
        (
            item.item_id,
            item.inputs and Raw(item.inputs),
            item.outcome,
            item.code if type(item) is Failed else None,
            None if type(item) is NotScanned else item.values_hash and item.values_hash.hex(),
        )
        for item in items
    )


class SideDigest(NamedTuple):
    """Of the scan that read one side's records."""

    digest: str
    has_gaps: bool


class Digest:
    """Give it the line of every item of the set, in order."""

    def __init__(self, judge: Judge, sides: Mapping[str, SideDigest] | None = None) -> None:
        header: dict[str, Any] = {
            "as_of": instant(judge.as_of),
            "fields": {name: field.type for name, field in walk(judge.fields)},
            "not_found": judge.contract.not_found,
            "rule": judge.rule.canonical(),
            "timezone": judge.contract.timezone,
            "version": DIGEST_VERSION,
        }
        if judge.parameters:
            header["parameters"] = written(judge.parameters)
        for name, relation in judge.relations.items():
            assert sides
            header.setdefault("related", {})[name] = {
                "absent": relation.missing_is_absent,
                "gaps": sides[relation.side].has_gaps,
                "ours": relation.ours.canonical(),
                "own": relation.is_own,
                "records": sides[relation.side].digest,
                "theirs": relation.theirs.canonical(),
            }
        self._hash = hashlib.sha256(canonical_json(header) + b"\n")

    def add(self, lines: bytes) -> None:
        self._hash.update(lines)

    def __str__(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"
