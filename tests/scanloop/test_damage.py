"""Damage a whole source at random.

A receipt that is still complete must still have the whole source's answer.

The exceptions are the cuts that leave no trace, which docs/reference/receipts.md names. Each test
says how it leaves them out.
"""

import gzip
import json
import tempfile
from pathlib import Path

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support.files import EVERY, saved, tool_of, workbook
from tests.support.scanning import scan
from tests.support.sources import Reply, Source

# Every field is optional and a missing record is a non-match: the contract that is easiest to fool.
AMOUNT = {"name": "amount", "type": "number", "optional": True}
RULE = "coalesce(amount, 0) > 500"
LENIENT = {"not_found": "no_match", "allow_empty": True}

amounts = st.lists(st.integers(1, 999), min_size=4, max_size=12)


def matches(done):
    return {item.item_id for item in done.items if item.outcome == "matched"}


def assert_whole(done, expected):
    assert (done.findings.counts.complete, matches(done)) == (True, expected), str(done.receipt())


def assert_not_fooled(done, expected):
    counts = done.findings.counts
    assert not counts.complete or counts.all_missing or matches(done) == expected, done.receipt()


def above(values):
    return {str(number) for number, amount in enumerate(values, 1) if amount > 500}


def as_csv(values, end="\n"):
    rows = [f'{number},{amount}.50,"Team, {number}"' for number, amount in enumerate(values, 1)]
    return (end.join(["id,amount,owner", *rows]) + end).encode()


def as_json_lines(values):
    rows = [
        json.dumps({"id": number, "amount": amount}) + "\n"
        for number, amount in enumerate(values, 1)
    ]
    return "".join(rows).encode()


def as_log(values):
    return "".join(f'amount={amount} agent="curl"\n' for amount in values).encode()


TABLE = {"kind": "table", "id_column": "id"}
LOG = {"kind": "log", "pattern": r"amount=(?P<amount>\d+)"}
FILES = {
    "csv": (as_csv, TABLE),
    "crlf": (lambda values: as_csv(values, "\r\n"), TABLE),
    "json lines": (as_json_lines, TABLE),
    "log": (as_log, LOG),
    "gzip": (lambda values: gzip.compress(as_csv(values), mtime=0), TABLE),
    "xlsx": (lambda values: workbook(Sheet=[["id", "amount"], *enumerate(values, 1)]), TABLE),
}


def leaves_no_trace(kind, content, cut):
    """What remains could be a whole file.

    It ends with a row, or too few rows are left to show what a whole one is.
    """
    kept, lost = content[:cut], content[cut:]
    if kind in ("gzip", "xlsx"):
        return False
    ends_a_row = (
        not kept or kept.endswith(b"\n") or lost.startswith(b"\r\n" if kind == "crlf" else b"\n")
    )
    in_the_last_cell = kind == "log" or (
        kind != "json lines" and kept.rpartition(b"\n")[2].count(b",") == 2
    )
    looks_blank = kept.endswith(b".50,")
    return (
        ends_a_row
        or (in_the_last_cell and (looks_blank or kept.count(b"\n") < 4))
        or b"\n" not in kept
    )


@settings(max_examples=200)
@given(amounts, st.sampled_from(sorted(FILES)), st.booleans(), st.data())
def test_a_file_that_is_cut_short(values, kind, listed, data):
    values = [amount for amount in values if amount != 500]
    write, config = FILES[kind]
    content = write(values)
    cut = data.draw(st.integers(0, len(content) - 1))
    assume(not leaves_no_trace(kind, content, cut))
    ids = EVERY if listed else len(values)

    def scanned(content):
        with tempfile.TemporaryDirectory() as folder:
            tool = tool_of(fields=[AMOUNT], path=saved(Path(folder), content), **config)
            return scan(tool, ids, RULE, **LENIENT)

    assert_whole(scanned(content), above(values))
    assert_not_fooled(scanned(content[:cut]), above(values))


# How an API wraps the IDs of one page. Each is given those IDs, whether more follow, and the total.
ENVELOPES = [
    lambda ids, more, total: Reply({"rows": ids, "has_more": more}),
    lambda ids, more, total: Reply({"rows": ids, "meta": {"next_cursor": "abc" if more else ""}}),
    lambda ids, more, total: Reply({"rows": ids, "total": total}),
    lambda ids, more, total: Reply(
        {"rows": ids, "pageInfo": {"endCursor": "abc", "hasNextPage": more}}
    ),
    lambda ids, more, total: Reply({"rows": ids, **({"nextPageToken": "abc"} if more else {})}),
    lambda ids, more, total: Reply({"rows": ids, "isLast": not more}),
    lambda ids, more, total: Reply({"rows": ids, "links": {"next": "/more" if more else None}}),
    lambda ids, more, total: Reply({"rows": ids, "meta": {"total": total, "sort": [{"by": "id"}]}}),
    lambda ids, more, total: Reply({"rows": ids, **({"offset": "itr/rec"} if more else {})}),
    lambda ids, more, total: Reply({"rows": ids}, headers={"X-Total-Count": total}),
]
ERRORS = [
    *(Reply({}, status) for status in (202, 206, 302, 400, 401, 403)),
    Reply(b"", 204),
    Reply(b"<html>Sign in</html>"),
    Reply({"ok": False, "error": "invalid_auth"}),
    Reply({"data": None, "errors": [{"message": "Timed out."}]}),
    Reply({"error": {"code": 500}}),
]


def scan_api(source, fields=(AMOUNT,), rule=RULE, **config):
    query = {"url": source.url + "/page1", "items_path": "rows"}
    tool = source.tool({"queries": {"every": query}, **config}, fields=list(fields), label=None)
    return scan(tool, {"query": "every"}, rule, **LENIENT)


def cut_body(reply, data):
    body = json.dumps(reply.body).encode()
    return Reply(body[: data.draw(st.integers(0, len(body) - 1))], headers=reply.headers)


def test_an_api_that_is_cut_short_or_answers_with_an_error():
    with Source() as source:

        @settings(max_examples=80)
        @given(amounts, st.sampled_from(ENVELOPES), st.data())
        def one_page(values, envelope, data):
            ids = list(range(1, len(values) + 1))
            source.replies = {
                str(number): Reply({"amount": amount}) for number, amount in enumerate(values, 1)
            }
            source.replies["page1"] = envelope(ids, False, len(ids))
            assert_whole(scan_api(source), above(values))
            damage = data.draw(st.sampled_from(["first page only", "cut", "error"]))
            victim = data.draw(st.sampled_from(sorted(source.replies)))
            if damage == "first page only":
                source.replies["page1"] = envelope(
                    ids[: data.draw(st.integers(0, len(ids) - 1))], True, len(ids)
                )
            elif damage == "cut":
                source.replies[victim] = cut_body(source.replies[victim], data)
            else:
                source.replies[victim] = data.draw(st.sampled_from(ERRORS))
            assert_not_fooled(scan_api(source), above(values))

        @settings(max_examples=50)
        @given(amounts, st.integers(1, 3), st.data())
        def linked_pages(values, size, data):
            """With a total.

            Without one, a page that loses its link or some of its IDs could have been so.
            """
            ids = list(range(1, len(values) + 1))
            pages = [ids[start : start + size] for start in range(0, len(ids), size)]
            source.replies = {
                str(number): {"amount": amount} for number, amount in enumerate(values, 1)
            }
            for number, page in enumerate(pages, 1):
                link = {"Link": f"</page{number + 1}>; rel=next"} if number < len(pages) else {}
                source.replies[f"page{number}"] = Reply(
                    {"rows": page, "count": len(ids)}, headers=link
                )
            assert_whole(scan_api(source), above(values))
            victim = f"page{data.draw(st.integers(1, len(pages)))}"
            whole = source.replies[victim]
            damaged = [
                Reply(whole.body),
                Reply(whole.body | {"rows": whole.body["rows"][:-1]}, headers=whole.headers),
                Reply(whole.body | {"rows": pages[0]}, headers=whole.headers),
                Reply(status=404),
                cut_body(whole, data),
                *ERRORS,
            ]
            source.replies[victim] = data.draw(st.sampled_from(damaged))
            assert_not_fooled(scan_api(source), above(values))

        @settings(max_examples=50)
        @given(amounts, st.sampled_from(ENVELOPES[:-1]), st.booleans(), st.data())
        def inner_list(values, envelope, nested, data):
            def record(lines, more):
                body = envelope(lines, more, len(values)).body
                return {"lines": body} if nested else body

            lines = [{"amount": amount} for amount in values]
            fields = [
                {
                    "name": "lines",
                    "type": "list",
                    "path": "lines." * nested + "rows",
                    "fields": [AMOUNT],
                }
            ]
            rule = f"sum(amount from lines) = {sum(values)}"
            source.replies = {"page1": {"rows": [1]}, "1": record(lines, False)}
            assert_whole(scan_api(source, fields, rule), {"1"})
            kept = lines[: data.draw(st.integers(0, len(lines) - 1))]
            source.replies["1"] = record(kept, True)
            assert_not_fooled(scan_api(source, fields, rule), {"1"})

        one_page()
        linked_pages()
        inner_list()
