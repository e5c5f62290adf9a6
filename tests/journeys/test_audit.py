import pytest
from playwright.sync_api import expect

from approvals.models import Send
from receipts import ledger
from receipts.models import LedgerEntry
from tests.support.acting import approve, propose
from tests.support.scanning import receipt_of, register, start
from tests.support.servers import eventually

pytestmark = pytest.mark.usefixtures("workers")


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path()


def test_an_auditor_traces_an_item_proves_it_and_can_change_nothing(
    sign_in, source, admin, operator, reviewer, action, verify
):
    register(admin, source.tool())
    receipt = receipt_of(start(operator, fields=["name", "amount"]))
    proposal = approve(reviewer, propose(operator, receipt, action))
    eventually(lambda: LedgerEntry.objects.filter(action="proposal.delivered").exists())
    page, began = sign_in("auditor"), ledger.head().number

    page.get_by_role("link", name="Audit", exact=True).click()
    page.get_by_label("Verdict").select_option("Matches")
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url("/audit/?verdict=matches")
    page.get_by_text("Export").click()
    assert "3 of 10 matched." in downloaded(page, page.get_by_role("link", name="CSV")).read_text()

    page.get_by_role("link", name="One item").click()
    page.get_by_label("ID").fill("9")
    page.keyboard.press("Enter")
    expect(
        page.get_by_role("heading", name="9 was checked once, and matched once.")
    ).to_be_visible()
    expect(page.locator(".timeline > li")).to_contain_text(
        ["Sent", "reviewer approved", "proposed", "amount > 7"]
    )
    bundle = downloaded(page, page.get_by_role("link", name="Bundle"))

    page.get_by_role("link", name="Keys and checkpoints").click()
    keys = downloaded(page, page.get_by_role("link", name="Download the public keys"))
    kept = downloaded(page, page.get_by_role("button", name="Download a checkpoint"))
    assert verify(bundle, key=keys.read_bytes())[0] == 0
    page.get_by_role("link", name="Integrity", exact=True).click()
    page.get_by_label("A checkpoint that you kept").set_input_files(kept)
    page.get_by_role("button", name="Check everything").click()
    expect(page.get_by_role("heading", name="Everything verified.")).to_be_visible()

    saved = receipt.run.contract_version.contract.get_absolute_url()
    item, run, review = (
        f"{receipt.get_absolute_url()}items/8/",
        f"/runs/{receipt.public_id}/",
        proposal.get_absolute_url(),
    )
    for url in (
        saved,
        f"{saved}matches/",
        receipt.get_absolute_url(),
        item,
        review,
        "/tools/accounts/",
        "/channels/",
    ):
        assert page.goto(url).ok
        expect(page.locator("main form[method=post] button:visible")).to_have_count(0)
    token = next(
        cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "csrftoken"
    )
    attempts = {
        f"{saved}run/": {},
        f"{run}retry/": {},
        f"{run}cancel/": {},
        f"{saved}edit/": {},
        f"{item}live/": {},
    }
    attempts |= {
        review: {"do": "stop", "comment": "No."},
        "/audit/keys/": {"do": "rotate"},
        "/tools/accounts/edit/": {},
    }
    for url, form in attempts.items():
        assert page.request.post(url, form=form | {"csrfmiddlewaretoken": token}).status == 403, url
    done = set(LedgerEntry.objects.filter(number__gt=began).values_list("action", flat=True))
    assert done == {
        "list.exported",
        "bundle.exported",
        "checkpoint.made",
        "check.started",
        "check.finished",
    }
    assert Send.objects.filter(state="sent").count() == 3
