"""A kind of action brings its own form and preview, so shared code need not know it."""

import html
import re

import pytest
from django import forms

from approvals.models import Proposal
from approvals.senders import SENDERS
from approvals.senders.base import Arrived, Line, Sender, SenderConfig
from approvals.senders.payload_forms import FixedKeysForm
from tests.support.acting import email, propose, register_action, webhook
from tests.support.pages import fields_of
from tests.support.servers import signed_in


class PagerConfig(SenderConfig):
    team: str
    timeout_seconds: float = 5

    def destinations(self):
        return set()

    def check_reach(self, guard):
        pass

    def compose(self, template, fill):
        return {"to": self.team, **fill.json(template)}


class PlainPager(Sender[PagerConfig]):
    title = "Pager"
    blurb = "Pages a team."
    config_model = PagerConfig

    async def send(self, payload, key):
        return Arrived("")


class PagerForm(FixedKeysForm):
    def fields(self):
        return {"summary": forms.CharField(label="Summary")}


class Pager(PlainPager):
    payload_form = PagerForm

    @classmethod
    def preview(cls, payload):
        return [Line("Team:", payload["to"]), Line(text=payload["summary"])]


PAGER = {"name": "page", "kind": "pager", "config": {"team": "ops"}, "effect": "reversible"}


def first_preview(reply):
    shown = re.search(r'<pre class="payload">(.*?)</pre>', reply.text, re.DOTALL)[1]
    return html.unescape(re.sub(r"</?span[^>]*>", "", shown))


def as_reviewed(reviewer, proposal):
    return first_preview(signed_in(reviewer).get(proposal.get_absolute_url()))


def test_a_new_kind_shows_its_own_form_and_preview(monkeypatch, admin, operator, reviewer, receipt):
    monkeypatch.setitem(SENDERS, "pager", Pager)
    register_action(admin, PAGER)
    client = signed_in(operator)
    url = f"{receipt.get_absolute_url()}propose/page/"

    form = fields_of(client.get(url))
    assert "payload.summary" in form
    assert "json" not in form
    previewed = client.post(url, form | {"payload.summary": "<b>Check</b>\u202e {id}"})
    assert first_preview(previewed) == "Team: ops\n<b>Check</b><U+202E> 8"
    assert "<b>Check" not in previewed.text

    client.post(url, fields_of(previewed) | {"reason": "Overdue.", "submit": "1"})
    assert as_reviewed(reviewer, Proposal.objects.get()) == first_preview(previewed)


def test_a_kind_with_no_preview_shows_its_whole_payload(
    monkeypatch, admin, operator, reviewer, receipt
):
    monkeypatch.setitem(SENDERS, "pager", PlainPager)
    proposal = propose(operator, receipt, register_action(admin, PAGER), {"account": "{id}"})
    assert as_reviewed(reviewer, proposal) == '{\n  "to": "ops",\n  "account": "8"\n}'


def test_a_mail_is_shown_as_a_mail(admin, operator, reviewer, receipt, mailbox):
    template = {"to": "{id}@example.com", "subject": "Pay", "body": "Dear {id},\npay."}
    proposal = propose(operator, receipt, register_action(admin, email(mailbox)), template)
    assert as_reviewed(reviewer, proposal).split("\n") == [
        "From: Billing <billing@example.com>",
        "To: 8@example.com",
        "Subject: Pay",
        "",
        "Dear 8,",
        "pay.",
    ]


@pytest.mark.parametrize(("template", "body"), [({}, ""), ({"id": "{id}"}, '\n{\n  "id": "8"\n}')])
def test_a_request_is_shown_as_a_request(
    admin, operator, reviewer, receipt, receiver, template, body
):
    action = webhook(receiver, {"headers": {"X-Account": "{id}"}}, kind="http", secrets={})
    proposal = propose(operator, receipt, register_action(admin, action), template)
    assert as_reviewed(reviewer, proposal) == f"POST {receiver.url}/hooks/8\nX-Account: 8{body}"
