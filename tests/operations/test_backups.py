import json
import subprocess

from django.conf import settings

from receipts import signing
from tests.support.acting import approve, propose
from tests.support.commands import PROGRAM, command
from tests.support.scanning import register
from tests.support.servers import reachable_folder

_LOOK = """
import json
from approvals.models import Send
from receipts import signing
from scans import tools
from scans.models import RegisteredTool
from tests.support.recording import checked
check = checked()
secret = tools.with_secrets(RegisteredTool.objects.get(name="guarded").current).secret_values()
states = sorted(Send.objects.values_list("item_id", "state"))
print(json.dumps([check.faults, check.signed, signing.public_keys(), secret, states]))
"""


def test_a_backup_is_restored_into_an_empty_home_and_verifies(
    story, source, admin, operator, reviewer, action, tmp_path
):
    guarded = source.tool({"headers": {"X-Key": "{secret.key}"}}, name="guarded", secrets={"key": "a sample secret"})
    register(admin, guarded)
    signing.rotate(admin)
    approve(reviewer, propose(operator, story.receipt, action, item_ids=["9"]), gaps_acknowledged=True)
    file = tmp_path / "backup.tar"
    assert subprocess.run([PROGRAM, "backup", file]).returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists" in subprocess.run([PROGRAM, "backup", file], capture_output=True, text=True).stderr
    again = subprocess.run([PROGRAM, "restore", "-"], input=file.read_bytes(), capture_output=True)
    assert b"The database is not empty, so nothing was changed" in again.stderr

    with reachable_folder() as home:
        (cut := tmp_path / "cut.tar").write_bytes(file.read_bytes()[:20_000])
        assert "not a whole one" in command(home, "restore", cut).stderr
        assert "another secret key" in command(home, "restore", file, SCANLEDGER_SECRET_KEY="another").stderr
        assert "deliveries were stopped: 1." in command(home, "restore", file).stdout
        assert (home / "secret-key").read_text() == settings.SECRET_KEY
        looked = command(home, "manage", "shell", "--no-imports", "--command", _LOOK)
    states = [["10", "sent"], ["8", "sent"], ["9", "struck"], ["9", "unknown"]]
    assert json.loads(looked.stdout) == [[], 1, signing.public_keys(), {"key": "a sample secret"}, states]


def test_a_backup_under_the_wrong_key_is_refused(story, tmp_path, monkeypatch):
    monkeypatch.setenv("SCANLEDGER_SECRET_KEY", "another")
    done = subprocess.run([PROGRAM, "backup", tmp_path / "backup.tar"], capture_output=True, text=True)
    assert ("not the key of this database" in done.stderr, list(tmp_path.iterdir())) == (True, [])
