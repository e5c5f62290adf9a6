"""Erasing 1,000,000 items, alone and beside a scan, and searching as many for one person."""

import time
from collections.abc import Callable

import psycopg

from benchmarks.memory import largest_processes
from benchmarks.product import Product
from benchmarks.scans import overdue, register_api, scan
from benchmarks.speed import MILLION

MAX_SECONDS = 60
LEAST_SHARE = 0.5
_RATE_SECONDS = 15
_FIELDS = ["name", "status", "days_overdue", "balance"]
_ERASED = "SELECT coalesce(sum(items), 0) FROM receipts_erasurestep WHERE subject = %s"
_IS_WORKING = "SELECT EXISTS (SELECT FROM erasure_sweeper WHERE freed > 0)"
_SIZE = "SELECT pg_total_relation_size('receipts_item') + pg_total_relation_size('receipts_chunk')"


def _number(product: Product, query: str, *values: str) -> int:
    with psycopg.connect(product.setting("DATABASE_URL")) as database:
        [(number,)] = database.execute(query, values)
    return int(number)


def _wait_until(has_happened: Callable[[], object]) -> None:
    give_up_at = time.monotonic() + 600
    while not has_happened():
        assert time.monotonic() < give_up_at, "The erasing did not end."
        time.sleep(0.25)


def _clear(product: Product, tool: str, receipt_id: str) -> float:
    """The seconds from saving the tool's periods to the last item's erasure."""
    began = time.perf_counter()
    change = product.call(f"/tools/{tool}") | {"keep_days": {"values": 0, "matches": 0}}
    product.call(f"/tools/{tool}", change, "PUT")
    _wait_until(lambda: _number(product, _ERASED, f"receipt:{receipt_id}") == MILLION)
    return time.perf_counter() - began


def _scanned(product: Product, run_id: str) -> int:
    run = product.call(f"/runs/{run_id}")
    assert run["state"] == "running", "It ended before the measuring did."
    return int(run["progress"]["scanned"])


def _search(product: Product) -> None:
    for name, wanted in {
        "an ID": {"item_ids": [500_000]},
        "a name": {"values": ["Sample account 500000"]},
    }.items():
        began = time.perf_counter()
        found = product.call("/erasures/search", wanted)
        assert found["records"]
        print(f"  Searching every tool for {name}: {time.perf_counter() - began:.1f} s")


def _alone(product: Product, source: str) -> bool:
    register_api(product, source, "cleared_alone")
    before = _number(product, _SIZE)
    receipt = scan(product, MILLION, tool="cleared_alone", fields=_FIELDS)[1]
    _search(product)
    full = _number(product, _SIZE) - before
    with largest_processes(product.pid, "celery") as peaks:
        seconds = _clear(product, "cleared_alone", receipt["id"])
    _wait_until(lambda: not _number(product, _IS_WORKING))
    left = _number(product, _SIZE) - before
    print(
        f"  Alone: {seconds:.1f} s. The items took {full >> 20} MB, and then {left >> 20} MB. "
        f"The largest worker: {max(peaks.values()) >> 20} MB"
    )
    return seconds < MAX_SECONDS


def _beside_a_scan(product: Product, source: str) -> bool:
    register_api(product, source, "cleared_beside")
    receipt = scan(product, MILLION, tool="cleared_beside", fields=_FIELDS)[1]
    run_id = product.call("/runs", {"contract": overdue(3 * MILLION)})["id"]
    _wait_until(lambda: product.call(f"/runs/{run_id}")["progress"]["scanned"])
    at_first = _scanned(product, run_id)
    time.sleep(_RATE_SECONDS)
    before = _scanned(product, run_id)
    seconds = _clear(product, "cleared_beside", receipt["id"])
    rate = (_scanned(product, run_id) - before) / seconds
    own_rate = (before - at_first) / _RATE_SECONDS
    product.call(f"/runs/{run_id}/cancel", {})
    _wait_until(lambda: product.call(f"/runs/{run_id}?wait=60")["state"] == "done")
    print(
        f"  Beside a scan: {seconds:.1f} s. The scan ran at {rate:,.0f} a second, "
        f"which is {rate / own_rate:.0%} of the {own_rate:,.0f} that it had just before"
    )
    return seconds < MAX_SECONDS and rate >= LEAST_SHARE * own_rate


def retention(product: Product, source: str) -> bool:
    print(f"Retention, of {MILLION:,} items of which one in ten is a match:")
    return all([_alone(product, source), _beside_a_scan(product, source)])
