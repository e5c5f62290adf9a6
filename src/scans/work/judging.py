"""Carries out one lease of a run whose sides have been read: joins them, or judges a slice."""

import time
from collections.abc import Iterator

from receipts import items
from receipts.related.stored import sides_of, stored_lookups
from scanloop.contracts.contract import OWN
from scanloop.contracts.related.lists import BATCH
from scanloop.engine import relating
from scanloop.engine.stopping import UNTRIED
from scanloop.records.outcomes import Item
from scans.work import policy
from scans.work.leases import Lease


class _Stopped(Exception):
    """The run was cancelled, or has passed its deadline."""


def carry_out(lease: Lease) -> None:
    if lease.run.needs_join:
        _join(lease)
    else:
        _judge(lease)


def _join(lease: Lease) -> None:
    due = time.monotonic() + policy.HEARTBEAT_SECONDS

    def heartbeat() -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + policy.HEARTBEAT_SECONDS
            lease.renew()
            if lease.wanted_until() is None:
                raise _Stopped

    receipt = lease.run.receipt
    try:
        lease.commit_join(relating.join_all(receipt.judge, sides_of(receipt, heartbeat)))
    except _Stopped:
        lease.release()


def _judge(lease: Lease) -> None:
    held = lease.slice
    receipt = lease.run.receipt
    turn = policy.Turn(began=time.monotonic())
    due = turn.began + policy.HEARTBEAT_SECONDS
    marks = bytearray(held.marks.encode())
    judged: list[Item] = []
    for item, mark in relating.judged(receipt.judge, stored_lookups(receipt), _staged(lease)):
        judged.append(item)
        marks[item.position - held.start] = mark
        now = time.monotonic()
        if now < due:
            continue
        end = lease.wanted_until()
        if now > turn.until or end is None or end <= item.position:
            break
        lease.commit(judged, bytes(marks), 0, last=False, rate=0)
        judged = []
        due = time.monotonic() + policy.HEARTBEAT_SECONDS
    lease.commit(judged, bytes(marks), 0, last=True, rate=0)


def _staged(lease: Lease) -> Iterator[Item]:
    """A slice is judged in order, so those that are left follow each other."""
    held = lease.slice
    own = lease.run.receipt.sides[OWN]
    first = held.start + len(held.marks.rstrip(UNTRIED.decode()))
    stop = min(held.stop, lease.run.end)
    for start in range(first, stop, BATCH):
        yield from items.at(own.pk, range(start, min(start + BATCH, stop)))
