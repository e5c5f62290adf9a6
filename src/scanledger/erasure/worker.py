"""One turn of the erasing worker, and its sweeper. Requests come before retention."""

import time
from contextlib import suppress
from datetime import timedelta

from django.db.models import F, Sum

from receipts.models import Receipt
from scanbase.jobs import HOLD, JobQueue, Lease, LeaseLost, renewing
from scanledger.erasure import fulfilling, requesting, retention, space
from scanledger.erasure.models import Erasure, ErasureState, Sweeper
from scans.models import Run
from scans.work.waking import wake

TURN_SECONDS = 1.0
_REST_BESIDE_A_SCAN = 0.25  # For each second of work.
_FEWEST_WORTH_A_VACUUM = 10_000
_SHARE_WORTH_A_REWRITE = 0.2
REQUESTS = JobQueue(Erasure.objects.all(), HOLD)
SWEEPS = JobQueue(Sweeper.objects.all(), HOLD)


def sweep() -> None:
    requesting.expire_overdue()
    retention.tidy()
    if REQUESTS.due().exists() or retention.has_work():
        wake("erasure.work")


def take_turn() -> bool:
    """False if it found nothing to do."""
    with suppress(LeaseLost):
        return _for_a_request() or _for_retention()
    return True


def _for_a_request() -> bool:
    lease = REQUESTS.claim()
    if lease is None:
        return False
    with renewing(lease.renew):
        if lease.job.wanted:
            fulfilling.Turn(lease, time.monotonic() + 5 * TURN_SECONDS).take()
        else:
            fulfilling.clear_up(lease, lease.job.state == ErasureState.APPROVED)
    if REQUESTS.due().exists():
        wake("erasure.work")
    return True


def _for_retention() -> bool:
    if not retention.has_work():
        return False
    Sweeper.objects.get_or_create(pk=1)
    lease = SWEEPS.claim()
    if lease is None:
        return False
    began = time.monotonic()
    with renewing(lease.renew):
        has_more = retention.work_until(
            began + TURN_SECONDS, lambda count: lease.renew(freed=F("freed") + count)
        )
        if not (has_more and retention.has_work()):
            _give_back_space(lease)
    worked = time.monotonic() - began
    rest = worked * _REST_BESIDE_A_SCAN if Run.objects.active().exists() else 0
    lease.release(timedelta(seconds=rest))
    if has_more:
        wake("erasure.work", after=rest)
    return True


def _give_back_space(lease: Lease[Sweeper]) -> None:
    freed = Sweeper.objects.get().freed
    if freed < _FEWEST_WORTH_A_VACUUM:
        return
    stored = Receipt.with_sides.aggregate(items=Sum("requested", default=0))["items"]
    if freed >= _SHARE_WORTH_A_REWRITE * stored and not Run.objects.active().exists():
        space.rewrite(space.OF_ITEMS)
    else:
        space.reuse(space.OF_ITEMS)
    lease.renew(freed=0)
