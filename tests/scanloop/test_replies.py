"""Successful replies that do not hold the whole truth about their record."""

import pytest

from tests.support.scanning import outcomes, scan
from tests.support.sources import Reply

LINE = {"amount": 5}
GONE = {"name": "gone", "type": "boolean", "optional": True}
AMOUNT = {"name": "amount", "type": "number"}


def lines_at(path):
    return {"name": "lines", "type": "list", "path": path, "fields": [AMOUNT]}


def outcome(source, reply, fields, rule, config=None, **contract):
    source.replies["1"] = reply
    return outcomes(scan(source.tool(config, fields=fields, label=None), 1, rule, **contract))["1"]


def summed(source, reply, path, config=None):
    return outcome(source, reply, [lines_at(path)], "sum(amount from lines) > 6", config)


@pytest.mark.parametrize(
    ("record", "path"),
    [
        (
            {"lines": {"object": "list", "url": "/lines", "has_more": True, "data": [LINE]}},
            "lines.data",
        ),
        ({"lines": {"total": 2, "data": [LINE]}}, "lines.data"),
        ({"lines": {"totalCount": 2, "nodes": [LINE]}}, "lines.nodes"),
        ({"lines": {"pageInfo": {"hasNextPage": True}, "nodes": [LINE]}}, "lines.nodes"),
        ({"lines": {"paging": {"next": "/more"}, "data": [LINE]}}, "lines.data"),
        (
            {"worklog": {"startAt": 0, "maxResults": 1, "total": 2, "worklogs": [LINE]}},
            "worklog.worklogs",
        ),
        ({"Lines": {"totalSize": 2, "done": False, "records": [LINE]}}, "Lines.records"),
        ({"id": 1, "lines": [LINE], "lines_count": 2}, "lines"),
        ({"id": 1, "lines": [LINE], "total_lines": 2}, "lines"),
        ({"id": 1, "lines": [LINE], "total_count": 2}, "lines"),
        ({"id": 1, "lines": [LINE], "has_more": True}, "lines"),
        ({"id": 1, "lines": [], "has_more": True}, "lines"),
        ({"id": 1, "lines": [LINE], "lines@odata.nextLink": "/more"}, "lines"),
        ({"sha": "a", "tree": [LINE], "truncated": True}, "tree"),
        ({"count": 2, "next": "/more", "results": [LINE]}, "results"),
        ({"id": 1, "line_items": [LINE], "has_more_items": True}, "line_items"),
        ({"id": 1, "items": [LINE], "total_item_count": 9}, "items"),
        ({"id": 1, "order_lines": [LINE], "lines_count": 9.0}, "order_lines"),
        ({"id": 1, "comments": [LINE], "comments_next_url": "/more"}, "comments"),
        ({"id": 1, "comments": [LINE], "next_comments_cursor": "abc"}, "comments"),
        ({"total": 5, "data": [LINE]}, "data"),
        ({"total": 9, "items": [LINE]}, "items"),
        ({"records": [LINE], "offset": "itr/rec"}, "records"),
        ({"data": [LINE], "links": {"next": "/more"}}, "data"),
        ({"id": 1, "comments": [LINE], "meta": {"has_more": True}}, "comments"),
        ({"ok": True, "members": [LINE], "response_metadata": {"next_cursor": "abc"}}, "members"),
        (
            {"content": [LINE], "pageable": {}, "last": False, "totalPages": 5, "empty": False},
            "content",
        ),
        ({"hits": {"total": {"value": 9}, "max_score": 1, "hits": [LINE]}}, "hits.hits"),
        (
            {"_embedded": {"lines": [LINE]}, "_links": {"next": {"href": "/more"}}},
            "_embedded.lines",
        ),
        ({"Items": [LINE], "Count": 1, "ScannedCount": 1, "LastEvaluatedKey": {"id": 1}}, "Items"),
    ],
    ids=str,
)
def test_a_list_that_is_cut_short_fails_its_item(source, record, path):
    assert summed(source, record, path) == "malformed"


@pytest.mark.parametrize(
    ("record", "path"),
    [
        ({"lines": {"has_more": False, "total_count": 1, "data": [LINE]}}, "lines.data"),
        (
            {"lines": {"pageInfo": {"hasNextPage": False, "endCursor": "MQ"}, "nodes": [LINE]}},
            "lines.nodes",
        ),
        ({"total": 250, "lines": [LINE]}, "lines"),
        ({"id": 1, "lines_total": 250, "count": 3, "lines": [LINE]}, "lines"),
        ({"order": {"id": 1, "total": 250, "lines": [LINE]}}, "order.lines"),
        (
            {"id": 1, "next_payment_attempt": 17, "token": "abc", "done": False, "lines": [LINE]},
            "lines",
        ),
        ({"id": 1, "row_count": 9000, "metadata": {"total": 9}, "lines": [LINE]}, "lines"),
        ({"status": "paid", "total": 1100, "items": [LINE]}, "items"),
        ({"count": 2, "data": {"lines": [LINE]}}, "data.lines"),
        (
            {"id": 1, "page": {"title": "Home", "count": 40, "next": "/about"}, "lines": [LINE]},
            "lines",
        ),
        ({"orderNumber": 1001, "orderLines": [LINE]}, "orderLines"),
        ({"id": 1, "phone_number": "5551234567", "phones": [LINE]}, "phones"),
        ({"id": 1, "total_tax": 1200, "tax_lines": [LINE]}, "tax_lines"),
        ({"id": 1, "total_discounts": 5, "discounts": [LINE]}, "discounts"),
        ({"id": 1, "item_count": 3, "items": [LINE | {"quantity": 3}]}, "items"),
        ({"cart": {"total": 5, "items": [LINE]}}, "cart.items"),
        (
            {"id": 1, "next_payment": "2026-04-01", "payments_remaining": 9, "payments": [LINE]},
            "payments",
        ),
        ({"id": 1, "card_token": "abc", "cards": [LINE]}, "cards"),
        ({"id": 1, "total_size": 20480, "files": [LINE]}, "files"),
        ({"id": 1, "notes": {"has_more": True, "data": [{}]}, "lines": [LINE]}, "lines"),
    ],
    ids=str,
)
def test_a_whole_list_is_judged_whatever_else_its_record_holds(source, record, path):
    assert summed(source, record, path) == "not_matched"


def test_a_list_inside_a_list_is_checked_too(source):
    orders = {"name": "orders", "type": "list", "fields": [lines_at("lines.data")]}
    record = {
        "orders": [{"lines": {"data": [LINE]}}, {"lines": {"data": [LINE], "has_more": True}}]
    }
    assert outcome(source, record, [orders], "any(orders where count(lines) > 1)") == "malformed"


def test_a_record_that_is_itself_a_list_is_checked_against_its_reply(source):
    assert (
        summed(source, Reply([LINE], headers={"Link": "</1?page=2>; rel=next"}), ".") == "malformed"
    )
    assert summed(source, Reply([LINE], headers={"X-Total-Count": "1"}), ".") == "not_matched"
    assert summed(source, {"data": [LINE], "total": 2}, ".", {"record_path": "data"}) == "malformed"


def test_what_the_reply_says_outside_the_record_counts_too(source):
    record = {"sha": "a", "lines": [LINE]}
    assert (
        summed(source, Reply(record, headers={"Link": "</1?page=2>; rel=next"}), "lines")
        == "malformed"
    )
    assert (
        summed(source, Reply(record, headers={"Link": "</2>; rel=next"}), "lines") == "not_matched"
    )
    config = {"record_path": "data"}
    assert summed(source, {"data": record, "has_more": True}, "lines", config) == "malformed"
    assert (
        summed(source, {"data": record, "count": 2, "links": {"next": "/2"}}, "lines", config)
        == "not_matched"
    )


def test_an_empty_list_beside_an_error_is_no_value(source):
    reply = {"data": {"lines": []}, "errors": [{"message": "Timed out."}]}
    assert summed(source, reply, "lines", {"record_path": "data"}) == "source_error"


def test_a_rule_that_reads_the_flag_decides_what_it_means(source):
    fields = [lines_at("lines"), {"name": "has_more", "type": "boolean"}]
    assert (
        outcome(source, {"lines": [LINE], "has_more": True}, fields, "has_more or count(lines) > 1")
        == "matched"
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"data": None, "errors": [{"message": "Timed out."}]}, "source_error"),
        (
            {"data": {"user": None}, "errors": [{"type": "FORBIDDEN", "path": ["user"]}]},
            "source_error",
        ),
        (
            {"data": {"user": {"gone": None}}, "errors": [{"path": ["user", "gone"]}]},
            "source_error",
        ),
        (
            {"data": {"user": {"gone": None}}, "errors": [{"path": ["user", "phone"]}]},
            "not_matched",
        ),
        (
            {"data": {"user": {"gone": False}}, "errors": [{"message": "Deprecated."}]},
            "not_matched",
        ),
        ({"data": {"user": None}, "errors": []}, "not_matched"),
    ],
    ids=str,
)
def test_a_null_that_an_error_explains_is_no_value(source, reply, expected):
    config = {"record_path": "data.user"}
    assert (
        outcome(source, reply, [GONE], "coalesce(gone, false)", config, not_found="no_match")
        == expected
    )


@pytest.mark.parametrize(
    "reply",
    [
        {"ok": False, "error": "invalid_auth", "gone": False},
        {"error": {"code": 7}},
        {"errors": ["Denied."]},
    ],
)
def test_an_error_in_place_of_a_record_is_a_failure(source, reply):
    assert outcome(source, reply, [GONE], "coalesce(gone, false)") == "source_error"


def test_records_about_errors_are_data(source):
    check = {"ok": False, "error": "Disk full.", "amount": 9}
    assert (
        outcome(source, check, [AMOUNT, {"name": "ok", "type": "boolean"}], "amount > 7")
        == "matched"
    )
    assert (
        outcome(source, check, [AMOUNT, {"name": "error", "type": "text"}], "amount > 7")
        == "matched"
    )
    assert outcome(source, {"errors": 3, "amount": 9}, [AMOUNT], "amount > 7") == "matched"


@pytest.mark.parametrize(
    ("success", "expected"), [(True, "matched"), (False, "source_error"), ("yes", "source_error")]
)
def test_ok_path_must_be_true(source, success, expected):
    reply = {"meta": {"success": success}, "amount": 9}
    assert outcome(source, reply, [AMOUNT], "amount > 7", {"ok_path": "meta.success"}) == expected
