"""Every route, with who may use it, and an installation that has something at each."""

import io
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db import connections, transaction

from receipts import ledger, sampling
from scanbase.actors import COMMAND, Actor
from scanbase.background import asking
from scanledger.accounts import invitations, tokens
from scanledger.accounts.models import User
from scanledger.accounts.roles import ROLES
from scanledger.accounts.users import save_user
from scanledger.assistant import conversations
from scanledger.audit.bundles.writing import Bundle
from scanledger.erasure import holds
from scanledger.followups import channels
from scanledger.followups.packs import save_pack
from scanloop.contracts.pack import Pack, Timing
from scans import runs, uploads
from scans.packs import running
from scans.packs import schedules as pack_schedules
from tests.support.acting import propose, register_action, webhook
from tests.support.api import Api
from tests.support.erasing import ask
from tests.support.jobs import done
from tests.support.recording import checked
from tests.support.scanning import AS_OF, register, start, worked
from tests.support.scheduling import scheduled
from tests.support.servers import person
from tests.support.sources import Reply
from tests.support.talking import turn_on

# The four roles are in the tool's group.
# The outsider is an admin, an operator and a reviewer, and is not.
# Someone with no role may open some lists, which are then empty.
VISITORS = {
    "a": "admin",
    "o": "operator",
    "r": "reviewer",
    "u": "auditor",
    "x": "outsider",
    "n": "roleless",
    "s": "signed out",
}
_TABLE = """
aoruxns GET  /healthz
aoruxn. GET  /session/
aoruxn. POST /daily-mail/
aoruxns GET  /sign-in/
aoruxns GET  /sign-out/
aoruxns GET  /account/inactive/
aoruxns GET  {invitation}
aoruxn. GET  /
aoruxn. GET  /account/
aoruxn. GET  /account/password/
aoruxn. GET  /account/confirm/
aoruxn. GET  /account/codes/set-up/
....... GET  /account/codes/remove/
aoruxn. GET  /account/confirm/code/
aoruxn. GET  /sign-in/code/
....... GET  /sign-in/sso/start/
....... GET  /sign-in/sso/callback/
ao..x.. POST /account/tokens/{token}/revoke/

a...x.. GET  /status/
a...x.. GET  /users/
a...x.. POST /new/user/
a...x.. GET  /new/user/
a...x.. GET  /users/{user}/
a...x.. POST /users/{user}/ do=invite
a...x.. POST /users/{user}/ do=off
a...x.. GET  /groups/
a...x.. GET  /groups/{group}/
a...x.. POST /groups/{group}/
a...x.. GET  /tokens/

aoruxn. GET  /tools/
aorux.. GET  /tools/accounts/
a...x.. POST /tools/accounts/ item_id=1
a...x.. GET  /tools/accounts/edit/
aorux.. GET  /tools/accounts/export/
a...x.. GET  /new/tool/
a...x.. GET  /new/tool/http/
a...x.. GET  /new/tool/table/
a...x.. POST /new/tool/sql/
a...x.. POST /new/tool-advice/
a...x.. GET  /new/preset/okta/
....... GET  /new/file/
....... GET  /tools/accounts/file/
....... GET  /tools/accounts/share/
aoruxn. GET  /id-sets/
aorux.. GET  /id-sets/{id_set}/
ao..x.. GET  /id-sets/{id_set}/groups/
ao..x.. POST /id-sets/{id_set}/groups/
.o..x.. GET  /new/id-set/

aoruxn. GET  /contracts/
.o..x.. GET  /new/contract/
.o..x.. GET  /new/contract/import/
.o..x.. GET  /new/contract/start/leavers/
.o..x.. POST /contracts/check-rule/
aoru... GET  /contracts/{contract}/
aoru... GET  /contracts/{contract}/compare/
aoru... GET  /contracts/{contract}/export/
aoru... GET  /contracts/{contract}/examples/
.o..... POST /contracts/{contract}/examples/ remove=0
aoru... GET  /contracts/{contract}/matches/
.o..... POST /contracts/{contract}/matches/ do=end&ticked={finding}
aoruxn. GET  /findings/
aoru... GET  /findings/{finding}/
.or.... POST /findings/{finding}/
.o..... POST /findings/{finding}/ do=apply&status=fixed
.o..... POST /findings/{finding}/ do=accept
..r.... POST /findings/{finding}/ do=approve
aoru... GET  /receipts/{receipt}/findings/
aoruxn. GET  /files/
a...x.. GET  /manage/tool/accounts/
a...x.. POST /manage/tool/accounts/ do=archive
a...x.. GET  /manage/tool/accounts/restore-version/?version=1
a...x.. POST /manage/action/notify/ do=archive
.o..... GET  /manage/contract/{contract}/
.o..... POST /manage/contract/{contract}/ do=archive
.o..... GET  /manage/contract/{contract}/restore-version/?version=1
.o..... POST /manage/schedule/{contract}/ do=delete
.o..x.. POST /manage/id_set/{id_set}/ do=delete
.o..... GET  /contracts/{contract}/review/
.o..... POST /contracts/{contract}/raise-limit/
.o..... GET  /contracts/{contract}/edit/
.o..... GET  /contracts/{contract}/clone/
.o..... POST /contracts/{contract}/run/
.o..... GET  /contracts/{contract}/run-with/
aoru... GET  /contracts/{contract}/schedule/
.o..... POST /contracts/{contract}/schedule/
.o..... POST /contracts/{contract}/schedule/change/
.o..... GET  /contracts/{contract}/schedule/propose/notify/
aorux.. GET  /channels/
a...x.. POST /channels/
a...x.. POST /channels/{channel}/ remove=1

aoru... GET  /contracts/{contract}/report/
aoru... GET  /receipts/{receipt}/report/
aoruxn. GET  /packs/
.o..x.. GET  /new/pack/
.o..x.. GET  /new/pack/access-review/
aoru... GET  /packs/{pack}/
.o..... GET  /packs/{pack}/edit/
.o..... GET  /packs/{pack}/run/
aoru... GET  /packs/{pack}/schedule/
.o..... POST /packs/{pack}/schedule/
.o..... POST /packs/{pack}/schedule/change/
.o..... GET  /manage/pack/{pack}/
.o..... POST /manage/pack_schedule/{pack}/ do=archive
aoru... GET  /pack-runs/{pack_run}/
..r.... POST /pack-runs/{pack_run}/
.o..... POST /pack-runs/{pack_run}/cancel/
.o..... POST /pack-runs/{pack_run}/retry/
aoru... GET  /pack-runs/{pack_run}/report/
aoru... GET  /pack-runs/{pack_run}/bundle/
aoruxn. GET  /runs/
aoru... GET  /runs/{running}/
.o..... POST /runs/{running}/cancel/
.o..... POST /runs/{receipt}/retry/
.o..... POST /runs/{receipt}/expect-warning/
.o..... POST /runs/{running}/save-contract/
aoru... GET  /receipts/{receipt}/
aoru... GET  /receipts/{receipt}/near-misses/
aoru... GET  /receipts/{receipt}/items/7/
..r.... POST /receipts/{receipt}/items/7/live/
aoru... GET  /receipts/{receipt}/related/twins/
aoru... GET  /receipts/{receipt}/bundle/
aoru... GET  /receipts/{receipt}/samples/
aoru... GET  /receipts/{receipt}/samples/{sample}/

aoruxn. GET  /jobs/
.o..... GET  /jobs/{job}/
.o..... POST /jobs/{job}/cancel/
.o..... GET  /jobs/{job}/file/

aoruxn. GET  /actions/
aorux.. GET  /actions/notify/
a...x.. GET  /actions/notify/edit/
a...x.. GET  /new/action/
a...x.. GET  /new/action/webhook/
a...x.. GET  /new/action/email/
.o..... GET  /receipts/{receipt}/propose/
.o..... GET  /receipts/{receipt}/propose/notify/
aoruxn. GET  /approvals/
aoru... GET  /approvals/{proposal}/
..r.... POST /approvals/{proposal}/ do=approve
..r.... POST /approvals/{proposal}/ do=reject
.o..... POST /approvals/{proposal}/ do=withdraw
.o..... GET  /approvals/{proposal}/edit/
.o..... GET  /approvals/{proposal}/standing/
.o..... GET  /approvals/{proposal}/again/failed/

aorux.. GET  /audit/
aorux.. GET  /audit/item/?id=8
aorux.. GET  /audit/keys/
a...x.. POST /audit/keys/ do=rotate
aorux.. GET  /audit/keys.pem
...u... POST /audit/checkpoint/
...u... GET  /audit/ledger/
a.rux.. GET  /erasures/
a.rux.. GET  /erasures/{erasure}/
..r.x.. POST /erasures/{erasure}/ do=approve
a...x.. POST /erasures/{erasure}/ do=withdraw
a...x.. POST /erasures/file/
a...x.. GET  /new/erasure/
a...x.. POST /new/erasure/ item_ids=3
a.rux.. GET  /holds/
a...x.. POST /holds/
a...x.. POST /holds/{hold}/release/
a.rux.. GET  /retention/
a...x.. POST /retention/
...u... GET  /audit/checks/
...u... GET  /audit/checks/{check}/

aorux.. GET  /agents/
aoruxn. GET  /assistant/
.o..x.. POST /assistant/ words=Hello
a...x.. GET  /assistant/settings/
.o.u... GET  /assistant/{conversation}/
.o.u... GET  /assistant/{conversation}/transcript/

aoruxns GET  /api/v1/openapi.json
....... GET  /api/v1/
....... GET  /api/v2/
aorux.. GET  /api/v1/tools
a...x.. POST /api/v1/tools
aorux.. GET  /api/v1/presets
aorux.. GET  /api/v1/presets/stripe
a...x.. POST /api/v1/uploads
aorux.. GET  /api/v1/id-sets
.o..x.. POST /api/v1/id-sets
ao..x.. PUT  /api/v1/id-sets/{id_set}/groups {{"groups":[]}}
aorux.. GET  /api/v1/contracts
.o..x.. POST /api/v1/contracts
.o..x.. POST /api/v1/runs
aoru... GET  /api/v1/runs/{running}
.o..... POST /api/v1/runs/{running}/cancel
.o..... POST /api/v1/runs/{receipt}/retry
aoru... GET  /api/v1/receipts/{receipt}
aoru... GET  /api/v1/receipts/{receipt}/items
aoru... GET  /api/v1/receipts/{receipt}/export
aoru... GET  /api/v1/receipts/{receipt}/bundle
aoru... GET  /api/v1/receipts/{receipt}/related/twins
aoru... GET  /api/v1/receipts/{receipt}/related/twins/partners?item_id=1
aoru... GET  /api/v1/receipts/{receipt}/related/twins/export
aorux.. GET  /api/v1/actions
a...x.. POST /api/v1/actions
.o..x.. POST /api/v1/proposals
aoru... GET  /api/v1/proposals/{proposal}
aoru... GET  /api/v1/proposals/{proposal}/items
aorux.. GET  /api/v1/jobs
.o..... GET  /api/v1/jobs/{job}
.o..... POST /api/v1/jobs/{job}/cancel
.o..... GET  /api/v1/jobs/{job}/result
aorux.. GET  /api/v1/keys
...u... POST /api/v1/checkpoints
a...x.. GET  /api/v1/metrics
a...x.. PUT  /api/v1/tools/accounts {{"name":"a","kind":"table","config":{{}},"fields":[]}}
a...x.. POST /api/v1/tools/accounts/test {{"item_id":"1"}}
a...x.. PUT  /api/v1/actions/notify
.o..x.. PUT  /api/v1/contracts/{contract}
aoru... GET  /api/v1/contracts/{contract}/report?first=2026-01-01&last=2026-01-31
.o..x.. POST /api/v1/previews
aorux.. GET  /api/v1/uploads
aorux.. GET  /api/v1/schedules
.o..x.. PUT  /api/v1/contracts/{contract}/schedule
.o..... POST /api/v1/contracts/{contract}/schedule/pause
.o..... POST /api/v1/contracts/{contract}/schedule/resume
aoru... GET  /api/v1/contracts/{contract}/schedule/history
.o..x.. PUT  /api/v1/packs/{pack}/schedule
.o..... POST /api/v1/packs/{pack}/schedule/pause
.o..... POST /api/v1/packs/{pack}/schedule/resume
aoru... GET  /api/v1/packs/{pack}/schedule/history
aorux.. GET  /api/v1/channels
a...x.. POST /api/v1/channels
a...x.. DELETE /api/v1/channels/{channel}
aorux.. GET  /api/v1/packs
.o..x.. POST /api/v1/packs
.o..x.. PUT  /api/v1/packs/{pack}
.o..... POST /api/v1/packs/{pack}/runs
aorux.. GET  /api/v1/pack-runs
aoru... GET  /api/v1/pack-runs/{pack_run}
.o..... POST /api/v1/pack-runs/{pack_run}/cancel
.o..... POST /api/v1/pack-runs/{pack_run}/retry
aoru... GET  /api/v1/pack-runs/{pack_run}/report
aoru... GET  /api/v1/pack-runs/{pack_run}/bundle
aorux.. GET  /api/v1/definitions
aorux.. POST /api/v1/definitions
aoruxns GET  /api/v1/definitions.schema.json
aorux.. GET  /api/v1/runs
aorux.. GET  /api/v1/receipts
aoru... GET  /api/v1/receipts/{receipt}/report
aoru... POST /api/v1/receipts/{receipt}/samples {{"size":1}}
aorux.. GET  /api/v1/findings
.o..... PATCH /api/v1/findings {{"ids":[{finding}],"status":"fixed"}}
aoru... GET  /api/v1/findings/{finding}
.o..... PATCH /api/v1/findings/{finding} {{"assignee":"operator"}}
.or.... PATCH /api/v1/findings/{finding} {{"comment":"Seen."}}
aorux.. GET  /api/v1/proposals
.o..... PUT  /api/v1/proposals/{proposal} {{"reason":"Due.","payload":{{}}}}
.o..... POST /api/v1/proposals/{proposal}/withdraw {{"comment":"No."}}
.o..... POST /api/v1/proposals/{proposal}/stop {{"comment":"No."}}
a.rux.. GET  /api/v1/erasures
a...x.. POST /api/v1/erasures
a...x.. POST /api/v1/erasures/search {{"item_ids":["3"]}}
a...x.. GET  /api/v1/erasures/file
a.rux.. GET  /api/v1/erasures/{erasure}
a...x.. POST /api/v1/erasures/{erasure}/withdraw
a.rux.. GET  /api/v1/retention
a...x.. PUT  /api/v1/retention
a.rux.. GET  /api/v1/holds
a...x.. POST /api/v1/holds
a...x.. POST /api/v1/holds/{hold}/release
...u... GET  /api/v1/ledger
...u... POST /api/v1/checks
...u... GET  /api/v1/checks/{check}
"""
# For each kind: who may read one, who may change it, and whether it has a name and versions.
_KINDS = [
    ("tools/accounts", "aorux..", "a...x..", True, True),
    ("actions/notify", "aorux..", "a...x..", True, True),
    ("contracts/{contract}", "aoru...", ".o.....", True, True),
    ("packs/{pack}", "aoru...", ".o.....", True, True),
    ("contracts/{contract}/schedule", "aoru...", ".o.....", False, False),
    ("packs/{pack}/schedule", "aoru...", ".o.....", False, False),
    ("id-sets/{id_set}", "aorux..", ".o..x..", True, False),
    ("uploads/{upload}", "ao..x..", "ao..x..", True, False),
]
for _path, _readers, _writers, _has_a_name, _has_versions in _KINDS:
    _at = f"/api/v1/{_path}"
    _TABLE += f"""
{_readers} GET {_at}
{_writers} DELETE {_at}
{_writers} POST {_at}/archive
{_writers} POST {_at}/restore
{_writers} GET {_at}/dependents
"""
    _TABLE += f'{_writers} POST {_at}/rename {{{{"name":"other"}}}}\n' * _has_a_name
    _TABLE += f"{_readers} GET {_at}/versions\n" * _has_versions


class Route(NamedTuple):
    method: str
    path: str
    form: str
    allowed: frozenset


class Filled(NamedTuple):
    routes: list
    people: dict


@pytest.fixture
def filled(site, source, receiver):
    """The routes, each leading to something that is limited to one group."""
    people = {
        role: Actor(save_user(COMMAND, role, [role], groups=["Finance"]), "page") for role in ROLES
    }
    people["outsider"] = person("outsider", "admin", "operator", "reviewer")
    people["roleless"] = Actor(save_user(COMMAND, "roleless", []), "page")
    with transaction.atomic():  # One hash for all, since each takes long.
        User.objects.update(password=make_password("sample password"))
        ledger.append(COMMAND, "user.password_set", "user:admin")
    for one in people.values():
        one.person.refresh_from_db()
    admin, operator, auditor = (people[role] for role in ("admin", "operator", "auditor"))
    source.replies["2"] = Reply(status=403)
    register(admin, source.tool(groups=["Finance"]))
    action = register_action(admin, webhook(receiver))
    turn_on(admin)
    saved = scheduled(
        operator,
        fields=["name", "amount"],
        summary={"totals": ["amount"], "group_by": "name"},
        related={"twins": {"on": ["mod(amount, 2)"]}},
    )
    with ThreadPoolExecutor(1) as apart:  # Playwright may have an event loop in this thread.
        receipt = apart.submit(worked, runs.start(operator, saved)).result()
        pack = save_pack(operator, Pack(name="Month end", contracts=[saved.name]))
        pack_schedules.save(operator, pack, Timing(cron="0 7 1 * *"))
        pack_run = running.start(operator, pack, AS_OF)
        apart.submit(worked, pack_run.parts.get().run).result()
        apart.submit(connections.close_all)
    ids = io.BytesIO(b"1\n2\n")
    ids.name = "ids.txt"
    tokens.issue(operator, operator.person, "Nightly report")
    found = {
        "token": operator.person.tokens.get().pk,
        "user": people["roleless"].person.pk,
        "invitation": urlsplit(
            invitations.invite(COMMAND, person("invited", "operator").person)
        ).path,
        "group": Group.objects.get().pk,
        "id_set": Api(operator).client.post("/api/v1/id-sets", {"file": ids}).json()["id"],
        "upload": uploads.store(operator, "ids.txt", io.BytesIO(b"1")).pk,
        "pack": pack.pk,
        "pack_run": pack_run.pk,
        "contract": saved.pk,
        "finding": saved.findings.get(item_id="8").pk,
        "channel": channels.register(admin, "Team", receiver.url).pk,
        "receipt": receipt.public_id,
        "sample": sampling.draw(auditor, receipt, 3).number,
        "proposal": propose(operator, receipt, action).pk,
        "erasure": ask(admin, tool="accounts", item_ids=["3"]).pk,
        "hold": holds.place(admin, str(saved.pk), "A sample case.").pk,
        "check": checked(auditor).pk,
        "conversation": conversations.start(operator, "Which accounts are large?").pk,
        "job": done(asking.start(operator, Bundle(receipt.public_id))).pk,
        "running": start(operator).pk,
    }
    rows = [[*line.format(**found).split(), ""] for line in _TABLE.splitlines() if line]
    routes = [
        Route(*row[1:4], frozenset(VISITORS[one] for one in row[0].replace(".", "")))
        for row in rows
    ]
    return Filled(routes, people)
