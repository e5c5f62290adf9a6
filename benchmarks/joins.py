"""Contracts with related lists, beside DuckDB doing the same join on the same files."""

import csv
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any
from uuid import uuid4

import duckdb

from benchmarks.memory import largest_processes
from benchmarks.product import Product

PAYMENTS = 28_145  # About what a city publishes in a year.
MAX_DUPLICATE_SECONDS = 5
SIZES = (100_000, 1_000_000)
MAX_TIMES_PLAIN = 2.5
MAX_GROWTH = 12
MAX_MEGABYTES = 500
CROWDS = (2_500, 10_000)
MAX_CROWD_GROWTH = 8  # Four times the rows. Quadratic time would give 16.

_COLUMNS = {"id": "TEXT", "ref": "TEXT", "amount": "DECIMAL(18, 2)", "date": "DATE"}
_FIELDS = {"ref": "text", "amount": "number", "date": "date"}
_DAY_0 = date(2025, 1, 1)
Row = tuple[object, str, int, int]  # An ID, a reference, cents and days since _DAY_0.


class Table:
    def __init__(self, product: Product, folder: str, rows: Iterable[Row]) -> None:
        self.name = f"table_{uuid4().hex}"
        file = Path(folder, f"{self.name}.csv")
        with file.open("w", newline="") as table:
            writer = csv.writer(table)
            writer.writerow(_COLUMNS)
            for item_id, ref, cents, day in rows:
                writer.writerow([item_id, ref, f"{cents / 100:.2f}", _DAY_0 + timedelta(days=day)])
        self.sql = f"read_csv('{file}', header = true, columns = {_COLUMNS})"
        tool = {
            "name": self.name,
            "kind": "table",
            "config": {"path": str(file), "id_column": "id"},
            "fields": [{"name": name, "type": kind} for name, kind in _FIELDS.items()],
        }
        product.call("/tools", tool)
        self._product = product

    def scan(self, rule: str, **related: Any) -> tuple[float, int]:
        """The seconds from submit to receipt, and the matches."""
        contract = {
            "name": "A join",
            "tool": self.name,
            "ids": {"query": "all"},
            "fields": list(_FIELDS),
            "related": related,
            "rule": rule,
            "limits": {"max_items": max(SIZES), "deadline_seconds": 3600},
        }
        seconds, receipt = self._product.scan(contract)
        assert not receipt["failed"], receipt
        assert not receipt["truncated"], receipt
        return seconds, receipt["matched"]


def _by_duckdb(query: str, expected: int) -> str:
    began = time.perf_counter()
    [(count,)] = duckdb.execute(query).fetchall()
    seconds = time.perf_counter() - began
    assert count == expected, (count, expected)
    return f"DuckDB finds the same {count:,} in {seconds:.2f} s"


def _payments() -> Iterator[Row]:
    """A few suppliers are paid the same few amounts again and again."""
    random = Random(1)
    for number in range(PAYMENTS):
        supplier = int(random.paretovariate(0.4)) % 3000
        is_usual = random.random() < 0.4
        cents = 25_000 * random.randint(1, 20) if is_usual else random.randrange(25_000, 5_000_000)
        yield number, f"Supplier {supplier}", cents, random.randrange(365)


def _published(file: str) -> Iterator[Row]:
    with open(file, encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            day = date.fromisoformat(row["Date"]) - _DAY_0
            yield row["ID"], row["Vendor"].strip(), round(Decimal(row["Amount"]) * 100), day.days


def payments() -> list[Row]:
    """PAYMENTS_CSV names a file of real payments, with the columns ID, Vendor, Amount and Date."""
    file = os.environ.get("PAYMENTS_CSV")
    return list(_published(file) if file else _payments())


def _duplicates(product: Product, folder: str) -> bool:
    rows = payments()
    table = Table(product, folder, rows)
    rule = "any(twins where abs(days_between(this.date, date)) <= 7)"
    table.scan(rule, twins={"on": ["ref", "amount"]})  # A cold worker is not counted.
    seconds, matched = table.scan(rule, twins={"on": ["ref", "amount"]})
    baseline = _by_duckdb(
        f"WITH pay AS (FROM {table.sql}) SELECT count(*) FROM pay p WHERE EXISTS (FROM pay q "
        "WHERE q.ref = p.ref AND q.amount = p.amount AND q.id != p.id "
        "AND abs(q.date - p.date) <= 7)",
        matched,
    )
    print(f"Duplicates within a week, in {len(rows):,} payments: {seconds:.1f} s. {baseline}")
    return seconds < MAX_DUPLICATE_SECONDS


def _one_to_one(product: Product, folder: str) -> bool:
    times = []
    is_met = True
    for size in SIZES:
        invoices = ((n, f"R-{n:07}", n, n % 365) for n in range(size))
        shuffled = (n * 7919 % size for n in range(size))
        charges = ((f"C{n}", f"R-{n:07}", n + (n % 100 == 0), n % 365) for n in shuffled)
        ours = Table(product, folder, invoices)
        theirs = Table(product, folder, charges)
        plain, _ = ours.scan("mod(amount, 1) = 0")
        with largest_processes(product.pid) as peaks:
            related = {"tool": theirs.name, "on": ["ref"]}
            seconds, matched = ours.scan("sum(amount from charges) != amount", charges=related)
        database = peaks.pop("postgres") >> 20
        peak = max(peaks.values()) >> 20
        baseline = _by_duckdb(
            f"SELECT count(*) FROM {ours.sql} o LEFT JOIN (SELECT ref, sum(amount) AS total "
            f"FROM {theirs.sql} GROUP BY ref) t USING (ref) WHERE coalesce(total, 0) != o.amount",
            matched,
        )
        print(
            f"{size:,} rows against {size:,}: {seconds:.1f} s, or {seconds / plain:.2f} times the "
            f"{plain:.1f} s of one side. Largest process: {peak} MB. "
            f"PostgreSQL's, with its shared cache: {database} MB. {baseline}"
        )
        times.append(seconds)
        is_met = seconds / plain <= MAX_TIMES_PLAIN and max(peak, database) < MAX_MEGABYTES
    print(f"  ten times the rows take {times[1] / times[0]:.1f} times the time")
    return is_met and times[1] / times[0] <= MAX_GROWTH


def _one_key(product: Product, folder: str) -> bool:
    times = []
    for size in CROWDS:
        table = Table(product, folder, ((n, "Same", 100, 0) for n in range(size)))
        seconds, matched = table.scan("any(twins)", twins={"on": ["ref"]})
        baseline = _by_duckdb(
            f"WITH pay AS (FROM {table.sql}) SELECT count(*) FROM pay p "
            "WHERE EXISTS (FROM pay q WHERE q.ref = p.ref AND q.id != p.id)",
            matched,
        )
        print(f"{size:,} rows that share one key: {seconds:.1f} s. {baseline}")
        times.append(seconds)
    return times[1] / times[0] < MAX_CROWD_GROWTH


def joins(product: Product, source: str) -> bool:
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        met = [measure(product, folder) for measure in (_duplicates, _one_key, _one_to_one)]
    return all(met)
