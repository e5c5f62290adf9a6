import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

import pytest

from receipts.proofs.chain import Line, followed
from scanbase.actors import COMMAND
from scanledger.accounts import tokens
from scans import runs
from scans.models import Schedule
from tests.definitions.conftest import over
from tests.support.acting import PAYLOAD, propose
from tests.support.api import Api
from tests.support.packs import pack_of, write
from tests.support.scanning import register, worked
from tests.support.scheduling import scheduled
from tests.support.servers import person


@pytest.fixture
def lead(site, source):
    lead = person("lead", "admin", "operator")
    register(lead, source.tool())
    return lead


@pytest.fixture
def api(lead):
    return Api(lead)


def every(api, path):
    """Through pages of two."""
    rows = []
    cursor = ""
    while cursor is not None:
        page = api.get(f"{path}{'&' if '?' in path else '?'}limit=2&cursor={cursor}").json()
        rows += page["items"]
        cursor = page["next_cursor"]
    return rows


def test_each_kind_is_read_changed_on_a_condition_archived_and_restored(api, lead, action):
    saved = write(lead, "Large")
    pack = pack_of(lead, saved)
    for path, key in (
        (f"/packs/{pack.pk}", "goal"),
        (f"/contracts/{saved.pk}", "goal"),
        ("/actions/notify", "description"),
        ("/tools/accounts", "description"),
    ):
        read = api.get(path)
        first = read.json()
        assert api.send("put", path, first).json() == first
        plain = {name: value for name, value in first.items() if name != "version"}
        condition = {"If-Match": read["ETag"]}
        changed = api.send("put", path, plain | {key: "New."}, **condition)
        assert (changed.json()["version"], changed["ETag"]) == (2, '"2"')
        assert api.send("put", path, plain, **condition).status_code == 412
        assert api.send("put", path, first).status_code == 412
        assert api.post(f"{path}/archive", **condition).status_code == 412
        assert api.get(f"{path}?version=1").json() == first
        assert [one["version"] for one in api.get(f"{path}/versions").json()] == [2, 1]

        kind = path.rpartition("/")[0]
        assert api.post(f"{path}/archive").json()["archived"] is True
        assert (api.get(kind).json(), len(api.get(f"{kind}?archived=true").json())) == ([], 1)
        assert api.send("put", path, plain).status_code == 409
        assert "archived" not in api.post(f"{path}/restore").json()


def test_what_was_never_used_is_renamed_and_deleted(api, lead):
    path = f"/contracts/{write(lead, 'Large').pk}"
    assert api.post(f"{path}/rename", {"name": "Huge"}).json()["name"] == "Huge"
    assert api.send("delete", "/tools/accounts").status_code == 409
    assert api.send("delete", path).status_code == 204
    assert api.get(path).status_code == 404


def test_a_schedule_is_changed_on_a_condition_and_paused(api, lead, action):
    path = f"/contracts/{scheduled(lead).pk}/schedule"
    read = api.get(path).json()
    assert (read["status"], read["cron"]) == ("on", "0 7 * * *")
    proposing = {"propose": {"action": "notify", "reason": "Large.", "payload": PAYLOAD}}
    assert api.send("put", path, read | proposing).json()["propose"]["payload"] == PAYLOAD
    assert api.send("put", path, read).status_code == 412
    assert api.post(f"{path}/pause").json()["paused"] is True
    assert api.post(f"{path}/resume").json()["next_run"]
    assert [one["name"] for one in api.get("/schedules").json()] == ["Large accounts"]
    unproven = api.send(
        "put", f"/contracts/{write(lead, 'Bare').pk}/schedule", {"cron": "0 7 * * *"}
    )
    assert (unproven.status_code, Schedule.objects.count()) == (409, 1)


def test_lists_filter_and_page(api, lead, action, auditor):
    large = write(lead, "Large", 10)
    clean = write(lead, "Clean", 5)
    receipts = [worked(runs.start(lead, saved)) for saved in (large, clean, clean, clean, large)]
    newest_first = [str(one.public_id) for one in receipts[::-1]]
    waiting = runs.start(lead, clean)
    assert [one["id"] for one in every(api, "/receipts")] == newest_first
    assert [one["id"] for one in every(api, "/receipts?verdict=matches")] == newest_first[::4]
    assert len(every(api, f"/runs?contract_id={clean.pk}")) == 4
    assert [one["id"] for one in every(api, "/runs?state=queued")] == [str(waiting.pk)]
    assert every(api, "/runs?until=2020-01-01T00:00:00Z") == []
    assert api.get("/runs?cursor=nonsense").status_code == 422

    made = [propose(lead, receipts[0], action, item_ids=[one]) for one in ("8", "9", "10")]
    api.post(f"/proposals/{made[0].pk}/withdraw", {"comment": "Paid."})
    assert [one["id"] for one in every(api, "/proposals?state=pending")] == [
        str(one.pk) for one in made[:0:-1]
    ]

    entries = every(Api(auditor), "/ledger")
    lines = [Line(one["number"], one["hash"], one["body"]) for one in entries]
    assert len(list(followed(lines))) == len(entries) > 20
    assert len(every(Api(auditor), "/ledger?action=receipt.sealed")) == 5


def test_findings_are_read_and_worked_on(api, lead, reviewer):
    worked(runs.start(lead, write(lead, "Large", 10, accepting_needs_review=True)))
    first, *others = every(api, "/findings")
    assert (len(others), first["evidence"] is not None) == (2, True)
    bulk = {"ids": [one["id"] for one in others], "assignee": "reviewer", "due_on": "2020-01-01"}
    assert api.send("patch", "/findings", bulk).json() == {"changed": 2}
    assert api.get("/findings?state=overdue&assignee=reviewer").json()["total"] == 2

    path = f"/findings/{first['id']}"
    refused = api.send("patch", path, {"status": "fixed", "ticket_url": "javascript:x"})
    assert (refused.status_code, api.get(path).json()["status"]) == (422, "to_do")
    until = (datetime.now(UTC) + timedelta(1)).isoformat()
    asked = api.send("patch", path, {"accept": {"reason": "Known.", "until": until}}).json()
    assert (asked["accepted"], asked["acceptance"]["awaits_review"]) == (False, True)
    ended = api.send("patch", path, {"accept": None}).json()
    assert [one["kind"] for one in ended["history"]] == ["acceptance_ended", "acceptance_asked"]


def test_a_generated_client_makes_schedules_and_archives_a_contract(
    web, lead, tmp_path, monkeypatch
):
    generator = Path(sys.executable).with_name("openapi-python-client")
    as_files = dict.fromkeys(
        ["application/zip", "application/x-pem-file"], "application/octet-stream"
    )
    (tmp_path / "config.json").write_text(
        json.dumps({"post_hooks": [], "content_type_overrides": as_files})
    )
    words = [
        "generate",
        "--url",
        f"{web}/api/v1/openapi.json",
        "--meta",
        "none",
        "--fail-on-warning",
    ]
    words += ["--config", tmp_path / "config.json", "--output-path", tmp_path / "generated"]
    done = subprocess.run([generator, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    monkeypatch.syspath_prepend(tmp_path)
    models = import_module("generated.models")
    token = tokens.issue(COMMAND, lead.person, "Generated")
    client = import_module("generated").AuthenticatedClient(web, token)

    def call(operation, *arguments, **options):
        module = import_module(f"generated.api.{operation}")
        return module.sync(*arguments, client=client, **options)

    made = call(
        "contracts.scanledger_api_contracts_save_contract", body=models.Contract.from_dict(over(7))
    )
    timing = models.ScheduleDocument(cron="0 7 * * 1", timezone="Europe/London")
    schedule = call("schedules.scanledger_api_schedules_set_schedule", made.id, body=timing)
    assert (schedule.status, schedule.owner) == ("on", "lead")
    assert call("contracts.archive_contract", str(made.id), if_match='"1"').archived is True
    assert Schedule.objects.get().due_at is None
