import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from scanbase import disks
from scanbase.background import asking
from scanbase.background.models import Part
from scanledger.audit.bundles.writing import Bundle
from scanloop.readers import snapshots
from scans.models import Run, Slice
from scans.progress import progress_of
from scans.work.leases import MAX_LAPSES
from scans.work.worker import sweep, take_turn
from tests.support.api import Api
from tests.support.files import AMOUNT, EVERY, tool_of
from tests.support.jobs import done
from tests.support.pages import text_of
from tests.support.scanning import counts, register, start, worked
from tests.support.servers import reachable_folder, signed_in

FULL = "PostgreSQL's disk is full."


@pytest.fixture
def run(admin, operator, source):
    register(admin, source.tool())
    return start(operator)


def execute(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


@contextmanager
def refusing(table):
    """PostgreSQL raises what it does when it cannot extend a file."""
    execute(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE disk_full; END $$; "
        f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()"
    )
    try:
        yield
    finally:
        execute("DROP FUNCTION no_room CASCADE")


def turn_and_lapse():
    take_turn()
    past = timezone.now() - timedelta(seconds=1)
    Slice.objects.exclude(lease_until=None).update(lease_until=past)
    sweep()


def assert_all_name_the_cause(admin, run):
    health = Client().get("/healthz")
    assert (health.status_code, health.text) == (503, FULL)
    for path in ("/status/", "/", f"/runs/{run.pk}/"):
        assert FULL in text_of(signed_in(admin).get(path))
    assert 'scanledger_disk_full{disk="database"} 1.0' in Api(admin).get("/metrics").text


def test_a_run_waits_while_postgresql_refuses_its_items(admin, run):
    with refusing("receipts_item"):
        for _ in range(MAX_LAPSES + 1):
            turn_and_lapse()
        assert_all_name_the_cause(admin, run)
    receipt = worked(run)
    assert (receipt.stop_reason, counts(receipt)) == ("finished", (3, 7, 0, 0))


def test_a_run_that_waits_past_its_deadline_says_why(run):
    with refusing("receipts_item"):
        turn_and_lapse()
        Run.objects.update(deadline=timezone.now())
        sweep()
    receipt = worked(run)
    assert (receipt.stop_reason, receipt.not_scanned) == ("deadline", 10)
    assert "PostgreSQL's disk was full as the deadline came." in receipt.notes


def test_a_request_that_cannot_write_says_why(admin, source):
    api = Api(admin)
    with refusing("scans_registeredtool"):
        reply = api.post("/tools", source.tool())
    assert reply.status_code == 503
    assert FULL in reply.json()["detail"]


def test_a_full_disk_for_temporary_files_is_named_and_leaves_the_site_healthy(site):
    with pytest.raises(OSError, match="No space"), disks.noting_if_full():
        Path("/dev/full").write_bytes(b"x")
    health = Client().get("/healthz")
    assert (health.status_code, health.text) == (200, "ok\nThe disk for temporary files is full.")


def test_only_a_run_that_needs_temporary_files_waits_for_them(
    admin, operator, run, processes, monkeypatch
):
    rows = processes.home.path / f"{run.pk}.csv"
    rows.write_text("id,amount\n" + "".join(f"{n},{n}\n" for n in range(1, 2001)))
    register(admin, tool_of("table", [AMOUNT], id_column="id", path=str(rows)) | {"name": "rows"})
    of_a_file = start(operator, EVERY, tool="rows", fields=["amount"])
    assert take_turn()
    waiting = start(operator)
    Run.objects.filter(pk=waiting.pk).update(served_at=timezone.now())
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "TemporaryFile", lambda: open("/dev/full", "w+b", 0))  # noqa: SIM115
        turn_and_lapse()
    found = [progress_of(Run.objects.get(pk=one.pk)).full_disk for one in (of_a_file, waiting)]
    assert found == [disks.TEMPORARY, None]
    assert counts(worked(of_a_file)) == (1993, 7, 0, 0)


def test_a_job_that_cannot_store_its_result_says_why(operator, run):
    job = asking.start(operator, Bundle(worked(run).public_id))
    with refusing(Part._meta.db_table):
        assert done(job).problem.startswith(FULL)


@pytest.mark.parametrize(
    ("free", "total", "is_low", "is_used_up"),
    [
        (11_000, 1_000_000, False, False),
        (9_000, 1_000_000, True, False),
        (200, 1_000_000, True, True),
        (110, 1_000, False, False),
        (90, 1_000, True, False),
        (40, 1_000, True, True),
    ],
)
def test_the_warning_comes_first_on_a_disk_of_any_size(free, total, is_low, is_used_up):
    room = disks.Room(free * 2**20, total * 2**20)
    assert (room.is_low, room.is_used_up) == (is_low, is_used_up)


@pytest.fixture
def small_disk(site):
    """It holds the items."""
    with reachable_folder() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", folder]
        if subprocess.run(mount).returncode:
            pytest.skip("This user may not mount a disk.")
        try:
            shutil.chown(folder, "nobody")
            execute(f"CREATE TABLESPACE small LOCATION '{folder}'")
            execute("VACUUM FULL receipts_item")  # So that the next item needs a new page.
            execute("ALTER TABLE receipts_item SET TABLESPACE small")
            yield folder
            execute("ALTER TABLE receipts_item SET TABLESPACE pg_default")
            execute("DROP TABLESPACE small")
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def leave_free(folder, size):
    with suppress(OSError), (folder / "filler").open("ab") as filler:
        filler.write(os.urandom(shutil.disk_usage(folder).free - size))


@pytest.mark.long
def test_on_a_real_disk_a_warning_comes_and_then_the_run_waits(
    small_disk, admin, run, source, settings
):
    settings.DATABASE_FOLDER = str(small_disk)
    leave_free(small_disk, 300_000)
    assert Client().get("/healthz").text == "ok\nPostgreSQL's disk is nearly full."
    assert "PostgreSQL's disk is nearly full, with" in text_of(signed_in(admin).get("/status/"))
    leave_free(small_disk, 0)
    assert (take_turn(), source.calls) == (False, [])
    assert_all_name_the_cause(admin, run)
    settings.DATABASE_FOLDER = ""  # As for a server on another machine.
    assert Client().get("/healthz").text == "ok"
    turn_and_lapse()
    assert_all_name_the_cause(admin, run)
    (small_disk / "filler").unlink()
    assert counts(worked(run)) == (3, 7, 0, 0)
