"""How soon a large proposal opens for its reviewer, in a real browser."""

import base64
import os
import time
from statistics import median

from benchmarks.browser import loads, signed_in
from benchmarks.product import Product
from benchmarks.scans import scan

ITEMS = 6_500


def proposal(product: Product, source: str) -> bool:
    _, receipt = scan(product, 10 * ITEMS, fields=["name", "status", "days_overdue", "balance"])
    action = {
        "name": "suspend",
        "kind": "webhook",
        "config": {"url": f"{source}/hook"},
        "effect": "reversible",
    }
    product.call(
        "/actions",
        action | {"secrets": {"signing_key": "whsec_" + base64.b64encode(os.urandom(24)).decode()}},
    )
    payload = {"account": "{id}", "name": "{values.name}", "owed": "{values.balance}"}
    began = time.perf_counter()
    made = product.call(
        "/proposals",
        {
            "receipt_id": receipt["id"],
            "action": "suspend",
            "reason": "Overdue.",
            "payload": payload,
        },
    )
    proposing = time.perf_counter() - began
    assert made["counts"]["proposed"] == ITEMS

    with signed_in(product, "reviewer") as page:
        opening = loads(page, made["url"])
        page.get_by_label("Comment").fill("Checked.")
        began = time.perf_counter()
        page.get_by_role("button", name=f"Approve {ITEMS:,} items").click()
        page.get_by_role("heading", name=f"Sent {ITEMS:,} of {ITEMS:,}.").wait_for(timeout=600_000)
        delivering = time.perf_counter() - began

    print(
        f"A proposal of {ITEMS:,} items: "
        f"made in {proposing:.2f} s, and looked at again and sent in {delivering:.1f} s"
    )
    print(
        "  its page loads in Chromium, 10 times: "
        f"median {median(opening):.3f} s, slowest {max(opening):.3f} s"
    )
    return max(opening) < 1
