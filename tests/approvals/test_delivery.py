from datetime import timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from approvals import interventions, notices
from approvals.delivery.sending import MAX_ATTEMPTS
from approvals.delivery.worker import sweep, take_turn
from approvals.inbox import waiting_for
from approvals.models import Request, Send
from receipts.models import LedgerEntry
from scanbase.actors import Conflict
from scanloop.contracts.tool import Tool
from scans import tools
from tests.support.acting import (
    MAIL,
    SIGNING_KEY,
    approve,
    delivered,
    email,
    note,
    now,
    propose,
    register_action,
    states,
    webhook,
)
from tests.support.mail import Mailbox
from tests.support.servers import person
from tests.support.sources import Reply, Source, account


def test_the_recheck_holds_what_has_changed_and_the_rest_go(
    source, scan_now, operator, reviewer, action, receiver
):
    proposal = propose(operator, scan_now(14), action)
    source.replies = {
        "8": account("8") | {"amount": 1},
        "9": account("9") | {"amount": 90},
        "10": Reply(status=404),
        "11": Reply(status=503),
        "12": account("12") | {"private": "changed, outside the allowed fields"},
        "13": account("13") | {"name": "Allowed, but not in the payload"},
    }
    approve(reviewer, proposal)
    assert delivered(proposal) == dict.fromkeys(["8", "9", "10", "11"], "held") | dict.fromkeys(
        ["12", "13", "14"], "sent"
    )
    assert [note(proposal, item_id)[:26] for item_id in ("8", "9", "10")] == [
        "It no longer matches the r",
        "Its payload would now diff",
        "It could not be read again",
    ]
    assert sorted(call.item_id for call in receiver.calls) == ["12", "13", "14"]


def test_the_recheck_applies_the_rule_as_of_now_with_each_items_inputs(
    scan_now, operator, reviewer, action
):
    inputs = [{"name": "until", "type": "date"}]
    ids = [{"id": "8", "until": "2021-01-01"}, {"id": "9", "until": "2999-01-01"}]
    receipt = scan_now(
        ids, "today < input.until", inputs=inputs, as_of=timezone.now().replace(year=2020, day=1)
    )
    assert delivered(approve(reviewer, propose(operator, receipt, action))) == {
        "8": "held",
        "9": "sent",
    }


def test_a_tool_that_no_longer_fits_holds_everything(source, proposal, admin, reviewer):
    tools.edit(
        admin, proposal.tool, Tool.parse(source.tool(fields=[{"name": "name", "type": "text"}]))
    )
    assert set(delivered(approve(reviewer, proposal)).values()) == {"held"}


def test_a_look_that_has_grown_old_is_made_again(source, proposal, reviewer):
    approve(reviewer, proposal)
    take_turn()
    proposal.sends.update(looked_at=timezone.now() - timedelta(minutes=1))
    source.replies["8"] = account("8") | {"amount": 0}
    assert delivered(proposal)["8"] == "held"


@pytest.mark.parametrize(
    ("answer", "honours_key", "state", "tries"),
    [
        (Reply(status=503), False, "unknown", 1),
        (Reply(status=503), True, "sent", 2),
        (Reply(status=408), False, "unknown", 1),
        (Reply({"ok": False, "error": "no_such_account"}), True, "failed", 1),
        (
            Reply({"data": {"suspend": {}}, "errors": [{"message": "Half done"}]}),
            True,
            "unknown",
            1,
        ),
        (Reply(status=429), False, "sent", 2),
        (Reply(status=400), False, "failed", 1),
        (Reply(status=307, headers={"Location": "/hooks/8"}), False, "failed", 1),
        (Reply(status=500), False, "unknown", 1),
        (Reply(hang_up=True), False, "unknown", 1),
        (Reply(delay=30), False, "unknown", 1),
        (Reply(delay=30), True, "sent", 2),
        (Reply(status=502), True, "sent", 2),
    ],
)
def test_a_send_is_repeated_only_where_that_is_safe(
    admin, operator, reviewer, receipt, receiver, answer, honours_key, state, tries
):
    receiver.replies["8"] = (answer, Reply(status=200))
    action = register_action(
        admin, webhook(receiver, {"honours_key": honours_key, "timeout_seconds": 1})
    )
    assert delivered(approve(reviewer, propose(operator, receipt, action))) == {
        "8": state,
        "9": "sent",
        "10": "sent",
    }
    calls = receiver.calls_for("8")
    assert (len(calls), len({(call.headers["webhook-id"], call.body) for call in calls})) == (
        tries,
        1,
    )
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 3
    assert all(Webhook(SIGNING_KEY).verify(call.body, dict(call.headers)) for call in calls)


def test_a_refusal_after_an_unanswered_try_is_not_a_failure(
    admin, operator, reviewer, receipt, receiver
):
    receiver.replies["8"] = (Reply(hang_up=True), Reply(status=409))
    action = register_action(admin, webhook(receiver, {"honours_key": True}))
    assert delivered(approve(reviewer, propose(operator, receipt, action)))["8"] == "unknown"


def test_a_receiver_that_is_down_gives_failures_and_not_unknowns(
    admin, operator, reviewer, receipt
):
    with Source() as gone:
        action = register_action(admin, webhook(gone))
    proposal = approve(reviewer, propose(operator, receipt, action))
    assert set(delivered(proposal).values()) == {"failed"}
    assert set(proposal.sends.values_list("attempts", flat=True)) == {MAX_ATTEMPTS}


def test_trouble_pauses_the_delivery_for_as_long_as_the_receiver_asks(
    scan_now, operator, reviewer, action, receiver
):
    receiver.default = lambda call: Reply(status=429, headers={"Retry-After": "600"})
    proposal = approve(reviewer, propose(operator, scan_now(100), action))
    while take_turn():
        pass
    assert 0 < len(receiver.calls) <= 4
    assert now(proposal).next_turn_at > timezone.now() + timedelta(seconds=500)
    interventions.stop(operator, proposal, "Tomorrow.")
    assert set(delivered(proposal).values()) == {"held"}


@pytest.mark.rewrites_history
def test_an_approval_runs_out(proposal, reviewer, receiver):
    approve(reviewer, proposal)
    Request.objects.update(expires_at=timezone.now())
    assert (set(delivered(proposal).values()), receiver.calls) == ({"held"}, [])


def test_a_person_settles_an_unknown_outcome(receipt, action, reviewer, receiver):
    receiver.replies = {
        item_id: (Reply(hang_up=True), Reply(status=200)) for item_id in ("8", "9", "10")
    }
    proposer = person("both", "operator", "reviewer")
    proposal = approve(reviewer, propose(proposer, receipt, action))
    assert set(delivered(proposal).values()) == {"unknown"}
    assert [request.pk for request in waiting_for(reviewer.person)] == [proposal.pk]
    keys = dict(proposal.sends.values_list("item_id", "pk"))
    with pytest.raises(PermissionDenied):
        interventions.settle(proposer, proposal, [keys["8"]], "resent", "Mine.")
    with pytest.raises(Conflict, match="open proposal"):
        propose(proposer, receipt, action)
    for item_id, finding in {"8": "arrived", "9": "not_arrived", "10": "resent"}.items():
        interventions.settle(reviewer, proposal, [keys[item_id]], finding, "I looked in its log.")
    with pytest.raises(Conflict):
        interventions.settle(reviewer, proposal, [keys["10"]], "resent", "A double click.")
    assert delivered(proposal) == {"8": "sent", "9": "failed", "10": "sent"}
    assert [call.headers["webhook-id"] for call in receiver.calls[3:]] == [str(keys["10"])]
    assert not waiting_for(reviewer.person)


def test_a_mail_servers_answers(admin, operator, reviewer, receipt, mailbox):
    mailbox.refusals = {
        "account8@example.com": ["451 Later"],
        "account9@example.com": ["550 No such user"],
    }
    proposal = approve(
        reviewer, propose(operator, receipt, register_action(admin, email(mailbox)), MAIL)
    )
    assert delivered(proposal) == {"8": "sent", "9": "failed", "10": "sent"}
    assert note(proposal, "9") == "The mail server answered 550: No such user"
    assert mailbox.to() == ["account10@example.com", "account8@example.com"]


def test_mail_is_never_sent_in_the_clear_when_encryption_was_asked_for(
    admin, operator, reviewer, receipt, mailbox
):
    action = register_action(admin, email(mailbox, {"security": "starttls"}))
    assert (
        set(delivered(approve(reviewer, propose(operator, receipt, action, MAIL))).values()),
        mailbox.mails,
    ) == (
        {"failed"},
        [],
    )


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("trusted", [True, False])
def test_mail_over_tls_with_a_password(
    admin, operator, reviewer, receipt, certificate, monkeypatch, security, trusted
):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(
            success=(login.login, login.password) == (b"sender", b"sample-password"), handled=False
        )

    context, file = certificate
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
    options = {
        "tls_context" if security == "starttls" else "ssl_context": context,
        "auth_require_tls": False,
    }
    with Mailbox(authenticator=check, **options) as mailbox:
        action = email(
            mailbox,
            {"security": security, "username": "sender"},
            secrets={"password": "sample-password"},
        )
        proposal = approve(
            reviewer, propose(operator, receipt, register_action(admin, action), MAIL, ["8"])
        )
        assert (delivered(proposal), len(mailbox.mails)) == (
            {"8": "sent" if trusted else "failed"},
            trusted,
        )


def test_reviewers_get_a_count_and_a_link_and_nothing_else(receipt, action, mailbox, settings):
    person("on-duty", "reviewer", email="on-duty@example.com")
    person("reads", "auditor", email="reads@example.com")
    proposal = propose(
        person("both", "operator", "reviewer", email="both@example.com"), receipt, action
    )
    mailbox.refusals = {"on-duty@example.com": ["451 Later"]}
    notices.send_due()
    assert not mailbox.mails
    notices.Notice.objects.update(due_at=timezone.now())
    notices.send_due()
    notices.send_due()
    assert (mailbox.to(), notices.Notice.objects.count()) == (["on-duty@example.com"], 0)
    assert (
        mailbox.mails[0].get_content()
        == f"1 request waits for your review:\n\n{settings.SITE_URL}/approvals/{proposal.pk}/\n"
    )
    assert states(proposal)["8"] == "proposed"


def test_a_slow_read_is_fresh_from_when_it_ends(proposal, reviewer, source, monkeypatch):
    monkeypatch.setattr("approvals.delivery.worker.FRESH", timedelta(seconds=0.9))
    source.slow_down(1)
    assert set(delivered(approve(reviewer, proposal)).values()) == {"sent"}


def test_a_wrong_credential_does_not_use_up_the_approval(proposal, reviewer, receiver):
    receiver.default = lambda call: (Reply(status=401), Reply(status=204))
    assert set(delivered(approve(reviewer, proposal)).values()) == {"sent"}


@pytest.mark.parametrize(("finding", "state"), [(None, "sent"), ("not_arrived", "failed")])
def test_an_answer_that_comes_after_the_sweeper_gave_up(
    operator, reviewer, receipt, action, receiver, finding, state
):
    def answer_late(call):
        Send.objects.update(lease_until=timezone.now() - timedelta(1))
        sweep()
        if finding:
            interventions.settle(
                reviewer, proposal, [proposal.sends.get().pk], finding, "It is not in the log."
            )
        connection.close()
        return Reply(status=204)

    receiver.default = answer_late
    proposal = approve(reviewer, propose(operator, receipt, action, item_ids=["8"]))
    assert delivered(proposal) == {"8": state}
    last = LedgerEntry.objects.latest("number")
    assert last.action == ("proposal.answered_late" if finding else "proposal.tried")
    assert LedgerEntry.objects.filter(action="proposal.tried").count() == (1 if finding else 2)
