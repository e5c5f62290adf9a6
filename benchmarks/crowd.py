"""What other people meet while a run of 1,000,000 is going."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from random import Random
from statistics import median, quantiles

from benchmarks.browser import cookie_of
from benchmarks.product import Product
from benchmarks.scans import overdue, scan
from benchmarks.speed import MILLION, SMALL

USERS = 20
SECONDS = 40
READING_SECONDS = (1, 3)


@contextmanager
def _large_run(product: Product) -> Iterator[str]:
    run_id = product.call("/runs", {"contract": overdue(MILLION)})["id"]
    time.sleep(3)
    yield run_id
    assert product.call(f"/runs/{run_id}")["state"] == "running", (
        "It ended before the measuring did."
    )
    product.call(f"/runs/{run_id}/cancel", {})
    while product.call(f"/runs/{run_id}?wait=60")["state"] != "done":
        pass


def beside(product: Product, source: str) -> bool:
    times = []
    with _large_run(product):
        for _ in range(20):
            time.sleep(0.3)
            times.append(scan(product, SMALL)[0])
    print(
        f"{SMALL} items on the large run's own tool, 20 runs: "
        f"median {median(times):.3f} s, slowest {max(times):.3f} s"
    )
    return max(times) < 2


def _browse(port: int, cookie: str, paths: list[str], seed: int) -> list[tuple[str, float]]:
    random = Random(seed)
    connection = HTTPConnection("127.0.0.1", port)
    seconds = []
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        time.sleep(random.uniform(*READING_SECONDS))
        began = time.perf_counter()
        path = random.choice(paths)
        connection.request("GET", path, headers={"Cookie": cookie})
        reply = connection.getresponse()
        assert (reply.status, bool(reply.read())) == (200, True)
        seconds.append((path, time.perf_counter() - began))
    return seconds


def browsing(product: Product, source: str) -> bool:
    receipt = scan(product, 10_000)[1]["id"]
    cookies = [cookie_of(product, "auditor", f"reader{number}") for number in range(USERS)]
    with _large_run(product) as run_id, ThreadPoolExecutor(USERS) as users:
        paths = [
            "/",
            "/runs/",
            "/contracts/",
            "/tools/",
            "/audit/",
            f"/runs/{run_id}/",
            f"/receipts/{receipt}/",
        ]
        visits = users.map(
            lambda one: _browse(product.port, cookies[one], paths, one), range(USERS)
        )
        loads = [load for visit in visits for load in visit]
    times = [seconds for _, seconds in loads]
    slow = quantiles(times, n=20)[-1]
    print(
        f"{USERS} users during a large run, {len(times)} pages: "
        f"median {median(times):.3f} s, 95% under {slow:.3f} s"
    )
    for path in paths:
        print(
            f"  {path:<48} median {median(seconds for one, seconds in loads if one == path):.3f} s"
        )
    return slow < 0.3
