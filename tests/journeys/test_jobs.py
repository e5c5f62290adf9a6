"""Large work in Chromium, with real workers."""

import uuid
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models.functions import Now
from playwright.sync_api import expect

from approvals.models import Proposal
from receipts import sizes
from receipts.near_misses import NearMisses
from scanbase.background import asking
from scanbase.background.models import Job
from scanbase.background.running import MAX_RUNNING
from scanloop.contracts.contract import Contract
from scans import contracts, runs
from tests.support.browser import as_visitor, settled
from tests.support.scanning import AS_OF, contract, receipt_of, register
from tests.support.servers import person

ROWS = sizes.MAX_ITEMS + 1
MATCHES = 2_100


@pytest.fixture
def owner(site):
    return person("olga", "admin", "operator")


@pytest.fixture
def large(workers, processes, owner):
    """The receipt of a file that is large both in rows and in bytes."""
    file = processes.home.path / f"{uuid.uuid4()}.csv"
    rows = (f"{number},{number},{'words ' * 10}\n" for number in range(1, ROWS + 1))
    file.write_text("id,amount,remark\n" + "".join(rows))
    config = {"path": str(file), "id_column": "id"}
    fields = [{"name": "amount", "type": "number"}]
    register(owner, {"name": "accounts", "kind": "table", "config": config, "fields": fields})
    written = contract({"query": "all"}, f"amount <= {MATCHES}", limits={"max_items": ROWS})
    return receipt_of(runs.start(owner, contracts.create(owner, Contract.parse(written)), AS_OF))


@contextmanager
def no_job_starting(actor, receipt):
    """They seem to have as many running as one person may."""
    with transaction.atomic():
        works = [NearMisses(receipt.public_id, 1 + index) for index in range(MAX_RUNNING)]
        held = Job.objects.filter(pk__in=[asking.start(actor, work).pk for work in works])
        held.update(due_at=Now() + timedelta(hours=1))
    yield
    held.delete()


def test_heavy_work_is_done_in_the_background(visit, owner, large, action):
    page = as_visitor(visit, owner)
    page.goto(large.get_absolute_url())
    expect(page.locator("#near").get_by_role("cell", name="2101").first).to_be_visible()

    with no_job_starting(owner, large):
        page.get_by_role("link", name="Bundle").click()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("It was cancelled.")).to_be_visible()
    page.get_by_role("link", name="Go back").click()
    page.get_by_role("link", name="Bundle").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().stat().st_size == Job.objects.latest("created_at").size

    page.goto("/tools/accounts/")
    page.get_by_role("button", name="Test", exact=True).click()
    expect(page.get_by_text("Every field was read")).to_be_visible()

    page.goto(f"/contracts/{large.run.contract_version.contract_id}/edit/")
    page.get_by_role("button", name="What would this change?").click()
    expect(page.get_by_text(f"None of {ROWS:,} would change.")).to_be_visible()

    page.goto(f"{large.get_absolute_url()}propose/notify/")
    page.get_by_label("Reason").fill("They are overdue.")
    page.get_by_label("Include 3", exact=True).uncheck()
    expect(page.locator("#tally")).to_contain_text("2,099 ticked.")
    settled(page)
    page.get_by_role("button", name="Preview them all").click()
    expect(page.locator("#checked")).to_contain_text("None will be held back.")
    with no_job_starting(owner, large):
        page.get_by_role("button", name="Submit for review").click()
        expect(page.locator("#making")).to_contain_text("Waiting for a worker.")
        expect(page.locator("[inert] [name=submit]")).to_have_count(1)
    page.wait_for_url("**/approvals/*/")
    sends = Proposal.objects.get().sends
    assert (sends.count(), sends.filter(item_id="3").exists()) == (MATCHES - 1, False)

    page.goto("/account/")
    page.get_by_role("link", name="Your jobs").click()
    expect(page.get_by_role("cell", name="Done")).to_have_count(6)
