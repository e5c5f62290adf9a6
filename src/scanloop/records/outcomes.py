"""What became of one ID.

Each outcome is its own type, so a failure cannot be taken for a non-match.
"""

from datetime import datetime
from typing import Any, ClassVar, Literal, final

import msgspec

from scanloop.errors import Code
from scanloop.records.times import instant

Outcome = Literal["matched", "not_matched", "failed", "not_scanned"]


class Entry(msgspec.Struct, array_like=True, gc=False):
    """An ID in a set, with the canonical JSON of the inputs that came with it."""

    item_id: str
    inputs: str | None = None


class _Erasable(msgspec.Struct, kw_only=True, gc=False):
    # When its values were erased. See scanloop.records.erased.
    erased_at: datetime | None = None


@final
class NotScanned(_Erasable, gc=False):
    outcome: ClassVar[Outcome] = "not_scanned"
    position: int
    item_id: str
    inputs: str | None


class Scanned(_Erasable, gc=False):
    outcome: ClassVar[Outcome]
    mark: ClassVar[int]  # See scanloop.engine.stopping.
    position: int
    item_id: str
    inputs: str | None
    values: str | None  # Stored JSON. None when no record was read.
    values_hash: bytes | None  # None when the read failed. A missing record hashes as null.
    label: str | None
    source_version: str | None
    read_at: datetime
    missing: bool
    borderline: bool


class Matched(Scanned):
    outcome = "matched"
    mark = ord("m")
    evidence: str


class NotMatched(Scanned):
    outcome = "not_matched"
    mark = ord("n")


class Failed(Scanned):
    outcome = "failed"
    mark = ord("f")
    code: Code
    reason: str


Item = Matched | NotMatched | Failed | NotScanned


def code_and_detail(item: Scanned) -> tuple[str | None, str | None]:
    """The detail is a match's evidence, or a failure's reason."""
    if type(item) is Failed:
        return item.code, item.reason
    return None, item.evidence if type(item) is Matched else None


def source_ref(tool: str, item: Item) -> str | None:
    if isinstance(item, NotScanned) or item.values_hash is None:
        return None
    return f"{tool}/{item.item_id}@{item.values_hash[:8].hex()}"


def item_document(tool: str, item: Item) -> dict[str, Any]:
    """An item as the API and the `scan` command give it."""
    document: dict[str, Any] = {"item_id": item.item_id, "outcome": item.outcome, "values": None}
    document |= {"source_ref": source_ref(tool, item), "source_version": None, "read_at": None}
    if item.inputs:
        document["inputs"] = msgspec.json.decode(item.inputs)
    if item.erased_at:
        document |= {"erased": True, "erased_at": instant(item.erased_at)}
    if isinstance(item, NotScanned):
        return document
    document["read_at"] = instant(item.read_at)
    document["borderline"] = item.borderline
    if item.values_hash is not None:
        document["values"] = msgspec.json.decode(item.values) if item.values else item.values
        document["source_version"] = item.source_version or document["read_at"]
    if item.label is not None:
        document["label"] = item.label
    if isinstance(item, Matched):
        document["evidence"] = item.evidence
    if isinstance(item, Failed):
        document |= {"code": item.code, "reason": item.reason}
    return document


def record_document(tool: str, item: Item, *, unrelated: bool = False) -> dict[str, Any]:
    """A related record. It is not judged, so it has a `state` in place of an outcome."""
    document = item_document(tool, item)
    document.pop("borderline", None)
    state = document.pop("outcome")
    if isinstance(item, NotMatched):
        state = "absent" if item.missing else "read"
    return {"item_id": item.item_id, "state": "unrelated" if unrelated else state} | document
