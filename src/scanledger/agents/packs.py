"""Running a pack, and its result in a few lines."""

from collections.abc import Sequence

import pydantic
from django.conf import settings

from scanledger.agents.calls import PREFIX, AgentTool, Answer, Caller, Key
from scanledger.agents.drafts import Arguments
from scanledger.agents.lookup import pointer
from scanledger.agents.results import PAGE, Result, as_many_as_fit, showing
from scanloop.errors import Refusal
from scanloop.records.documents import Document
from scanloop.records.times import instant
from scanloop.records.values import one_line
from scans.id_sets import as_uuid
from scans.models import PackRun, SavedPack
from scans.packs import running
from scans.packs.results import Part, result_for
from scans.progress import wait_for_pack

_GET_RECEIPT = f"{PREFIX}get_receipt"
_WORST_FIRST = ("incomplete", "matches", "clean", None)


class RunPack(Document):
    pack_id: str = pydantic.Field(description="The ID of a saved pack.")
    parameters: Arguments = None
    idempotency_key: Key


def answer(caller: Caller, pack_run: PackRun, offset: int = 0) -> Answer:
    """It waits for the run, as long as the caller may."""
    pack_run = wait_for_pack(pack_run, caller.wait_seconds)
    result = result_for(caller.actor.person, pack_run)
    complete = bool(result.verdict and result.verdict.tone != "incomplete")
    head: Result = {
        "pack_run_id": pack_run.pk,
        "name": pack_run.title,
        "state": "done" if pack_run.sealed_at else "running",
        "complete": complete,
        "result": f"{result.summary}.",
    }
    if not pack_run.sealed_at:
        wait = f"It has not ended. To wait, call {_GET_RECEIPT} with its ID as receipt_id."
        return Answer(head | {"warning": wait}, pack_run.subject)
    if not complete:
        head["warning"] = "INCOMPLETE: there may be more matches, and your answer must say so."
    head |= {
        "as_of": instant(pack_run.as_of),
        "url": settings.SITE_URL + pack_run.get_absolute_url(),
        "columns": "name, result, receipt_id",
    }
    parts = sorted(
        result.parts, key=lambda one: _WORST_FIRST.index(one.verdict and one.verdict.tone)
    )

    def build(some: Sequence[Part]) -> Result:
        how = f"call {_GET_RECEIPT} for this run's ID"
        said = showing("contracts, the worst first", len(some), len(parts), offset, how)
        rows = [[one.name, one_line(str(one.verdict), 240), one.run and one.run.pk] for one in some]
        return head | {"showing": said, "contracts": rows}

    return Answer(as_many_as_fit(parts[offset : offset + PAGE // 2], build), pack_run.subject)


def _run(caller: Caller, given: RunPack) -> Answer:
    pack = (
        SavedPack.objects.visible_to(caller.actor.person).filter(pk=as_uuid(given.pack_id)).first()
    )
    if pack is None:
        raise Refusal(f"There is no pack {given.pack_id!r:.80}. {pointer('packs')}", "pack_id")
    values = {one.name: one.value for one in given.parameters or ()}
    return answer(caller, running.start(caller.actor, pack, None, caller.once(given), values))


TOOL = AgentTool(
    f"{PREFIX}run_pack",
    "Run a pack",
    "Runs every contract of a saved pack as of one time, and returns one verdict, with the worst "
    "contracts first and the ID of each receipt. Use it when the user asks for a whole set of "
    f"checks, such as a month end. Do not use it to read a run again: {_GET_RECEIPT} takes a "
    'pack run\'s ID too. Give the pack\'s ID, as in {"pack_id": "3c9a…", "idempotency_key": '
    '"7f3c…"}. It writes permanent receipts, and only reads the sources.',
    RunPack,
    _run,
    "scans.operate",
    reaches_out=True,
)
