import pytest

from receipts import items
from receipts.verdicts import verdict
from scanloop.engine.receipt import Counts
from scans import runs
from tests.support.pages import text_of
from tests.support.scanning import register, start, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply


@pytest.mark.parametrize(
    ("counts", "stop", "tone", "sentence"),
    [
        ((0, 412, 0, 0, 0, 0, False), "finished", "clean", "None found in 412 of 412."),
        ((4, 36, 0, 0, 0, 0, False), "finished", "matches", "4 of 40 matched."),
        (
            (4, 34, 2, 0, 0, 0, False),
            "finished",
            "incomplete",
            "4 of 40 matched. 2 could not be checked.",
        ),
        (
            (0, 39, 1, 0, 0, 0, False),
            "finished",
            "incomplete",
            "None found in 39 of 40. 1 could not be checked.",
        ),
        (
            (0, 100, 0, 312, 0, 0, False),
            "max_items",
            "incomplete",
            "None found in the first 100 of 412. 312 were not",
        ),
        (
            (1, 8, 0, 1, 0, 0, False),
            "cancelled",
            "incomplete",
            "1 matched in 9 of 10. 1 was not scanned.",
        ),
        (
            (0, 0, 5, 0, 0, 0, False),
            "finished",
            "incomplete",
            "Nothing was checked. 5 could not be checked.",
        ),
        (
            (0, 5, 0, 0, 0, 0, True),
            "error",
            "incomplete",
            "None found in 5 of 5. The list of IDs is incomplete.",
        ),
        (
            (0, 5, 0, 0, 5, 0, False),
            "finished",
            "incomplete",
            "None found in 5 of 5. Every record was missing.",
        ),
    ],
)
def test_an_incomplete_scan_never_reads_like_a_clean_one(counts, stop, tone, sentence):
    said = verdict(Counts(*counts), stop)
    assert said.tone == tone
    assert str(said).startswith(sentence)


def test_each_list_is_paged_and_searched_on_its_own(source, admin, operator):
    source.replies = {"1": Reply(status=403), "2": Reply(status=404), "3": Reply(status=403)}
    register(admin, source.tool())
    receipt = worked(start(operator, 100, fields=["name", "amount"], limits={"max_items": 60}))

    def listed(query):
        page = signed_in(operator).get(receipt.get_absolute_url() + query)
        sections = page.context["sections"]
        return {name: [row["item_id"] for row in part.rows] for name, part in sections.items()}

    assert listed("?matched_page=3&items_outcome=not_scanned&items_q=99") == {
        "matched": ["58", "59", "60"],
        "failed": ["1", "2", "3"],
        "items": ["99"],
    }
    lists = listed(
        "?matched_q=ACCOUNT+42&failed_cause=not_found&items_outcome=not_scanned&items_page=x"
    )
    assert (lists["matched"], lists["failed"], lists["items"][0]) == (["42"], ["2"], "61")
    assert listed("?items_q=%25&matched_page=99")["items"] == []
    assert listed("?matched_page=99")["matched"] == ["58", "59", "60"]


def test_a_retry_that_finds_nothing_does_not_hide_the_earlier_matches(source, admin, operator):
    source.replies["1"] = (Reply(status=403), {"amount": 1})
    register(admin, source.tool())
    retry = worked(runs.retry(operator, worked(start(operator)).run))
    page = text_of(signed_in(operator).get(retry.get_absolute_url()))
    assert "3 of 10 matched. Matched 3 Not matched 7 Failed 0" in page
    assert "Review 3 matches" in page


def test_a_sources_text_stays_text(source, admin, operator):
    markup = '<img src=x onerror="alert(1)">'
    source.replies = {
        markup: {"name": markup, "amount": 9},
        "2": {"name": markup, "amount": markup},
    }
    register(admin, source.tool(description=markup))
    summary = {"group_by": "name", "order_by": "name"}
    receipt = worked(
        start(operator, [markup, "2"], "name != '' and amount > 7", name=markup, summary=summary)
    )
    client, url = signed_in(operator), receipt.get_absolute_url()
    for page in (
        "/",
        "/runs/",
        "/tools/accounts/",
        url,
        f"{url}items/0/",
        f"{url}items/1/",
        f"{url}?matched_q={markup}",
    ):
        reply = client.get(page)
        assert "&lt;img src=x" in reply.text
        assert "<img src=x" not in reply.text
        assert reply["Content-Security-Policy"].startswith("default-src 'self';")


def test_a_search_for_words_looks_in_the_values_too(admin, operator, source):
    source.replies["9"] = Reply({"name": "Überfällig", "amount": 9})
    register(admin, source.tool(label=None))
    receipt = worked(start(operator, fields=["name", "amount"]))
    assert [item.item_id for item in items.select([receipt.pk], search="überfällig")] == ["9"]
