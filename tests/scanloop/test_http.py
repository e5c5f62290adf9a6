import base64
import gzip
import json

import pytest

from scanloop.errors import Refusal
from tests.support.scanning import outcomes, scan
from tests.support.sources import Reply, Source, account

SECRET = "sample-secret/0123456789"


def test_each_fault_is_a_failure_with_its_own_code(source):
    cases = {
        "not_found": [Reply(status=404), Reply(status=410), Reply(b"null")],
        "denied": [Reply(status=401), Reply(status=403)],
        "rate_limited": [Reply(status=429)],
        "timeout": [Reply(delay=30), Reply(b"{", headers={"Content-Length": 99})],
        "unreachable": [
            Reply(hang_up=True),
            Reply(b"{", headers={"Content-Length": 99, "Connection": "close"}),
        ],
        "source_error": [
            Reply(status=503),
            Reply(status=418),
            Reply(status=302, headers={"Location": "/accounts/1"}),
        ],
        "malformed": [
            Reply(b"<html>"),
            Reply(b""),
            Reply([account("1")]),
            Reply(b'{"amount": NaN}'),
            Reply(b"this is not gzip", headers={"Content-Encoding": "gzip"}),
        ],
        "too_large": [
            Reply(gzip.compress(b" " * 6_000_000), headers={"Content-Encoding": "gzip"}),
            Reply(b"[" * 100 + b"]" * 100),
        ],
        "missing_field": [{}, {"amount": None}],
        "wrong_type": [{"amount": "ten"}],
        "undecidable": [{"amount": 0}],
    }
    source.replies = {
        f"{code}-{n}": reply for code, replies in cases.items() for n, reply in enumerate(replies)
    }
    done = scan(
        source.tool(), list(source.replies), "1 / amount > 7", limits={"call_timeout_seconds": 1}
    )
    assert outcomes(done) == {item_id: item_id.partition("-")[0] for item_id in source.replies}
    assert not source.calls_for("1")


def test_a_source_that_is_down_gives_failures():
    with Source() as gone:
        tool = gone.tool()
    assert set(outcomes(scan(tool, 3)).values()) == {"unreachable"}


def test_only_retryable_faults_are_tried_again_and_three_times_in_all(source):
    source.replies = {
        "8": (Reply(status=500), Reply(status=502), account("8")),
        "2": Reply(status=500),
    }
    source.replies["3"] = Reply(status=403)
    assert outcomes(scan(source.tool(), ["8", "2", "3"])) == {
        "8": "matched",
        "2": "source_error",
        "3": "denied",
    }
    assert [len(source.calls_for(item_id)) for item_id in "823"] == [3, 3, 1]


def test_retry_after_pauses_the_whole_tool(source):
    source.replies["1"] = (Reply(status=429, headers={"Retry-After": "1"}), account("1"))
    assert scan(source.tool(limits={"concurrency": 1}), 3).receipt()["failed"] == 0
    assert source.calls[1].at - source.calls[0].at >= 1


def test_an_id_cannot_change_the_request(source):
    done = scan(source.tool(), ["..", ".", "a/../b", "a/b?c#d", "{secret.x}", "%2e%2e"])
    assert list(outcomes(done).values()) == ["bad_id"] * 3 + ["not_found"] * 3
    sent = {"/accounts/a%2Fb%3Fc%23d", "/accounts/%7Bsecret.x%7D", "/accounts/%252e%252e"}
    assert {call.path for call in source.calls} == sent


def test_a_body_is_posted_and_the_id_stays_one_string(source):
    replies = {
        'a"b': {"data": {"node": {"amount": 9}}},
        "gone": {"data": None},
        "bad": {"data": None, "errors": [1]},
    }
    source.default = lambda call: replies[json.loads(call.body)["variables"]["id"]]
    config = {"url": source.url, "body": {"variables": {"id": "{id}"}}, "record_path": "data.node"}
    done = scan(source.tool(config | {"error_path": "errors"}), list(replies))
    assert list(outcomes(done).values()) == ["matched", "not_found", "source_error"]


def test_the_wrong_record_is_a_failure(source):
    source.replies["2"] = account("3")
    assert outcomes(scan(source.tool({"id_path": "id"}), 2)) == {
        "1": "not_matched",
        "2": "malformed",
    }


def test_an_id_can_have_parts(source):
    done = scan(source.tool({"url": source.url + "/{id.0}/lines/{id.1}"}), ["4,9", "4"])
    assert outcomes(done) == {"4,9": "matched", "4": "bad_id"}
    assert [call.path for call in source.calls] == ["/4/lines/9"]


def listed(source, **query):
    tool = source.tool({"queries": {"every": {"url": source.url + "/first", **query}}})
    return scan(tool, {"query": "every"})


def test_a_saved_query_follows_links_and_next_paths(source):
    source.replies = {
        "first": Reply([1, 2], headers={"Link": '</second>; rel="next"'}),
        "second": [2, 9],
    }
    assert list(outcomes(listed(source))) == ["1", "2", "9"]
    source.replies = {
        "first": {"rows": [{"n": 4}], "next": "/second"},
        "second": {"rows": [{"n": 5}], "next": None},
    }
    done = listed(source, items_path="rows", id_path="n", next_path="next")
    assert (list(outcomes(done)), done.receipt()["next_safe_action"]) == (["4", "5"], "none")


@pytest.mark.parametrize(
    "second", [Reply(status=403), {"no": "list"}, Reply([], headers={"Link": "</first>; rel=next"})]
)
def test_a_query_that_is_cut_short_is_never_clean(source, second):
    source.replies = {
        "first": Reply([1], headers={"Link": "</second>; rel=next"}),
        "second": second,
    }
    receipt = listed(source).receipt()
    assert (receipt["scanned"], receipt["truncated"], receipt["next_safe_action"]) == (
        1,
        True,
        "review",
    )


@pytest.mark.parametrize(
    ("more", "headers", "truncated"),
    [
        ({"next": "/second"}, {}, True),
        ({"has_more": True}, {}, True),
        ({"meta": {"total_count": 3}}, {}, True),
        ({}, {"Link": "</second?city=Z\u00fcrich>; rel=next"}, True),
        ({"next": None, "has_more": False, "count": 2}, {}, False),
    ],
)
def test_paging_that_cannot_be_followed_is_a_gap(source, more, headers, truncated):
    source.replies["first"] = Reply({"rows": [1, 2], **more}, headers=headers)
    assert listed(source, items_path="rows").receipt()["truncated"] is truncated


def test_pages_stay_on_their_origin(source):
    with Source() as other:
        source.replies["first"] = Reply([1], headers={"Link": f"<{other.url}/second>; rel=next"})
        assert "another origin" in listed(source).receipt()["notes"][0]
        assert not other.calls


def test_a_query_that_lists_nothing_is_clean_only_where_that_is_allowed(source):
    source.replies["first"] = []
    tool = source.tool({"queries": {"every": {"url": source.url + "/first"}}})
    assert scan(tool, {"query": "every"}).receipt()["truncated"]
    assert scan(tool, {"query": "every"}, allow_empty=True).receipt()["next_safe_action"] == "none"


@pytest.mark.parametrize("pasted", [SECRET, SECRET + " "])
def test_a_secret_is_sent_and_never_comes_back(source, pasted):
    encoded = base64.b64encode(SECRET.encode()).decode()
    source.replies = {
        "1": Reply({"name": f"{SECRET} {encoded}", "amount": 9}, headers={"ETag": SECRET}),
        "2": {"name": "x", "amount": SECRET},
        "3": Reply(SECRET.encode(), status=400),
    }
    tool = source.tool(
        {"headers": {"Authorization": "Bearer {secret.token}"}}, secrets={"token": pasted}
    )
    done = scan(tool, 3, fields=["name", "amount"])
    assert source.calls[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert done.items[0].label == "[secret] [secret]"
    assert SECRET not in f"{done.receipt()}{done.items}"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"headers": {"Authorization": "Bearer literal-value"}}, "literal credential"),
        ({"url": "https://me:literal-value@api.example/{id}"}, "literal password"),
        ({"url": "https://api.example/{id}?api_key=literal-value"}, "looks like a credential"),
        (
            {"url": "https://api.example/{id}?key=literal-value-that-is-long"},
            "looks like a credential",
        ),
        ({"url": "https://literal-value:@api.example/{id}"}, "looks like a key"),
        ({"body": {"login": [{"password": "literal-value"}]}}, "looks like a credential"),
        ({"url": "https://{id}.example/"}, "The host must be fixed"),
        ({"url": "https://api.example/all"}, "holds {id}"),
        ({"url": "file:///{id}"}, "https://"),
        ({"headers": {"X-Key": "{secret.unset}"}}, "Give that secret a value"),
    ],
)
def test_a_wrong_tool_is_refused_without_quoting_a_credential(source, config, words):
    with pytest.raises(Refusal) as refused:
        scan(source.tool(config), [])
    assert words in str(refused.value)
    assert "literal-value" not in str(refused.value)


@pytest.mark.parametrize("login", ["me:hunter2[", "\u2100:hunter2"])
def test_an_address_that_cannot_be_split_is_refused_without_being_quoted(source, login):
    with pytest.raises(Refusal, match="The address cannot be read") as refused:
        scan(source.tool({"url": source.url.replace("//", f"//{login}@") + "/{id}"}))
    assert "hunter2" not in str(refused.value)
