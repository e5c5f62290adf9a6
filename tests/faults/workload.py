"""Scans and deliveries that go on while faults happen, and what must be true of them afterwards."""

import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from approvals.models import Proposal, Send
from scanledger.accounts import tokens
from scanloop.contracts.contract import Contract
from scanloop.records.times import instant
from scans import contracts
from scans.models import PackRun, Run
from scans.progress import progress_of
from tests.support.acting import approve, propose, register_action, states, webhook
from tests.support.packs import pack_of
from tests.support.scanning import AS_OF, contract, receipt_of, register, start
from tests.support.servers import open_url, person

ITEMS = 1_200
RESUME_SECONDS = 30


def persistently(attempt):
    """As any caller must, when servers come and go."""
    give_up = time.monotonic() + 120
    while True:
        try:
            return attempt()
        except (OSError, HTTPException, OperationalError, InterfaceError) as error:
            if time.monotonic() > give_up or (isinstance(error, HTTPError) and error.code < 500):
                raise
            connection.close()
            time.sleep(0.2)


def _sessions():
    with connection.cursor() as cursor:
        columns = "application_name, state, wait_event, now() - state_change, left(query, 80)"
        cursor.execute(
            f"SELECT concat_ws(' | ', {columns}) FROM pg_stat_activity WHERE state IS NOT NULL"
        )
        return "\n".join(line for (line,) in cursor)


class Workload:
    def __init__(self, source, receiver, folder):
        self._source, self._receiver = source, receiver
        admin, self._operator, self._reviewer = map(person, ("admin", "operator", "reviewer"))
        self._token = tokens.issue(self._operator, self._operator.person, "faults")
        table = folder / "faults.csv"
        table.write_text(
            "id,name,amount\n" + "".join(f"{n},Account {n},{n}\n" for n in range(1, ITEMS + 1))
        )
        register(admin, source.tool(limits={"concurrency": 16}))
        register(
            admin,
            source.tool(name="rows", kind="table")
            | {"config": {"path": str(table), "id_column": "id"}},
        )
        self._actions = [
            register_action(
                admin, webhook(receiver, config | {"timeout_seconds": 5}, name=config["url"][-5:])
            )
            for config in (
                {"url": receiver.url + "/keyed", "honours_key": True},
                {"url": receiver.url + "/plain"},
            )
        ]
        shared = {
            "rule": f"amount > {ITEMS // 2}",
            "summary": {"totals": ["amount"]},
            "fields": ["name", "amount"],
        }
        self._contracts = {
            "accounts": contract(
                ITEMS, limits={"call_timeout_seconds": 3, "deadline_seconds": 3600}, **shared
            ),
            "rows": contract(
                {"query": "all"}, tool="rows", limits={"deadline_seconds": 3600}, **shared
            ),
            "related": contract(
                {"query": "all"},
                f"any(twins where amount > this.amount) and any(same where amount > {ITEMS // 2})",
                tool="rows",
                related={
                    "twins": {"on": ["mod(amount, 100)"]},
                    "same": {"tool": "rows", "ids": {"same": True}},
                },
                limits={"deadline_seconds": 3600},
            ),
        }
        self._runs = {}
        self._undisturbed = {tool: receipt_of(self._start(tool)) for tool in self._contracts}
        self._fresh = receipt_of(start(self._operator, ITEMS, tool="rows", as_of=None, **shared))
        assert self._undisturbed["accounts"].failures_by_code == dict.fromkeys(
            ("not_found", "malformed", "source_error", "unreachable", "rate_limited"), 3
        )
        self._pack = self._make_pack()
        self._pack_runs = set()
        self._checked = set()
        self._calm = threading.Event()

    def _make_pack(self):
        """Its contracts share one parse of the table."""
        names = {"rows": "rows", "more rows": "rows", "related": "related"}
        self._kinds_in_pack = list(names.values())
        saved = [
            contracts.create(self._operator, Contract.parse(self._contracts[kind] | {"name": name}))
            for name, kind in names.items()
        ]
        return pack_of(self._operator, *saved)

    def _call(self, path, body=None, **headers):
        headers |= {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        request = Request(
            f"{settings.SITE_URL}/api/v1{path}", body and json.dumps(body).encode(), headers
        )
        return persistently(lambda: json.load(open_url(request, timeout=60)))

    def _start(self, tool):
        if tool == "accounts":
            self._source.tried.clear()
        body = {"contract": self._contracts[tool], "as_of": instant(AS_OF)}
        run_id = self._call("/runs", body, **{"Idempotency-Key": str(uuid.uuid4())})["id"]
        self._runs[run_id] = tool
        return persistently(lambda: Run.objects.get(pk=run_id))

    def _scan(self, tool):
        """One over HTTP at a time, since the source remembers first tries.

        A table needs no such care.
        """
        while not self._calm.wait(0.5):
            own = [run_id for run_id, kind in list(self._runs.items()) if kind == tool]
            going = Run.objects.active().filter(pk__in=own)
            if persistently(going.count) < (2 if tool == "rows" else 1):
                self._start(tool)

    def _run_packs(self, pack):
        while not self._calm.wait(0.5):
            if not persistently(PackRun.objects.active().exists):
                key = {"Idempotency-Key": str(uuid.uuid4())}
                started = self._call(f"/packs/{pack.pk}/runs", {"as_of": instant(AS_OF)}, **key)
                self._pack_runs.add(started["id"])

    def _deliver(self, action):
        """An item can be in only one open proposal for an action."""

        def next_step():
            last = Proposal.objects.filter(action=action).order_by("created_at").last()
            if last and last.state == "pending":
                approve(self._reviewer, last)
            elif not (last and last.next_turn_at):
                template = {"account": "{id}", "batch": uuid.uuid4().hex}
                unsettled = Send.objects.filter(proposal__action=action, state="unknown").values(
                    "item_id"
                )
                free = self._fresh.items.filter(outcome="matched").exclude(item_id__in=unsettled)[
                    :40
                ]
                propose(
                    self._operator,
                    self._fresh,
                    action,
                    template,
                    list(free.values_list("item_id", flat=True)),
                )

        while not self._calm.wait(0.3):
            persistently(next_step)

    @contextmanager
    def going(self):
        """Leaving the block starts nothing more."""

        def in_thread(work, argument):
            try:
                work(argument)
            finally:
                connection.close()

        self._calm.clear()
        with ThreadPoolExecutor(len(self._contracts) + len(self._actions) + 1) as pool:
            users = [pool.submit(in_thread, self._scan, tool) for tool in self._contracts]
            users += [pool.submit(in_thread, self._deliver, action) for action in self._actions]
            users.append(pool.submit(in_thread, self._run_packs, self._pack))
            try:
                yield self._calm.set
            finally:
                self._calm.set()
        for user in users:
            user.result()

    def _open_work(self):
        going = Run.with_sides.active().exclude(
            pk__in=Run.with_sides.active().exclude(side_of=None).values("side_of")
        )
        runs = {f"run {run.pk}": progress_of(run).counts.scanned for run in going}
        for one in PackRun.objects.active():
            if not one.parts.filter(run__finished_at=None).exists():
                runs[f"pack's run {one.pk}"] = "its end"
        return runs | {
            f"proposal {one.pk}": one.counts()
            for one in Proposal.objects.exclude(next_turn_at=None)
        }

    def wait_for_the_end(self):
        """Gives the longest that any run or delivery stood still from now on."""
        moved = {}
        longest = 0
        while work := persistently(self._open_work):
            for name, progress in work.items():
                before, since = moved.setdefault(name, (progress, time.monotonic()))
                longest = max(longest, time.monotonic() - since)
                assert longest < RESUME_SECONDS, (
                    f"The {name} did not resume. It stands at {progress}.\n{_sessions()}"
                )
                if progress != before:
                    moved[name] = (progress, time.monotonic())
            time.sleep(0.2)
        return longest

    def _check_packs(self):
        assert {str(one.pk) for one in PackRun.objects.all()} == self._pack_runs
        for pack_run in PackRun.objects.all():
            assert pack_run.signature, "A pack's run was not sealed."
            run_ids = pack_run.parts.order_by("position").values_list("run", flat=True)
            self._runs.update(zip(map(str, run_ids), self._kinds_in_pack, strict=True))

    def check(self):
        """Gives how much was checked."""
        self._check_packs()
        assert Run.objects.count() == len(self._runs) + 1, (
            "A request that was repeated started a second run."
        )
        unchecked = self._runs.keys() - self._checked
        self._checked |= unchecked
        for run in Run.objects.filter(pk__in=unchecked).select_related("receipt"):
            receipt, expected = run.receipt, self._undisturbed[self._runs[str(run.pk)]]
            assert (receipt.stop_reason, receipt.notes) == ("finished", expected.notes), (
                "A run did not finish."
            )
            assert (receipt.digest, receipt.summary_json) == (
                expected.digest,
                expected.summary_json,
            )
            assert receipt.related == expected.related
            ids = receipt.items.order_by("position").values_list("item_id", flat=True)
            assert list(ids) == [str(number) for number in range(1, ITEMS + 1)]
        assert max(self._receiver.effects.values(), default=0) <= 1, "An action took effect twice."
        unknown = 0
        for proposal in Proposal.objects.all():
            allowed = {("sent", 1)} | (
                {("unknown", 0), ("unknown", 1)} if proposal.action.name == "plain" else set()
            )
            for item_id, state in states(proposal).items():
                effects = self._receiver.effects[proposal.template["batch"], item_id]
                assert (state, effects) in allowed if proposal.state == "approved" else not effects
                unknown += state == "unknown"
        sends = {
            "sends": self._receiver.effects.total(),
            "repeated": self._receiver.repeats,
            "unknown": unknown,
        }
        return {"runs": len(self._runs), "packs": len(self._pack_runs), **sends}
