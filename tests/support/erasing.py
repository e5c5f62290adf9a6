"""Short ways to erase, and to look for what should be gone."""

import base64
import os
import re
import subprocess
from contextlib import suppress

import psycopg
import pytest
from django.db.models.functions import Now

from receipts import items
from receipts.models import Receipt
from scanledger.erasure import requesting, worker
from scanledger.erasure.models import Erasure, Sweeper, Task
from scanledger.erasure.wanted import Wanted
from scanledger.local import programs
from scanloop.contracts.tool import Tool
from scanloop.records.outcomes import item_document
from scans import tools
from scans.models import RegisteredTool
from tests.support import snapshots

WHOLE = {"fields": ["name", "amount"]}
NON_MATCHES = [str(number) for number in range(1, 8)]


def swept():
    """Takes the erasing worker's turns in this process, without waiting out their pauses."""
    Task.objects.exclude(due_at=None).update(due_at=Now())
    Erasure.objects.exclude(due_at=None).update(due_at=Now())
    for _ in range(200):
        Sweeper.objects.update(due_at=Now())
        if not worker.take_turn():
            return
    raise AssertionError("The erasing did not end.")


def ask(admin, reason="They asked.", **wanted):
    return requesting.ask(admin, Wanted.parse(wanted), reason)


@pytest.fixture
def erase(admin, reviewer):
    def erase(**wanted):
        erasure = ask(admin, **wanted)
        requesting.approve(reviewer, erasure)
        swept()
        return Erasure.objects.get(pk=erasure.pk)

    return erase


def kept(erasure):
    """Each kind of place that was kept, with why."""
    tasks = erasure.tasks.exclude(state="erased")
    return {(task.place.kind, task.why_kept) for task in tasks}


def keep_days(admin, name="accounts", **days):
    registered = RegisteredTool.objects.get(name=name)
    definition = registered.current.definition.definition() | {"keep_days": days}
    return tools.edit(admin, registered, Tool.parse(definition))


def fresh(receipt):
    return Receipt.with_sides.get(pk=receipt.pk)


def documents(receipt):
    return [item_document(receipt.tool_name, item) for item in items.every(receipt)]


def erased_ids(receipt):
    return [one["item_id"] for one in documents(receipt) if one.get("erased")]


def dump(url=None):
    """A full pg_dump, but for the copies that the tests themselves keep of other tests' rows."""
    url = url or os.environ["DATABASE_URL"]
    with psycopg.connect(url) as database:
        program = programs.find_client("pg_dump", database.info.server_version // 10_000)
    words = [program, f"--exclude-schema={snapshots.PREFIX}*", url]
    return with_decoded(subprocess.check_output(words))


def with_decoded(text):
    """With all that it has in hex or Base64 decoded after it."""
    decoded = [bytes.fromhex(one.decode()) for one in re.findall(rb"\\x((?:[0-9a-f]{2})+)", text)]
    for one in re.findall(rb'"payload\\*":\\*"([A-Za-z0-9+/=]+)', text):
        decoded.append(base64.b64decode(one))
    return b"\n".join([text, *decoded])


def lines_with(word, content):
    """What stands around each time that it occurs, in any letter case."""
    found = re.finditer(re.escape(word.encode()), content, re.IGNORECASE)
    return [content[max(0, one.start() - 150) : one.end() + 40] for one in found]


def files_with(word, folder):
    found = []
    for path in folder.rglob("*"):
        with suppress(OSError):  # It may have gone meanwhile, or be a folder or a socket.
            if word.encode() in path.read_bytes():
                found.append(path)
    return found
