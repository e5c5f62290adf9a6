"""A slow source: how much of its capacity a run uses, and how that grows with workers."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from celery import Celery

from benchmarks import baselines
from benchmarks.product import Product
from benchmarks.scans import register_api, scan
from benchmarks.slow_source import DELAY, peaks_of, running_slow_source
from scanledger.local import services

ITEMS = 30_000
WIDE = 256
PACED = 2_000


def slow(product: Product, source: str) -> bool:
    possible = baselines.AT_ONCE / DELAY
    with running_slow_source() as source:
        register_api(product, source, "slow")
        rate = ITEMS / scan(product, ITEMS, tool="slow")[0]
        at_once = peaks_of(source)["at_once"]
        theirs = baselines.script(source, ITEMS)
    print(f"{ITEMS:,} items from a source that answers in 50 ms, which saw {at_once} at once:")
    print(
        f"  {rate:,.0f} a second, {rate / possible:.1%} of {possible:,.0f}. "
        f"The script: {theirs / possible:.1%}"
    )
    return rate >= 0.95 * possible and at_once <= baselines.AT_ONCE


@contextmanager
def _only_workers(product: Product, count: int) -> Iterator[None]:
    """Separate Celery workers of one process each, in place of the one that `up` runs."""
    servers = {
        name: product.setting(name)
        for name in ("DATABASE_URL", "REDIS_URL", "SCANLEDGER_ALLOWED_NETWORKS")
    }
    control = Celery(broker=servers["REDIS_URL"]).control
    usual = [name for reply in control.ping() or () for name in reply if name.startswith("scans@")]
    with ExitStack() as stack:
        assert control.cancel_consumer("scans", destination=usual, reply=True)
        stack.callback(control.add_consumer, "scans", destination=usual, reply=True)
        names = [f"apart@{number}" for number in range(count)]
        for name in names:
            command = [*services.worker(processes=1).command, f"--hostname={name}"]
            environment = (
                product.environment | servers | {"SCANLEDGER_SECRET_KEY": product.secret_key}
            )
            stack.callback(
                stack.enter_context(subprocess.Popen(command, env=environment)).terminate
            )
        while len(control.ping(names) or ()) < count:
            pass
        yield


def scale(product: Product, source: str) -> bool:
    rates = []
    held = True
    print(f"A source that answers in 50 ms, and a tool that allows {WIDE} at once:")
    with running_slow_source() as source:
        register_api(product, source, "wide", limits={"concurrency": WIDE})
        register_api(
            product, source, "paced", limits={"concurrency": WIDE, "calls_per_second": PACED}
        )
        for count, tool in ((1, "wide"), (2, "wide"), (4, "wide"), (4, "paced")):
            with _only_workers(product, count):
                rates.append(2 * ITEMS / scan(product, 2 * ITEMS, tool=tool)[0])
            at_once, in_a_second = peaks_of(source).values()
            limit = f", limited to {PACED:,} a second" if tool == "paced" else ""
            print(f"  Workers: {count}{limit}. {rates[-1]:,.0f} a second.", end=" ")
            print(f"The source saw at most {at_once} at once, and {in_a_second:,} in a second")
            held &= at_once <= WIDE and (tool == "wide" or in_a_second <= 1.05 * PACED)
    return held and rates[0] < rates[1] < rates[2]
