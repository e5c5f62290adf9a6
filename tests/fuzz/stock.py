"""What a valid request to each route needs: something to be about, and a body."""

import itertools
import re

from approvals.models import Proposal
from scanbase.background import asking
from scanledger.audit.bundles.writing import Bundle
from scanloop.contracts.contract import Contract
from scanloop.contracts.pack import Timing
from scans import contracts
from scans.packs import schedules as pack_schedules
from tests.fuzz import documents
from tests.fuzz.serving import form
from tests.support.acting import MAIL, PAYLOAD, approve, propose, webhook
from tests.support.jobs import done
from tests.support.packs import pack_of, run_pack, write
from tests.support.recording import checked
from tests.support.scanning import contract
from tests.support.scheduling import proven, scheduled
from tests.support.servers import person

_CRON = {"cron": "0 7 * * *"}
_TWINS = {"twins": {"on": ["name"]}}
_ERASURE = {"tool": "accounts", "item_ids": ["3"], "reason": "They asked."}


class Stock:
    """A request that changes a thing gets a new one, so that no request spoils the next."""

    def __init__(self, caller, receipt, action, source, folder):
        self._caller = caller
        self._actor = caller.actor
        self._receipt = receipt
        self._action = action
        self._source = source
        self._folder = folder
        self._numbers = itertools.count()
        self._reviewer = person("second", "reviewer")
        self._saved = write(self._actor, "Saved", 12, limits={"max_items": 10}, related=_TWINS)
        self._pack = pack_of(self._actor, self._saved)
        self._pack_run = run_pack(self._actor, self._pack).run
        self._job = done(asking.start(self._actor, Bundle(receipt.public_id)))
        self._check = checked(self._actor)
        self.waiting = self._made("/runs", {"contract_id": str(self._saved.pk)})
        self._bodies = self._valid_bodies()

    def _name(self):
        return f"spare{next(self._numbers)}"

    def _made(self, path, *given):
        return self._caller.post(path, *given).json()["id"]

    def _named(self, path, definition):
        return self._caller.post(path, definition | {"name": self._name()}).json()["name"]

    def _file(self, path, content, **more):
        return self._made(path, *form({"file": ("rows.csv", content), **more}))

    def _id_set(self):
        return self._file("/id-sets", b"id,limit\n1,2\n", name=self._name())

    def _upload(self):
        return self._file("/uploads", b"id,amount\n1,2\n")

    def _contract(self, route):
        if route.endswith("/schedule") or "/schedule/" in route:
            return scheduled(self._actor, name=self._name()).pk
        return write(self._actor, self._name()).pk

    def _new_pack(self, route):
        saved = contracts.create(self._actor, Contract.parse(contract(name=self._name())))
        has_schedule = "/schedule" in route
        part = proven(self._actor, saved) if has_schedule else saved
        pack = pack_of(self._actor, part, name=self._name())
        if has_schedule:
            pack_schedules.save(self._actor, pack, Timing(**_CRON))
        return pack.pk

    def _new_proposal(self, route):
        """An item can be in only one open proposal."""
        for earlier in Proposal.objects.filter(action=self._action):
            for verb in ("withdraw", "stop"):
                self._caller.post(f"/proposals/{earlier.pk}/{verb}", {"comment": "Spare."})
        made = propose(self._actor, self._receipt, self._action, item_ids=["10"])
        if route.endswith("/stop"):
            approve(self._reviewer, made, gaps_acknowledged=True)
        return made.pk

    def _key(self, random, route):
        makers = {
            "tools": lambda: self._named("/tools", self._source.tool()),
            "actions": lambda: self._named("/actions", webhook(self._source)),
            "contracts": lambda: self._contract(route),
            "packs": lambda: self._new_pack(route),
            "id-sets": self._id_set,
            "uploads": self._upload,
            "channels": lambda: self._made("/channels", self._channel()),
            "erasures": lambda: self._made("/erasures", _ERASURE),
            "holds": lambda: self._made("/holds", self._hold()),
            "checks": lambda: self._check.pk,
            "proposals": lambda: self._new_proposal(route),
            "receipts": lambda: self._receipt.public_id,
            "runs": lambda: random.choice([self._receipt.run.pk, self.waiting]),
            "pack-runs": lambda: self._pack_run.pk,
            "findings": lambda: self._saved.findings.earliest("pk").pk,
            "jobs": lambda: self._job.pk,
            "presets": lambda: "stripe",
        }
        return str(makers[route.split("/")[3]]())

    def ids(self, random, route):
        """For the route's parameters, of which a second is the name of a related list."""
        names = re.findall(r"{(\w+)}", route)
        if not names:
            return {}
        ids = dict(zip(names, [self._key(random, route), "twins"], strict=False))
        if route.endswith("/restore"):
            path = route.format_map(ids).removeprefix("/api/v1").removesuffix("/restore")
            self._caller.post(f"{path}/archive", {})
        return ids

    def _channel(self):
        return {"name": self._name(), "url": f"{self._source.url}/hook"}

    def _hold(self):
        return {"on": str(self._receipt.public_id), "reason": "A sample case."}

    def _valid_bodies(self):
        """By the last word of the route."""
        source = self._source
        receipt = str(self._receipt.public_id)
        id_set = self._id_set()
        sources = [{"set": id_set}, {"receipt": receipt, "outcomes": ["matched", "failed"]}]
        drafts = documents.contracts() + [contract(ids) for ids in sources]
        drafts.append(contract({"set": id_set}, inputs=[{"name": "limit", "type": "number"}]))
        table = source.tool(kind="table")
        table["config"] = {"upload": self._upload(), "id_column": "id"}
        proposed = {"receipt_id": receipt, "action": "notify", "reason": "Overdue."}
        edit = {"status": "in_progress", "comment": "Seen.", "due_on": "2030-01-01"}
        return {
            "tools": [*documents.tools(source.url, self._folder), table],
            "actions": documents.actions(source.url, source.server_port),
            "contracts": drafts,
            "previews": [{"contract": contract()}],
            "proposals": [
                proposed | {"payload": PAYLOAD, "item_ids": [9]},
                proposed | {"action": "remind", "payload": MAIL, "item_ids": ["8", 9]},
            ],
            "{proposal_id}": [{"reason": "Due.", "payload": PAYLOAD, "item_ids": [10]}],
            "withdraw": [{"comment": "Paid."}],
            "stop": [{"comment": "Paid."}],
            "schedule": [_CRON],
            "groups": [{"groups": []}, {"groups": ["Finance"]}],
            "erasures": [_ERASURE],
            "search": [{"values": ["Account 3"], "item_ids": [4], "erase_ids": True}],
            "holds": [self._hold()],
            "retention": [{"keep_days": {"values": 90}, "upload_days": 30}],
            "samples": [{"size": 2}],
            "test": [{"item_id": "1"}],
            "findings": [edit | {"ids": [self._saved.findings.earliest("pk").pk]}],
            "{finding_id}": [edit],
            "runs": [
                {"contract_id": str(self._saved.pk), "as_of": "2026-03-02T09:00Z"},
                *({"contract": one} for one in drafts),
            ],
        }

    def body(self, random, route, ids):
        word = route.rpartition("/")[2]
        if word in ("{name}", "{contract_id}", "{pack_id}"):
            return self._caller.call("GET", route.format_map(ids)).json()
        if word == "runs" and ids:
            return {"as_of": "2026-03-02T09:00Z"}
        name = self._name()
        with_a_new_name = {
            "rename": {"name": f"{name}.csv" if "upload_id" in ids else name},
            "channels": self._channel(),
            "packs": {"name": name, "contracts": ["Saved"]},
            "definitions": {
                "documents": [{"contract": contract(name=name)}],
                "files": ["checks.yaml"],
                "set": "checks",
            },
        }
        return with_a_new_name.get(word) or random.choice(self._bodies.get(word, [None]))
