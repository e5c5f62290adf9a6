"""One person floods the site, many wait on it, and PostgreSQL restarts under it."""

import json
import os
import signal
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from statistics import median
from typing import NamedTuple

import psutil
import psycopg

from benchmarks.browser import cookie_of
from benchmarks.product import Product
from benchmarks.scans import overdue, scan

POLLS = 100
_Headers = dict[str, str]


class Answer(NamedTuple):
    status: int
    seconds: float
    says_when: bool

    @property
    def is_orderly(self) -> bool:
        return self.status < 300 or (self.status == 503 and self.says_when)


def _ask(product: Product, path: str, headers: _Headers, body: object = None) -> Answer:
    began = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", product.port)) as connection:
        if body is None:
            connection.request("GET", path, headers=headers)
        else:
            connection.request("POST", path, json.dumps(body), headers)
        reply = connection.getresponse()
        reply.read()
    return Answer(reply.status, time.perf_counter() - began, "Retry-After" in reply.headers)


def _token(product: Product) -> _Headers:
    return {"Authorization": f"Bearer {product.token}", "Content-Type": "application/json"}


def _session(product: Product, role: str) -> _Headers:
    return {"Cookie": cookie_of(product, role)}


def _flood(
    product: Product,
    title: str,
    paths: list[str],
    headers: _Headers,
    bystander: _Headers,
    body: object = None,
) -> bool:
    pages: list[Answer] = []
    probes = []
    with ThreadPoolExecutor(len(paths)) as threads:
        sent = [threads.submit(_ask, product, path, headers, body) for path in paths]
        while not (pages and all(one.done() for one in sent)):
            pages.append(_ask(product, "/tools/", bystander))
            probes.append(_ask(product, "/healthz", {}))
            time.sleep(0.2)
    answers = [one.result() for one in sent]
    print(f"{title}: {_summary(answers)}")
    print(f"  another person's pages: {_summary(pages)}")
    print(f"  /healthz: {_summary(probes)}")
    is_served = all(one.status == 200 for one in pages + probes)
    return is_served and all(one.is_orderly for one in answers)


def _summary(answers: list[Answer]) -> str:
    statuses = Counter(one.status for one in answers)
    counted = ", ".join(f"{count} gave {status}" for status, count in sorted(statuses.items()))
    seconds = [one.seconds for one in answers]
    return f"{counted}; median {median(seconds):.3f} s, slowest {max(seconds):.3f} s"


def _child(product: Product, word: str) -> psutil.Process:
    children = psutil.Process(product.pid).children()
    return next(one for one in children if word in " ".join(one.cmdline()))


def _until_idle(product: Product) -> None:
    with psycopg.connect(product.setting("DATABASE_URL"), autocommit=True) as database:
        while database.execute("SELECT FROM scans_run WHERE finished_at IS NULL").rowcount:
            time.sleep(0.5)


@contextmanager
def _no_scan_workers(product: Product) -> Iterator[None]:
    worker = _child(product, "--queues=scans")
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def _polls(product: Product) -> bool:
    web = _child(product, "uvicorn")
    with ThreadPoolExecutor(POLLS) as threads:
        with _no_scan_workers(product):
            run_id = product.call("/runs", {"contract": overdue(10)})["id"]
            path = f"/api/v1/runs/{run_id}?wait=60"
            sent = [threads.submit(_ask, product, path, _token(product)) for _ in range(POLLS)]
            time.sleep(6)
            web.cpu_percent()
            time.sleep(15)
            share = web.cpu_percent()
            assert not any(one.done() for one in sent), "A poll did not wait."
        assert {one.result().status for one in sent} == {200}
    print(f"{POLLS} long polls that wait: {share:.1f}% of a core in the web server")
    return share < 5


def _restart(product: Product, people: list[_Headers]) -> bool:
    with ThreadPoolExecutor(60) as threads:
        list(threads.map(lambda one: _ask(product, "/runs/", one), people * 30))
    os.kill(_child(product, "postgres -D").pid, signal.SIGINT)  # `up` starts it again.
    answers = []
    until = time.monotonic() + 10
    while time.monotonic() < until:
        answers.append(_ask(product, "/api/v1/tools", _token(product)))
        time.sleep(0.05)
    print(f"Requests while PostgreSQL restarts: {_summary(answers)}")
    return sum(one.status != 200 for one in answers) <= 1


def load(product: Product, source: str) -> bool:
    receipt = scan(product, 200_000)[1]["id"]
    bystander = _session(product, "reviewer")
    searcher = _session(product, "admin")
    searches = [f"/receipts/{receipt}/?items_q=nobody+{number}" for number in range(25)]
    starts = ["/api/v1/runs"] * 300
    small = {"contract": overdue(10)}
    met = [
        _flood(product, "25 searches of 200,000 items", searches, searcher, bystander),
        _flood(product, "300 POST /runs", starts, _token(product), bystander, small),
    ]
    _until_idle(product)
    met.append(_polls(product))
    met.append(_restart(product, [bystander, searcher]))
    return all(met)
