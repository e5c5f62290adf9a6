import json
import subprocess

from approvals import proposals
from receipts import sealing, signing
from scanledger.erasure import holds
from scans import runs
from tests.support.acting import propose
from tests.support.commands import PROGRAM, command
from tests.support.erasing import fresh, keep_days, swept
from tests.support.packs import write
from tests.support.scanning import register, worked
from tests.support.servers import reachable_folder

_LOOK = """
import json
from approvals.models import Proposal
from receipts.models import Receipt
from scanledger.erasure.models import Erasure
from tests.support.erasing import dump, erased_ids, lines_with
from tests.support.recording import checked
print(json.dumps([
    checked().faults,
    erased_ids(Receipt.objects.get()),
    len(lines_with("Quill", dump())),
    Proposal.objects.get().state,
    list(Erasure.objects.values_list("state", "decided_by")),
]))
"""


def run(*words):
    subprocess.run([PROGRAM, *words], check=True)


def test_a_restore_applies_the_erasures_that_came_after_its_backup(
    source, scan_now, admin, operator, action, erase, tmp_path
):
    source.replies["9"] = {"name": "Ada Quill", "amount": 9}
    receipt = scan_now(summary={"group_by": "name"})
    erase(tool="accounts", item_ids=["8"])
    proposal = propose(operator, fresh(receipt), action, {"to": "{values.name}"})
    hold = holds.place(admin, str(receipt.public_id), "Case 12.")
    backup, early, later = (tmp_path / name for name in ("backup.tar", "early", "later"))
    run("erasures", early)
    run("backup", backup)

    holds.release(admin, hold)
    proposals.withdraw(operator, proposal, "Not now.")
    signing.rotate(admin)
    erase(values=["Quill"])
    keep_days(admin, values=0)
    swept()
    run("erasures", later)
    lines = later.read_text().splitlines()
    (tmp_path / "cut").write_text("\n".join([*lines[:-2], lines[-1]]))
    later.write_text("\r\n".join(lines), "utf-16")  # As PowerShell saves it.

    with reachable_folder() as home:
        for name, said in (("early", "saved before the backup"), ("cut", "left out")):
            assert said in command(home, "restore", backup, "--erasures", tmp_path / name).stderr
        restored = command(home, "restore", backup, "--erasures", later)
        assert "Places erased: 4." in restored.stdout, restored
        looked = command(home, "manage", "shell", "--no-imports", "--command", _LOOK)
        assert command(home, "compact").returncode == 0
    assert json.loads(looked.stdout) == [
        [],
        [str(number) for number in range(1, 10)],
        0,
        "expired",
        [["done", "reviewer"]] * 2,
    ]


_AFTER_SEALING = """
import json
from scans.models import Run
from tests.support.erasing import dump, erased_ids, lines_with, swept
from tests.support.recording import checked
from tests.support.scanning import worked
receipt = worked(Run.objects.get())
swept()
left = len(lines_with("Quill", dump()))
print(json.dumps([checked().faults, receipt.matched, "9" in erased_ids(receipt), left]))
"""


def test_a_run_that_the_backup_caught_halfway_leaves_no_copy(
    source, admin, operator, erase, tmp_path, monkeypatch
):
    source.replies["9"] = {"name": "Ada Quill", "amount": 9}
    register(admin, source.tool())
    saved = write(operator, "Large", fields=["name", "amount"], summary={"order_by": "amount"})
    backup, later = tmp_path / "backup.tar", tmp_path / "later"
    total_up = sealing.total_up

    def backed_up_first(*given, **more):
        run("backup", backup)
        total_up(*given, **more)

    monkeypatch.setattr(sealing, "total_up", backed_up_first)
    worked(runs.start(operator, saved))
    erase(values=["Quill"], end_findings=True)
    run("erasures", later)
    with reachable_folder() as home:
        assert command(home, "restore", backup, "--erasures", later).returncode == 0
        looked = command(home, "manage", "shell", "--no-imports", "--command", _AFTER_SEALING)
    assert json.loads(looked.stdout or "0") == [[], 3, True, 0], looked.stderr
