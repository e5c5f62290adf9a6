import json
import sys

import psutil
import pytest

from scanloop.errors import Refusal
from scanloop.net.commands import Command
from scanloop.net.guard import Guard
from tests.support import mcp_server
from tests.support.files import AMOUNT, saved, tool_of
from tests.support.mcp_server import BROKEN, CHANGES, DIES, MISSING
from tests.support.peers import listening
from tests.support.scanning import outcomes, scan
from tests.support.sources import Reply

LOCAL = Guard(
    unrestricted=True,
    commands={"accounts": Command(command=sys.executable, args=[mcp_server.__file__])},
)


def accounts(tool="get_account", arguments=None, **config):
    return tool_of("mcp", [AMOUNT], tool=tool, arguments=arguments or {"number": "{id}"}, **config)


@pytest.fixture(scope="module")
def url():
    with listening("tests.support.mcp_server", "{port}") as address:
        yield address + "/mcp"


def test_the_reference_filesystem_server(node_modules, tmp_path):
    for name, size in {"small.txt": 3, "large one.txt": 300}.items():
        saved(tmp_path, "x" * size, name)
    guard = Guard(
        commands={
            "files": Command(
                command=str(node_modules / ".bin/mcp-server-filesystem"), args=[str(tmp_path)]
            )
        }
    )
    config = {
        "server": "files",
        "arguments": {"path": f"{tmp_path}/{{id}}"},
        "not_found_pattern": "ENOENT",
    }
    info = tool_of(
        "mcp", [AMOUNT], tool="get_file_info", pattern=r"size: (?P<amount>\d+)", **config
    )
    done = scan(info, ["small.txt", "large one.txt", "gone", "../outside"], guard=guard)
    assert list(outcomes(done).values()) == ["not_matched", "matched", "not_found", "bad_id"]
    text = tool_of("mcp", [{"name": "text", "type": "text"}], tool="read_text_file", **config)
    assert outcomes(scan(text, ["small.txt"], "text = 'xxx'", guard=guard)) == {
        "small.txt": "matched"
    }
    writing = tool_of("mcp", [AMOUNT], tool="create_directory", **config)
    assert "does not only read" in scan(writing, ["new"], guard=guard).findings.notes[0]
    assert not (tmp_path / "new").exists()
    assert not [
        child for child in psutil.Process().children() if "mcp-server" in " ".join(child.cmdline())
    ]


def test_over_http_with_arguments_of_the_tools_own_types(url):
    tool = accounts(
        url=url, arguments={"number": "{id}", "doubled": "true"}, not_found_pattern="No such"
    )
    done = scan(tool, [3, 4, MISSING, BROKEN, "007"])
    assert list(outcomes(done).values()) == [
        "not_matched",
        "matched",
        "not_found",
        "source_error",
        "bad_id",
    ]
    assert json.loads(scan(accounts("get_exact", url=url), 1).items[0].values) == {
        "amount": "0.10000000000000000001"
    }


def test_a_change_of_definition_stops_the_scan_before_its_result_is_judged():
    done = scan(
        accounts(server="accounts") | {"limits": {"concurrency": 1}}, [8, CHANGES, 9], guard=LOCAL
    )
    assert list(outcomes(done).values()) == ["matched", "not_scanned", "not_scanned"]
    assert (
        done.findings.stop_reason,
        "has changed its tool get_account" in done.findings.notes[0],
    ) == ("error", True)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"pin": "sha256:" + "0" * 64}, "has changed"),
        ({"tool": "get_acount"}, "Did you mean get_account?"),
    ],
)
def test_another_tool_than_the_pinned_one_is_not_called(config, cause, url):
    done = scan(accounts(url=url, **config), [CHANGES])
    assert (done.findings.counts.not_scanned, cause in done.findings.notes[0]) == (1, True)


def test_a_server_that_dies_is_started_again():
    done = scan(
        accounts(server="accounts") | {"limits": {"concurrency": 1}}, [DIES, 9], guard=LOCAL
    )
    assert list(outcomes(done).values()) == ["unreachable", "matched"]


def test_it_goes_through_the_guard_and_signs_in(url, source):
    assert outcomes(scan(accounts(url=url), 1, guard=Guard())) == {"1": "unreachable"}
    assert "names no server sh" in scan(accounts(server="sh"), 1).items[0].reason
    source.default = lambda call: Reply(status=401)
    locked = accounts(url=source.url + "/mcp", auth="bearer") | {
        "secrets": {"token": "a sample token"}
    }
    assert outcomes(scan(locked, 1)) == {"1": "denied"}
    assert source.calls[0].headers["Authorization"] == "Bearer a sample token"
    source.default = lambda call: Reply(status=404)
    assert outcomes(scan(locked, 1, not_found="no_match")) == {"1": "unreachable"}


@pytest.mark.parametrize("text", ["Rate limit exceeded", '[{"amount": 9}]', ""])
def test_a_result_that_is_no_record_fails_even_an_optional_field(text):
    tool = accounts(server="accounts") | {"fields": [AMOUNT | {"optional": True}]}
    with pytest.raises(Refusal, match="gives failed"):
        scan(
            tool,
            1,
            "amount is not null",
            examples=[{"name": "x", "response": text, "expect": "not_matched"}],
        )


def test_an_error_inside_a_successful_result_is_a_failure(url):
    tool = accounts("get_refusal", url=url) | {"fields": [AMOUNT | {"optional": True}]}
    assert outcomes(scan(tool, 1, "coalesce(amount, 0) > 7")) == {"1": "source_error"}
