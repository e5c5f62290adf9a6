"""The manual's links lead somewhere, and its commands and examples work."""

import json
import os
import re
import shlex
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from approvals.action import Action
from scanledger import cli
from scanledger.accounts import tokens
from scanledger.definitions.documents import PackInFile
from scanloop import limits
from scanloop.contracts.contract import Contract, Limits
from scanloop.contracts.plan import Plan
from scanloop.contracts.tool import Tool
from scanloop.records.fields import Field
from scanloop.rules import Vocabulary
from scanloop.rules.rule import Rule
from scans import contracts
from tests.support.commands import PROGRAM
from tests.support.relating import relate, table
from tests.support.scanning import contract, outcomes, register

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
DEV_ONLY_COMMANDS = {"test", "lint", "bench"}
SHOWN_SITE = "http://127.0.0.1:8000"
API = DOCS / "reference/api.md"
MONITORING = DOCS / "reference/monitoring.md"


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def blocks(language, *pages):
    """The text of each fenced block in that language."""
    fenced = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in pages for block in fenced.findall(page.read_text())]


def first_json(page):
    return json.loads(blocks("json", DOCS / page)[0])


def command_lines(*pages):
    """The arguments of each `scanledger` command in a shell block."""
    shell = "".join(blocks("sh", *pages)).replace("\\\n", "")
    found = re.findall(r"(?:\bscanledger|\./dev) ([^\n#<>)]+)", shell)
    return [line.strip() for line in found if line.split()[0] not in DEV_ONLY_COMMANDS]


def table_rows(page):
    """The second cell of each row, by the first."""
    return dict(re.findall(r"^\| (.+?) \| (.+?) \|", (DOCS / page).read_text(), re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = [
        (to, anchor)
        for to, anchor in links(page)
        if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {to for to, _ in links(PAGES[0])}


def test_every_path_in_the_repository_exists():
    text = "".join(page.read_text() for page in PAGES)
    paths = re.findall(r"[` ]((?:src|tests|benchmarks)/[\w/.]*\w)", text)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("line", command_lines(*PAGES))
def test_every_command_line_is_accepted(line):
    words = shlex.split(line)
    if words[0] == "manage":
        words = words[:1]  # The rest is for Django.
    assert cli._parser().parse_args(words).command == words[0]


def test_the_reference_has_every_command_and_option(capsys):
    def usage(*words):
        with pytest.raises(SystemExit):
            cli.main([*words, "--help"])
        return capsys.readouterr().out

    page = (DOCS / "reference/commands.md").read_text()
    commands = set(re.findall(r"^    (\w+) ", usage(), re.MULTILINE))
    assert "scan" in commands
    assert [name for name in commands if not re.search(f"`{name}[ `]", page)] == []

    usages = "".join(usage(name) for name in commands - {"manage"})
    option = re.compile(r"--[a-z][a-z-]+")
    assert set(option.findall(page)) == set(option.findall(usages))


def test_every_json_example_parses():
    examples = blocks("json", *PAGES)
    examples += "".join(blocks("jsonl", *PAGES)).splitlines()
    assert examples
    for example in examples:
        json.loads(example)


def test_the_example_contract_fits_the_example_tool():
    tool = Tool.parse(first_json("reference/tools.md"))
    contract = Contract.parse(first_json("reference/contracts.md"))
    assert contract.tool == tool.name
    Plan(tool, contract, datetime.now(UTC))


def test_the_example_with_related_lists_runs(tmp_path):
    example = first_json("reference/related.md")
    users = "id,login,full_name,created,active\n"
    users += (
        "u1,A@example.com,Sample One,2025-01-01,yes\nu2,a@example.com,sample one,2025-02-01,yes\n"
    )
    types = {"login": "text", "full_name": "text", "created": "date", "active": "boolean"}
    ours = table(tmp_path, example["tool"], users, **types)
    theirs = table(tmp_path, "hr_get_person", "id,email\n1,a@example.com\n", email="text")
    done = relate(ours, example["rule"], example["related"], theirs)
    assert outcomes(done) == {"u1": "not_matched", "u2": "matched"}


def test_the_example_action_is_accepted():
    example = first_json("reference/approvals.md")
    example["secrets"]["signing_key"] = "whsec_" + "A" * 32
    Action.parse(example).check()


@pytest.mark.parametrize("rule", blocks("sql", *PAGES))
def test_every_rule_is_accepted(rule):
    invoice = [{"name": "due", "type": "date"}, {"name": "paid", "type": "date", "nullable": True}]
    account = [
        {"name": "status", "type": "text"},
        {"name": "balance", "type": "number", "nullable": True},
        {"name": "invoices", "type": "list", "fields": invoice},
    ]
    Rule(rule, Vocabulary([Field.parse(field) for field in account]))


def test_the_stated_limits_and_defaults_are_those_of_the_code():
    expected = {
        "IDs in a set": f"{limits.MAX_IDS:,}",
        "Characters in an ID": f"{limits.MAX_ID_LENGTH:,}",
        "One record, once decompressed": f"{limits.MAX_RECORD_BYTES // 2**20} MB",
        "Levels of nesting, in a record or a rule": f"{limits.MAX_NESTING:,}",
        "Characters in a rule": f"{limits.MAX_RULE_LENGTH:,}",
        "Related lists in a contract": f"{limits.MAX_RELATED_LISTS:,}",
        "Records in one item's related list": f"{limits.MAX_RELATED_ELEMENTS:,}",
        "[Steps](rules.md#unknown) of a rule on one item": f"{limits.MAX_STEPS:,}",
        "A number's exponent": f"{limits.MAX_EXPONENT:,}",
    }
    for name, field in Limits.model_fields.items():
        expected[f"`{name}`"] = "none" if field.default is None else f"{field.default:,}"
    stated = table_rows("reference/contracts.md")
    assert {name: stated.get(name) for name in expected} == expected


def test_the_quickstarts_scan_gives_the_receipt_that_it_shows(tmp_path, monkeypatch, capfd):
    page = DOCS / "quickstart.md"
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", page.read_text(), re.DOTALL):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)

    status = cli.main(shlex.split(command_lines(page)[0]))

    receipt = json.loads(capfd.readouterr().out)
    shown = json.loads(blocks("json", page)[-1])
    assert status == 3
    assert {key: receipt[key] for key in shown} == shown
    assert [item["item_id"] for item in receipt["matches"]] == ["1001"]
    assert [item["item_id"] for item in receipt["failures"]] == ["1004"]


def curl_examples(page):
    return [block for block in blocks("sh", page) if "curl " in block]


@pytest.fixture
def shell(site, web, tmp_path):
    """Runs an example against the tests' web server, and gives what it printed."""
    (tmp_path / ".curlrc").write_text('fail\nsilent\nshow-error\nnoproxy = "*"\n')
    environment = os.environ | {
        "CURL_HOME": str(tmp_path),
        "PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}",
        "SCANLEDGER_HOME": str(tmp_path / "home"),
    }

    def run(example, **variables):
        assert example.count("curl ") == example.count(f"{SHOWN_SITE}/")
        done = subprocess.run(
            ["sh", "-euc", example.replace(SHOWN_SITE, web)],
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_no_curl_example_is_left_out_of_the_tests_below():
    assert {page for page in PAGES if curl_examples(page)} == {API, MONITORING}


def test_the_curl_examples_start_a_run_and_wait_for_its_receipt(
    shell, workers, source, admin, operator
):
    register(admin, source.tool())
    saved = contracts.create(operator, Contract.parse(contract()))
    token = tokens.issue(operator, operator.person, "For the manual")
    start, wait = curl_examples(API)

    started = json.loads(shell(start.replace("CONTRACT_ID", str(saved.pk)), TOKEN=token))
    run = json.loads(shell(wait.replace("RUN_ID", started["id"]), TOKEN=token))

    assert run["state"] == "done"
    assert run["receipt"]["matched"] == 3


def test_the_curl_example_scrapes_the_metrics_that_the_page_lists(shell):
    [example] = curl_examples(MONITORING)

    printed = shell(example)

    scraped = text_string_to_metric_families(printed[printed.index("# HELP") :])
    names = {family.name.removeprefix("scanledger_") for family in scraped}
    section = MONITORING.read_text().partition("## Metrics")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| `(\w+?)(?:_total)?` ", section, re.MULTILINE)
    assert names == set(listed)


def test_the_files_of_the_how_to_for_git_pass_check(tmp_path, capsys):
    page = (DOCS / "how-to/keep-checks-in-git.md").read_text()
    for name, text in re.findall(r"`checks/([\w.]+)`:\n\n```yaml\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    assert cli.main(["check", str(tmp_path)]) == 0
    assert capsys.readouterr().out == "No fault in 3 definitions and 5 examples.\n"
    PackInFile.parse(first_json("reference/packs.md"))
