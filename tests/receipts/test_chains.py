"""A run that stopped short and its retries are one scan, wherever it is shown."""

import csv
import io
import re
import uuid

import pytest

from approvals.models import Proposal
from scanledger.agents.proposing import Propose
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scans import contracts, impact, runs, tools
from tests.support.acting import approve, delivered, propose
from tests.support.api import Api
from tests.support.auditing import content, files_of
from tests.support.pages import fields_of, text_of
from tests.support.scanning import contract, register, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply, account

WRITTEN = contract(12, "amount > 2", summary={"totals": ["amount"]}, limits={"max_items": 5})
MATCHES = {str(number) for number in range(3, 13)}


@pytest.fixture
def chain(source, admin, operator):
    """Three receipts.

    They hold the matches 3 and 5, then 4, 6, 7, 8 and 9, and then 10, 11 and 12.
    """
    register(admin, source.tool())
    source.replies["4"] = (Reply(status=403), account("4"))
    links = [worked(runs.start(operator, contracts.create(operator, Contract.parse(WRITTEN))))]
    for _ in range(2):
        links.append(worked(runs.retry(operator, links[-1].run)))
    assert [link.matched for link in links] == [2, 5, 3]
    return links


def rows_of(reply):
    return list(csv.DictReader(io.StringIO(content(reply).decode("utf-8-sig"))))


def test_the_page_lists_sums_and_exports_every_match(chain, operator):
    client, url = signed_in(operator), chain[-1].get_absolute_url()
    page = client.get(url)
    assert "10 of 12 matched." in text_of(page)
    assert "Sum of amount 75" in text_of(page)
    matches = page.context["sections"]["matched"]
    assert {row["item_id"] for row in matches.rows} == MATCHES
    assert page.context["sections"]["items"].count == 12
    for row in matches.rows:
        assert client.get(row["url"]).context["item"]["item_id"] == row["item_id"]
    exported = rows_of(client.get(url + "?matched_export=csv"))
    assert ({row["item_id"] for row in exported}, {row["scan"] for row in exported}) == (
        MATCHES,
        {"complete"},
    )
    assert len(rows_of(client.get(url + "?items_export=csv"))) == 12
    nearest = client.get(url + "near-misses/")
    assert re.findall(r"Details of (\d+)", text_of(nearest)) == ["2", "1"]


def test_a_route_keeps_its_meaning_and_gives_the_chain_when_asked(chain, operator):
    api, path = Api(operator), f"/receipts/{chain[-1].public_id}"
    own, whole = api.get(path).json(), api.get(path + "?chain=true").json()
    assert (own["matched"], own["summary"]["totals"], own["combined"]["matched"]) == (
        3,
        {"amount": "33"},
        10,
    )
    assert (whole["requested"], whole["matched"], whole["summary"]["totals"]) == (
        12,
        10,
        {"amount": "75"},
    )
    assert ({match["item_id"] for match in whole["matches"]}, whole["matches_omitted"]) == (
        MATCHES,
        0,
    )
    assert api.get(f"/runs/{chain[-1].public_id}?chain=true").json()["receipt"] == whole
    assert len(api.get(path + "/items").json()["items"]) == 3
    assert {row["scan"] for row in rows_of(api.get(path + "/export"))} == {"incomplete"}
    assert len(rows_of(api.get(path + "/export?chain=true"))) == 12


@pytest.mark.parametrize("limit", [1, 2, 5, 100])
def test_pages_of_a_chain_hold_each_id_once_by_its_latest_outcome(chain, operator, limit):
    api, cursor, seen = Api(operator), "", []
    while cursor is not None:
        page = api.get(
            f"/receipts/{chain[1].public_id}/items?chain=true&limit={limit}&cursor={cursor}"
        ).json()
        seen += [(int(item["item_id"]), item["outcome"]) for item in page["items"]]
        cursor = page["next_cursor"]
    outcomes = ["not_matched"] * 2 + ["matched"] * 7 + ["not_scanned"] * 3
    assert sorted(seen) == list(enumerate(outcomes, 1))


def test_each_link_still_verifies(chain, auditor, verify):
    assert [verify(files_of(auditor, link))[0] for link in chain] == [0, 0, 0]


def test_a_field_whose_type_changed_between_the_links_is_not_added_up(source, admin, operator):
    tool = register(admin, source.tool(fields=[{"name": "amount", "type": "text"}], label=None))
    source.replies = {"1": {"amount": "one"}, "2": (Reply(status=403), {"amount": 2})}
    written = contract(2, "amount is not null", summary={"order_by": "amount"})
    first = worked(runs.start(operator, Contract.parse(written)))
    tools.edit(admin, tool, Tool.parse(source.tool()))
    retry, api = worked(runs.retry(operator, first.run)), Api(operator)
    summary = api.get(f"/receipts/{retry.public_id}?chain=true").json()["summary"]
    assert (summary["partial"], [one["item_id"] for one in summary["top"]]) == (True, ["2"])
    exported = rows_of(api.get(f"/receipts/{retry.public_id}/export?chain=true"))
    assert [row["values.amount"] for row in exported] == ["one", "2"]


def of_edit(operator, link, **changes):
    return impact.of_edit(
        operator, link.run.contract_version.contract, Contract.parse(WRITTEN | changes)
    )


def test_an_edit_is_replayed_over_the_whole_chain(chain, operator):
    found = of_edit(operator, chain[0], rule="amount > 10")
    assert (found.total, found.replayed, found.untold) == (8, 12, 0)
    assert {flip.item.item_id for flip in found.flips} == MATCHES - {"11", "12"}


def test_a_replay_says_what_it_cannot_tell(source, admin, operator):
    register(admin, source.tool())
    source.replies["4"] = Reply(status=403)
    first = worked(runs.start(operator, contracts.create(operator, Contract.parse(WRITTEN))))
    found = of_edit(operator, first, rule="amount > 10")
    assert (found.total, found.untold) == (2, 8)
    # The rule does not read it, but a record that lacks it would fail.
    assert of_edit(operator, first, fields=["amount", "name"]).not_stored == ["name"]


def test_a_proposal_from_the_page_covers_the_chain_and_is_delivered(
    chain, operator, reviewer, action, receiver
):
    client, url = signed_in(operator), f"/receipts/{chain[-1].public_id}/propose/notify/"
    form = client.get(url)
    assert {row["send"].item_id for row in form.context["rows"]} == MATCHES
    given = fields_of(form) | {"reason": "They are large.", "submit": "1"}
    given["ticked"].remove(str(form.context["rows"][1]["send"].position))  # 5, of the first run.
    assert client.post(url, given).status_code == 302
    proposal = Proposal.objects.get()
    for row in signed_in(reviewer).get(proposal.get_absolute_url()).context["rows"]:
        assert client.get(row["url"]).context["item"]["item_id"] == row["send"].item_id
        assert row["evidence"].endswith(row["send"].item_id)
    assert delivered(approve(reviewer, proposal)) == dict.fromkeys(MATCHES - {"5"}, "sent")
    assert {call.item_id for call in receiver.calls} == MATCHES - {"5"}


@pytest.mark.parametrize(
    ("more", "count"), [({}, 3), ({"chain": True}, 10), ({"chain": True, "item_ids": ["3"]}, 1)]
)
def test_a_proposal_by_rest_takes_the_chain_when_asked(chain, operator, action, more, count):
    body = {
        "receipt_id": str(chain[-1].public_id),
        "action": "notify",
        "reason": "Large.",
        "payload": {"a": "{id}"},
    }
    assert Api(operator).post("/proposals", body | more).json()["counts"]["proposed"] == count


def test_a_reviewer_and_a_bundle_are_told_where_the_other_matches_are(
    chain, operator, reviewer, auditor, action
):
    proposal = propose(operator, chain[-1], action)
    assert "leaves out 7 matches" in text_of(signed_in(reviewer).get(proposal.get_absolute_url()))
    assert Api(operator).get(f"/proposals/{proposal.pk}").json()["chain"] is False
    page = files_of(auditor, chain[0])["index.html"]
    assert f"retried as receipt {chain[1].public_id}".encode() in page


def test_an_agents_call_without_chain_hashes_as_it_did_before_there_was_one():
    given = {
        "receipt_id": str(uuid.uuid4()),
        "action": "notify",
        "reason": "Due",
        "payload": "{}",
        "idempotency_key": "k",
    }
    assert "chain" not in Propose(**given).model_dump()
    assert Propose(**given, chain=True).model_dump()["chain"] is True
