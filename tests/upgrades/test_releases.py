"""Each folder beside this file holds sample data that was made by the release of that commit.

23dd442 has a scan with a retry, two contracts whose IDs came from that at first and second hand,
proposals, a rule that compares a field with itself, and a tool of a kind that is not installed,
with a receipt and two open runs.
"""

import json
from pathlib import Path

import pytest

from tests.upgrades.dumps import migrated

HERE = Path(__file__).parent

USE_IT = """
import json
from pathlib import Path
from django.test import Client
from scanbase.actors import COMMAND, Actor
from receipts.documents import receipt_document
from scanledger.accounts.users import save_user
from scanledger.audit import integrity
from scans import runs
from scans.work.worker import take_turn

person = save_user(COMMAND, "everything", ["admin", "operator", "auditor"])
client = Client(SERVER_NAME="localhost")
client.force_login(person)
client.post(f"/runs/{Run.objects.active().earliest('created_at').pk}/cancel/")
for _ in range(10):
    take_turn()

urls = ["/", "/tools/", "/contracts/", "/runs/", "/audit/", "/new/contract/?tool=sections"]
urls += [f"/tools/{tool.name}/{page}" for tool in RegisteredTool.objects.all() \
for page in ("", "edit/")]
pages = ("", "edit/", "matches/", "examples/", "review/", "schedule/")
urls += [saved.get_absolute_url() + page for saved in SavedContract.objects.all() for page in pages]
pages = ("", "items/0/", "near-misses/", "?items_export=csv")
with_thresholds = Receipt.objects.exclude(title="Compared with itself")
urls += [one.get_absolute_url() + page for one in with_thresholds for page in pages]
urls += [proposal.get_absolute_url() for proposal in Proposal.objects.all()]
statuses = {url: client.get(url, follow=True).status_code for url in urls}
for number, receipt in enumerate(Receipt.objects.all()):
    Path(f"{number}.zip").write_bytes(client.get(receipt.get_absolute_url() + "bundle/").getvalue())

check = integrity.start(Actor(person, "page"))
while not check.finished_at:
    integrity.take_turn()
    check.refresh_from_db()
plugged = Receipt.objects.filter(tool_name="sections").order_by("pk")
print(json.dumps({
    "broken": {url: status for url, status in statuses.items() if status != 200},
    "faults": check.faults,
    "plugged": [[one.stop_reason, one.not_scanned, one.notes] for one in plugged],
    "chain": receipt_document(Receipt.objects.exclude(retry_of=None).get(), chain=True)\
["summary"]["totals"],
    "origins": {one.title: one.origins for one in Receipt.objects.exclude(origins=[])},
    "contracts": {one.name: one.origins for one in SavedContract.objects.exclude(origins=[])},
    "requests": {one.title: one.origins for one in Request.objects.all()},
    "tones": {one.title: one.verdict.tone for one in Receipt.objects.filter(tool_name="others")},
    "dated": IdSet.objects.exclude(chosen_at=None).count(),
}))
"""


@pytest.mark.parametrize(
    "bundle", sorted(HERE.glob("*/*.zip")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_released_bundle_verifies(bundle, verify):
    status, said = verify(bundle, key=bundle.with_name("keys.pem").read_bytes())
    assert (status, "warning" in said) == (0, False)


def test_a_released_database_opens_whole_with_a_plug_in_gone(servers, postgres, tmp_path, verify):
    _, manage = migrated(postgres, HERE / "23dd442/database.sql.gz", "released", tmp_path)
    found = json.loads(manage("shell", "--verbosity=0", "--command", USE_IT))
    assert (found["broken"], found["faults"]) == ({}, [])
    done, cancelled, stopped = found["plugged"]
    assert (done[:2], cancelled[:2], stopped[:2]) == (
        ["finished", 0],
        ["cancelled", 10],
        ["error", 10],
    )
    assert "There is no kind of tool called 'ini'" in stopped[2][0]
    assert found["chain"] == {"amount": "27"}
    traced = {"From a receipt": ["accounts"], "At second hand": ["accounts", "others"]}
    assert (found["origins"], found["contracts"], found["dated"]) == (traced, traced, 2)
    assert found["requests"] == {"Large accounts": [], "From a receipt": ["accounts"]}
    assert found["tones"]["Compared with itself"] == "clean"  # As it was sealed.
    bundles = list(tmp_path.glob("*.zip"))
    assert [verify(bundle)[0] for bundle in bundles] == [0] * 8


DISMISS = """
    UPDATE public.scans_finding SET dismissed_at = now(), dismissed_because = 'On a plan.',
        dismissed_by_id = (SELECT min(id) FROM public.accounts_user),
        dismissed_until = CASE id WHEN 2 THEN now() + interval '1 day' END
    WHERE id IN (1, 2);
    UPDATE public.scans_finding SET dismissed_because = 'It was restored.' WHERE id = 3
"""
SHOW_RISKS = """
import json
from django.test import Client
from scanbase.actors import COMMAND
from scanledger.accounts.users import save_user
from scans.findings import ages
from scans.models import Finding, Tally

client = Client(SERVER_NAME="localhost")
client.force_login(save_user(COMMAND, "reader", ["auditor"]))
risks = Finding.objects.accepted().order_by("pk")
print(json.dumps([
    [[one.pk, one.acceptance.text, bool(one.accepted_until)] for one in risks],
    [client.get(one.get_absolute_url()).text.count("On a plan.") for one in risks],
    Tally.objects.get(contract=risks[0].contract).outstanding,
    sum(ages.by_band(Tally.objects.filter(contract=risks[0].contract)).values()),
]))
"""


def test_a_released_dismissal_becomes_an_accepted_risk(servers, postgres, tmp_path):
    _, manage = migrated(postgres, HERE / "23dd442/database.sql.gz", "risks", tmp_path, DISMISS)
    assert json.loads(manage("shell", "--verbosity=0", "--command", SHOW_RISKS)) == [
        [[1, "On a plan.", False], [2, "On a plan.", True]],
        [2, 2],
        1,
        1,
    ]
