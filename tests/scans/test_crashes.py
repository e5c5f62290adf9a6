import redis
from django.conf import settings
from django.db.models.functions import Now
from django.test import Client

from scanledger.local import services
from scans import runs
from scans.models import Slice
from scans.progress import progress_of
from tests.support.scanning import receipt_of, register, start
from tests.support.servers import eventually, kill, running
from tests.support.sources import Reply


def test_a_killed_worker_loses_and_repeats_nothing(source, admin, operator, processes):
    register(admin, source.tool())
    worker = services.worker()
    with running(processes, worker, services.beat()):
        undisturbed = receipt_of(start(operator, 2000))
        source.slow_down(0.03)
        run = start(operator, 2000)
        eventually(
            lambda: (
                progress_of(run).counts.scanned and Slice.objects.exclude(lease_until=None).exists()
            )
        )
        kill(worker)
        assert 0 < progress_of(run).counts.scanned < 2000

        Slice.objects.exclude(lease_until=None).update(lease_until=Now())
        source.slow_down(0)
        processes.restart_dead()
        receipt = receipt_of(run)
    ids = list(receipt.items.order_by("position").values_list("item_id", flat=True))
    assert ids == [str(number) for number in range(1, 2001)]
    assert (receipt.stop_reason, receipt.digest) == ("finished", undisturbed.digest)


def test_the_sweeper_makes_up_for_a_lost_message(source, admin, operator, processes):
    register(admin, source.tool())
    run = start(operator)
    with redis.Redis.from_url(settings.REDIS_URL) as broker:
        assert broker.delete("scans")
    with running(processes, services.worker(processes=1), services.beat()):
        assert receipt_of(run).matched == 3


def test_a_worker_with_a_task_in_hand_outlives_redis(source, admin, operator, processes):
    register(admin, source.tool())
    source.slow_down(1)
    worker = services.worker(processes=1)
    with running(processes, worker, services.beat()):
        first, started = worker.process, start(operator)
        eventually(lambda: source.busy)
        kill(processes.children["Redis"])
        receipt_of(started)
        processes.restart_dead()
        eventually(lambda: Client().get("/healthz").status_code == 200)
        assert (receipt_of(start(operator)).matched, first.poll()) == (3, None)


def test_sources_that_hang_take_no_process_from_other_runs(source, admin, operator, processes):
    source.replies |= {f"hangs-{n}": Reply(delay=60) for n in range(3)}
    register(admin, source.tool())
    limits = {"call_timeout_seconds": 60}
    with running(processes, services.worker(processes=1), services.beat()):
        hanging = [start(operator, [f"hangs-{n}"], limits=limits) for n in range(3)]
        eventually(lambda: Slice.objects.exclude(lease_until=None).count() == 3)
        assert receipt_of(start(operator)).matched == 3
        assert Slice.objects.exclude(lease_until=None).count() == 3
        for run in hanging:
            runs.cancel(operator, run)
        assert {receipt_of(run).stop_reason for run in hanging} == {"cancelled"}


def test_a_worker_that_is_told_to_stop_gives_its_slice_back(source, admin, operator, processes):
    source.default = lambda call: Reply({"name": "Slow", "amount": 1}, delay=0.05)
    register(admin, source.tool(limits={"concurrency": 2}))
    with running(processes, services.worker(processes=1), services.beat()):
        run = start(operator, 2_000)
        eventually(lambda: len(source.calls) > 130)
    held = run.slices.get()
    assert (held.lease_until, held.not_matched) == (None, len(source.calls))
