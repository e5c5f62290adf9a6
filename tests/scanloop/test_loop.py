import hashlib
import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanloop.contracts.contract import Limits
from scanloop.engine.stopping import final_cut
from tests.support.scanning import AS_OF, outcomes, scan
from tests.support.sources import Reply, account


def ending(done):
    receipt = done.receipt()
    return receipt["scanned"], receipt["not_scanned"], receipt["truncated"], receipt["stop_reason"]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_items": 4}, (4, 6, True, "max_items")),
        ({"max_items": 10}, (10, 0, False, "finished")),
        ({"max_matches": 2}, (9, 1, True, "max_matches")),
        ({"max_matches": 3}, (10, 0, False, "finished")),
    ],
)
def test_a_limit_that_is_reached_on_the_last_item_truncates_nothing(source, limits, expected):
    assert ending(scan(source.tool(), limits=limits)) == expected


def test_stopping_is_decided_in_id_order(source):
    source.replies["8"] = Reply(account("8"), delay=0.3)
    done = scan(source.tool(), 30, limits={"max_matches": 1})
    assert [item.item_id for item in done.items if item.outcome == "matched"] == ["8"]
    assert ending(done) == (8, 22, True, "max_matches")


def test_failures_in_a_row_stop_the_scan(source):
    source.replies = dict.fromkeys(["1", "3", "4", "5"], Reply(status=403))
    assert ending(scan(source.tool(), limits={"max_consecutive_failures": 3})) == (
        5,
        5,
        True,
        "max_consecutive_failures",
    )


def test_a_deadline_keeps_what_was_read(source):
    source.replies["2"] = Reply(delay=30)
    done = scan(source.tool(), 3, limits={"deadline_seconds": 1})
    assert outcomes(done) == {"1": "not_matched", "2": "not_scanned", "3": "not_matched"}
    assert (done.receipt()["stop_reason"], done.receipt()["next_safe_action"]) == (
        "deadline",
        "review",
    )


@given(
    st.text("mnf", min_size=1, max_size=30),
    st.integers(1, 30),
    st.integers(1, 8),
    st.integers(1, 4),
)
def test_the_cut_is_where_a_one_by_one_scan_would_stop(marks, items, matches, failures):
    limits = Limits(max_items=items, max_matches=matches, max_consecutive_failures=failures)
    seen = ""
    for mark in marks:
        seen += mark
        if len(seen) == items or seen.count("m") == matches or seen.endswith("f" * failures):
            break
    cut = final_cut(marks.encode(), len(marks), limits, None)
    assert (cut.end, cut.reason == "finished") == (len(seen), seen == marks)


def test_the_digest_does_not_depend_on_timing_names_or_spelling(source):
    first = scan(source.tool(limits={"concurrency": 1}), 30).receipt()
    random = Random(1)
    source.default = lambda call: Reply(
        {"amount": f"{call.item_id}.00", "noise": random.random()},
        headers={"ETag": "2"},
        delay=random.random() / 50,
    )
    second = scan(source.tool(), 30, "AMOUNT>7.0", name="Another name").receipt()
    assert second["digest"] == first["digest"]
    assert [match["source_ref"] for match in second["matches"]] == [
        match["source_ref"] for match in first["matches"]
    ]


def test_the_digest_depends_on_all_that_it_covers(source):
    variations = [
        {},
        {"rule": "amount > 7.5"},
        {"fields": ["amount", "name"]},
        {"not_found": "match"},
    ]
    variations += [
        {"timezone": "Asia/Tokyo"},
        {"as_of": AS_OF.replace(hour=1)},
        {"ids": ["2", "1"]},
    ]
    digests = [
        scan(source.tool(), **{"ids": 2, **changes}).receipt()["digest"] for changes in variations
    ]
    source.replies["1"] = {"amount": 0}
    digests.append(scan(source.tool(), 2).receipt()["digest"])
    assert len(set(digests)) == len(digests)


def test_the_digest_has_the_form_that_the_docs_give(source):
    def sha256(text):
        return hashlib.sha256(text.encode()).hexdigest()

    source.replies["8"] = {"amount": "8.50"}
    header = {
        "as_of": "2026-03-02T09:00:00Z",
        "fields": {"amount": "number"},
        "not_found": "fail",
        "rule": [">", ["field", 1, "amount"], ["number", "7"]],
        "timezone": "UTC",
        "version": 1,
    }
    lines = [
        header,
        ["8", None, "matched", None, sha256('{"amount":"8.5"}')],
        ["gone", None, "failed", "not_found", None],
        ["1", None, "not_scanned", None, None],
    ]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    receipt = scan(source.tool(), ["8", "gone", "1"], limits={"max_items": 2}).receipt()
    assert receipt["digest"] == f"sha256:{sha256(text)}"
    assert receipt["matches"][0]["source_ref"] == f"accounts/8@{lines[1][4][:16]}"
