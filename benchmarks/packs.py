"""Thirty contracts over one file as a pack, against one of them alone."""

import tempfile
import time
from statistics import median
from uuid import uuid4

from benchmarks.joins import Table, payments
from benchmarks.product import Product

CONTRACTS = 30
MAX_TIMES_ONE = 10
_RULES = (
    "amount > {n}00000",
    "weekday(date) in (6, 7) and amount > {n}000",
    "mod(amount, {n}0000) = 0 and amount > 0",
    "left(ref, 1) = 'Z' and month(date) = {n}",
    "day(date) = {n} and amount > 40000",
)


def _seconds(product: Product, path: str, body: object, runs: str) -> float:
    began = time.perf_counter()
    run = product.call(path, body)
    while run["state"] != "done":
        run = product.call(f"{runs}/{run['id']}?wait=60")
    assert run.get("verdict") != "incomplete", run["summary"]
    return time.perf_counter() - began


def pack(product: Product, source: str) -> bool:
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        rows = payments()
        table = Table(product, folder, rows)
        saved = [
            product.call(
                "/contracts",
                {
                    "name": f"Check {uuid4()}",
                    "tool": table.name,
                    "ids": {"query": "all"},
                    "rule": _RULES[number % len(_RULES)].format(n=number // len(_RULES) + 1),
                    "limits": {"max_items": 100_000},
                },
            )
            for number in range(CONTRACTS)
        ]
        names = [one["name"] for one in saved]
        made = product.call("/packs", {"name": f"Pack {uuid4()}", "contracts": names})
        alone = [_seconds(product, "/runs", {"contract_id": one["id"]}, "/runs") for one in saved]
        together = [
            _seconds(product, f"/packs/{made['id']}/runs", {}, "/pack-runs") for _ in range(3)
        ]
    one = median(alone)
    times = median(together) / one
    print(
        f"{CONTRACTS} contracts over {len(rows):,} rows: {median(together):.1f} s as a pack, or "
        f"{times:.1f} times the {one:.2f} s of one. One after another they take {sum(alone):.1f} s"
    )
    return times <= MAX_TIMES_ONE
