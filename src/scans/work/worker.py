"""One turn of a worker, and the sweeper that makes up for lost workers and lost messages."""

import logging
import uuid
from contextlib import suppress

from django.db.models import F

from scanbase import disks
from scanbase.faults import DATABASE_LOST, log_unforeseen
from scanbase.jobs import LeaseLost
from scanbase.stalls import end_stalled
from scanloop.errors import Refusal
from scans.models import Run
from scans.packs.turns import advance_all
from scans.work import judging, scanning
from scans.work.claims import claim
from scans.work.ending import end_if_over
from scans.work.leases import Lease, interrupt, interrupt_overdue, reclaim_expired
from scans.work.waking import wake

logger = logging.getLogger(__name__)


def take_turn() -> bool:
    """Do one piece of work for the run that has waited longest. False if no run has any."""
    waiting = Run.with_sides.ready().order_by(F("served_at").asc(nulls_first=True), "created_at")
    has_room = not disks.DATABASE.has_no_room()  # Without it, runs are only sealed.
    for run_id in waiting.values_list("pk", flat=True):
        try:
            lease = claim(run_id) if has_room else None
            if lease:
                _carry_out(lease)
            has_ended = end_if_over(run_id)
            if not (has_ended or lease):
                continue
        except Exception as error:  # One run's fault must not hold up those behind it.
            if not _must_wait_for_room(run_id, error):
                _stop_on(run_id, error)
            continue
        if has_ended:
            advance_all()
        if Run.with_sides.active().exists():
            wake()
        return True
    return False


def _carry_out(lease: Lease) -> None:
    try:
        if lease.run.has_sides:
            judging.carry_out(lease)
        else:
            scanning.carry_out(lease)
    except LeaseLost:
        logger.warning(
            "Run %s: a lease ran out, so its slice went to another worker.", lease.run.pk
        )
    except Exception as error:
        if _must_wait_for_room(lease.run.pk, error):
            return  # It is tried again once the lease has run out.
        _stop_on(lease.run.pk, error)
        with suppress(LeaseLost):
            lease.release()


def _must_wait_for_room(run_id: uuid.UUID, error: Exception) -> bool:
    disk = disks.note_if_full(error, run_id)
    if disk:
        logger.error("Run %s waits. %s", run_id, disk.is_full)
    return disk is not None


def _stop_on(run_id: uuid.UUID, error: BaseException) -> None:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DATABASE_LOST):
        raise error  # The lease will run out, and the sweeper will pick the run up again.
    if isinstance(error, Refusal):
        interrupt(run_id, "error", str(error))
        return
    interrupt(run_id, "error", log_unforeseen(f"run:{run_id}", error))


@disks.noting_if_full()
def sweep() -> None:
    end_stalled()
    reclaim_expired()
    interrupt_overdue()
    advance_all()
    if Run.with_sides.active().exists():
        wake()
