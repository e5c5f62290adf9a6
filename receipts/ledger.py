"""The ledger: one entry for each change, and each entry holds the hash of the one before."""

import hashlib
import json

from django.db import connection
from django.utils import timezone

from receipts.actors import Actor
from receipts.models import LedgerEntry
from scanloop.times import instant
from scanloop.values import canonical_json

LEDGER_VERSION = 1
_LOCK = 0x5CA9_1ED6


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def append(actor: Actor, action: str, subject: str, **detail: object) -> LedgerEntry:
    """Call this last in the transaction that makes the change: its lock is held until the commit.

    `detail` takes names, counts and hashes. It never takes a secret or a record's values.
    """
    assert connection.in_atomic_block, "An entry must commit together with the change that it records."
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
    last = LedgerEntry.objects.order_by("-number").values_list("number", "hash").first()
    number, previous = (last[0] + 1, last[1]) if last else (1, None)
    at = timezone.now()
    columns = {"number": number, "actor": actor.person and actor.person.username, "action": action, "subject": subject}
    rest = {"at": instant(at), "route": actor.route, "token": actor.token, "previous": previous, "detail": detail}
    body = canonical_json({"version": LEDGER_VERSION, **columns, **rest}).decode()
    return LedgerEntry.objects.create(**columns, at=at, body=body, hash=sha256(body))


def first_break() -> int | None:
    """The number of the first entry that is altered, missing or out of place. None if the chain is whole."""
    previous = None
    for number, entry in enumerate(LedgerEntry.objects.order_by("number").iterator(), 1):
        if entry.number != number or sha256(entry.body) != entry.hash:
            return number
        body = json.loads(entry.body)
        stated = [body[key] for key in ("number", "previous", "at", "actor", "action", "subject")]
        if stated != [number, previous, instant(entry.at), entry.actor, entry.action, entry.subject]:
            return number
        previous = entry.hash
    return None
