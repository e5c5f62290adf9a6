"""A delivery parses a file once, and still sees every change to it."""

import os
import uuid

import pytest

from approvals.delivery import worker
from scanloop.readers.table import TableReader
from scans import kept_files
from tests.support.acting import approve, delivered, propose, states
from tests.support.scanning import register, start, worked

ROWS = "id,amount\n" + "".join(f"{number},10\n" for number in range(1, 7))
TWINS = {"related": {"twins": {"on": ["amount"]}}, "rule": "amount > 7 and any(twins)"}


@pytest.fixture
def file(processes, admin, monkeypatch):
    monkeypatch.setattr(worker, "BATCH", 2)
    monkeypatch.setattr(kept_files, "SETTLING_SECONDS", 0)
    file = processes.home.path / f"{uuid.uuid4()}.csv"
    file.write_text(ROWS)
    config = {"path": str(file), "id_column": "id"}
    fields = [{"name": "amount", "type": "number"}]
    register(admin, {"name": "accounts", "kind": "table", "config": config, "fields": fields})
    return file


@pytest.fixture
def approved(file, operator, reviewer, action):
    def approved(**changes):
        receipt = worked(start(operator, {"query": "all"}, as_of=None, **changes))
        return approve(reviewer, propose(operator, receipt, action))

    return approved


def count_parses(monkeypatch):
    calls = []
    parse = TableReader.parse
    monkeypatch.setattr(TableReader, "parse", lambda *given: calls.append(1) or parse(*given))
    return calls


def send_the_first_batch(proposal):
    while "sent" not in states(proposal).values():
        assert worker.take_turn()


@pytest.mark.parametrize("changes", [{}, TWINS], ids=["alone", "related"])
def test_an_unchanged_file_is_parsed_once(approved, monkeypatch, changes):
    proposal = approved(**changes)
    parses = count_parses(monkeypatch)
    assert set(delivered(proposal).values()) == {"sent"}
    assert len(parses) == 1


def test_a_file_that_was_just_written_is_not_kept(approved, monkeypatch):
    proposal = approved()
    monkeypatch.setattr(kept_files, "SETTLING_SECONDS", 3600)
    parses = count_parses(monkeypatch)
    delivered(proposal)
    assert len(parses) == 3


@pytest.mark.parametrize("changes", [{}, TWINS], ids=["alone", "related"])
def test_a_change_that_keeps_the_size_and_the_date_is_seen(approved, file, changes):
    proposal = approved(**changes)
    send_the_first_batch(proposal)
    before = file.stat()
    file.write_text(ROWS.replace("5,10", "5,01"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert delivered(proposal) == dict.fromkeys("12346", "sent") | {"5": "held"}


def test_nothing_more_goes_once_the_file_has_gone(approved, file):
    proposal = approved()
    send_the_first_batch(proposal)
    file.unlink()
    assert delivered(proposal) == dict.fromkeys("12", "sent") | dict.fromkeys("3456", "held")
