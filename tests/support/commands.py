"""The `scanledger` command, in processes of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request

import psutil

from tests.support.servers import open_url

PROGRAM = str(Path(sys.executable).with_name("scanledger"))
ROOT = Path(__file__).parents[2]


def environment(home, **more):
    ours = ("DATABASE_URL", "REDIS_URL", "SCANLEDGER_")
    others = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return others | {"SCANLEDGER_HOME": str(home), **more}


def command(home, *words, given="", **settings):
    options = {
        "env": environment(home, **settings),
        "input": given,
        "capture_output": True,
        "text": True,
    }
    return subprocess.run([PROGRAM, *map(str, words)], **options)


@contextmanager
def started(home, *words, program=PROGRAM, **options):
    """Gives the process, all that it started, and what it printed."""
    options = {"env": environment(home), "stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([program, *map(str, words)], **options) as process:
        try:
            greeting = ""
            while "Ctrl-C" not in greeting:
                line = process.stdout.readline()
                assert line, greeting
                greeting += line
            yield process, psutil.Process(process.pid).children(recursive=True), greeting
        finally:
            process.terminate()


def call(port, token, path, body=None):
    request = Request(f"http://127.0.0.1:{port}/api/v1{path}", body and json.dumps(body).encode())
    request.add_header("Authorization", f"Bearer {token}")
    return json.load(open_url(request))
