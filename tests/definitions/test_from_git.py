"""Thirty contracts, with real commands against a real server and its workers."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from junitparser import Error, Failure, JUnitXml

from receipts.models import LedgerEntry
from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from scans.findings import risks
from scans.models import ContractVersion, PackVersion, SavedContract, ToolVersion
from tests.definitions.conftest import over, save
from tests.support.commands import command
from tests.support.sources import Reply

pytestmark = pytest.mark.usefixtures("workers")


def versions():
    return sum(model.objects.count() for model in (ToolVersion, ContractVersion, PackVersion))


def test_thirty_contracts_from_a_folder_to_junit(web, deployer, source, tmp_path):
    token = tokens.issue(COMMAND, deployer.person, "CI")

    def scanledger(*words):
        return command(tmp_path / "home", *words, SCANLEDGER_URL=web, SCANLEDGER_TOKEN=token)

    folder = tmp_path / "checks"
    save(folder / "tool.yaml", tool=source.tool())
    limits = range(7, 36)
    for limit in limits:
        save(folder / f"over-{limit}.yaml", contract=over(limit))
    source.replies["11"] = Reply(status=403)
    save(folder / "wide.yaml", contract=over(50, "Wide <& \x1b", ids=11))
    names = [*(f"Over {limit}" for limit in limits), "Wide <& \x1b"]
    pack = {"name": "Month end", "contracts": names, "schedule": {"cron": "0 7 1 1 *"}}
    save(folder / "pack.yaml", pack=pack)

    assert scanledger("check", folder).returncode == 0
    assert scanledger("apply", folder).stdout.endswith("Applied: 32 created.\n")
    entries = LedgerEntry.objects.count()
    assert scanledger("apply", folder).stdout == "Applied: 32 unchanged.\n"
    assert (versions(), LedgerEntry.objects.count()) == (32, entries)

    save(folder / "over-20.yaml", contract=over(20, severity="high"))
    assert "+severity: high" in scanledger("apply", folder).stdout
    assert versions() == 33

    save(folder / "over-21.yaml", contract=over(21, severity="low"))
    broken = save(folder / "over-30.yaml", contract=over(30) | {"rule": "amout > 30"})
    line = broken.read_text().splitlines().index("  rule: amout > 30") + 1
    refused = scanledger("apply", folder)
    assert (refused.returncode, refused.stdout, versions()) == (2, "", 33)
    assert refused.stderr.startswith(f"{broken}:{line}: contract.rule: ")

    assert scanledger("export", tmp_path / "out").returncode == 0
    entries = LedgerEntry.objects.count()
    assert scanledger("apply", tmp_path / "out").stdout == "Applied: 32 unchanged.\n"
    assert (versions(), LedgerEntry.objects.count()) == (33, entries)

    files = {flag: tmp_path / flag for flag in ("junit", "report", "bundle")}
    flags = [word for flag, path in files.items() for word in (f"--{flag}", path)]
    done = scanledger("run", "Month end", *flags)
    assert done.returncode == 3, done.stderr
    assert json.loads(done.stdout)["summary"] == "26 clean, 3 with matches, 1 incomplete"
    [suite] = JUnitXml.fromfile(str(files["junit"]))
    assert (suite.name, suite.tests, suite.failures, suite.errors) == ("Month end", 30, 3, 1)
    results = {case.name: type(case.result[0]) for case in suite if case.result}
    assert results == dict.fromkeys(names[:3], Failure) | {"Wide <& \ufffd": Error}
    assert "26 clean, 3 with matches, 1 incomplete" in files["report"].read_text()
    assert scanledger("verify", files["bundle"]).returncode == 0


def test_the_exit_status_of_run(cli, deployer, source, tmp_path):
    limit = {"parameters": [{"name": "limit", "type": "number", "default": 8}], "examples": []}
    large = over(0, "Large", **limit) | {"rule": "amount > param.limit"}
    pack = {"name": "All", "contracts": ["Large"]}
    cli("apply", save(tmp_path / "a.yaml", tool=source.tool(), contract=large, pack=pack))

    def statuses(*flags):
        return [cli("run", name, *flags)[0] for name in ("Large", "All")]

    def accept(item_id):
        found = SavedContract.objects.get().findings.filter(item_id=item_id)
        risks.accept(deployer, found, "Known.", datetime.now(UTC) + timedelta(1))

    assert statuses("--param", "limit=10") == [0, 0]
    assert statuses("--param", "limt=10") == [2, 2]
    assert statuses() == [1, 1]
    accept("9")
    assert statuses("--accept-dismissed") == [1, 1]
    accept("10")
    assert (statuses("--accept-dismissed"), statuses()) == ([0, 0], [1, 1])
    source.replies["1"] = Reply(status=403)
    assert statuses("--accept-dismissed") == [3, 3]
    source.replies = {"10": {"name": "Ten", "amount": 99}}  # Other values than were accepted.
    assert statuses("--accept-dismissed") == [1, 1]
    assert cli("run", "Larg") == (
        2,
        "No contract or pack in use is called Larg. Did you mean Large?\n",
    )


def test_a_token_follows_no_redirect(cli, source, monkeypatch):
    source.default = lambda call: Reply(status=302, headers={"Location": f"{source.url}/else"})
    monkeypatch.setenv("SCANLEDGER_URL", source.url)
    status, said = cli("run", "Large")
    assert (status, "answered 302" in said, len(source.calls)) == (2, True, 1)
