"""Tools and contracts change only by getting a new version."""

import pytest
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError

from receipts.models import LedgerEntry
from scanbase.actors import Conflict
from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scanloop.records.jsondata import decode
from scans import contracts, runs, tools, trials
from scans.models import ContractVersion, RegisteredTool, ToolVersion
from tests.support.pages import fields_of
from tests.support.scanning import contract, counts, register, start, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply, Source

KEYED = {"headers": {"X-Api-Key": "{secret.key}"}}


def test_a_run_keeps_the_versions_that_it_started_with(source, admin, operator):
    registered = register(admin, source.tool())
    saved = contracts.create(operator, Contract.parse(contract()))
    run = runs.start(operator, saved)
    edited = contracts.edit(operator, saved, Contract.parse(contract(rule="amount > 0")))
    tools.edit(admin, registered, Tool.parse(source.tool({"url": source.url + "/new/{id}"})))
    assert (worked(run).matched, source.calls[-1].path[:5]) == (3, "/acco")
    assert (worked(runs.start(operator, edited)).matched, source.calls[-1].path[:5]) == (
        10,
        "/new/",
    )
    for model in (ToolVersion, ContractVersion):
        assert model.objects.count() == 2
        with pytest.raises(DatabaseError):
            model.objects.update(json="{}")


def test_a_secret_is_stored_encrypted_and_rotates_without_a_version(source, admin, operator):
    registered = register(admin, source.tool(KEYED, secrets={"key": "first-sample-key"}))
    registered = tools.edit(
        admin, registered, Tool.parse(source.tool(KEYED, secrets={"key": "second-sample-key"}))
    )
    assert registered.current.number == 1
    tools.edit(admin, registered, Tool.parse(source.tool(KEYED, description="Keeps its secret.")))
    receipt = worked(start(operator, 1))
    assert source.calls[0].headers["X-Api-Key"] == "second-sample-key"
    everything = [
        list(model.objects.values()) for model in (RegisteredTool, ToolVersion, LedgerEntry)
    ]
    assert "sample-key" not in f"{everything}{receipt.tool_json}"


def test_a_secret_never_goes_to_a_host_that_it_was_not_entered_for(source, admin, operator):
    registered = register(admin, source.tool(KEYED, secrets={"key": "first-sample-key"}))
    run = start(operator, 1)
    with Source() as other:
        with pytest.raises(Refusal, match="Changing the host clears the secrets"):
            tools.edit(admin, registered, Tool.parse(other.tool(KEYED)))
        tools.edit(
            admin, registered, Tool.parse(other.tool(KEYED, secrets={"key": "second-sample-key"}))
        )
        assert (worked(run).stop_reason, source.calls, other.calls) == ("error", [], [])


def test_a_tool_outside_the_guard_is_refused(source, admin):
    with pytest.raises(Refusal, match="SCANLEDGER_ALLOWED_NETWORKS"):
        register(admin, source.tool({"url": "http://192.0.2.1/{id}"}))
    with pytest.raises(Refusal, match="SCANLEDGER_FILE_ROOTS"):
        register(
            admin,
            source.tool()
            | {
                "kind": "sql",
                "config": {"url": "sqlite:////x", "query": "select 1", "id_column": "id"},
            },
        )


def test_a_name_can_be_taken_once(source, admin, operator):
    register(admin, source.tool())
    contracts.create(operator, Contract.parse(contract()))
    with pytest.raises(Conflict):
        register(admin, source.tool())
    with pytest.raises(Conflict):
        contracts.create(operator, Contract.parse(contract()))


def test_ids_from_a_receipt_inherit_its_gaps(source, admin, operator):
    source.replies["2"] = (Reply(status=403), {"amount": 2})
    register(admin, source.tool())
    earlier = str(worked(start(operator)).public_id)
    partial = worked(start(operator, {"receipt": earlier, "outcomes": ["matched"]}, "amount < 0"))
    assert (counts(partial), partial.counts.next_safe_action) == ((0, 3, 0, 0), "review")
    whole = worked(
        start(operator, {"receipt": earlier, "outcomes": ["matched", "failed"]}, "amount < 0")
    )
    assert (counts(whole), whole.counts.next_safe_action) == ((0, 4, 0, 0), "none")


def test_services_check_the_role_themselves(source, admin, operator, auditor):
    registered = register(admin, source.tool())
    run = start(operator)
    for refused in (
        lambda: register(operator, source.tool(name="other")),
        lambda: tools.edit(operator, registered, Tool.parse(source.tool())),
        lambda: trials.try_tool(operator, registered, "1"),
        lambda: start(admin),
        lambda: contracts.edit(auditor, run.contract_version.contract, Contract.parse(contract())),
        lambda: runs.cancel(auditor, run),
        lambda: runs.retry(auditor, run),
    ):
        with pytest.raises(PermissionDenied):
            refused()


def test_ids_from_a_retry_cover_its_whole_chain(source, admin, operator):
    source.replies["9"] = (Reply(status=403), {"amount": 9})
    register(admin, source.tool())
    retry = worked(runs.retry(operator, worked(start(operator)).run))
    receipt = worked(start(operator, {"receipt": str(retry.public_id), "outcomes": ["matched"]}))
    assert (counts(receipt), receipt.gaps) == ((3, 0, 0, 0), [])


def test_a_retry_gets_past_failures_that_last(source, admin, operator):
    source.replies = dict.fromkeys("123", Reply(status=403))
    register(admin, source.tool())
    first = worked(start(operator, limits={"max_consecutive_failures": 3}))
    assert counts(worked(runs.retry(operator, first.run)).combined) == (3, 4, 3, 0)


def test_the_retry_of_an_old_run_does_not_hide_a_newer_one(source, admin, operator):
    source.replies["1"] = (Reply(status=403), {"amount": 9}, {"amount": 1})
    register(admin, source.tool())
    saved = contracts.create(operator, Contract.parse(contract(1)))
    old, new = worked(runs.start(operator, saved)), worked(runs.start(operator, saved))
    assert worked(runs.retry(operator, old.run)).verdict.tone == "clean"
    assert signed_in(operator).get("/").context["attention"] == [new.run]


def test_saving_a_tool_ends_a_pause_that_its_source_asked_for(source, admin, operator):
    source.replies["1"] = (Reply(status=503, headers={"Retry-After": "3600"}), {"amount": 1})
    registered = register(admin, source.tool())
    assert worked(start(operator, 1)).failed == 1
    assert "asked for a pause" in signed_in(admin).get("/tools/accounts/").text
    tools.edit(admin, registered, Tool.parse(source.tool()))
    assert worked(start(operator, 1)).not_matched == 1


def test_an_edit_of_an_outdated_version_is_refused(source, admin, operator):
    registered, saved = (
        register(admin, source.tool()),
        contracts.create(operator, Contract.parse(contract())),
    )
    for client, url, key in [
        (signed_in(operator), f"/contracts/{saved.id}/edit/", "goal"),
        (signed_in(admin), f"/tools/{registered.name}/edit/", "description"),
    ]:
        form = fields_of(client.get(url))
        assert client.post(url, form | {key: "First"}).status_code == 302
        assert (
            "Version 2 was saved after you opened" in client.post(url, form | {key: "Second"}).text
        )


def test_what_was_accepted_can_be_opened_again(source, admin):
    register(admin, source.tool({"body": decode(b'{"a":' * 63 + b'"{id}"' + b"}" * 63)}))
    assert {
        signed_in(admin).get(url).status_code for url in ("/tools/", "/tools/accounts/edit/")
    } == {200}


@pytest.mark.parametrize("left", ["queries.every.url", "token_url", "url"])
def test_a_new_secret_does_not_go_to_a_host_that_the_tool_is_leaving(source, admin, left):
    def tool(host, secret, **hosts):
        def at(key):
            return hosts.get(key, host)

        login = {"auth": "oauth2", "client_id": "scans", "token_url": at("token_url") + "/token"}
        config = {
            "url": at("url") + "/{id}",
            "queries": {"every": {"url": at("queries.every.url") + "/every"}},
        }
        return Tool.parse(source.tool(config | login, secrets={"client_secret": secret}))

    old, new = source.url, source.url.replace("127.0.0.1", "127.0.0.2")
    registered = tools.register(admin, tool(old, "the old secret"))
    with pytest.raises(Refusal, match="the new secrets would go there too") as refused:
        tools.edit(admin, registered, tool(new, "the new secret", **{left: old}))
    assert refused.value.problems[0].key == f"config.{left}"
    assert tools.edit(admin, registered, tool(new, "the new secret")).current.number == 2
    # A tool can still be spread over two hosts, and have its secret changed.
    tools.edit(admin, registered, tool(old, "the new secret", **{left: new}))
    tools.edit(admin, registered, tool(old, "a third secret", **{left: new}))
    third = source.url.replace("127.0.0.1", "127.0.0.3")
    with pytest.raises(Refusal, match="the new secrets would go there too"):
        tools.edit(admin, registered, tool(third, "a fourth secret", **{left: new}))


def test_the_form_asks_before_a_first_secret_goes_to_an_address_that_stayed(source, admin):
    register(admin, source.tool({"queries": {"every": {"url": source.url + "/every"}}}))
    client, url = signed_in(admin), "/tools/accounts/edit/"
    moved = {"config.url": source.url.replace("127.0.0.1", "127.0.0.2") + "/{id}"}
    typed = (
        fields_of(client.get(url))
        | moved
        | {"config.auth": "bearer", "secrets.token": "the new token"}
    )
    assert 'name="shares_secrets"' not in client.get(url).text
    for button in ({"fetch": ""}, {}):
        assert 'name="shares_secrets"' in client.post(url, typed | button).text
    assert (source.calls, ToolVersion.objects.count()) == ([], 1)
    assert client.post(url, typed | {"shares_secrets": "on"}).status_code == 302
