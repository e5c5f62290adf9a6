"""Scans that strain a worker: sources that hang, large records, long lists and many matches."""

import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.memory import largest_processes
from benchmarks.odd_source import ELEMENTS, OddSource, running_odd_source
from benchmarks.product import Product
from benchmarks.scans import register_tool, scan

HANGING = 8
LARGE = 300
LISTS = 128
MATCHES = 500_000
MAX_MEGABYTES = 600


def _register(product: Product, source: OddSource, habit: str, fields: list[Any]) -> None:
    config = {"url": f"{source.url}/{habit}/{{id}}"}
    register_tool(product, habit, "http", config, fields=fields, label=None)


def hung(product: Product, source: str) -> bool:
    with running_odd_source() as odd:
        runs = []
        for number in range(HANGING):
            register_tool(product, f"hangs_{number}", "http", {"url": f"{odd.url}/hangs/{{id}}"})
            contract = {"name": "Hangs", "tool": f"hangs_{number}", "rule": "balance > 0"}
            contract_ids = {"ids": {"range": [1, 10]}, "limits": {"call_timeout_seconds": 60}}
            runs.append(product.call("/runs", {"contract": contract | contract_ids})["id"])
        while odd.calls["hangs"] < 10 * HANGING:
            time.sleep(0.05)
        slowest = max(scan(product, 40)[0] for _ in range(10))
        for run in runs:
            product.call(f"/runs/{run}/cancel", {})
    print(
        f"40 items, while {HANGING} runs wait on sources that hang. Slowest of 10: {slowest:.2f} s"
    )
    return slowest < 1


def large(product: Product, source: str) -> bool:
    fields = [{"name": "text", "type": "text"}, {"name": "amount", "type": "number"}]
    contract = {
        "name": "Large",
        "tool": "large",
        "rule": "amount > 0",
        "fields": ["text", "amount"],
    }
    with running_odd_source() as odd:
        _register(product, odd, "large", fields)
        with largest_processes(product.pid, "celery") as workers:
            seconds, receipt = product.scan(contract | {"ids": {"range": [1, LARGE]}})
    assert receipt["matched"] == LARGE, receipt
    with largest_processes(product.pid, "uvicorn") as web:
        assert product.call(f"/receipts/{receipt['id']}/items")["next_cursor"]
        time.sleep(0.2)
    peaks = [max(one.values()) >> 20 for one in (workers, web)]
    print(
        f"{LARGE} records of 4.9 MB: {seconds:.0f} s. The largest worker: {peaks[0]} MB. "
        f"The web server, for a page of items: {peaks[1]} MB"
    )
    return max(peaks) <= MAX_MEGABYTES


def lists(product: Product, source: str) -> bool:
    parts = [{"name": name, "type": "number"} for name in ("price", "count")]
    contract = {"name": "Lists", "tool": "lists", "rule": "sum(price * count from lines) < 0"}
    limits = {"limits": {"deadline_seconds": 900}}
    with running_odd_source() as odd, largest_processes(product.pid, "celery") as workers:
        _register(product, odd, "lists", [{"name": "lines", "type": "list", "fields": parts}])
        seconds, receipt = product.scan(contract | limits | {"ids": {"range": [1, LISTS]}})
    assert receipt["not_matched"] == LISTS, receipt
    peak = max(workers.values()) >> 20
    print(
        f"{LISTS} records with {ELEMENTS:,} list elements each: {seconds:.0f} s and "
        f"{odd.calls['lists']} reads. The largest worker: {peak} MB"
    )
    return odd.calls["lists"] == LISTS and peak <= MAX_MEGABYTES


def sealing(product: Product, source: str) -> bool:
    """Once the contract is saved, each match also becomes a finding."""
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        file = Path(folder, "matches.csv")
        file.write_text("id,amount\n" + "".join(f"{n},{n % 977}.50\n" for n in range(MATCHES)))
        fields = [{"name": "amount", "type": "number"}]
        config = {"path": str(file), "id_column": "id"}
        register_tool(product, "matches", "table", config, fields=fields, label=None)
        contract = {
            "name": "All match",
            "tool": "matches",
            "ids": {"query": "all"},
            "rule": "amount > 0",
            "summary": {"totals": ["amount"]},
            "limits": {"max_items": MATCHES},
        }
        saved = product.call("/contracts", contract)["id"]
        runs = [{"contract": contract}, {"contract_id": saved}, {"contract_id": saved}]
        alone, new, again = (_seconds_at_the_end(product, run) for run in runs)
    print(
        f"Sealing {MATCHES:,} matches: {alone:.1f} s. With a new finding for each: {new:.1f} s. "
        f"With one that still matches: {again:.1f} s"
    )
    return max(alone, new, again) < 5


def _seconds_at_the_end(product: Product, run: dict[str, Any]) -> float:
    path = f"/runs/{product.call('/runs', run)['id']}"
    while product.call(path)["progress"]["scanned"] < MATCHES:
        time.sleep(0.1)
    began = time.perf_counter()
    assert product.call(f"{path}?wait=60")["receipt"]["matched"] == MATCHES
    return time.perf_counter() - began
