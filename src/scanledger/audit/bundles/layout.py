"""What the writer and the verifier of a bundle agree on."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw

from receipts.proofs.envelopes import Statement
from receipts.proofs.items import Salted
from scanloop.records.outcomes import Failed, Item, Matched, NotMatched, NotScanned, Outcome

MANIFEST = "manifest.json"
ITEMS = "items.jsonl"
TAGS = "items.tags"
_NULL = Raw(b"null")


class Manifest(Statement):
    """Its version is that of the whole bundle."""

    kind = "bundle"
    receipt: str
    at: datetime
    requests: list[str]
    files: dict[str, str]  # The hash of every other file.


class PackManifest(Statement):
    kind = "pack-bundle"

    pack_run: str
    at: datetime
    files: dict[str, str]  # The hash of every other file, but for those of the receipts.


RECEIPTS = "receipts/"


def receipt_folder(receipt_id: str) -> str:
    """In the bundle of a pack's run. It holds that receipt's own bundle."""
    return f"{RECEIPTS}{receipt_id}/"


def request_files(request_id: str) -> tuple[str, str]:
    return f"requests/{request_id}.json", f"requests/{request_id}.sends.jsonl"


def side_files(name: str) -> tuple[str, str]:
    """Its tool, and its records."""
    return f"sides/{name}/tool.json", f"sides/{name}/{ITEMS}"


class ItemLine(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    position: int
    item_id: str
    outcome: Outcome
    inputs: Raw = _NULL
    values: Raw = _NULL
    values_hash: str | None = None
    label: str | None = None
    source_version: str | None = None
    read_at: datetime | None = None
    missing: bool = False
    borderline: bool = False
    evidence: str | None = None
    code: str | None = None
    reason: str | None = None
    salt: bytes | None = None
    erased_at: datetime | None = None
    kept_hash: bytes | None = None  # An erased item has it in place of a salt.

    @staticmethod
    def of(item: Item, salt: bytes | None) -> "ItemLine":
        line = ItemLine(item.position, item.item_id, item.outcome, _raw(item.inputs))
        line.erased_at = item.erased_at
        setattr(line, "kept_hash" if item.erased_at else "salt", salt)
        if not isinstance(item, NotScanned):
            line.values = _raw(item.values)
            line.values_hash = item.values_hash.hex() if item.values_hash else None
            for name in (
                "label",
                "source_version",
                "read_at",
                "missing",
                "borderline",
                "evidence",
                "code",
                "reason",
            ):
                setattr(line, name, getattr(item, name, None))
        return line

    def salted(self) -> Salted:
        """Raises ValueError."""
        item = self._item()
        item.erased_at = self.erased_at
        return item, self.kept_hash if self.erased_at else self.salt

    def _item(self) -> Item:
        read: tuple[Any, ...] = (self.position, self.item_id, _text(self.inputs))
        if self.outcome == "not_scanned":
            return NotScanned(*read)
        read += (
            _text(self.values),
            self.values_hash and bytes.fromhex(self.values_hash),
            self.label,
        )
        read += (self.source_version, self.read_at, self.missing, self.borderline)
        if self.outcome == "not_matched":
            return NotMatched(*read)
        read += (self.evidence,) if self.outcome == "matched" else (self.code, self.reason)
        return Matched(*read) if self.outcome == "matched" else Failed(*read)


def _raw(text: str | None) -> Raw:
    return _NULL if text is None else Raw(text)


def _text(raw: Raw) -> str | None:
    return None if raw == _NULL else bytes(raw).decode()
