"""Chromium, signed in to the product."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from benchmarks.product import Product


@contextmanager
def signed_in(product: Product, role: str, name: str = "") -> Iterator[Page]:
    name = name or role
    password = os.urandom(12).hex()
    product.command("user", name, "--role", role, "--password-stdin", given=password)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=f"http://127.0.0.1:{product.port}")
        page.goto("/")
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("heading", name="Overview").wait_for()
        yield page


def cookie_of(product: Product, role: str, name: str = "") -> str:
    """The Cookie header of someone who has just signed in."""
    with signed_in(product, role, name) as page:
        return "; ".join(f"{one['name']}={one['value']}" for one in page.context.cookies())


def loads(page: Page, url: str, times: int = 10) -> list[float]:
    """The seconds from asking for a page to its load event."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        reply = page.goto(url)
        seconds.append(time.perf_counter() - began)
        assert reply is not None
        assert reply.ok
    return seconds
