"""What pages, reports and proposals make of erased items."""

import pytest
from django.utils import timezone

from scanloop.errors import Refusal
from scans import runs
from scans.models import Finding
from scans.pages.finding_lists import with_evidence
from tests.support.acting import propose
from tests.support.api import Api
from tests.support.auditing import as_csv
from tests.support.erasing import (
    WHOLE,
    fresh,
)
from tests.support.packs import write
from tests.support.pages import text_of
from tests.support.scanning import register, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply
from tests.support.talking import Agent


def test_a_report_and_the_findings_say_when_a_match_was_erased(source, admin, operator, erase):
    source.replies["2"] = Reply(status=403)
    register(admin, source.tool())
    receipt = worked(runs.start(operator, write(operator, "Large", **WHOLE)))
    client = signed_in(operator)
    assert "Retry 1 unchecked" in text_of(client.get(receipt.get_absolute_url()))
    erase(tool="accounts", item_ids=["9"], end_findings=True)
    today = f"Erased on {timezone.now():%-d %b %Y}"
    report = text_of(client.get(f"{receipt.get_absolute_url()}report/"))
    assert (f"9 {today}" in report, "The values of 1 record" in report) == (True, True)
    assert with_evidence([Finding.objects.get(item_id="9")])[0][1] == today
    assert "Retry 1 unchecked" not in text_of(client.get(receipt.get_absolute_url()))


def test_what_was_erased_cannot_be_proposed_and_is_never_taken_for_null(
    receipt, operator, action, erase
):
    erase(tool="accounts", item_ids=["9"])
    receipt = fresh(receipt)
    with pytest.raises(Refusal, match="erased cannot be proposed"):
        propose(operator, receipt, action, item_ids=["9"])
    assert sorted(propose(operator, receipt, action).sends.values_list("item_id", flat=True)) == [
        "10",
        "8",
    ]
    api = Api(operator)
    assert api.get(f"/receipts/{receipt.public_id}/items?where=name is null").json()["items"] == []
    rows = as_csv(signed_in(operator).get(f"{receipt.get_absolute_url()}?items_export=csv"))
    assert [row["item_id"] for row in rows if row["erased_at"]] == ["9"]
    told = Agent(operator)("get_item", receipt_id=str(receipt.public_id), item_id="9")
    assert (told["outcome"], "erased_at" in told) == ("matched", True)


def test_every_page_says_when_a_value_was_erased(receipt, operator, erase):
    erase(tool="accounts", item_ids=["3", "9"])
    client = signed_in(operator)
    today = f"Erased on {timezone.now():%-d %b %Y}"
    address = receipt.get_absolute_url()
    assert text_of(client.get(address)).count(today) >= 4
    for page in (f"{address}items/2/", f"{address}items/8/", "/audit/item/?id=3"):
        said = text_of(client.get(page))
        assert (today in said, "No record ha" in said) == (True, False), page
