"""The auditor's pages over a long history, and the memory that a large export takes."""

import shutil
import time
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import psycopg
from psycopg.sql import SQL, Identifier

from benchmarks.browser import signed_in
from benchmarks.memory import largest_processes
from benchmarks.product import Product
from benchmarks.scans import scan
from benchmarks.tables import scan_table

RECEIPTS = 10_000
EACH = 401
LARGE = 1_000_000
MAX_SECONDS = 0.3
MAX_GROWTH_MEGABYTES = 30


def _copy_history(product: Product, receipt_id: str, copies: int) -> tuple[int, int]:
    """One real run, copied in SQL to one each hour before it.

    Gives how many receipts and items there then are.
    """
    with psycopg.connect(product.setting("DATABASE_URL"), autocommit=True) as database:
        database.execute("SET session_replication_role = replica")
        [(original,)] = database.execute(
            "SELECT id FROM receipts_receipt WHERE public_id = %s", [receipt_id]
        )
        key = "1000000 + n"
        public = "md5(n::text)::uuid"
        changes = {
            "receipts_receipt": {
                "id": key,
                "public_id": public,
                "sealed_at": "sealed_at - n * interval '1 hour'",
            },
            "receipts_signature": {"receipt_id": key},
            "scans_run": {
                "receipt_id": key,
                "id": public,
                "created_at": "created_at - n * interval '1 hour'",
            },
            "receipts_item": {"receipt_id": key},
            "receipts_chunk": {"receipt_id": key},
            "receipts_idbucket": {"receipt_id": key},
        }
        for table, changed in changes.items():
            names = [
                column.name
                for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description or ()
            ]
            values = SQL(", ").join(
                SQL(changed[name]) if name in changed else Identifier(name) for name in names
            )
            source = (
                f"generate_series(1, {copies}) n, {table} "
                f"WHERE {next(iter(changed))} = {original} ORDER BY n"
            )
            database.execute(SQL(f"INSERT INTO {table} SELECT {{}} FROM {source}").format(values))
        database.execute("VACUUM ANALYZE")
        [counts] = database.execute("SELECT count(*), sum(requested) FROM receipts_receipt")
    return counts[0], counts[1]


def _download(product: Product, path: str, file: Path) -> tuple[float, int]:
    """The seconds that it takes, and the most memory that the web server has meanwhile."""
    began = time.perf_counter()
    connection = HTTPConnection("127.0.0.1", product.port)
    with largest_processes(product.pid, "uvicorn") as peaks, file.open("wb") as output:
        connection.request(
            "GET", f"/api/v1{path}", headers={"Authorization": f"Bearer {product.token}"}
        )
        reply = connection.getresponse()
        assert reply.status == 200
        shutil.copyfileobj(reply, output)
    return time.perf_counter() - began, max(peaks.values()) >> 20


def audit(product: Product, source: str) -> bool:
    large = scan_table(product, LARGE)[1]["id"]
    small = scan(product, EACH)[1]["id"]
    print(
        "A history of {:,} receipts and {:,} items".format(
            *_copy_history(product, small, RECEIPTS - 2)
        )
    )
    pages = {
        "history": "/audit/",
        "history, filtered": (
            "/audit/?verdict=matches&person=operator&tool=accounts&from=2000-01-01&list_page=200"
        ),
        "a receipt": f"/receipts/{small}/",
        "the receipt of 1,000,000": f"/receipts/{large}/",
        "one ID in that receipt": f"/receipts/{large}/?items_q=P-0000007",
        "an ID that every copy matched": "/audit/item/?id=7",
        "an ID that no copy matched": "/audit/item/?id=8",
        "an ID that one receipt holds": "/audit/item/?id=P-0000007",
    }
    met = True
    with signed_in(product, "auditor") as page:
        for name, url in pages.items():
            seconds = []
            for _ in range(20):
                began = time.perf_counter()
                assert page.request.get(url).ok
                seconds.append(time.perf_counter() - began)
            print(
                f"  {name}, 20 times: median {median(seconds):.3f} s, slowest {max(seconds):.3f} s"
            )
            met &= max(seconds) < MAX_SECONDS
    file = Path(product.environment["SCANLEDGER_FILE_ROOTS"], "download")
    for route in ("export?format=csv", "export?format=jsonl", "export?format=xlsx", "bundle"):
        _, before = _download(product, f"/receipts/{small}/{route}", file)
        taken, peak = _download(product, f"/receipts/{large}/{route}", file)
        if route.endswith(("csv", "jsonl")):
            with file.open("rb") as lines:
                assert sum(1 for _ in lines) == LARGE + route.endswith("csv")
        size = file.stat().st_size >> 20
        print(
            f"  {route} of {LARGE:,}: {size} MB in {taken:.0f} s. "
            f"Web server {peak} MB, and {before} MB for {EACH}"
        )
        met &= peak - before < MAX_GROWTH_MEGABYTES
    began = time.perf_counter()
    product.command("verify", str(file))
    print(f"  scanledger verify of that bundle: {time.perf_counter() - began:.0f} s")
    return met
