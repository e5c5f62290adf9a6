"""An auditor finds every change to an account, and who stood behind a send."""

import json

from django.contrib.auth.models import Group

from approvals import proposals, standings
from receipts import ledger
from receipts.models import LedgerEntry
from scanbase.actors import COMMAND
from scanledger.accounts import groups, tokens, users
from scanledger.audit import sentences
from scanledger.audit.pages import ledger as ledger_page
from scanloop.contracts.contract import Contract
from scans import contracts, runs
from tests.support.acting import approve, delivered, propose
from tests.support.auditing import content
from tests.support.pages import text_of
from tests.support.scanning import contract, register, worked
from tests.support.servers import signed_in


def exported(auditor, address):
    reply = signed_in(auditor).get(f"{address}&list_export=jsonl")
    return [json.loads(line) for line in content(reply).splitlines()]


def said(auditor, query):
    return [row["sentence"] for row in exported(auditor, f"/audit/ledger/?{query}")]


def test_each_change_of_email_is_told_without_the_address(admin, operator, auditor):
    for address in ("first@example.com", "first@example.com", ""):
        users.save_user(admin, "operator", None, email=address)
    for _ in range(2):
        users.set_own_email(operator, "second@example.com")
    assert [one for one in said(auditor, "account=operator") if "email" in one] == [
        "admin changed the email address of operator.",
        "admin cleared the email address of operator.",
        "operator changed their email address.",
    ]
    assert not LedgerEntry.objects.filter(body__contains="example.com").exists()


def test_what_was_taken_from_a_user_is_told(admin, auditor):
    users.save_user(admin, "staff", ["operator"], groups=["Finance"], sso_identity="subject-1")
    users.save_user(admin, "staff", None, groups=[], sso_identity="")
    assert said(auditor, "account=staff")[-1] == (
        "admin gave staff the roles operator, ended their single sign-on, took them out of Finance."
    )


def test_the_changes_to_an_account_include_its_groups_and_tokens(admin, operator, auditor):
    staff = users.save_user(admin, "staff", ["operator"], groups=["Finance"])
    finance = Group.objects.get()
    sales = groups.add(admin, "Sales")
    groups.set_members(admin, finance, [staff, operator.person])
    groups.set_members(admin, finance, [operator.person])
    groups.set_members(admin, sales, [staff])
    groups.remove(admin, finance)
    groups.remove(admin, sales)
    tokens.issue(admin, staff, "Nightly")
    tokens.issue(admin, operator.person, "Another's")
    users.set_active(admin, staff, False)
    assert said(auditor, "account=staff") == [
        "admin gave staff the roles operator and the groups Finance.",
        "admin set the members of the group Finance to operator, which took out staff.",
        "admin set the members of the group Sales to staff.",
        "admin removed the group Sales, which took out staff.",
        "admin issued the token Nightly to staff.",
        "admin switched staff off.",
        "admin revoked the token Nightly, since its user was switched off.",
    ]
    assert said(auditor, "kind=people&person=admin") == said(auditor, "person=admin")


def test_an_earlier_versions_entries_show_who_left_a_group(operator, auditor):
    for members in (["operator"], ["auditor", "operator"], ["auditor"]):
        ledger.note(COMMAND, "group.members_set", "group:Finance", members=members)
    found = exported(auditor, "/audit/ledger/?account=operator&text=Finance")
    assert [row["sentence"].partition(" to ")[2] for row in found] == ["operator.", "auditor."]


def test_every_action_belongs_to_a_kind():
    beginnings = tuple(one for _, some in ledger_page._KINDS.values() for one in some)
    assert [action for action in sentences._SENTENCES if not action.startswith(beginnings)] == []


def approvals_of(auditor, item_id):
    rows = exported(auditor, f"/audit/item/?id={item_id}")
    approved = [row for row in rows if row["approved_by"]]
    return [(row["result"], row["standing_approval"], row["approved_by"]) for row in approved]


def test_an_items_export_names_who_gave_the_standing_approval(
    source,
    admin,
    operator,
    reviewer,
    auditor,
    action,
):
    register(admin, source.tool())
    saved = contracts.create(operator, Contract.parse(contract()))

    def proposed():
        return propose(operator, worked(runs.start(operator, saved)), action)

    example = proposed()
    proposals.withdraw(operator, example, "Only an example.")
    standing = approve(reviewer, standings.ask(operator, example, "It runs daily.", 10, 30))
    assert delivered(proposed())["8"] == "sent"
    standings.revoke(reviewer, standing, "No longer wanted.")
    assert approvals_of(auditor, "8") == [
        ("sent", str(standing.pk), "reviewer"),
        ("covered", str(standing.pk), "reviewer"),
    ]
    page = text_of(signed_in(auditor).get("/audit/item/?id=8"))
    assert "Under a standing approval by reviewer." in page


def test_a_send_names_its_approvers_and_a_struck_item_none(story, auditor):
    assert approvals_of(auditor, "8") == [("sent", None, "reviewer")]
    assert approvals_of(auditor, "9") == []
