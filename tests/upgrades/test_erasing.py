"""Erasing from what an earlier release stored and signed."""

import json
from pathlib import Path

import pytest

from tests.support.auditing import unzipped
from tests.support.commands import ROOT
from tests.support.erasing import dump, lines_with, with_decoded
from tests.upgrades.dumps import migrated

HERE = Path(__file__).parent
# A sample name in items, a signed summary, a retry, an example, a list's input, a payload and
# comments. Another is in the reason for a dismissal.
PERSON = "23dd442/person.sql.gz"

ERASE = """
import json
from pathlib import Path
from django.test import Client
from scanbase.actors import COMMAND, Actor
from scanledger.accounts.users import save_user
from scanledger.erasure import requesting, retention
from scanledger.erasure.policy import Policy
from tests.support.erasing import ask, kept, swept
from tests.support.recording import checked
from scans.work.worker import take_turn

admin = Actor(save_user(COMMAND, "eraser", ["admin", "auditor"]), "page")
reviewer = Actor(save_user(COMMAND, "second", ["reviewer"]), "page")
Run.objects.active().update(interrupted="cancelled")
while take_turn():
    pass
digests = list(Receipt.objects.order_by("pk").values_list("digest", flat=True))
erasure = ask(admin, **WANTED, end_findings=True)
requesting.approve(reviewer, erasure)
swept()
retention.set_policy(admin, Policy.parse(POLICY))
swept()
client = Client(SERVER_NAME="localhost")
client.force_login(admin.person)
pages = []
for number, receipt in enumerate(Receipt.objects.all()):
    Path(f"{number}.zip").write_bytes(client.get(receipt.get_absolute_url() + "bundle/").getvalue())
    pages.append(client.get(receipt.get_absolute_url()).text)
check = checked(admin)
print(json.dumps({
    "kept": sorted(kept(erasure)),
    "faults": check.faults,
    "erased": check.erased,
    "same": digests == list(Receipt.objects.order_by("pk").values_list("digest", flat=True)),
    "pages": "".join(pages),
}))
"""


def erased(postgres, dumped, name, folder, wanted, policy):
    url, manage = migrated(postgres, HERE / dumped, name, folder)
    before = dump(url)
    given = f"import sys; sys.path.insert(0, {str(ROOT)!r}); WANTED = {wanted}; POLICY = {policy}"
    script = given + ERASE
    found = json.loads(manage("shell", "--verbosity=0", "--command", script))
    assert (found["faults"], found["same"], found["erased"] > 0) == ([], True, True)
    return found, before, dump(url)


@pytest.mark.parametrize("policy", [{}, {"keep_days": {"values": 0, "matches": 0}}])
def test_a_name_in_a_released_receipt_is_found_nowhere(servers, postgres, tmp_path, verify, policy):
    name = "Quillfeather"
    found, before, after = erased(
        postgres, PERSON, f"erased{len(policy)}", tmp_path, {"values": [name]}, policy
    )
    assert (found["kept"], len(lines_with(name, before)) > 20) == ([], True)
    assert (lines_with(name, after), name in found["pages"]) == ([], False)
    said = ""
    for bundle in tmp_path.glob("*.zip"):
        assert (
            lines_with(name, with_decoded(b"".join(unzipped(bundle.read_bytes()).values()))) == []
        )
        status, printed = verify(bundle)
        assert status == 0
        said += printed
    assert said.count("the erasure signed it again") == 1


def test_a_released_dismissals_reason_is_reported_as_kept(servers, postgres, tmp_path):
    wanted = {"values": ["Tindermarsh"], "tool": "accounts", "item_ids": ["10"]}
    found, _, after = erased(postgres, PERSON, "erased_reason", tmp_path, wanted, {})
    assert [kind for kind, _ in found["kept"]] == ["old_entries"]
    [left] = lines_with("Tindermarsh", after)
    assert b"match.dismissed" in left


def test_a_receipt_from_before_signing_can_be_erased_too(servers, postgres, tmp_path, verify):
    wanted = {"item_ids": ["3", "9"], "erase_ids": True}
    erased(postgres, "unsigned.sql.gz", "erased_unsigned", tmp_path, wanted, {})
    assert {verify(bundle)[0] for bundle in tmp_path.glob("*.zip")} == {0}
