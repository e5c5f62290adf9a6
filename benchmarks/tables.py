"""How the scan of a table grows with its length, in time and in memory."""

import csv
import tempfile
import time
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from uuid import uuid4

import psycopg

from benchmarks.memory import largest_processes
from benchmarks.product import Product

SIZES = (100_000, 1_000_000)
MAX_TIMES_THE_SCRIPT = 4
MAX_BYTES_EACH = 80
MAX_MEGABYTES = 300
MAX_RATIO = 12


def _write(file: Path, rows: int) -> int:
    """In no order of ID. Gives how many rows the rule should match, which is about 1 in 100."""
    random = Random(rows)
    matches = 0
    with file.open("w") as table:
        table.write("Payment,Supplier,Department,Amount,Date,Paid\n")
        for number in range(rows):
            cents = random.randrange(2_000_000)
            paid = random.random() < 0.98
            matches += cents > 1_000_000 and not paid
            date = f"2025-{random.randint(1, 12):02}-{random.randint(1, 28):02}"
            supplier = f'"Supplier {random.randrange(5000)}, Ltd"'
            cells = (
                f"P-{number * 7919 % rows:07}",
                supplier,
                "Transport",
                f"{cents / 100:.2f}",
                date,
                str(paid),
            )
            table.write(",".join(cells) + "\n")
    return matches


class Scanned(NamedTuple):
    seconds: float
    receipt: Any
    script_seconds: float
    bytes_each: float


def _script(file: Path) -> int:
    """What people write instead. It stores nothing."""
    with file.open(newline="") as table:
        rows = csv.DictReader(table)
        return sum(Decimal(row["Amount"]) > 10000 and row["Paid"] == "False" for row in rows)


def _on_disk(product: Product) -> int:
    """The whole database, once what a run needs only while it runs has been cleared away."""
    with psycopg.connect(product.setting("DATABASE_URL"), autocommit=True) as database:
        database.execute("VACUUM")
        [(size,)] = database.execute("SELECT pg_database_size(current_database())")
    return int(size)


def scan_table(product: Product, rows: int) -> Scanned:
    types = {"supplier": "text", "amount": "number", "date": "date", "paid": "boolean"}
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        file = Path(folder, "payments.csv")
        matches = _write(file, rows)
        began = time.perf_counter()
        assert _script(file) == matches
        script_seconds = time.perf_counter() - began
        before = _on_disk(product)
        name = f"payments_{uuid4().hex}"
        tool = {
            "name": name,
            "kind": "table",
            "config": {"path": str(file), "id_column": "payment"},
        }
        product.call(
            "/tools",
            tool | {"fields": [{"name": name, "type": kind} for name, kind in types.items()]},
        )
        contract = {
            "name": "Large and unpaid",
            "tool": name,
            "ids": {"query": "all"},
            "fields": list(types),
        }
        seconds, receipt = product.scan(
            contract | {"rule": "amount > 10000 and not paid", "limits": {"max_items": rows}}
        )
    assert (receipt["matched"], receipt["not_matched"]) == (matches, rows - matches), receipt
    return Scanned(seconds, receipt, script_seconds, (_on_disk(product) - before) / rows)


def table(product: Product, source: str) -> bool:
    scans = []
    for rows in SIZES:
        with largest_processes(product.pid, "celery") as peaks:
            scan = scan_table(product, rows)
        scans.append(scan)
        peak = max(peaks.values()) >> 20
        times = scan.seconds / scan.script_seconds
        print(
            f"A table of {rows:,} rows, submit to receipt: {scan.seconds:.1f} s, which is "
            f"{times:.1f} times the script's {scan.script_seconds:.2f} s. "
            f"{scan.bytes_each:.0f} bytes each on disk. The largest worker: {peak} MB"
        )
    growth = scans[1].seconds / scans[0].seconds
    print(f"  Ten times the rows take {growth:.1f} times as long")
    is_small = scan.bytes_each <= MAX_BYTES_EACH and peak <= MAX_MEGABYTES
    return times <= MAX_TIMES_THE_SCRIPT and is_small and growth <= MAX_RATIO
