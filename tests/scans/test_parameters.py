from datetime import timedelta

import pytest

from scanloop.contracts.contract import Contract
from scans import contracts, runs
from scans.models import Run
from tests.support.pages import fields_of, text_of
from tests.support.scanning import contract, register, worked
from tests.support.scheduling import due_at, proven, tick
from tests.support.servers import signed_in

PARAMETERS = [
    {"name": "least", "type": "number", "description": "The smallest amount."},
    {"name": "since", "type": "date", "default": "2020-01-01"},
]


@pytest.fixture
def saved(source, admin, operator):
    register(admin, source.tool())
    written = contract(rule="amount > param.least", parameters=PARAMETERS)
    return proven(operator, contracts.create(operator, Contract.parse(written)))


@pytest.fixture
def client(operator):
    return signed_in(operator)


def test_run_asks_for_each_value_and_remembers_the_last(saved, client):
    asked = client.post(f"/contracts/{saved.pk}/run/", {"reviewed": "1"}, follow=True)
    url = asked.request["PATH_INFO"]
    assert 'type="date"' in asked.text
    assert "The smallest amount." in text_of(asked)
    form = fields_of(asked)
    assert (form["parameters.least"], form["parameters.since"]) == ("", "2020-01-01")

    for value, words in (("", "has no default"), ("lots", "least")):
        refused = client.post(url, form | {"parameters.least": value})
        assert words in refused.context["form"].errors["parameters.least"][0]
    assert not Run.objects.exists()

    client.post(url, form | {"parameters.least": "8.50"})
    receipt = worked(Run.objects.get())
    assert (receipt.matched, receipt.parameters) == (2, {"least": "8.5", "since": "2020-01-01"})
    assert "least = 8.5" in text_of(client.get(receipt.get_absolute_url()))
    assert fields_of(client.get(url))["parameters.least"] == "8.5"


def test_findings_belong_to_one_set_of_values(saved, operator, client):
    for least in (7, 9, "7.0"):
        worked(runs.start(operator, saved, parameters={"least": least}))
    states = sorted(saved.findings.values_list("item_id", "state"))
    assert states == [("10", "new"), ("10", "still"), ("8", "still"), ("9", "still")]
    page = client.get(f"/contracts/{saved.pk}/matches/")
    assert len(page.context["paged"].page) == 3
    [(_, link)] = page.context["other_values"]
    other = client.get(f"/contracts/{saved.pk}/matches/{link[link.index('?') :]}")
    assert [finding.item_id for finding, _ in other.context["findings"]] == ["10"]


def schedule(client, saved, **values):
    url = f"/contracts/{saved.pk}/schedule/"
    return client.post(url, fields_of(client.get(url)) | values)


def test_a_schedule_works_out_a_relative_date_for_each_due_time(saved, client):
    assert "parameters.least" in schedule(client, saved).context["form"].errors
    values = {"parameters.least": "8", "relative.since": "start of last month"}
    assert schedule(client, saved, **values).status_code == 302
    assert schedule(client, saved).status_code == 302  # Saved again, untouched.
    for days in (0, 40):
        done = tick(saved, due_at(saved) + timedelta(days=days))
        last_month = done.due_at.date().replace(day=1) - timedelta(days=1)
        expected = {"least": "8", "since": str(last_month.replace(day=1))}
        assert done.run.receipt.parameters == expected


def test_a_schedule_stops_when_its_contract_needs_another_value(saved, client, operator):
    schedule(client, saved, **{"parameters.least": "8"})
    more = [*PARAMETERS, {"name": "region", "type": "text"}]
    edited = saved.current.definition.definition() | {"parameters": more, "examples": []}
    proven(operator, contracts.edit(operator, saved, Contract.parse(edited)))
    assert tick(saved).run is None
    assert "region has no default" in text_of(client.get(f"/contracts/{saved.pk}/schedule/"))
