"""A command's exit status is the one that it chose."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.commands import PROGRAM, environment
from tests.support.files import saved
from tests.support.scanning import contract

# As a busy machine does now and then, this holds up the HTTP client's thread just after it has
# woken the event loop. The thread comes back while the interpreter would be being torn down.
_WITH_A_LATE_THREAD = """
import sys, threading, time
from asyncio.selector_events import BaseSelectorEventLoop as Loop
from scanledger import cli

class SlowTeardown:
    def __del__(self, sleep=time.sleep):
        sleep(1)

def wake_and_linger(loop, wake=Loop._write_to_self):
    wake(loop)
    if threading.current_thread() is not threading.main_thread():
        time.sleep(0.2)

Loop._write_to_self = wake_and_linger
sys.modules["slow_teardown"] = SlowTeardown()
sys.exit(cli.main())
"""
_AT_EXIT = """
import atexit, sys, threading
atexit.register(print, "handler")
threading.Timer(0.3, print, ["thread"]).start()
sys.exit(7)
"""


def scanning(source, folder, ids):
    tool_file = saved(folder, json.dumps(source.tool()), "tool.json")
    contract_file = saved(folder, json.dumps(contract(ids)), "contract.json")
    return ["scan", contract_file, "--tool", tool_file]


def buffered(home):
    return environment(home, PYTHONUNBUFFERED="")


@pytest.mark.parametrize(("item_id", "status"), [("1", 0), ("9", 1)])
def test_a_late_thread_of_the_http_client_changes_no_status(source, tmp_path, item_id, status):
    words = [sys.executable, "-c", _WITH_A_LATE_THREAD, *scanning(source, tmp_path, [item_id])]
    done = subprocess.run(words, capture_output=True, text=True, env=buffered(tmp_path))
    assert (done.returncode, done.stderr) == (status, "")
    assert json.loads(done.stdout)["requested"] == 1


def test_a_receipt_that_could_not_be_written_is_not_a_clean_scan(source, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [PROGRAM, *scanning(source, tmp_path, ["1"])]
    done = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE, env=buffered(tmp_path))
    os.close(writing)
    assert (done.returncode, b"Broken pipe" in done.stderr) == (3, True)


def test_threads_and_exit_handlers_finish_first(site):
    words = [PROGRAM, "manage", "shell", "--no-imports", "--command", _AT_EXIT]
    given = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run(words, capture_output=True, text=True, env=given)
    assert (done.returncode, done.stdout) == (7, "thread\nhandler\n")
