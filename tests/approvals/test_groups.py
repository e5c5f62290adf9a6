"""Grouped actions, values kept from a reply, and resending."""

import json
import re
from datetime import timedelta

import pytest
from django.db import DatabaseError, transaction
from django.db.models.functions import Now
from django.urls import reverse

from approvals import drafts, interventions, notices, proposals, reviews, standings
from approvals.delivery import worker
from approvals.follow_ups import sends_of
from approvals.grouping import Grouping
from approvals.models import Proposal
from scanbase.background.models import Job
from scanledger.followups import choosing
from scanledger.overview.to_do import ToDo
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scans import contracts, runs, tools
from tests.support.acting import (
    PAYLOAD,
    approve,
    arrivals,
    delivered,
    email,
    note,
    now,
    propose,
    register_action,
    states,
    strike,
    webhook,
)
from tests.support.api import Api
from tests.support.jobs import done
from tests.support.pages import fields_of, text_of
from tests.support.scanning import contract, register, worked
from tests.support.scheduling import scheduled, tick
from tests.support.servers import person, signed_in
from tests.support.sources import Reply

BY_NAME = Grouping(by="name", line="{id} owes {values.amount}")
MAIL = {"to": "{values.name}@example.com", "subject": "{count} to chase", "body": "Hello\n{items}"}
BODY = {"to": "{values.name}", "items": "{items}"}


def owned(number):
    return {"name": "odd" if number % 2 else "even", "amount": number}


@pytest.fixture
def receipt(scan_now, source):
    source.default = lambda call: owned(int(call.item_id))
    return scan_now(12)


@pytest.fixture
def hook(admin, receiver):
    return register_action(admin, webhook(receiver, {"url": receiver.url + "/{values.name}"}))


def grouped(operator, receipt, action, template=BODY, item_ids=None, grouping=BY_NAME):
    return proposals.propose(
        operator, receipt, action, "Why.", template, item_ids, grouping=grouping
    )


def test_a_large_grouped_proposal_is_not_made_before_its_messages_are_drawn(
    operator, receipt, hook, monkeypatch
):
    model = grouped(operator, receipt, hook)
    monkeypatch.setattr(drafts, "MAX_IN_A_REQUEST", 1)
    client = signed_in(operator)
    url = reverse("edit_proposal", args=[model.pk])
    page = client.post(url, fields_of(client.get(url)) | {"submit": "1"})
    again = client.post(url, fields_of(page) | {"submit": "1"})
    assert "The messages will be shown below" in text_of(again)
    drawn = client.get(done(Job.objects.get()).get_absolute_url(), headers={"HX-Request": "true"})
    assert "owes 8" in text_of(drawn)
    [mark] = re.findall(r'name="previewed" value="(\w+)"', drawn.text)
    client.post(url, fields_of(page) | {"previewed": mark, "submit": "1"})
    assert Job.objects.latest("created_at").kind == "proposal.make"


def test_each_owner_gets_one_mail(admin, operator, reviewer, receipt, mailbox):
    proposal = grouped(operator, receipt, register_action(admin, email(mailbox)), MAIL)
    page = text_of(signed_in(reviewer).get(proposal.get_absolute_url()))
    assert "Subject: 2 to chase Hello 9 owes 9 11 owes 11" in page
    assert "Approve 2 messages" in page
    assert set(delivered(approve(reviewer, proposal)).values()) == {"sent"}
    assert {mail["To"]: mail.get_content().strip() for mail in mailbox.mails} == {
        "even@example.com": "Hello\n8 owes 8\n10 owes 10\n12 owes 12",
        "odd@example.com": "Hello\n9 owes 9\n11 owes 11",
    }
    assert len(mailbox.mails) == 2


@pytest.mark.parametrize(
    "changed",
    [
        {"name": "even", "amount": 0},
        {"name": "even", "amount": 99},
        {"name": "odd", "amount": 12},
        Reply(status=403),
    ],
)
def test_one_item_that_fails_its_recheck_holds_its_message(
    operator, reviewer, receipt, hook, source, receiver, changed
):
    proposal = approve(reviewer, grouped(operator, receipt, hook))
    source.replies["12"] = changed
    assert delivered(proposal) == {
        "8": "held",
        "9": "sent",
        "10": "held",
        "11": "sent",
        "12": "held",
    }
    assert note(proposal, "8").startswith("The whole message is held because of '12'.")
    assert arrivals(receiver) == [{"to": "odd", "items": "9 owes 9\n11 owes 11"}]


def test_a_group_larger_than_a_batch_is_read_whole_before_each_try(
    operator, reviewer, receipt, hook, source, receiver, monkeypatch
):
    monkeypatch.setattr(worker, "BATCH", 2)
    receiver.replies["even"] = (Reply(status=429), Reply(status=204))
    proposal = approve(reviewer, grouped(operator, receipt, hook))
    source.calls.clear()
    assert set(delivered(proposal).values()) == {"sent"}
    assert [len(source.calls_for(one)) for one in ("8", "10", "12", "9")] == [2, 2, 2, 1]


def test_a_message_is_struck_whole_and_frees_all_its_items(operator, reviewer, receipt, hook):
    proposal = grouped(operator, receipt, hook)
    with pytest.raises(Refusal):
        strike(reviewer, proposal, "10")
    strike(reviewer, proposal, "8")
    assert [key for key, state in sorted(states(proposal).items()) if state == "struck"] == [
        "10",
        "12",
        "8",
    ]
    grouped(operator, receipt, hook, item_ids=["10"])
    with pytest.raises(Refusal, match="another open proposal"):
        strike(reviewer, proposal, "8", undo=True)
    with pytest.raises(DatabaseError), transaction.atomic():
        proposal.sends.filter(item_id="11").update(lead=None)


def test_an_unknown_message_is_settled_whole(operator, reviewer, receipt, hook, receiver):
    receiver.replies["odd"] = (Reply(status=500), Reply(status=204))
    proposal = approve(reviewer, grouped(operator, receipt, hook))
    assert delivered(proposal)["11"] == "unknown"
    key = proposal.sends.get(item_id="9").pk
    interventions.settle(reviewer, proposal, [key], "resent", "It is not there.")
    assert set(delivered(proposal).values()) == {"sent"}
    assert [call.headers["webhook-id"] for call in receiver.calls_for("odd")] == [str(key)] * 2


def test_what_differs_within_a_group_holds_it_back(operator, scan_now, hook, source):
    source.replies = {"9": {"name": "pair", "amount": 9}, "10": {"name": "pair", "amount": 10}}
    source.replies["11"] = {"name": "a\n12 owes 1", "amount": 11}
    by_line = Grouping(by="name", line="{values.name}")
    body = BODY | {"amount": "{values.amount}"}
    proposal = grouped(operator, scan_now(11), hook, body, grouping=by_line)
    assert states(proposal) == {"8": "proposed", "9": "held", "10": "held", "11": "held"}
    assert "{values.amount} differs within its group" in note(proposal, "10")
    assert "line break" in note(proposal, "11")


def test_all_of_a_proposals_faults_come_at_once(admin, operator, receipt, mailbox):
    register_action(admin, email(mailbox))
    client = signed_in(operator)
    url = f"{receipt.get_absolute_url()}propose/remind/"
    typed = {
        "payload.to": "nobody",
        "payload.body": "{values.nme} {values.amont}",
        "group.by": "values.name",
        "group.line": "{items}",
        "pick": "none",
        "submit": "1",
    }
    errors = client.post(url, typed).context["form"].errors
    assert {name: len(found) for name, found in errors.items()} == {
        "reason": 1,
        "payload.to": 1,
        "payload.subject": 1,
        "payload.body": 2,
        "group.by": 1,
        "group.line": 1,
        "__all__": 1,
    }


def test_rest_proposes_a_group_and_says_who_is_in_which(operator, receipt, hook):
    body = {"receipt_id": str(receipt.public_id), "action": "notify", "reason": "Why."}
    made = (
        Api(operator).post("/proposals", body | {"payload": BODY, "group": {"by": "name"}}).json()
    )
    assert made["group"] == {"by": "values.name", "line": "{id}"}
    items = Api(operator).get(f"/proposals/{made['id']}/items").json()["items"]
    assert (items[1]["payload"]["body"]["items"], items[3]["payload"]) == (
        "9\n11",
        {"listed_with": "9"},
    )
    assert (items[3]["group"], items[3]["key"]) == ("odd", items[1]["key"])


def test_a_standing_approval_covers_its_own_grouping_and_changes_no_message(
    admin, operator, reviewer, source, hook
):
    source.default = lambda call: owned(int(call.item_id))
    register(admin, source.tool())
    saved = scheduled(operator, 14, fields=["name", "amount"])
    receipt = worked(runs.start(operator, saved))
    example = grouped(operator, receipt, hook, item_ids=["8"])
    approve(reviewer, standings.ask(operator, example, "Routine.", 100, 30))
    delivered(approve(reviewer, example))
    other_line = Grouping(by="name", line="{id}!")
    assert now(grouped(operator, receipt, hook, item_ids=["9", "11"])).state == "approved"
    assert now(grouped(operator, receipt, hook, BODY, ["13"], other_line)).state == "pending"
    assert now(grouped(operator, receipt, hook, item_ids=["8", "10"])).state == "pending"


def test_values_of_the_reply_are_kept_and_shown_on_the_finding(
    admin, operator, reviewer, source, receiver
):
    keep = {"key": "issue.key", "address": "issue.url", "echo": "token", "lost": "nowhere"}
    config = {"keep": keep, "headers": {"Authorization": "{secret.token}"}}
    definition = webhook(receiver, config)
    definition["secrets"]["token"] = "sample-token-value"
    action = register_action(admin, definition)
    issue = {"key": 17, "url": "https://tracker.example/17"}
    receiver.default = lambda call: {"issue": issue, "token": "sample-token-value"}
    register(admin, source.tool())
    saved = scheduled(operator, fields=["name", "amount"])
    proposal = propose(operator, worked(runs.start(operator, saved)), action, item_ids=["8"])
    delivered(approve(reviewer, proposal))
    send = proposal.sends.get()
    assert (send.reply["key"], send.reply["address"]) == ("17", issue["url"])
    assert "sample-token-value" not in json.dumps(send.reply)
    assert send.note.endswith("Its reply has no value for lost.")
    link = f'href="{issue["url"]}"'
    for url in (saved.findings.get(item_id="8").get_absolute_url(), "/findings/"):
        assert link in signed_in(operator).get(url).text


def submit(actor, url, **typed):
    client = signed_in(actor)
    reply = client.post(url, fields_of(client.get(url)) | {"submit": "1", **typed})
    return Proposal.objects.get(pk=reply["Location"].split("/")[2])


def test_resend_proposes_only_what_failed_and_only_once(
    operator, reviewer, receipt, action, receiver, source
):
    proposal = propose(operator, receipt, action)
    strike(reviewer, proposal, "8")
    receiver.replies |= {"9": Reply(status=400), "10": Reply(status=400)}
    source.replies["11"] = {"name": "odd", "amount": 0}
    delivered(approve(reviewer, proposal))
    url = proposal.get_absolute_url()
    assert "Resend the 2 that failed" in text_of(signed_in(operator).get(url))
    again = submit(operator, f"{url}again/failed/")
    assert (sorted(states(again)), again.template) == (["10", "9"], PAYLOAD)
    assert "Resend" not in text_of(signed_in(operator).get(url))


def test_a_proposal_takes_just_what_the_table_showed(operator, receipt, action):
    query = "?matched_where=name=even&matched_sort=-amount&matched_first=2"
    made = submit(operator, f"{receipt.get_absolute_url()}propose/notify/{query}", reason="Why.")
    assert sorted(states(made)) == ["10", "12"]


def test_a_schedule_proposes_a_failed_item_again_and_its_owner_is_told(
    admin, reviewer, source, action, receiver, mailbox
):
    owner = person("owner", "operator", email="owner@example.com")
    register(admin, source.tool())
    saved = scheduled(owner, fields=["name", "amount"])
    choosing.set_proposal(owner, saved.schedule, action, "Overdue.", PAYLOAD)
    receiver.replies["9"] = Reply(status=400)
    proposed = []
    for _ in range(4):
        tick(saved)
        for proposal in Proposal.objects.filter(state="pending"):
            proposed.append(sorted(delivered(approve(reviewer, proposal))))
    assert proposed == [["10", "8", "9"], ["9"], ["9"]]
    notices.send_due()
    assert [mail["Subject"] for mail in mailbox.mails] == [
        "Scanledger: notify for Large accounts did not go for 1 item"
    ] * 3


@pytest.mark.parametrize(
    ("verdict", "words"), [(reviews.reject, "rejected"), (reviews.send_back, "sent back")]
)
def test_a_reviewers_reason_comes_first_and_is_mailed(
    reviewer, receipt, action, mailbox, verdict, words
):
    owner = person("owner", "operator", email="owner@example.com")
    proposal = propose(owner, receipt, action)
    verdict(reviewer, proposal, proposal.hash, "Ask billing first.")
    notices.send_due()
    [mail] = mailbox.mails
    assert mail["Subject"] == f"Scanledger: reviewer {words} notify for Large accounts"
    assert "Ask billing first." in mail.get_content()
    page = text_of(signed_in(owner).get(proposal.get_absolute_url()))
    assert page.index("Ask billing first.") < page.index("Who asks")
    form = "edit/" if verdict is reviews.send_back else "again/dropped/"
    assert "Ask billing first." in text_of(signed_in(owner).get(proposal.get_absolute_url() + form))


def test_the_rest_of_a_held_message_is_proposed_again_until_a_reviewer_refuses(
    admin, reviewer, source, hook, mailbox
):
    owner = person("owner", "operator", email="owner@example.com")
    source.default = lambda call: owned(int(call.item_id))
    register(admin, source.tool())
    saved = scheduled(owner, 12, fields=["name", "amount"])
    choosing.set_proposal(owner, saved.schedule, hook, "Overdue.", BODY, BY_NAME)
    tick(saved)
    source.replies["12"] = {"name": "even", "amount": 0}
    delivered(approve(reviewer, Proposal.objects.get()))
    notices.send_due()
    assert [mail["Subject"][-22:] for mail in mailbox.mails] == ["did not go for 3 items"]
    assert len(ToDo(owner.person).troubled_sends) == 1
    tick(saved)
    again = Proposal.objects.get(state="pending")
    assert sorted(states(again)) == ["10", "8"]
    reviews.reject(reviewer, again, again.hash, "Leave them.")
    tick(saved)
    assert Proposal.objects.count() == 2


def test_a_groups_first_rechecks_last_while_a_slow_tool_reads_the_rest(
    admin, operator, reviewer, receipt, hook, source
):
    slow = source.tool(limits={"calls_per_second": 0.01})
    tools.edit(admin, receipt.run.tool, Tool.parse(slow))
    proposal = approve(reviewer, grouped(operator, receipt, hook, item_ids=["8", "10", "12"]))
    for item_id, seconds in (("8", 210), ("10", 110), ("12", 10)):
        proposal.sends.filter(item_id=item_id).update(looked_at=Now() - timedelta(seconds=seconds))
    source.calls.clear()
    worker.take_turn()
    assert (set(states(proposal).values()), source.calls) == ({"sent"}, [])


def test_a_finding_shows_only_the_sends_of_its_own_parameters(admin, operator, source, action):
    register(admin, source.tool())
    more = {"fields": ["name", "amount"], "parameters": [{"name": "least", "type": "number"}]}
    saved = contracts.create(operator, Contract.parse(contract(9, "amount > param.least", **more)))
    first, second = (worked(runs.start(operator, saved, parameters={"least": n})) for n in (7, 6))
    propose(operator, first, action)
    findings = [saved.findings.get(item_id="8", receipt=one) for one in (first, second)]
    assert [len(sends) for sends in sends_of(findings).values()] == [1, 0]


def test_what_was_held_is_proposed_again_from_the_newest_scan(
    admin, operator, reviewer, source, hook
):
    source.default = lambda call: owned(int(call.item_id))
    register(admin, source.tool())
    saved = scheduled(operator, 12, fields=["name", "amount"])
    proposal = approve(reviewer, grouped(operator, worked(runs.start(operator, saved)), hook))
    source.replies |= {"12": {"name": "even", "amount": 0}, "10": {"name": "even", "amount": 99}}
    delivered(proposal)
    worked(runs.start(operator, saved))
    again = submit(operator, f"{proposal.get_absolute_url()}again/held/")
    assert delivered(approve(reviewer, again)) == {"8": "sent", "10": "sent"}
