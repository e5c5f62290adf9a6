"""Sorting, filtering and searching 100,000 matches, and listing their findings."""

import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from playwright.sync_api import Page

from benchmarks.browser import signed_in
from benchmarks.product import Product

MATCHES = 100_000
MAX_SECONDS = 0.3
_TYPES = {"supplier": "text", "region": "text", "amount": "number", "date": "date"}
_TABLES = {
    "sorted by a number": "matched_sort=-amount",
    "sorted by text": "matched_sort=supplier",
    "one value": "matched_where=region=North",
    "a range, sorted": "matched_where=amount>=100&matched_where=amount<=15000&matched_sort=date",
    "the 20 largest": "matched_sort=-amount&matched_first=20",
    "page 2,000, sorted": "matched_sort=amount&matched_page=2000",
    "a search for words": "matched_q=supplier+4711",
    "a search for an ID": "items_q=P-0000007",
    "a search of 5,000 groups": "groups_q=supplier+47",
}


def _scan(product: Product) -> tuple[str, str]:
    """Gives the IDs of the contract and its receipt."""
    random = Random(1)
    with tempfile.TemporaryDirectory(dir=product.environment["SCANLEDGER_FILE_ROOTS"]) as folder:
        file = Path(folder, "results.csv")
        with file.open("w") as table:
            table.write("payment,supplier,region,amount,date\n")
            for number in range(MATCHES):
                region = random.choice(("North", "South", "East", "West"))
                amount = random.randrange(1, 2_000_000) / 100
                date = f"2025-{random.randint(1, 12):02}-{random.randint(1, 28):02}"
                supplier = f"Supplier {random.randrange(5000)}"
                table.write(f"P-{number:07},{supplier},{region},{amount:.2f},{date}\n")
        fields = [{"name": name, "type": kind} for name, kind in _TYPES.items()]
        config = {"path": str(file), "id_column": "payment"}
        product.call(
            "/tools", {"name": "results", "kind": "table", "config": config, "fields": fields}
        )
        contract = {
            "name": "Every payment",
            "tool": "results",
            "ids": {"query": "all"},
            "fields": list(_TYPES),
            "rule": "amount > 0",
            "summary": {"totals": ["amount"], "group_by": "supplier"},
            "limits": {"max_items": MATCHES},
        }
        saved = product.call("/contracts", contract)["id"]
        run = product.call("/runs", {"contract_id": saved})["id"]
        assert product.call(f"/runs/{run}?wait=60")["receipt"]["matched"] == MATCHES
    return saved, run


def _answers(page: Page, url: str) -> list[float]:
    """The seconds until the whole page has arrived, the first time included."""
    seconds = []
    for _ in range(7):
        began = time.perf_counter()
        assert page.request.get(url).ok
        seconds.append(time.perf_counter() - began)
    return seconds


def results(product: Product, source: str) -> bool:
    contract, receipt = _scan(product)
    urls = {name: f"/receipts/{receipt}/?{query}" for name, query in _TABLES.items()}
    urls = {"the receipt": f"/receipts/{receipt}/", **urls}
    urls["the contract's findings"] = f"/contracts/{contract}/matches/"
    urls["all findings"] = "/findings/"
    urls["the overview"] = "/"
    met = True
    with signed_in(product, "reviewer") as page:
        for name, url in urls.items():
            seconds = _answers(page, url)
            print(f"  {name}: {median(seconds) * 1000:.0f} ms, at most {max(seconds) * 1000:.0f}")
            met &= median(seconds) < MAX_SECONDS
    return met
