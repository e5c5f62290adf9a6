"""Scanledger beside each baseline, in turn and in the same run."""

import os
import time
from collections.abc import Callable
from statistics import median
from urllib.parse import urlsplit

import psycopg

from benchmarks import baselines
from benchmarks.memory import largest_processes
from benchmarks.product import Product
from benchmarks.scans import register_tool, scan

SMALL = 40
MANY = 200_000
MILLION = 1_000_000
TASKS = 10_000
ROUNDS = 3
_ACCOUNTS = """
    CREATE TABLE accounts AS SELECT id, 'Sample account ' || id AS name, 'active' AS status,
        CASE id % 10 WHEN 7 THEN 45 ELSE 3 END AS days_overdue, id + 0.50 AS balance,
        'team' AS plan, 'account' || id || '@example.com' AS email
    FROM generate_series(1, {count}) id;
    ALTER TABLE accounts ADD PRIMARY KEY (id);
    GRANT SELECT ON accounts TO reader
"""


def _in_turn(ways: dict[str, Callable[[], float]]) -> list[float]:
    """Prints the rate of each, and gives how many times faster than each the first is."""
    rounds = [[measure() for measure in ways.values()] for _ in range(ROUNDS)]
    ratios = []
    for name, rates in zip(ways, zip(*rounds, strict=True), strict=True):
        ratios.append(median(one[0] for one in rounds) / median(rates))
        spread = f"({min(rates):,.0f} to {max(rates):,.0f})"
        print(f"  {name:<28} median {median(rates):,.0f} a second {spread}, ratio {ratios[-1]:.2f}")
    return ratios


def small(product: Product, source: str) -> bool:
    cold, *times = (scan(product, SMALL)[0] for _ in range(21))
    print(
        f"{SMALL} items, 20 runs: median {median(times):.3f} s, slowest {max(times):.3f} s. "
        f"The first: {cold:.3f} s"
    )
    return max(times) < 0.25


def http(product: Product, source: str) -> bool:
    print(f"{MANY:,} HTTP items, {baselines.AT_ONCE} at once, {ROUNDS} rounds:")
    broker = product.setting("REDIS_URL").removesuffix("/0") + "/1"
    _, over_script, over_tasks = _in_turn(
        {
            "Scanledger": lambda: MANY / scan(product, MANY)[0],
            "An aiohttp script": lambda: baselines.script(source, MANY),
            f"A task per item, for {TASKS:,}": lambda: baselines.task_per_item(
                source, TASKS, broker
            ),
        }
    )
    return over_script >= 2.5 and over_tasks >= 20


def register_table(product: Product) -> str:
    """Gives the address of a new database of accounts, on the same server."""
    own = product.setting("DATABASE_URL")
    password = os.urandom(12).hex()
    with psycopg.connect(own, autocommit=True) as database:
        database.execute(f"CREATE ROLE reader LOGIN PASSWORD '{password}'")
        database.execute("CREATE DATABASE shop")
    with psycopg.connect(own, dbname="shop", autocommit=True) as database:
        database.execute(_ACCOUNTS.format(count=MILLION))
        database.execute("VACUUM ANALYZE")
    url = f"postgresql://reader:{{secret.password}}@127.0.0.1:{urlsplit(own).port}/shop"
    config = {"url": url, "query": "SELECT * FROM accounts", "id_column": "id"}
    register_tool(product, "rows", "sql", config, secrets={"password": password})
    return url.replace("{secret.password}", password)


def sql(product: Product, source: str) -> bool:
    url = register_table(product)
    print(f"{MILLION:,} PostgreSQL rows, {ROUNDS} rounds:")
    _, ratio = _in_turn(
        {
            "Scanledger": lambda: MILLION / scan(product, MILLION, tool="rows")[0],
            f"A query per ID, for {MANY:,}": lambda: baselines.query_per_id(url, MANY),
        }
    )
    with largest_processes(product.pid, "celery") as peaks:
        seconds = scan(product, MILLION, tool="rows", ids={"query": "all"})[0]
    peak = max(peaks.values()) >> 20
    print(
        f"  Once more, listing the IDs with a query: {MILLION / seconds:,.0f} a second. "
        f"The largest worker: {peak} MB"
    )
    return ratio >= 12 and peak <= 300


def _bytes_written(product: Product) -> tuple[int, int]:
    with psycopg.connect(product.setting("DATABASE_URL")) as database:
        [(stored, logged)] = database.execute(
            "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
        )
    return stored, int(logged)


def growth(product: Product, source: str) -> bool:
    times = []
    peak = 0
    for count in (MILLION // 10, MILLION):
        before = _bytes_written(product)
        busy = product.cpu_seconds()
        with largest_processes(product.pid, "celery") as peaks:
            times.append(scan(product, count)[0])
        time.sleep(1)
        peak = max(peaks.values()) >> 20
        stored, logged = (
            (now - then) // count for now, then in zip(_bytes_written(product), before, strict=True)
        )
        spent = {
            name: (now - busy[name]) / count * 1e6 for name, now in product.cpu_seconds().items()
        }
        print(f"{count:,} HTTP items: {times[-1]:.1f} s. The largest worker: {peak} MB")
        print(
            f"  Each item: {stored} bytes stored and {logged} of write-ahead log. "
            "Microseconds of CPU:",
            end=" ",
        )
        print(", ".join(f"{name} {each:.0f}" for name, each in spent.items()))
    print(f"  ratio {times[1] / times[0]:.1f}")
    return times[1] / times[0] <= 12 and peak <= 300
