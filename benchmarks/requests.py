"""Requests that could stall the site: Propose on 500,000 matches, and exports of huge records."""

import base64
import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.browser import loads, signed_in
from benchmarks.memory import largest_processes
from benchmarks.product import Product

MATCHES = 500_000
PROPOSED = 50_000
UNTICKED = 10
RECORDS = 300
RECORD_BYTES = 4_900_000
MAX_MEGABYTES = 600
_PATIENCE = 1_800_000  # Milliseconds.


def _matches(product: Product) -> str:
    """Gives the ID of the receipt."""
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        file = Path(folder, "debts.csv")
        rows = (f"D-{number:07},{number}\n" for number in range(1, MATCHES + 1))
        file.write_text("id,amount\n" + "".join(rows))
        config = {"path": str(file), "id_column": "id"}
        fields = [{"name": "amount", "type": "number"}]
        product.call(
            "/tools", {"name": "debts", "kind": "table", "config": config, "fields": fields}
        )
        contract = {
            "name": "Every debt",
            "tool": "debts",
            "ids": {"query": "all"},
            "rule": "amount > 0",
            "limits": {"max_items": MATCHES, "deadline_seconds": 3600},
        }
        saved = product.call("/contracts", contract)["id"]  # So that each match has a finding.
        run = product.call("/runs", {"contract_id": saved})
        while run["state"] != "done":
            run = product.call(f"/runs/{run['id']}?wait=60")
    receipt = run["receipt"]
    assert receipt["matched"] == MATCHES
    return str(receipt["id"])


def _untick(page: Page) -> float:
    """The seconds from the last click until the tally is right."""
    for box in page.locator("[name=ticked]").all()[:UNTICKED]:
        box.uncheck()
    began = time.perf_counter()
    page.get_by_text(f"{MATCHES - UNTICKED:,} ticked.").wait_for(timeout=_PATIENCE)
    return time.perf_counter() - began


def _submit(page: Page, url: str) -> tuple[float, float]:
    """The seconds until the request is answered, and until the proposal opens."""
    page.goto(f"{url}?matched_where=amount<={PROPOSED}")
    page.get_by_label("Reason").fill("Overdue.")
    began = time.perf_counter()
    page.get_by_role("button", name="Submit for review").click()
    page.get_by_role("progressbar").wait_for()
    answered = time.perf_counter() - began
    page.wait_for_url("**/approvals/*/", timeout=_PATIENCE)
    return answered, time.perf_counter() - began


def propose(product: Product, source: str) -> bool:
    url = f"/receipts/{_matches(product)}/propose/chase/"
    key = "whsec_" + base64.b64encode(os.urandom(24)).decode()
    action = {"name": "chase", "kind": "webhook", "config": {"url": f"{source}/hook"}}
    product.call("/actions", action | {"effect": "reversible", "secrets": {"signing_key": key}})
    with signed_in(product, "operator", name="proposer") as page:
        with largest_processes(product.pid, "uvicorn") as peaks:
            opening = max(loads(page, url, 3))
            tally = _untick(page)
        answered, made = _submit(page, url)
    print(
        f"Propose on {MATCHES:,} matches: opens in at most {opening:.2f} s, "
        f"and has the tally {tally:.2f} s after {UNTICKED} boxes are unticked"
    )
    print(f"  the web server took at most {max(peaks.values()) / 1e6:.0f} MB")
    print(f"  submitting {PROPOSED:,} is answered in {answered:.2f} s, and made in {made:.1f} s")
    return max(opening, tally) < 1


class _HugeRecords(BaseHTTPRequestHandler):
    notes = base64.b64encode(os.urandom(RECORD_BYTES // 1000)).decode() * 750

    def do_GET(self) -> None:
        body = json.dumps({"amount": 1, "notes": self.notes}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _huge_source() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _HugeRecords) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _huge_records(product: Product) -> str:
    """Gives the ID of the receipt."""
    with _huge_source() as source:
        fields = [{"name": "amount", "type": "number"}, {"name": "notes", "type": "text"}]
        tool = {"name": "huge", "kind": "http", "config": {"url": source + "/{id}"}}
        product.call("/tools", tool | {"fields": fields, "limits": {"concurrency": 4}})
        _, receipt = product.scan(
            {
                "name": "Huge records",
                "tool": "huge",
                "ids": {"range": [1, RECORDS]},
                "fields": ["amount", "notes"],
                "rule": "amount > 0",
                "limits": {"deadline_seconds": 3600},
            }
        )
    assert receipt["matched"] == RECORDS, receipt
    return str(receipt["id"])


def exports(product: Product, source: str) -> bool:
    receipt = f"/receipts/{_huge_records(product)}/"
    urls = {form: f"{receipt}?items_export={form}" for form in ("xlsx", "csv", "jsonl")}
    urls["bundle"] = f"{receipt}bundle/"
    print(f"Exports of {RECORDS} records of {RECORD_BYTES / 1e6} MB:")
    met = True
    with signed_in(product, "auditor", name="exporter") as page:
        for name, url in urls.items():
            began = time.perf_counter()
            with (
                largest_processes(product.pid, "scanledger.job_process") as job,
                largest_processes(product.pid, "uvicorn") as web,
            ):
                page.goto(url)
                with page.expect_download(timeout=_PATIENCE) as download:
                    page.get_by_role("link", name="Download").click(timeout=_PATIENCE)
                size = download.value.path().stat().st_size
            download.value.delete()
            in_job, in_web = (max(peaks.values()) / 1e6 for peaks in (job, web))
            print(
                f"  {name}: {size / 1e6:,.1f} MB in {time.perf_counter() - began:.0f} s, "
                f"with at most {in_job:.0f} MB in its job and {in_web:.0f} MB in the web server"
            )
            met &= max(in_job, in_web) < MAX_MEGABYTES
    return met
