"""A list page must make as many queries for several rows as it does for one."""

import io
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from scanloop.contracts.contract import Contract
from scanloop.files.opening import Source
from scans import contracts, named_sets, runs
from scans.findings import risks
from scans.work.claims import claim
from tests.support.queries import AS_PAGE_AND_EXPORT, assert_flat, fetch
from tests.support.scanning import contract, register, start, worked
from tests.support.servers import signed_in
from tests.support.sources import Reply


@pytest.fixture
def tool(source, admin):
    return register(admin, source.tool())


def save(operator, *arguments, **changes):
    return contracts.create(operator, Contract.parse(contract(*arguments, **changes)))


@AS_PAGE_AND_EXPORT
def test_tools(source, admin, query):
    def add_tool(number):
        register(admin, source.tool() | {"name": f"accounts_{number}"})

    assert_flat(admin, reverse("tools") + query, add_tool)


@AS_PAGE_AND_EXPORT
def test_contracts(tool, operator, query):
    def add_contract(number):
        worked(runs.start(operator, save(operator, name=f"Contract {number}")))

    assert_flat(operator, reverse("contracts") + query, add_contract)


def test_a_list_shows_the_newest_version_of_each_row(tool, operator):
    save(operator, name="Untouched", goal="Never edited")
    saved = save(operator, goal="The old goal")
    contracts.edit(operator, saved, Contract.parse(contract(goal="The new goal")))
    page, _ = fetch(signed_in(operator), reverse("contracts"))
    assert b"Never edited" in page
    assert b"The new goal" in page
    assert b"The old goal" not in page


@AS_PAGE_AND_EXPORT
def test_id_sets(operator, query):
    def add_set(number):
        named_sets.create(operator, f"Set {number}", Source(io.BytesIO(b"id\n1\n2\n"), ""), "id")

    assert_flat(operator, reverse("id_sets") + query, add_set)


@AS_PAGE_AND_EXPORT
def test_runs_that_have_ended(tool, operator, query):
    assert_flat(operator, reverse("runs") + query, lambda _: worked(start(operator)))


def test_runs_that_are_under_way(tool, operator):
    assert_flat(operator, reverse("runs"), lambda _: claim(start(operator).pk))


def test_the_runs_and_versions_of_a_contract(tool, operator):
    saved = save(operator)

    def add_version_and_run(number):
        edited = contracts.edit(operator, saved, Contract.parse(contract(20 + number)))
        worked(runs.start(operator, edited))

    assert_flat(operator, saved.get_absolute_url(), add_version_and_run)


def test_the_contracts_of_a_tool(tool, operator):
    assert_flat(operator, tool.get_absolute_url(), lambda n: save(operator, name=f"Contract {n}"))


@pytest.mark.parametrize("query", ["", "&list_export=csv"])
def test_findings(tool, operator, query):
    saved = save(operator)
    worked(runs.start(operator, saved))
    keys = list(saved.findings.values_list("pk", flat=True))

    def dismiss(number):
        until = timezone.now() + timedelta(1)
        risks.accept(operator, saved.findings.filter(pk=keys[number]), "It is known.", until)

    url = reverse("findings", args=[saved.pk]) + "?list_state=dismissed" + query
    assert_flat(operator, url, dismiss)


def test_the_items_of_a_receipt(tool, source, operator):
    client = signed_in(operator)
    source.replies |= {item_id: Reply(status=403) for item_id in ("1", "3", "5")}
    one_in_each_section = ["1", "2", "7", "8"]
    _, few = fetch(client, worked(start(operator, one_in_each_section)).get_absolute_url())
    _, many = fetch(client, worked(start(operator, 20)).get_absolute_url())
    assert len(many) == len(few), "\n".join(many)
