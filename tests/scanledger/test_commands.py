"""The command line, in processes of its own."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection

import psutil
import pytest

from scanledger.local.processes import free_port
from tests.support.auditing import unzipped, zip_up
from tests.support.commands import PROGRAM, call, command, started
from tests.support.files import AMOUNT, saved, tool_of, workbook
from tests.support.scanning import contract
from tests.support.servers import eventually, open_url, reachable_folder


@pytest.fixture
def scan(source, tmp_path):
    def scan(written, *flags, encoding="utf-8"):
        (tmp_path / "tool.json").write_text(json.dumps(source.tool()))
        (tmp_path / "contract.json").write_text(json.dumps(written), encoding)
        return command(
            tmp_path, "scan", tmp_path / "contract.json", "--tool", tmp_path / "tool.json", *flags
        )

    return scan


@pytest.mark.parametrize(
    ("ids", "status"), [(["1"], 0), (["1", "9"], 1), ([], 2), (["9", "gone"], 3)]
)
def test_the_exit_status_of_a_scan(scan, ids, status):
    assert scan(contract(ids)).returncode == status


def test_a_damaged_workbook_puts_nothing_before_the_receipt(tmp_path):
    parts = unzipped(workbook(S=[["id", "amount"], ["1", 9]]))
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(
        b'"Normal" xfId="0"', b'"Normal" xfId="9"'
    )
    tool = tool_of(
        "table", [AMOUNT], path=str(zip_up(tmp_path / "book.xlsx", parts)), id_column="id"
    )
    files = [saved(tmp_path, json.dumps(one), one["name"]) for one in (contract(["1"]), tool)]
    assert (
        json.loads(command(tmp_path, "scan", files[0], "--tool", files[1]).stdout)["matched"] == 1
    )


def test_a_scan_prints_the_whole_receipt_and_a_refusal_leaves_the_items_file_alone(scan, tmp_path):
    items = tmp_path / "items.jsonl"
    receipt = json.loads(
        scan(
            contract(40), "--items", items, "--as-of", "2026-03-02T09:00Z", encoding="utf-16"
        ).stdout
    )
    assert (len(receipt["matches"]), receipt["as_of"]) == (33, "2026-03-02T09:00:00Z")
    refused = scan(contract(rule="amount >"), "--items", items)
    assert (refused.stdout, refused.stderr) == (
        "",
        "rule: At column 9: the rule ends too soon. Add a field or a value.\n",
    )
    assert [json.loads(line)["item_id"] for line in items.read_text().splitlines()] == [
        str(n) for n in range(1, 41)
    ]


def alive(family):
    found = []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            found += (
                [process]
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
                else []
            )
    return found


@pytest.mark.slow
def test_the_demo_runs_recovers_from_a_kill_and_leaves_nothing_behind():
    with reachable_folder() as home:
        port = free_port()
        with started(home, "demo", "--port", port) as (process, orphans, greeting):
            assert f"http://127.0.0.1:{port}" in greeting
            assert re.findall(r"^  (\w+) +\w{12}$", greeting, re.MULTILINE) == [
                "admin",
                "operator",
                "reviewer",
                "reviewer2",
                "auditor",
            ]
            token = command(home / "demo", "token", "operator").stdout.strip()
            overdue = next(
                one for one in call(port, token, "/contracts") if one["name"] == "Overdue accounts"
            )
            run = call(port, token, "/runs", {"contract_id": overdue["id"]})
            receipt = call(port, token, f"/runs/{run['id']}?wait=60")["receipt"]
            assert (receipt["requested"], receipt["matched"], receipt["borderline"]) == (40, 4, 1)
            assert [failure["code"] for failure in receipt["failures"]] == [
                "missing_field",
                "malformed",
                "timeout",
            ]
            assert [action["name"] for action in call(port, token, "/actions")] == [
                "close_account",
                "mail_owner",
                "open_ticket",
                "send_reminder",
                "suspend_account",
            ]
            receiver = re.search(r"can be seen at (\S+)", greeting)[1]
            eventually(lambda: b"1 request waits for your review" in open_url(receiver).read())
            assert "already running" in command(home, "demo", "--port", free_port()).stderr
            process.kill()
        assert alive(orphans)

        with started(home, "demo", "--port", port) as (process, family, again):
            assert (again, alive(orphans)) == (greeting, [])
            assert call(port, token, f"/receipts/{receipt['id']}") == receipt
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        eventually(lambda: not alive(family), 2)


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command(tmp_path, "up", "--port", port)
    assert done.returncode == 2
    assert (
        f"Port {port} cannot be used: Address already in use. Choose another with --port."
        in done.stderr
    )


def test_users_and_tokens_on_given_servers(site, web):
    def run(*words, given=""):
        return subprocess.run([PROGRAM, *words], input=given, capture_output=True, text=True)

    assert (
        "too common"
        in run("user", "sample", "--role", "auditor", "--password-stdin", given="password\n").stderr
    )
    assert "no user 'sample'" in run("token", "sample").stderr
    assert run("user", "sample", "--role", "auditor").returncode == 0
    assert (
        call(web.rpartition(":")[2], run("token", "sample").stdout.removesuffix("\n"), "/tools")
        == []
    )
    assert "no issues" in run("manage", "check").stdout


def test_a_body_past_the_limit_is_refused_before_it_is_sent(web):
    connection = HTTPConnection(web.removeprefix("http://"))
    connection.request("POST", "/api/v1/runs", headers={"Content-Length": str(300 * 2**20)})
    reply = connection.getresponse()
    assert (reply.status, "200 MB" in json.load(reply)["detail"]) == (413, True)


def test_readers_can_be_used_from_threads_that_come_and_go():
    script = """
import django, threading
django.setup()
finished = []
def parse():
    from scanloop.net.web import origin_of
    for length in range(50):
        origin_of("https://api.example/" + "x" * length)
    finished.append(True)
for _ in range(500):
    thread = threading.Thread(target=parse)
    thread.start()
    thread.join()
assert len(finished) == 500
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
