"""Tools and contracts change only by getting a new version."""

import pytest
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError

from receipts.actors import Conflict
from receipts.models import LedgerEntry
from scanloop.contract import Contract
from scanloop.errors import Refusal
from scanloop.tool import Tool
from scans import contracts, runs, tools, trials
from scans.models import ContractVersion, RegisteredTool, ToolVersion
from tests.support.scanning import contract, counts, register, start, worked
from tests.support.sources import Reply, Source

KEYED = {"headers": {"X-Api-Key": "{secret.key}"}}


def test_a_run_keeps_the_versions_that_it_started_with(source, admin, operator):
    registered = register(admin, source.tool())
    saved = contracts.create(operator, Contract.parse(contract()))
    run = runs.start(operator, saved)
    edited = contracts.edit(operator, saved, Contract.parse(contract(rule="amount > 0")))
    tools.edit(admin, registered, Tool.parse(source.tool({"url": source.url + "/new/{id}"})))
    assert (worked(run).matched, source.calls[-1].path[:5]) == (3, "/acco")
    assert (worked(runs.start(operator, edited)).matched, source.calls[-1].path[:5]) == (10, "/new/")
    for model in (ToolVersion, ContractVersion):
        assert model.objects.count() == 2
        with pytest.raises(DatabaseError):
            model.objects.update(json="{}")


def test_a_secret_is_stored_encrypted_and_rotates_without_a_version(source, admin, operator):
    registered = register(admin, source.tool(KEYED, secrets={"key": "first-sample-key"}))
    registered = tools.edit(admin, registered, Tool.parse(source.tool(KEYED, secrets={"key": "second-sample-key"})))
    assert registered.current.number == 1
    tools.edit(admin, registered, Tool.parse(source.tool(KEYED, description="Keeps its secret.")))
    receipt = worked(start(operator, 1))
    assert source.calls[0].headers["X-Api-Key"] == "second-sample-key"
    everything = [list(model.objects.values()) for model in (RegisteredTool, ToolVersion, LedgerEntry)]
    assert "sample-key" not in f"{everything}{receipt.tool_json}"


def test_a_secret_never_goes_to_a_host_that_it_was_not_entered_for(source, admin, operator):
    registered = register(admin, source.tool(KEYED, secrets={"key": "first-sample-key"}))
    run = start(operator, 1)
    with Source() as other:
        with pytest.raises(Refusal, match="Changing the host clears the secrets"):
            tools.edit(admin, registered, Tool.parse(other.tool(KEYED)))
        tools.edit(admin, registered, Tool.parse(other.tool(KEYED, secrets={"key": "second-sample-key"})))
        assert (worked(run).stop_reason, source.calls, other.calls) == ("error", [], [])


def test_a_tool_outside_the_guard_is_refused(source, admin):
    with pytest.raises(Refusal, match="SCANLEDGER_ALLOWED_NETWORKS"):
        register(admin, source.tool({"url": "http://192.0.2.1/{id}"}))
    with pytest.raises(Refusal, match="SCANLEDGER_FILE_ROOTS"):
        register(
            admin,
            source.tool() | {"kind": "sql", "config": {"url": "sqlite:////x", "query": "select 1", "id_column": "id"}},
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
    whole = worked(start(operator, {"receipt": earlier, "outcomes": ["matched", "failed"]}, "amount < 0"))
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
