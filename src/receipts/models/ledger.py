"""The ledger's entries, and the installation's signing keys."""

from functools import cached_property
from typing import Any

import msgspec
from django.db import models
from django.db.models.functions import Now

from receipts.proofs import envelopes, sha256
from receipts.proofs.chain import Line
from receipts.proofs.keys import Introduction
from scanbase import triggers
from scanloop.records.values import canonical_json

TEXT_HASH = "erasable_hash"


class LedgerEntry(models.Model):
    """`body` is the exact JSON that was hashed.

    The other columns repeat parts of it, for searching.
    """

    number = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    actor = models.CharField(max_length=150, null=True)
    action = models.CharField(max_length=50)
    subject = models.CharField(max_length=200, db_index=True)
    body = models.TextField()
    hash = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["action", "actor", "number"], name="entries_by_action")]
        triggers = triggers.append_only()

    @property
    def line(self) -> Line:
        return Line(self.number, self.hash, self.body)

    @cached_property
    def content(self) -> dict[str, Any]:
        """`body`, unchecked. One that has been tampered with must not keep a page from opening."""
        try:
            return msgspec.json.decode(self.body, type=dict[str, Any])
        except msgspec.DecodeError:
            return {}

    @property
    def has_text(self) -> bool:
        return TEXT_HASH in self.body

    @property
    def detail(self) -> dict[str, Any]:
        """With the parts that are kept outside it."""
        detail = self.content.get("detail")
        if not isinstance(detail, dict):
            return {}
        if self.has_text and hasattr(self, "text"):
            return {**detail, **self.text.detail}
        return detail


class EntryText(models.Model):
    """The parts of an entry's detail that may have to be erased. The entry has only their hash."""

    entry = models.OneToOneField(
        LedgerEntry, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="text"
    )
    detail = models.JSONField()
    salt = models.CharField(max_length=32)

    class Meta:
        triggers = triggers.append_only_but_for_erasure("detail", "salt")

    @property
    def hash(self) -> str:
        return sha256(self.salt.encode() + canonical_json(self.detail))


class SigningKey(models.Model):
    """`receipts.signing` keeps these."""

    fingerprint = models.CharField(max_length=64, unique=True)
    introduction = models.TextField()
    locked = models.TextField()
    created_at = models.DateTimeField(db_default=Now())
    retired_at = models.DateTimeField(null=True)

    class Meta:
        triggers = triggers.fixed_but_for("locked", "retired_at")

    @property
    def envelope(self) -> envelopes.Envelope:
        return envelopes.read(self.introduction, f"The introduction of key {self.fingerprint}")

    @property
    def statement(self) -> Introduction:
        return self.envelope.unchecked(Introduction, f"The introduction of key {self.fingerprint}")
