import threading
from datetime import UTC, date, datetime, timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.urls import reverse

from scanbase.actors import COMMAND, Actor, Conflict
from scanledger.accounts.users import save_user
from scanledger.followups import packs as notices
from scanledger.followups.models import Notice
from scanledger.lifecycle import changes
from scanledger.lifecycle.contracts import ManagedContract
from scanledger.overview.daily_mail import about_runs
from scanledger.overview.to_do import ToDo
from scanloop.contracts.contract import Contract
from scanloop.contracts.pack import Pack, Timing
from scanloop.errors import Refusal
from scans import contracts, runs
from scans.models import PackRun, PackSchedule, Run
from scans.packs import running, schedules, sign_offs, turns
from scans.packs.changes import since_the_last
from scans.work.worker import sweep, take_turn
from tests.support.api import Api
from tests.support.packs import ended, pack_of, run_pack, tones, write
from tests.support.pages import fields_of, text_of
from tests.support.queries import assert_flat
from tests.support.scanning import contract, register
from tests.support.scheduling import proven
from tests.support.servers import person, signed_in
from tests.support.sources import Reply

LIMIT = {"parameters": [{"name": "limit", "type": "number", "default": 7}]}


@pytest.fixture
def three(source, admin, operator):
    """One is clean, one has matches, and one cannot read the ID 12."""
    register(admin, source.tool())
    source.replies["12"] = Reply(status=403)
    return [
        write(operator, "Clean", 5),
        write(operator, "Large", 10),
        write(operator, "Broken", ["11", "12"], "amount > 100"),
    ]


def test_the_verdict_is_that_of_the_worst_receipt(three, operator):
    verdicts = [
        run_pack(operator, pack_of(operator, *three[:size], name=f"Of {size}")).verdict
        for size in (1, 2, 3)
    ]
    assert [(one.tone, str(one)) for one in verdicts] == [
        ("clean", "1 clean"),
        ("matches", "1 clean, 1 with matches"),
        ("incomplete", "1 clean, 1 with matches, 1 incomplete"),
    ]


def test_one_time_is_frozen_for_all_and_their_findings_are_kept(three, operator):
    result = run_pack(operator, pack_of(operator, *three))
    assert {part.receipt.as_of for part in result.parts} == {result.run.as_of}
    assert sorted(three[1].findings.values_list("item_id", flat=True)) == ["10", "8", "9"]


def test_a_contract_that_cannot_start_is_incomplete_until_a_retry_starts_it(three, operator):
    pack = pack_of(operator, *three[:2])
    changes.archive(ManagedContract(operator, three[0]))
    first = run_pack(operator, pack)
    assert str(first.verdict) == "1 with matches, 1 incomplete"
    assert "is archived" in str(first.parts[0].verdict)
    changes.restore(ManagedContract(operator, three[0]))
    again = ended(running.retry(operator, first.run))
    assert tones(again) == {"Clean": "clean", "Large": "matches"}
    assert again.parts[0].receipt.as_of == first.run.as_of


def test_a_pack_of_which_nothing_can_start_ends_at_once(three, operator):
    pack = pack_of(operator, three[0])
    changes.archive(ManagedContract(operator, three[0]))
    assert running.start(operator, pack).sealed_at


def test_a_retry_reads_only_what_was_left(three, operator, source):
    first = run_pack(operator, pack_of(operator, *three))
    del source.replies["12"]
    source.calls.clear()
    retry = running.retry(operator, first.run)
    assert running.retry(operator, first.run) == retry  # A double click.
    again = ended(retry)
    assert [call.item_id for call in source.calls] == ["12"]
    assert str(again.verdict) == "2 clean, 1 with matches"
    assert again.parts[1].run == first.parts[1].run
    with pytest.raises(Conflict, match="nothing to retry"):
        running.retry(operator, again.run)
    with pytest.raises(Conflict, match="retried already"):
        running.retry(operator, first.run)


def test_a_retry_takes_up_the_edit_that_cures_a_contract(three, operator):
    first = run_pack(operator, pack_of(operator, three[2]))
    cured = Contract.parse(contract(["11"], "amount > 100", name="Broken"))
    contracts.edit(operator, three[2], cured)
    assert str(ended(running.retry(operator, first.run)).verdict) == "1 clean"


def test_only_a_few_run_at_once_and_cancelling_ends_them_all(source, admin, operator):
    register(admin, source.tool())
    many = [write(operator, f"Check {n}", 3) for n in range(turns.AT_ONCE + 3)]
    pack_run = running.start(operator, pack_of(operator, *many))
    assert Run.objects.ready().count() == turns.AT_ONCE
    take_turn()
    running.cancel(operator, pack_run)
    result = ended(pack_run)
    assert str(result.verdict) == f"1 clean, {turns.AT_ONCE + 2} incomplete"
    assert str(ended(running.retry(operator, result.run)).verdict) == f"{len(many)} clean"


def test_the_sweeper_seals_a_run_whose_last_worker_died(three, operator, monkeypatch):
    pack_run = running.start(operator, pack_of(operator, three[0]))
    with monkeypatch.context() as patch:
        patch.setattr("scans.work.worker.advance_all", lambda: None)
        while take_turn():
            pass
    assert PackRun.objects.active().get() == pack_run
    sweep()
    assert not PackRun.objects.active().exists()


def test_two_workers_and_a_cancel_do_not_deadlock(source, admin, operator):
    register(admin, source.tool())
    pack = pack_of(operator, *(write(operator, f"Check {n}", 2) for n in range(10)))
    pack_run = running.start(operator, pack)
    errors = []

    def work():
        try:
            while take_turn():
                pass
        except Exception as error:
            errors.append(error)
        finally:
            connection.close()

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    while not Run.objects.exclude(finished_at=None).exists():
        pass
    running.cancel(operator, pack_run)
    for thread in threads:
        thread.join()
    assert errors == []
    assert {part.receipt.stop_reason for part in ended(pack_run).parts} <= {"finished", "cancelled"}


def test_a_shared_value_goes_to_each_contract_that_declares_it(source, admin, operator):
    register(admin, source.tool())
    over = write(operator, "Over", 10, "amount > param.limit", **LIMIT)
    under = write(operator, "Under", 10, "amount < param.limit", **LIMIT)
    plain = write(operator, "Plain", 10)
    pack = pack_of(operator, over, under, plain, parameters={"limit": 4})

    def matched(**options):
        return [part.receipt.matched for part in run_pack(operator, pack, **options).parts]

    assert matched() == [6, 3, 3]
    assert matched(parameters={"limit": "9"}) == [1, 8, 3]
    with pytest.raises(Refusal, match=r"has a parameter limt\. Did you mean limit"):
        matched(parameters={"limt": 1})
    with pytest.raises(Refusal, match="limit: For 'Over'"):
        matched(parameters={"limit": "many"})


def test_what_changed_since_the_last_run(three, operator, source):
    pack = pack_of(operator, *three)
    assert since_the_last(operator.person, run_pack(operator, pack)) is None
    source.replies |= {"2": {"name": "Two", "amount": 50}, "9": {"name": "Nine", "amount": 0}}
    changed = since_the_last(operator.person, run_pack(operator, pack)).changes
    assert [(one.name, one.new, one.gone) for one in changed] == [("Clean", 1, 0), ("Large", 1, 1)]
    page = text_of(signed_in(operator).get(pack.get_absolute_url()))
    assert "Clean None found in 5 of 5. 1 of 5 matched. 1 new" in page


def test_a_hidden_part_has_no_name_and_no_say_in_a_verdict(source, admin, operator):
    insider = Actor(save_user(COMMAND, "insider", ["operator"], groups=["HR"]), "page")
    outsider = person("outsider", "operator", "reviewer")
    register(admin, source.tool())
    register(admin, source.tool(name="payroll", groups=["HR"]))
    secret = write(insider, "Salaries", 10, tool="payroll")
    pack = pack_of(insider, write(insider, "Clean", 5), secret)
    wholly = pack_of(insider, secret, name="Only pay")
    run = run_pack(insider, pack).run
    pages = signed_in(outsider)
    api = Api(outsider)
    replies = [
        *map(pages.get, ("/packs/", pack.get_absolute_url(), run.get_absolute_url())),
        pages.get(f"/pack-runs/{run.pk}/report/"),
        *map(api.get, ("/pack-runs", f"/pack-runs/{run.pk}")),
    ]
    for reply in replies:
        assert "1 of its 2 contracts is hidden from you" in text_of(reply)
    for reply in [*replies, *map(api.get, ("/packs", "/definitions", f"/packs/{pack.pk}"))]:
        for word in ("Salaries", "payroll", "with matches", "Only pay"):
            assert word not in reply.text
    assert api.get(f"/pack-runs/{run.pk}").json()["verdict"] is None
    assert api.get(f"/pack-runs/{run.pk}/bundle").status_code == 403
    assert api.get(f"/packs/{wholly.pk}").status_code == 404
    refused = api.post(f"/packs/{pack.pk}/runs")
    assert (refused.status_code, "payroll" in refused.text) == (403, False)
    with pytest.raises(PermissionDenied):
        sign_offs.sign_off(outsider, run, "Fine.")


def test_a_run_sends_one_notice_to_those_who_may_see_all_of_it(three, operator):
    person("lead", "reviewer", email="lead@example.com")
    save_user(COMMAND, "gone", [], None, "gone@example.com")
    notify = {"events": ["new", "incomplete"], "people": ["lead", "gone"]}
    result = run_pack(operator, pack_of(operator, *three, notify=notify))
    run_pack(operator, pack_of(operator, three[0], name="Quiet", notify=notify))
    notices.follow_up_due()
    notices.follow_up_due()
    notice = Notice.objects.get()
    assert notice.person.username == "lead"
    assert notice.subject == "Month end: 1 clean, 1 with matches, 1 incomplete"
    assert notice.text.startswith("New matches: 3.\n")
    assert notice.text.endswith(result.run.get_absolute_url())


def test_a_schedule_needs_examples_and_works_dates_out_when_it_falls_due(source, admin, operator):
    register(admin, source.tool())
    since = {"parameters": [{"name": "since", "type": "date", "default": "2020-01-01"}]}
    saved = write(operator, "Large", 10, **since)
    pack = pack_of(operator, saved, parameters={"since": {"relative": "start of last month"}})
    timing = Timing(cron="0 7 1 * *")
    with pytest.raises(Conflict, match="'Large' cannot run on a schedule"):
        schedules.save(operator, pack, timing)
    saved = proven(operator, saved)
    schedule = schedules.save(operator, type(pack).objects.get(), timing)
    began = datetime.now(UTC)
    schedules.start_due(schedule.due_at)
    [part] = ended(schedule.ticks.get().run).parts
    month_before = (schedule.due_at - timedelta(days=1)).date()
    assert part.receipt.parameter_values == {
        "since": date(month_before.year, month_before.month, 1)
    }
    said = about_runs(ToDo(operator.person), began, datetime.now(UTC))
    assert said == "Scheduled runs: 1 with matches."

    contracts.edit(
        operator, saved, Contract.parse(contract(10, "amount > 1", name="Large", **since))
    )
    assert [status.word for _, status in ToDo(operator.person).troubled_schedules] == ["Incomplete"]
    schedules.start_due(PackSchedule.objects.get().due_at)
    [part] = ended(schedule.ticks.order_by("due_at").last().run).parts
    assert "Its examples are not all confirmed" in part.obstacle


def test_only_another_reviewer_who_is_signed_in_signs_off_and_only_once(three, reviewer, auditor):
    both = person("both", "operator", "reviewer")
    pack_run = running.start(both, pack_of(both, three[0]))
    with pytest.raises(Conflict, match="has not ended"):
        sign_offs.sign_off(reviewer, pack_run, "Early.")
    ended(pack_run)
    with pytest.raises(Conflict, match="ran in your name"):
        sign_offs.sign_off(both, pack_run, "Mine.")
    with pytest.raises(PermissionDenied):
        sign_offs.sign_off(Actor(reviewer.person, "api", "a token"), pack_run, "By token.")
    sign_offs.sign_off(reviewer, pack_run, "Tied to the ledger.")
    with pytest.raises(Conflict, match="You have signed"):
        sign_offs.sign_off(reviewer, pack_run, "Again.")
    said = "reviewer signed off the run of the pack Month end. Their comment: Tied to the ledger."
    assert said in text_of(signed_in(auditor).get("/audit/ledger/"))


def test_a_pack_follows_a_renamed_contract_and_keeps_it_from_being_deleted(three, operator):
    pack = pack_of(operator, three[0])
    changes.rename(ManagedContract(operator, three[0]), "Tidy")
    with pytest.raises(Conflict, match="A pack has it"):
        changes.delete(ManagedContract(operator, three[0]))
    assert tones(run_pack(operator, pack)) == {"Tidy": "clean"}


def test_the_form_saved_untouched_makes_no_version(source, admin, operator):
    register(admin, source.tool())
    declared = [*LIMIT["parameters"], {"name": "since", "type": "date", "default": "2020-01-01"}]
    saved = [write(operator, name, parameters=declared) for name in ("Z", "A")]
    values = {"limit": 4, "since": {"relative": "yesterday"}}
    pack = pack_of(operator, *saved, parameters=values, goal="Two\nlines")
    client = signed_in(operator)
    url = f"/packs/{pack.pk}/edit/"
    assert client.post(url, fields_of(client.get(url))).status_code == 302
    assert pack.versions.count() == 1


def test_lists_of_packs_and_runs_take_a_fixed_number_of_queries(three, operator):
    def add(number):
        run_pack(operator, pack_of(operator, *three[:2], name=f"Pack {number}"))

    urls = ["/api/v1/packs", "/api/v1/pack-runs", "/api/v1/runs", "/api/v1/receipts"]
    assert_flat(operator, "/packs/", add, *urls)


@pytest.fixture
def half_read(source, admin, operator):
    register(admin, source.tool())
    source.replies["12"] = Reply(status=403)
    return run_pack(operator, pack_of(operator, write(operator, "Large", ["11", "12"])))


def test_a_retry_that_is_refused_keeps_what_was_found(half_read, operator):
    [part] = half_read.parts
    changes.archive(ManagedContract(operator, part.run.contract_version.contract))
    assert ended(running.retry(operator, half_read.run)).parts[0].receipt == part.receipt


def test_cancelling_stops_a_retry_that_the_pack_took_over(half_read, operator):
    by_hand = runs.retry(operator, half_read.parts[0].run)
    running.cancel(operator, running.retry(operator, half_read.run))
    assert Run.objects.get(pk=by_hand.pk).interrupted == "cancelled"


def test_a_pack_that_cannot_be_sealed_holds_up_no_other(half_read, operator, monkeypatch):
    advanced = []

    def failing(pack_run):
        advanced.append(pack_run)
        raise KeyError

    started = {running.start(operator, half_read.run.pack) for _ in range(2)}
    monkeypatch.setattr(turns, "advance", failing)
    sweep()
    assert set(advanced) == started


def test_a_packs_schedule_passes_to_whoever_edits_one_of_its_contracts(source, admin, operator):
    register(admin, source.tool())
    saved = proven(operator, write(operator, "Large", 5))
    schedules.save(operator, pack_of(operator, saved), Timing(cron="0 7 * * *"))
    editor = person("editor", "operator")
    narrowed = saved.current.definition.definition() | {"ids": {"list": ["1"]}}
    contracts.edit(editor, saved, Contract.parse(narrowed))
    assert PackSchedule.objects.get().owner == editor.person


def test_an_old_version_shows_no_value_of_a_part_that_is_hidden(source, admin, operator):
    insider = Actor(save_user(COMMAND, "insider", ["operator"], groups=["HR"]), "page")
    register(admin, source.tool())
    register(admin, source.tool(name="payroll", groups=["HR"]))
    limit = [{"name": "limit", "type": "number", "default": 7}]
    secret = write(insider, "Pay", 10, "amount > param.limit", tool="payroll", parameters=limit)
    pack = pack_of(insider, write(insider, "Clean", 5), secret, parameters={"limit": 987654})
    notices.save_pack(insider, Pack.parse({"name": pack.name, "contracts": ["Clean"]}), pack)
    address = pack.get_absolute_url() + "?version=1"
    assert "987654" in signed_in(insider).get(address).text
    assert "987654" not in signed_in(operator).get(address).text


def test_a_retry_keeps_no_verdict_of_a_rule_that_was_replaced(source, admin, operator):
    register(admin, source.tool())
    source.replies["12"] = Reply(status=403)
    clean = write(operator, "Clean", 5)
    first = run_pack(operator, pack_of(operator, clean, write(operator, "Short", ["12"])))
    del source.replies["12"]
    contracts.edit(operator, clean, Contract.parse(contract(5, "amount > 1", name="Clean")))
    assert ended(running.retry(operator, first.run)).parts[0].verdict.tone == "matches"


def test_a_run_with_other_values_does_not_pass_for_a_fix(source, admin, operator):
    register(admin, source.tool())
    limit = [{"name": "limit", "type": "number", "default": 7}]
    pack = pack_of(operator, write(operator, "Large", 10, "amount > param.limit", parameters=limit))
    run_pack(operator, pack)
    signed_in(operator).post(
        reverse("run_pack", args=[pack.pk]), {"parameters.limit": "1,000", "given": ""}
    )
    ended(PackRun.objects.latest("created_at"))
    text = text_of(signed_in(operator).get(pack.get_absolute_url()))
    assert "It was given values of its own: limit = 1000" in text
    assert "3 gone, or no longer looked for" in text
