"""A listing on the workers: it is saved as it goes, and its records are judged with no call."""

import pytest
from django.db.models.functions import Now

from receipts import items
from scanledger.local import services
from scanloop.contracts.contract import Contract
from scans import live, previews, runs, tools
from scans.models import Gate, ListingCheckpoint, Run, Slice, StagedChunk
from scans.work import policy, staging
from scans.work.worker import take_turn
from tests.support import paged
from tests.support.acting import approve, delivered, propose
from tests.support.files import EVERY
from tests.support.paged import records, serve
from tests.support.pages import text_of
from tests.support.scanning import contract, counts, receipt_of, register, scan, start, worked
from tests.support.servers import eventually, kill, running, signed_in
from tests.support.sources import Reply

TOKEN = "sample-token-value"


def pages_asked(source):
    return [call.path.partition("=t")[2] or "0" for call in source.calls]


def test_the_workers_give_the_receipt_that_the_command_gives(source, admin, operator):
    rows = [*records(45), {"id": "r3", "amount": 99}, {"id": "blank"}]
    tool = serve(source, paged.by_token, rows)
    register(admin, tool | {"limits": {"calls_per_second": 1000}})
    receipt = worked(start(operator, EVERY))
    assert (counts(receipt), len(source.calls)) == ((37, 7, 2, 0), 5)
    assert receipt.digest == scan(tool, EVERY).findings.digest


def test_a_pause_frees_the_worker_and_the_listing_goes_on_from_there(source, admin, operator):
    register(admin, serve(source, paged.by_token, records(45)))
    source.replies["list?pageToken=t20"] = Reply(status=403, headers={"Retry-After": "100"})
    run = start(operator, EVERY)
    assert (take_turn(), take_turn()) == (True, False)
    page = text_of(signed_in(operator).get(run.get_absolute_url()))
    assert ("Listing the IDs: 20 so far" in page, "asked for a pause" in page) == (True, True)

    source.replies.clear()
    Gate.objects.update(paused_until=Now())
    assert counts(worked(run)) == (37, 8, 0, 0)
    assert pages_asked(source) == ["0", "10", "20", "20", "30", "40"]
    assert not ListingCheckpoint.objects.exists()


def test_what_was_listed_before_a_pause_past_the_deadline_is_judged(source, admin, operator):
    register(admin, serve(source, paged.by_token, records(45)))
    source.replies["list?pageToken=t20"] = Reply(status=429, headers={"Retry-After": "3000"})
    receipt = worked(start(operator, EVERY))
    assert (counts(receipt), "stopped after 20 IDs" in receipt.gaps[0]) == ((12, 8, 0, 0), True)


def test_a_long_listing_gives_way_between_pages(source, admin, operator, monkeypatch):
    monkeypatch.setattr(policy, "end_of_listing_turn", lambda began, restored: restored)
    monkeypatch.setattr(policy, "HEARTBEAT_SECONDS", 0.01)

    def slowly(rows, given):
        return Reply(paged.by_token(rows, given), delay=0.05)

    register(admin, serve(source, slowly, records(45), **paged.STYLES[paged.by_token]))
    both = [start(operator, EVERY) for _ in range(2)]
    take_turn()
    assert 0 < Run.objects.get(pk=both[0].pk).listed < 45
    assert [counts(worked(run)) for run in both] == [(37, 8, 0, 0)] * 2
    assert len(source.calls) == 10


@pytest.mark.slow
def test_a_killed_worker_does_not_start_the_listing_again(source, admin, operator, processes):
    register(admin, serve(source, paged.by_token, records(45)))
    source.replies["list?pageToken=t30"] = Reply(delay=60)
    worker = services.worker()
    with running(processes, worker, services.beat()):
        run = start(operator, EVERY, limits={"call_timeout_seconds": 60})
        eventually(Run.objects.filter(listed=30).exists)
        kill(worker)
        source.replies.clear()
        Slice.objects.exclude(lease_until=None).update(lease_until=Now())
        processes.restart_dead()
        assert counts(receipt_of(run)) == (37, 8, 0, 0)
    assert pages_asked(source) == ["0", "10", "20", "30", "30", "40"]


def test_only_allowed_fields_wait_in_the_database_and_a_secret_is_encrypted(
    source, admin, operator
):
    tool = serve(source, paged.by_page, [{"id": "a", "amount": TOKEN, "private": "hidden"}])
    tool["config"]["auth"] = "bearer"
    register(admin, tool | {"secrets": {"token": TOKEN}})
    run = start(operator, EVERY)
    take_turn()
    staged = staging.unpack(StagedChunk.objects.get().lines, encrypted=True)
    assert staged == b'[[{"amount":"%b"}]]' % TOKEN.encode()
    [failure] = items.every(worked(run))
    assert "[secret]" in failure.reason


def test_a_retry_finds_its_ids_in_the_list_again(source, admin, operator):
    rows = records(45)
    rows[12]["amount"] = "unreadable"
    register(admin, serve(source, paged.by_token, rows))
    first = worked(start(operator, EVERY))
    rows[12]["amount"] = 12
    source.calls.clear()
    assert counts(worked(runs.retry(operator, first.run))) == (1, 0, 0, 0)
    assert pages_asked(source) == ["0", "10"]


def test_a_retry_reads_one_record_alone_where_the_tool_can(source, admin, operator):
    tool = serve(source, paged.by_token, [{"id": "9"}])
    tool["config"]["url"] = source.url + "/accounts/{id}"
    source.replies["9"] = {"amount": 9}
    register(admin, tool)
    first = worked(start(operator, EVERY))
    assert counts(worked(runs.retry(operator, first.run))) == (1, 0, 0, 0)
    assert [call.path for call in source.calls] == ["/list", "/accounts/9"]


def test_a_preview_a_live_record_and_a_related_list(source, admin, operator):
    registered = register(admin, serve(source, paged.by_token, records(45)))
    tried = previews.preview(operator, Contract.parse(contract(EVERY)), count_ids=True)
    assert (tried.count, len(tried.items), tried.trouble) == (45, 5, None)
    reading = live.read_one(
        registered.pk, tools.with_secrets(registered.current), "r21", whole=True
    )
    assert (reading.values, "not registered" in reading.reply) == ({"amount": 21}, True)
    related = {"next": {"tool": "accounts", "on": [{"ours": "amount + 1", "theirs": "amount"}]}}
    assert counts(worked(start(operator, EVERY, "not any(next)", related=related))) == (1, 44, 0, 0)


def test_the_recheck_before_a_send_lists_again(source, admin, operator, reviewer, action):
    rows = records(11)
    register(admin, serve(source, paged.by_token, rows))
    receipt = worked(start(operator, EVERY, as_of=None))
    proposal = approve(reviewer, propose(operator, receipt, action, {"id": "{id}"}))
    rows[8]["amount"] = 0
    del rows[9]
    assert delivered(proposal) == {"r8": "held", "r9": "held", "r10": "sent"}
