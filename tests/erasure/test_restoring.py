import json
import subprocess

from approvals import proposals
from receipts import signing
from scanledger.erasure import holds
from tests.support.acting import propose
from tests.support.commands import PROGRAM, command
from tests.support.erasing import fresh, keep_days, swept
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
