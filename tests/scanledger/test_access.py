import pytest
from django.core.management import call_command
from django.test import Client

from approvals.senders import SENDERS
from receipts.actors import COMMAND, Actor
from receipts.models import Receipt
from scanledger.accounts.roles import ROLES
from scanledger.accounts.users import save_user
from scanloop.contract import Contract
from scans import contracts, runs
from tests.support.acting import propose, register_action, webhook
from tests.support.scanning import contract, register, worked
from tests.support.servers import person, signed_in


@pytest.fixture
def pages(source, site):
    """Each page with the role that it needs, if it needs a particular one."""
    both = person("both", "admin", "operator")
    register(both, source.tool())
    saved = contracts.create(both, Contract.parse(contract()))
    receipt = worked(runs.start(both, saved)).get_absolute_url()
    lookups = ["/tools/accounts/", saved.get_absolute_url(), receipt, f"{receipt}items/0/"]
    lookups.append(runs.start(both, saved).get_absolute_url())
    proposal = propose(both, Receipt.objects.exclude(sealed_at=None).get(), register_action(both, webhook(source)))
    lookups += ["/actions/notify/", proposal.get_absolute_url()]
    needs = dict.fromkeys(
        [
            "/",
            "/tools/",
            "/actions/",
            "/approvals/",
            "/contracts/",
            "/runs/",
            "/audit/",
            "/agents/",
            "/assistant/",
            "/audit/item/",
            "/audit/keys/",
            f"{receipt}samples/",
            "/account/",
            "/account/password/",
            *lookups,
        ]
    )
    needs |= dict.fromkeys(
        ["/assistant/settings/", "/new/tool/", "/new/tool/http/", "/new/tool/sql/", "/tools/accounts/edit/"], "admin"
    )
    needs |= dict.fromkeys(
        ["/new/action/", *(f"/new/action/{kind}/" for kind in SENDERS), "/actions/notify/edit/"], "admin"
    )
    needs |= dict.fromkeys([f"{receipt}propose/", f"{receipt}propose/notify/", f"{lookups[-1]}standing/"], "operator")
    needs |= dict.fromkeys(["/audit/ledger/", "/audit/checks/"], "auditor")
    return needs | dict.fromkeys(["/new/contract/", f"/contracts/{saved.id}/edit/"], "operator"), lookups


@pytest.mark.parametrize("role", ROLES)
def test_each_role_reads_everything_and_opens_only_its_own_forms(pages, role):
    client = signed_in(person(role, password="sample password"))
    statuses = {url: client.get(url).status_code for url in pages[0]}
    assert statuses == {url: 200 if needed in (None, role) else 403 for url, needed in pages[0].items()}


def test_a_user_with_no_role_sees_nothing(pages):
    client = signed_in(Actor(save_user(COMMAND, "nobody", []), "page"))
    assert {client.get(url).status_code for url in pages[1]} == {404}
    for url in ("/", "/tools/", "/contracts/", "/runs/", "/approvals/"):
        page = client.get(url).text
        assert "Large accounts" not in page
        assert ">accounts<" not in page


def test_every_page_needs_a_sign_in_and_nobody_can_sign_up(pages):
    client = Client()
    assert {url: client.get(url).headers.get("Location") for url in pages[0]} == {
        url: f"/sign-in/?next={url}" for url in pages[0]
    }
    assert client.get("/accounts/signup/").status_code == 404
    poll = client.get("/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/runs/"})
    assert poll["HX-Redirect"] == "/sign-in/?next=/runs/"
    assert client.get("/healthz").status_code == 200


def test_the_migrations_match_the_models(site, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out
