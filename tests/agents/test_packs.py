import pytest

from scans.findings import triage
from scans.models import PackRun
from tests.support.packs import pack_of, write
from tests.support.scanning import register
from tests.support.sources import Reply
from tests.support.talking import Agent

pytestmark = pytest.mark.usefixtures("workers")


@pytest.fixture
def agent(source, admin, operator):
    register(admin, source.tool())
    return Agent(operator)


def test_an_agent_finds_a_pack_runs_it_once_and_pages_from_the_worst(agent, operator, source):
    source.replies["12"] = Reply(status=403)
    clean = [write(operator, f"Clean {number}", 2) for number in range(12)]
    pack_of(operator, *clean, write(operator, "Large", 10), write(operator, "Broken", ["12"]))
    [found] = agent("find_resources", kind="packs", query="month")["packs"]
    result = agent("run_pack", pack_id=found["pack_id"], idempotency_key="one")
    assert (result["complete"], result["result"]) == (
        False,
        "12 clean, 1 with matches, 1 incomplete.",
    )
    assert result["warning"].startswith("INCOMPLETE")
    assert [row[0] for row in result["contracts"][:3]] == ["Broken", "Large", "Clean 0"]
    assert agent("get_receipt", receipt_id=result["contracts"][1][2])["matched"] == 3
    assert agent("run_pack", pack_id=found["pack_id"], idempotency_key="one") == result
    assert PackRun.objects.count() == 1
    [run] = agent("find_resources", kind="pack_runs")["pack_runs"]
    assert len(agent("get_receipt", receipt_id=run["receipt_id"], offset=10)["contracts"]) == 4


def test_findings_come_with_a_warning_until_each_contract_has_a_complete_run(agent, operator):
    saved = write(operator, "Large", 40)
    assert agent("get_findings")["warning"].startswith("INCOMPLETE: 1 of these")
    agent("run_scan", contract_id=str(saved.pk), idempotency_key="one")
    triage.assign(operator, saved.findings.filter(item_id="9"), operator.person)
    every = agent("get_findings")
    assert ("warning" in every, every["showing"][:30]) == (False, "Showing 20 of 33 open findings")
    [row] = agent("get_findings", assignee="operator")["source_data"]["findings"]
    assert (row[1], row[4]) == ("9", "operator")
