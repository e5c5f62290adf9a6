"""Background jobs: their results, their owners, and their endings."""

import html
import io
import json
import re
import zipfile
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from approvals import drafts, proposals
from approvals.models import Proposal
from approvals.pages import editor
from receipts import sizes
from receipts.near_misses import NearMisses
from scanbase.actors import COMMAND, Actor, Conflict
from scanbase.background import asking, running
from scanbase.background.models import Job, Part
from scanledger.accounts import tokens
from scanledger.accounts.users import save_user
from scanledger.audit.bundles.writing import Bundle
from tests.support.acting import PAYLOAD, states
from tests.support.api import Api
from tests.support.jobs import done
from tests.support.scanning import register, start, worked
from tests.support.servers import person, signed_in

LATER = {"Prefer": "respond-async"}
HTMX = {"HX-Request": "true"}


def proposal_for(receipt, **changes):
    body = {"receipt_id": str(receipt.public_id), "action": "notify", "reason": "Due."}
    return body | {"payload": PAYLOAD} | changes


def result_of(api, accepted):
    assert accepted.status_code == 202
    done(Job.objects.get(pk=accepted.json()["id"]))
    job = api.client.get(accepted["Location"]).json()
    assert job["state"] == "done", job
    return api.client.get(job["result_url"])


def let_the_lease_run_out():
    Job.objects.update(due_at=Now())


def test_a_page_gives_the_same_whether_or_not_it_is_large(operator, scan_now, monkeypatch):
    receipt = scan_now(related={"twins": {"on": ["mod(amount, 2)"]}})
    client = signed_in(operator)
    url = receipt.get_absolute_url()
    exports = [
        f"{url}?matched_export=csv&matched_where=amount>8&matched_sort=-amount",
        f"{url}?items_export=jsonl&items_column=amount&items_tick=1&items_tick=8",
        f"{url}related/twins/?list_export=csv",
    ]
    at_once = [client.get(one).getvalue() for one in exports]
    near = client.get(f"{url}near-misses/").content
    assert not Job.objects.exists()

    monkeypatch.setattr(sizes, "MAX_BYTES", 0)
    monkeypatch.setattr(running, "PART_BYTES", 100)
    for address, expected in zip(exports, at_once, strict=True):
        page = client.get(address)["Location"]
        assert client.get(f"{page}file/").status_code == 404
        done(Job.objects.latest("created_at"))
        assert client.get(f"{page}file/").getvalue() == expected
    assert b"Waiting for a worker" in client.get(f"{url}near-misses/", headers=HTMX).content
    done(Job.objects.latest("created_at"))
    assert client.get(f"{url}near-misses/", headers=HTMX).content == near


def test_a_program_may_ask_for_a_job(operator, admin, receipt, action):
    api = Api(operator)
    url = f"/api/v1/receipts/{receipt.public_id}"
    exported = result_of(api, api.client.get(f"{url}/export", headers=LATER))
    assert exported.getvalue() == api.client.get(f"{url}/export").getvalue()
    bundle = result_of(api, api.client.get(f"{url}/bundle", headers=LATER))
    with zipfile.ZipFile(io.BytesIO(bundle.getvalue())) as files:
        assert len(files.read("items.jsonl").splitlines()) == 10

    body = proposal_for(receipt, item_ids=[8, "9"])
    made = result_of(api, api.post("/proposals", body, **LATER)).json()
    assert made["counts"]["proposed"] == 2
    change = {"reason": "All.", "payload": PAYLOAD}
    edited = result_of(api, api.send("put", f"/proposals/{made['id']}", change, **LATER)).json()
    assert (edited["id"], edited["counts"]["proposed"]) == (made["id"], 3)
    assert Proposal.objects.get().route == "api"

    api = Api(admin)
    tested = result_of(api, api.post("/tools/accounts/test", {"item_id": "8"}, **LATER))
    assert (
        json.loads(tested.getvalue()) == api.post("/tools/accounts/test", {"item_id": "8"}).json()
    )


def test_an_administrator_sees_how_many_wait(operator, admin, receipt):
    asking.start(operator, Bundle(receipt.public_id))
    assert 'scanledger_jobs{state="waiting"} 1.0' in Api(admin).get("/metrics").text


def test_a_refusal_is_the_problem_of_its_job(operator, receipt, action):
    Api(operator).post("/proposals", proposal_for(receipt, item_ids=["1"]), **LATER)
    job = done(Job.objects.get())
    assert job.state == "failed"
    assert "Only matches can be proposed" in job.problem


def test_a_result_is_lost_with_the_right_to_the_tool(source, admin, monkeypatch):
    member = save_user(COMMAND, "member", ["operator"], groups=["Finance"])
    actor = Actor(member, "page")
    register(admin, source.tool(groups=["Finance"]))
    receipt = worked(start(actor))
    job = done(asking.start(actor, Bundle(receipt.public_id)))
    waiting = asking.start(actor, NearMisses(receipt.public_id, 0))
    client = signed_in(actor)
    assert client.get(f"/jobs/{job.pk}/file/").status_code == 200
    monkeypatch.setattr(sizes, "MAX_ITEMS", 0)
    listed = client.get("/runs/?list_export=csv")["Location"]
    assert client.get(listed).status_code == 200

    save_user(COMMAND, "member", ["operator"], groups=[])
    assert client.get(f"/jobs/{job.pk}/file/").status_code == 404
    assert client.get(listed).status_code == 404
    assert receipt.title.encode() not in client.get("/jobs/").content
    assert done(waiting).state == "failed"


def test_a_revoked_token_proposes_nothing(operator, receipt, action):
    Api(operator).post("/proposals", proposal_for(receipt), **LATER)
    tokens.revoke(operator, operator.person.tokens.get().pk)
    assert done(Job.objects.get()).state == "failed"
    assert not Proposal.objects.exists()


def test_a_proposal_is_undone_if_its_job_is_taken_over(operator, receipt, action, monkeypatch):
    Api(operator).post("/proposals", proposal_for(receipt), **LATER)
    first = running.claim()
    with monkeypatch.context() as patch:
        patch.setattr(running, "HEARTBEAT_SECONDS", 3600)
        patch.setattr(proposals.notices, "tell_reviewers", lambda _: let_the_lease_run_out())
        running.Turn(first).take()
    assert not Proposal.objects.exists()

    let_the_lease_run_out()
    assert done(first).state == "done"
    assert states(Proposal.objects.get()) == dict.fromkeys(["8", "9", "10"], "proposed")


def test_a_cancelled_job_makes_nothing(operator, receipt, action):
    api = Api(operator)
    job_id = api.post("/proposals", proposal_for(receipt), **LATER).json()["id"]
    claimed = running.claim()
    assert api.post(f"/jobs/{job_id}/cancel").json()["state"] == "cancelled"
    running.Turn(claimed).take()
    assert not Proposal.objects.exists()
    assert api.get(f"/jobs/{job_id}/result").status_code == 409


def test_a_job_that_keeps_killing_its_process_fails(operator, receipt):
    job = asking.start(operator, Bundle(receipt.public_id))
    for _ in range(running.MAX_TRIES):
        assert running.claim() == job
        let_the_lease_run_out()
    assert running.claim() is None
    job.refresh_from_db()
    assert (job.state, "never ended" in job.problem) == ("failed", True)


def test_a_result_expires(operator, receipt):
    job = done(asking.start(operator, Bundle(receipt.public_id)))
    running.delete_expired()
    assert Part.objects.exists()
    Job.objects.update(expires_at=Now() - timedelta(seconds=1))
    assert signed_in(operator).get(f"/jobs/{job.pk}/file/").status_code == 404
    running.delete_expired()
    assert (Job.objects.count(), Part.objects.count()) == (0, 0)


def test_one_person_cannot_take_every_worker(operator, receipt):
    jobs = [
        asking.start(operator, NearMisses(receipt.public_id, index))
        for index in range(asking.MAX_UNFINISHED)
    ]
    assert asking.start(operator, NearMisses(receipt.public_id, 0)) == jobs[0]
    with pytest.raises(Conflict, match="10 jobs under way"):
        asking.start(operator, Bundle(receipt.public_id))
    theirs = asking.start(person("auditor"), Bundle(receipt.public_id))
    assert [running.claim() for _ in range(4)] == [*jobs[:2], theirs, None]


def test_a_long_list_is_exported_by_a_job(filled, monkeypatch):
    client = signed_in(filled.people["auditor"])
    paths = [route.path for route in filled.routes if route.method == "GET"]
    pages = [path for path in paths if not path.startswith("/api/") and "?" not in path]
    texts = {path: client.get(path).getvalue().decode(errors="replace") for path in pages}
    links = [
        path + html.unescape(query)
        for path, text in texts.items()
        for query in set(re.findall(r'href="(\?[^"#]*_export=csv)', text))
    ]
    monkeypatch.setattr(sizes, "MAX_ITEMS", 0)
    exported = set()
    for link in links:
        if client.get(link).status_code == 302:
            job = done(Job.objects.latest("created_at"))
            assert job.state == "done", link
            assert len(b"".join(job.content()).splitlines()) > 1
            exported.add(link.partition("?")[0])
    assert exported >= {"/runs/", "/findings/", "/audit/ledger/", "/approvals/"}


def test_more_ticks_than_a_proposal_takes_are_counted_and_refused(
    operator, receipt, action, monkeypatch
):
    monkeypatch.setattr(drafts, "MAX_IN_A_REQUEST", 1)
    for module in (drafts, editor):
        monkeypatch.setattr(module, "MAX_ITEMS", 2)
    client = signed_in(operator)
    url = f"{receipt.get_absolute_url()}propose/notify/"
    opened = client.get(url)
    assert (opened.context["chosen"], opened.context["limit"]) == (3, 2)
    typed = {"payload-0-name": "id", "payload-0-value": "{id}", "reason": "Due."}
    typed |= {"previewed": opened.context["previewed"], "submit": "1"}
    assert b"the limit for a proposal is 2" in client.post(url, typed | {"picks": "all"}).content
    assert not Job.objects.exists()

    client.post(url, typed | {"picks": "all 0 7"})  # The first of these is no match.
    done(Job.objects.get())
    assert states(Proposal.objects.get()) == {"9": "proposed", "10": "proposed"}
