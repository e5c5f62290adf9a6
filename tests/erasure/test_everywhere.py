"""One name goes through every feature, is erased, and must then be nowhere."""

import html
import io
import json
import re
import secrets
from datetime import timedelta
from urllib.parse import urljoin

import redis
from django.conf import settings
from django.utils import timezone

from approvals import proposals, records, reviews, standings
from approvals.grouping import Grouping
from approvals.models import Request
from receipts import items, sampling
from receipts.models import Receipt
from scanbase.background import asking
from scanledger.assistant import conversations
from scanledger.audit.bundles.writing import Bundle
from scanledger.erasure import holds, requesting
from scanledger.erasure.models import Erasure
from scanloop.contracts.contract import Contract
from scanloop.files.opening import Source
from scans import contracts, named_sets, runs, trials, uploads
from scans.findings import risks, triage
from scans.models import Finding, RegisteredTool
from scans.packs import sign_offs
from tests.support.acting import delivered, now, register_action, webhook
from tests.support.auditing import content, unzipped
from tests.support.erasing import ask, dump, files_with, kept, lines_with, swept, with_decoded
from tests.support.jobs import done
from tests.support.model import says, use
from tests.support.packs import pack_of, run_pack
from tests.support.recording import checked
from tests.support.relating import fields
from tests.support.scanning import contract, register, worked
from tests.support.servers import person, signed_in
from tests.support.sources import Reply
from tests.support.talking import Agent, at_rest, turn_on

# Not a constant, since the bytecode of this file may be under a folder that is searched.
SURNAME = f"Qx{secrets.token_hex(5)}"
NAME = f"Zoë {SURNAME}"
MAIL = f"{SURNAME.lower()}@example.org"


def saved(operator, name, *arguments, **changes):
    return contracts.create(operator, Contract.parse(contract(*arguments, name=name, **changes)))


def plant(source, receiver, model, admin, operator, reviewer):
    source.replies |= {
        "3": {"name": NAME, "amount": 3},
        "9": {"name": NAME, "amount": 9},
        "5": {"name": "Fifth", "amount": f"owed by {NAME}"},
        MAIL: {"name": "By address", "amount": 1},
    }
    register(admin, source.tool())
    table = f'id,name,note\n1,Other,"a\nb"\n2,{NAME},"on two\nlines"\n3,{NAME},x\n4,Else,y\n'
    upload = uploads.store(admin, f"from {SURNAME}.csv", io.BytesIO(table.encode()))
    config = {"upload": str(upload.pk), "id_column": "id"}
    staff = {"name": "staff", "kind": "table", "config": config, "fields": fields(name="text")}
    register(admin, staff)

    example = {"name": "One", "record": {"name": NAME, "amount": 9}, "expect": "matched"}
    main = saved(
        operator,
        "Large",
        rule="amount > 7 and name != ''",
        goal=f"As {NAME} asked.",
        examples=[
            example,
            {"name": "Two", "record": {"name": "B", "amount": 1}, "expect": "not_matched"},
        ],
        summary={"totals": ["amount"], "group_by": "name", "order_by": "-amount"},
    )
    receipt = worked(runs.start(operator, main))
    worked(runs.retry(operator, receipt.run))
    people = {"tool": "staff", "on": ["name"], "ids": {"query": "all"}}
    joined = saved(operator, "Joined", rule="count(people) > 0", related={"people": people})
    worked(runs.start(operator, joined))
    twins = {"twins": {"on": ["name"]}}
    worked(runs.start(operator, saved(operator, "Twins", rule="count(twins) > 0", related=twins)))
    who = [{"name": "who", "type": "text"}]
    asked = saved(operator, "Asked", rule="name = param.who", parameters=who)
    worked(runs.start(operator, asked, parameters={"who": NAME}))
    listed = Source(io.BytesIO(f"id,owner\n1,Other\n3,{NAME}\n{MAIL},Third\n".encode()), "")
    named = named_sets.create(operator, f"List of {SURNAME}", listed, "id", input_columns=["owner"])
    inputs = [{"name": "owner", "type": "text"}]
    from_set = saved(operator, "Listed", {"set": str(named.pk)}, "amount > 2", inputs=inputs)
    by_set = worked(runs.start(operator, from_set))

    theirs = Finding.objects.filter(contract=main, item_id="9")
    triage.comment(operator, theirs, "Rang them twice.")
    triage.comment(operator, Finding.objects.filter(contract=main, item_id="9"), f"{NAME} says no.")
    triage.set_ticket(operator, theirs, f"https://tracker.example/{SURNAME}")
    risks.accept(operator, theirs, f"{NAME} has a plan.", timezone.now() + timedelta(days=9))

    receiver.default = lambda call: Reply({"said": f"Sent to {NAME}"})
    config = {"url": receiver.url + "/tickets", "keep": {"said": "said"}}
    action = register_action(admin, webhook(receiver, kind="http", secrets={}) | {"config": config})
    template = {"to": "{values.name}"}
    first = proposals.propose(operator, receipt, action, f"{NAME} is late.", template)
    send = first.sends.get(item_id="8")
    reviews.strike(reviewer, first, now(first).hash, send.pk)
    reviews.approve(reviewer, first, now(first).hash, f"I know {NAME}.", gaps_acknowledged=True)
    delivered(first)
    lines = Grouping.parse({"by": "name", "line": "{id} {values.name}"})
    grouped = {"text": "{items}", "cc": NAME}
    second = proposals.propose(operator, receipt, action, "Again.", grouped, grouping=lines)
    reviews.reject(reviewer, second, now(second).hash, f"Not {NAME} again.")
    standing = standings.ask(operator, now(first), f"For {NAME}.", 5, 3)
    proposals.withdraw(operator, standing, "No longer.")

    pack_run = run_pack(operator, pack_of(operator, main)).run
    sign_offs.sign_off(reviewer, pack_run, f"Checked {NAME}.")
    records.fetch(reviewer, by_set, items.with_id(MAIL, [by_set.pk])[by_set.pk])
    trials.try_tool(admin, RegisteredTool.objects.get(name="accounts"), MAIL)
    sampling.draw(reviewer, receipt, 10)
    turn_on(admin)
    looks = use("get_item", receipt_id=str(receipt.public_id), item_id="9")
    model.begin(says(looks), says({"type": "text", "text": f"It is {NAME}."}))
    assert at_rest(conversations.start(operator, f"Is {NAME} large?")).turns > 1
    assert SURNAME in json.dumps(
        Agent(operator)("get_item", receipt_id=str(receipt.public_id), item_id="9")
    )
    done(asking.start(operator, Bundle(receipt.public_id)))
    holds.release(admin, holds.place(admin, str(receipt.public_id), f"The case of {NAME}."))
    return pack_run, named


def every_page(client, seen, start):
    """Follows each link that leads to no change, and gives each answer's address and bytes."""
    waiting = list(start)
    while waiting:
        address = waiting.pop()
        reply = client.get(address)
        assert reply.status_code in (200, 302, 403, 404, 405), address
        body = content(reply) if reply.streaming else reply.content
        yield address, body
        if "html" in reply.get("Content-Type", ""):
            for link in links_in(body.decode(), address) - seen:
                seen.add(link)
                waiting.append(link)


def links_in(page, address):
    found = {
        urljoin(address, html.unescape(one)).partition("#")[0]
        for one in re.findall(r'href="([^"]*)"', page)
    }
    # A table's orders and filters multiply without end, and show no more than the table does.
    return {
        one
        for one in found
        if one.startswith("/")
        and not one.startswith(("/static/", "/new/", "/account/", "/sign-", "/api/"))
        and ("?" not in one or re.fullmatch(r"[^?]*\?(\w+_export=\w+|id=.*|version=\d+)", one))
    }


def test_a_name_that_went_through_every_feature_is_found_nowhere(
    source, receiver, model, admin, operator, reviewer, verify, processes, caplog
):
    caplog.set_level("INFO")
    pack_run, _ = plant(source, receiver, model, admin, operator, reviewer)
    before = {
        one.pk: (one.digest, one.counts, one.signature.envelope) for one in Receipt.objects.all()
    }
    assert lines_with(SURNAME, dump())
    assert files_with(SURNAME, processes.home.path / "postgres")

    erasure = ask(admin, f"{NAME} wrote to us.", values=[SURNAME], end_findings=True)
    requesting.approve(reviewer, erasure, f"I checked that it is {NAME}.")
    swept()

    erasure = Erasure.objects.get()
    assert (erasure.state, kept(erasure), erasure.unwiped) == ("done", set(), [])
    assert lines_with(SURNAME, dump()) == []
    assert files_with(SURNAME, processes.home.path) == []
    assert files_with(SURNAME, processes.home.path / "postgres") == []
    with redis.Redis.from_url(settings.REDIS_URL) as broker:
        assert not any(
            SURNAME.encode() in key + (broker.dump(key) or b"") for key in broker.scan_iter()
        )
    assert SURNAME not in caplog.text
    after = {
        one.pk: (one.digest, one.counts, one.signature.envelope) for one in Receipt.objects.all()
    }
    assert after == before

    everyone = signed_in(person("everyone", "admin", "operator", "reviewer", "auditor"))
    start = ["/", *(one.get_absolute_url() for one in Receipt.objects.all())]
    start += [one.get_absolute_url() for one in Request.objects.all()]
    pages = dict(every_page(everyone, set(start), start))
    bundles = {
        address: unzipped(body) for address, body in pages.items() if address.endswith("bundle/")
    }
    texts = [*pages.values(), *(text for files in bundles.values() for text in files.values())]
    assert lines_with(SURNAME, with_decoded(b"".join(texts))) == []
    assert len(pages) > 200
    assert f"/pack-runs/{pack_run.pk}/bundle/" in bundles
    assert len(bundles) == Receipt.objects.count() + 1
    ledger = content(everyone.get("/audit/ledger/?list_export=jsonl"))
    for files in bundles.values():
        status, said = verify(files, ledger=ledger)
        assert (status, "could not be replayed" in said) == (0, True), said
    check = checked(person("auditor"))
    assert (check.faults, check.erased > 10, check.not_replayed >= check.erased) == ([], True, True)
