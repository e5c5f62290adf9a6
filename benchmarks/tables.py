"""How the scan of a table grows with its length, in time and in memory."""

import tempfile
from pathlib import Path
from random import Random
from typing import Any
from uuid import uuid4

from benchmarks.memory import largest_processes
from benchmarks.product import Product

SIZES = (100_000, 1_000_000)
MAX_SECONDS = 60
MAX_MEGABYTES = 500
MAX_RATIO = 12


def _write(file: Path, rows: int) -> int:
    """In no order of ID. Gives how many rows the rule should match."""
    random = Random(rows)
    matches = 0
    with file.open("w") as table:
        table.write("Payment,Supplier,Department,Amount,Date,Paid\n")
        for number in range(rows):
            cents = random.randrange(2_000_000)
            paid = random.random() < 0.8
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


def scan_table(product: Product, rows: int) -> tuple[float, Any]:
    types = {"supplier": "text", "amount": "number", "date": "date", "paid": "boolean"}
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        file = Path(folder, "payments.csv")
        matches = _write(file, rows)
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
    return seconds, receipt


def table(product: Product, source: str) -> bool:
    times = []
    peak = 0
    for rows in SIZES:
        with largest_processes(product.pid) as peaks:
            seconds, _ = scan_table(product, rows)
        times.append(seconds)
        peak = max(peak, *peaks.values())
        memory = ", ".join(f"{name} {size >> 20} MB" for name, size in sorted(peaks.items()))
        print(
            f"A table of {rows:,} rows, submit to receipt: {seconds:.1f} s. "
            f"Largest processes: {memory}"
        )
    print(f"  ratio {times[1] / times[0]:.1f}")
    return times[1] < MAX_SECONDS and peak >> 20 < MAX_MEGABYTES and times[1] / times[0] < MAX_RATIO
