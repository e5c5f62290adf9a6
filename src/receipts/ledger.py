"""The ledger: one entry for each change, and each entry holds the hash of the one before."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from receipts.models import EntryText, LedgerEntry
from receipts.models.ledger import TEXT_HASH
from receipts.proofs import new_salt, sha256
from receipts.proofs.chain import Mark, check_mark
from scanbase import locks
from scanbase.actors import Actor
from scanloop.records.times import instant
from scanloop.records.values import canonical_json

logger = logging.getLogger(__name__)

LEDGER_VERSION = 1
_LOCK = 0x5CA9_1ED6
_BATCH = 1_000


class Erasable(NamedTuple):
    """A part of a detail that may be, or quote, a record's ID or value."""

    value: object


def head() -> Mark:
    last = LedgerEntry.objects.order_by("-number").values_list("number", "hash").first()
    return Mark(*last) if last else Mark()


def lock() -> Mark:
    """Gives the last entry, after which only this transaction can append."""
    assert connection.in_atomic_block, (
        "An entry must commit together with the change that it records."
    )
    with connection.cursor() as cursor:
        locks.taken(lambda: cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK]))
    return head()


def append(actor: Actor, action: str, subject: str, **detail: object) -> LedgerEntry:
    """Call this last in the transaction that makes the change: its lock is held until the commit.

    `detail` takes names, counts and hashes. It never takes a secret. Anything that a person
    typed or a source gave must be wrapped in `Erasable`.
    """
    last = lock()
    detail = _with_text_apart(last.number + 1, detail)
    at = timezone.now()
    columns = {"number": last.number + 1, "actor": actor.person and actor.person.username}
    columns |= {"action": action, "subject": subject}
    rest = {
        "at": instant(at),
        "route": actor.route,
        "token": actor.token,
        "previous": last.hash,
        "detail": detail,
    }
    body = canonical_json({"version": LEDGER_VERSION, **columns, **rest}).decode()
    logged = columns | {"hash": sha256(body)}
    transaction.on_commit(lambda: logger.info("%(action)s %(subject)s", logged, extra=logged))
    return LedgerEntry.objects.create(**logged, at=at, body=body)


def _with_text_apart(number: int, detail: dict[str, object]) -> dict[str, object]:
    wrapped = {key: one.value for key, one in detail.items() if isinstance(one, Erasable)}
    apart = {key: value for key, value in wrapped.items() if value}
    rest = {key: value for key, value in (detail | wrapped).items() if key not in apart}
    if not apart:
        return rest
    text = EntryText.objects.create(entry_id=number, detail=apart, salt=new_salt())
    return rest | {TEXT_HASH: text.hash}


@transaction.atomic
def note(actor: Actor, action: str, subject: str, **detail: object) -> LedgerEntry:
    """For what changes nothing, such as a read or an export.

    Call it first, so that one which crashes is on record.
    """
    return append(actor, action, subject, **detail)


def check_signed(mark: Mark, by: str) -> None:
    found = LedgerEntry.objects.filter(number=mark.number).values_list("hash", flat=True).first()
    check_mark(mark, found, head().number, by)


def batches(entries: QuerySet[LedgerEntry]) -> Iterator[list[LedgerEntry]]:
    """In order and in flat memory, with no transaction held."""
    rest = entries = entries.order_by("number")
    while batch := list(rest[:_BATCH]):
        yield batch
        rest = entries.filter(number__gt=batch[-1].number)
