import pytest

from scanloop.contracts.contract import Contract
from scanloop.errors import Refusal
from scanloop.records.jsondata import decode
from tests.support.scanning import contract, outcomes, scan
from tests.support.sources import Reply

LIMIT = [{"name": "limit", "type": "number"}]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"limits": {"max_item": 5}}, "limits: Unknown key 'max_item'. Did you mean max_items?"),
        (
            {"limits": {"max_items": 0}},
            "limits.max_items: This must be greater than or equal to 1.",
        ),
        ({"ids": []}, "ids: The list of IDs is empty"),
        (
            {"ids": ["1", "x" * 1025]},
            "Entry 2 has 1,025 characters, and the limit for an ID is 1,024",
        ),
        ({"ids": [1.5]}, "Entry 1 is not text or a whole number"),
        ({"ids": {"range": [1, 5_000_001]}}, "The limit is 5,000,000"),
        ({"ids": {"range": [2, 1]}}, "The range is empty"),
        ({"ids": {"query": "al"}}, "no saved query 'al'"),
        ({"ids": {"list": ["1"], "range": [1, 2]}}, "exactly one of"),
        (
            {"ids": [{"id": 1, "limit": 1}, {"id": 1, "limit": 2}], "inputs": LIMIT},
            "with different inputs",
        ),
        ({"ids": ["1"], "inputs": LIMIT}, "limit is absent"),
        ({"fields": ["name"]}, "The rule reads what is not allowed: amount"),
        ({"fields": ["amount", "private"]}, "no field 'private'"),
        ({"summary": {"totals": ["name"]}}, "summary.totals: 'name' is not a number field"),
        ({"timezone": "Mars/Base"}, "no time zone"),
        (
            {"examples": [{"name": "seven", "record": {"amount": 7}, "expect": "matched"}]},
            "'seven' expects matched",
        ),
    ],
)
def test_a_wrong_contract_is_refused_before_any_read(source, changes, words):
    with pytest.raises(Refusal) as refused:
        scan(source.tool(), **changes)
    assert words in str(refused.value)
    assert not source.calls


def test_examples_are_judged_as_records_would_be(source):
    examples = [
        {"name": "above", "record": {"amount": "7.01"}, "expect": "matched"},
        {"name": "on the threshold", "response": '{"amount": 7}', "expect": "not_matched"},
        {"name": "no field", "record": {}, "expect": "failed"},
        {"name": "not JSON", "response": "<html>", "expect": "failed"},
    ]
    assert scan(source.tool(), examples=examples).receipt()["matched"] == 3


def test_ids_are_exact_and_repeats_keep_their_first_place(source):
    assert list(outcomes(scan(source.tool(), ["9", "007", 7, "9", "7"]))) == ["9", "007", "7"]
    assert len(source.calls) == 3


def test_inputs_reach_the_rule(source):
    ids = [{"id": "5", "limit": "4.99"}, {"id": "6", "limit": 6}]
    done = scan(source.tool(), ids, "amount > input.limit", inputs=LIMIT)
    assert outcomes(done) == {"5": "matched", "6": "not_matched"}
    assert done.items[0].evidence == "amount = 5; input.limit = 4.99"


def test_only_allowed_fields_are_validated_stored_or_shown(source):
    source.replies["9"] = {"amount": 9, "name": {"not": "text"}}
    [item] = scan(source.tool(), ["9"]).items
    assert (item.outcome, item.values, item.label) == ("matched", '{"amount":"9"}', None)
    assert scan(source.tool(), ["8"], fields=["name", "amount"]).items[0].label == "Account 8"


@pytest.mark.parametrize(
    ("meaning", "outcome", "action"),
    [
        ("fail", "not_found", "fetch_named_item"),
        ("match", "matched", "review"),
        ("no_match", "not_matched", "review"),
    ],
)
def test_a_list_of_missing_records_is_never_clean(source, meaning, outcome, action):
    source.default = lambda call: Reply(status=404)
    done = scan(source.tool(), 2, not_found=meaning)
    assert set(outcomes(done).values()) == {outcome}
    assert (done.receipt()["not_found"], done.receipt()["next_safe_action"]) == (2, action)


def test_today_is_in_the_contracts_zone(source):
    rule = "today = date '2026-03-01' and amount > 0"
    assert scan(source.tool(), 1, rule, timezone="Pacific/Honolulu").receipt()["matched"] == 1
    assert scan(source.tool(), 1, rule).receipt()["matched"] == 0


def test_the_summary_is_exact_and_says_when_it_is_partial(source):
    amounts = {"1": ("a", "0.1"), "2": ("b", "9007199254740993"), "3": ("a", "0.2")}
    source.replies = {
        key: {"name": name, "amount": amount} for key, (name, amount) in amounts.items()
    }
    request = {"totals": ["amount"], "group_by": "name", "order_by": "-amount"}
    summary = scan(source.tool(), 3, "amount > 0", summary=request).receipt()["summary"]
    assert (summary["totals"], summary["partial"]) == ({"amount": "9007199254740993.3"}, False)
    assert summary["groups"][1] == {"value": "a", "count": 2, "totals": {"amount": "0.3"}}
    assert [entry["item_id"] for entry in summary["top"]] == ["2", "3", "1"]
    assert scan(source.tool(), ["1", "gone"], "amount > 0", summary=request).receipt()["summary"][
        "partial"
    ]


def test_a_contract_as_other_programs_write_it():
    assert (
        Contract.parse(contract(limits=decode(b'{"max_items": 1000.0}'))).limits.max_items == 1000
    )
    with pytest.raises(ValueError, match="trailing comma in object on line 3"):
        decode(b'{\n"name": "x",\n}')
