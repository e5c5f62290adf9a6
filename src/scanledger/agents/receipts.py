"""A receipt and its items, as small results."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.conf import settings
from pydantic import Field

from receipts import items
from receipts.browsing.selections import Selection
from receipts.models import Receipt
from receipts.related.partners import ItemList, lists_of
from receipts.results import Results
from scanbase.web.forms import filled
from scanledger.agents import packs
from scanledger.agents.calls import PREFIX, AgentTool, Answer, Caller, Offset
from scanledger.agents.lookup import pointer
from scanledger.agents.results import PAGE, Result, as_many_as_fit, showing, with_source_data
from scanloop.errors import Refusal
from scanloop.limits import MAX_ID_LENGTH
from scanloop.records.documents import Document
from scanloop.records.outcomes import Failed, Item, Matched, Outcome, item_document
from scanloop.records.times import instant
from scanloop.records.values import one_line, quote
from scans.id_sets import as_uuid
from scans.models import PackRun, Run
from scans.progress import progress_of, wait_for

GET_RECEIPT = f"{PREFIX}get_receipt"
_NOUNS = {
    "matched": "matches",
    "failed": "failures",
    "not_scanned": "unscanned IDs",
    "not_matched": "non-matches",
}
# How many matches and failures a first look has.
_FIRST = 10
_FEW = 5
_AFTER_A_STOP = {
    "max_items": "Scan again with a higher max_items.",
    "max_matches": "Scan again with a higher max_matches, if you need them all.",
}


class GetReceipt(Document):
    receipt_id: str
    outcome: Outcome | None = Field(None, description="List only the items that have this outcome.")
    offset: Offset = 0


class ChooseFromReceipt(GetReceipt):
    where: list[str] = Field([], description='Conditions on stored fields, such as "total>=1000".')
    sort: str = Field("", description='A stored field. "-total" puts the largest first.')


class GetItem(Document):
    receipt_id: str
    item_id: str = Field(max_length=MAX_ID_LENGTH)
    offset: Offset = 0


def find_run(caller: Caller, receipt_id: str) -> Run:
    run = Run.objects.visible_to(caller.actor.person).filter(pk=as_uuid(receipt_id)).first()
    if run:
        return run
    raise Refusal(f"There is no receipt {receipt_id!r:.80}. {pointer('receipts')}", "receipt_id")


def find_sealed(caller: Caller, receipt_id: str) -> Receipt:
    run = find_run(caller, receipt_id)
    if not run.finished_at:
        raise Refusal(
            f"The scan has not finished. Call {GET_RECEIPT}, which waits for it.", "receipt_id"
        )
    return run.receipt


def row(item: Item, named: bool) -> list[Any]:
    why = (
        item.evidence
        if isinstance(item, Matched)
        else f"{item.code}: {item.reason}"
        if isinstance(item, Failed)
        else None
    )
    return [
        item.item_id,
        *([getattr(item, "label", None)] if named else []),
        *([one_line(why, 240)] if why else []),
    ]


def page_of(receipt: Receipt, outcome: str, offset: int, count: int) -> list[Item]:
    """Over a retry's whole chain."""
    results = Results(receipt)
    return list(results.each(Selection(results, outcome).numbers(offset, offset + count)))


def answer(
    caller: Caller, run: Run, outcome: Outcome | None = None, offset: int = 0, **more: str
) -> Answer:
    """It waits for the run, as long as the caller may."""
    run = wait_for(run, caller.wait_seconds)
    head: Result = {"receipt_id": run.pk, "name": run.receipt.title, "state": run.state, **more}
    if not run.finished_at:
        counts = progress_of(run).counts
        unfinished = (
            f"Nothing is known yet: {counts.scanned:,} of {counts.requested:,} are scanned. "
            f"Call {GET_RECEIPT} to wait."
        )
        return Answer(head | {"complete": False, "result": unfinished}, run.receipt.subject)
    receipt = run.receipt
    named = bool(run.receipt.tool.label)
    head |= _standing(receipt)
    listed = outcome or "matched"
    failures = [] if outcome or offset else page_of(receipt, "failed", 0, _FEW)
    overview: Result = {"warnings": receipt.warnings[:_FEW]}  # A message can name a file's column.
    if not (outcome or offset):
        overview |= {"notes": receipt.notes[:_FEW], "summary": _summary(receipt)}

    def build(some: Sequence[Item]) -> Result:
        lists = {
            listed: (some, offset),
            **(
                {"failed": (failures[: max(1, len(some)) if receipt.combined.matched else None], 0)}
                if failures
                else {}
            ),
        }
        said = (
            showing(
                _NOUNS[name],
                len(rows),
                getattr(receipt.combined, name),
                start,
                f'call {GET_RECEIPT} for outcome="{name}"',
            )
            for name, (rows, start) in lists.items()
        )
        data = {
            _NOUNS[name].replace(" ", "_"): [row(item, named) for item in rows]
            for name, (rows, _) in lists.items()
        }
        columns = {"columns": f"ID, {'name, ' * named}why"} if any(data.values()) else {}
        return with_source_data(head | {"showing": " ".join(said), **columns}, **overview, **data)

    return Answer(
        as_many_as_fit(
            page_of(receipt, listed, offset, PAGE if outcome or offset else _FIRST), build
        ),
        receipt.subject,
    )


def _standing(receipt: Receipt) -> Result:
    counts = receipt.combined
    verdict = receipt.verdict
    complete = verdict.tone != "incomplete"
    standing = {
        "complete": complete,
        "result": f"{verdict} {receipt.why_it_stopped}".strip(),
        **counts.document(),
    }
    standing = {
        key: value
        for key, value in standing.items()
        if value or key not in ("not_found", "borderline")
    }
    if not complete:
        retry = (
            f"{PREFIX}retry_failures tries those that failed or were not scanned."
            if counts.not_scanned or (counts.failed and not receipt.retry_of_id)
            else ""
        )
        fix = _AFTER_A_STOP.get(receipt.stop_reason, retry)
        fix += " Pass on its warnings, which only a person can settle." if receipt.warnings else ""
        standing["warning"] = (
            "INCOMPLETE: there may be more matches, and your answer must say so. "
            f"{fix.strip()}".strip()
        )
    erased = sum(link.erased.items for link in receipt.chain())
    if erased:
        standing["erased"] = f"The values of {erased:,} items were erased. Their outcomes stand."
    if receipt.parameters_json:
        standing["parameters"] = one_line(receipt.parameters_in_words, 400)
    related = {
        name: _coverage(one) for name, one in receipt.related.items() if name in receipt.sides
    }
    if related:
        standing["related"] = related
    old = [str(age) for age in receipt.ages if age.is_notable]
    if old:
        standing["data_age"] = " ".join(old)
    if receipt.retry_of_id:
        earlier = {
            str(link.public_id): link.matched for link in receipt.chain()[-10:] if link.matched
        }
        standing |= {"covers": "The first scan and its retries.", "matches_by_receipt": earlier}
    return standing | {"url": settings.SITE_URL + receipt.get_absolute_url()}


def _coverage(side: Result) -> Result:
    """Its counts of nothing are left out, but for those that answer a question."""
    return {key: value for key, value in side.items() if value or key in ("read", "unrelated")}


def _summary(receipt: Receipt) -> Result | None:
    summary = Results(receipt).summary
    if not summary:
        return None
    groups = [[one["value"], one["count"], one["totals"]] for one in summary["groups"][:10]]
    return filled(
        {
            "partial": summary["partial"],
            "totals": summary["totals"],
            "left_out_of_totals_as_null": summary["nulls"],
            "largest_groups": groups,
            "more_groups": len(summary["groups"]) - len(groups) + summary["groups_omitted"] or None,
            "top": [[one["item_id"], one["label"], one["value"]] for one in summary["top"][:10]],
        }
    )


def _get_receipt(caller: Caller, given: GetReceipt) -> Answer:
    pack_runs = PackRun.objects.visible_to(caller.actor.person)
    for pack_run in pack_runs.filter(pk=as_uuid(given.receipt_id)):
        return packs.answer(caller, pack_run, given.offset)
    run = find_run(caller, given.receipt_id)
    receipt = run.receipt
    scope = {
        "tool": receipt.tool_name,
        "rule": one_line(receipt.contract.rule, 400),
        "as_of": instant(receipt.as_of),
    }
    if isinstance(given, ChooseFromReceipt) and (given.where or given.sort):
        return _chosen(find_sealed(caller, given.receipt_id), given)
    return answer(caller, run, given.outcome, given.offset, **scope)


def _chosen(receipt: Receipt, given: ChooseFromReceipt) -> Answer:
    outcome = given.outcome or "matched"
    selection = Selection(Results(receipt), outcome, where=given.where, sort=given.sort)
    numbers, total = selection.slice(given.offset, given.offset + PAGE)
    found = items.first_page(selection.results.each(numbers))
    head: Result = {"receipt_id": receipt.public_id, "name": receipt.title, **_standing(receipt)}
    named = bool(receipt.tool.label)

    def build(some: Sequence[Item]) -> Result:
        said = showing(f"{_NOUNS[outcome]} that you chose", len(some), total, given.offset)
        rows = [row(item, named) for item in some]
        return with_source_data(
            head | {"showing": said}, warnings=receipt.warnings[:_FEW], items=rows
        )

    return Answer(as_many_as_fit(found, build), receipt.subject)


def flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from flat(inner, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value:
        for index, inner in enumerate(value):
            yield from flat(inner, f"{path}[{index}]")
    else:
        yield (
            path,
            one_line(value, 1_000) if isinstance(value, str) and len(value) > 1_000 else value,
        )


def _first_records(chosen: ItemList) -> list[Result]:
    """Those that decided the item come first."""
    documents = map(chosen.document, chosen.records.among(chosen.positions)[:_FEW])
    return [{"id()": one["item_id"]} | (one["values"] or {}) for one in documents]


def _size_of(chosen: ItemList) -> str:
    size = f"{len(chosen.positions):,} related, and the list is {chosen.state}"
    return f"{size}, because {chosen.why}" if chosen.why else size


def _get_item(caller: Caller, given: GetItem) -> Answer:
    receipt = find_sealed(caller, given.receipt_id)
    link, item = Results(receipt).with_id(given.item_id) or (receipt, None)
    if item is None:
        advice = (
            "IDs are exact. "
            f"Call {GET_RECEIPT} to list its IDs, or {PREFIX}run_scan to check another."
        )
        raise Refusal(f"This receipt has no item {quote(given.item_id)}. {advice}", "item_id")
    document = item_document(receipt.tool_name, item)
    values = list(
        flat((document["values"] or {}) | ({"input": document["inputs"]} if item.inputs else {}))
    )
    lists = lists_of(link, item)
    values += flat({name: _first_records(one) for name, one in lists.items() if one.positions})
    head = filled(
        {
            "receipt_id": receipt.public_id,
            **{key: document.get(key) for key in ("outcome", "code", "read_at", "erased_at")},
        }
    )
    if item.outcome in ("failed", "not_scanned"):
        head["warning"] = "Nobody knows whether this item matches."
    elif receipt.warnings:
        head["warning"] = (
            f"Its receipt has warnings, so this outcome may be wrong. {GET_RECEIPT} gives them."
        )
    data = {
        key: document.get(key) for key in ("item_id", "label", "evidence", "reason", "source_ref")
    }
    data["related"] = {name: _size_of(one) for name, one in lists.items()}

    def build(some: Sequence[tuple[str, Any]]) -> Result:
        said = showing("values", len(some), len(values), given.offset)
        return with_source_data(head | {"showing": said}, **data, values=dict(some))

    return Answer(as_many_as_fit(values[given.offset : given.offset + 100], build), receipt.subject)


TOOLS = (
    AgentTool(
        GET_RECEIPT,
        "Get a receipt",
        "Returns a scan's receipt: whether it is complete, its counts, and up to 20 items with "
        "their names and evidence. Use it to wait for a scan that is still running, or to page "
        "through matches, failures or unscanned IDs. Do not page through everything just to count "
        "or add up: the counts and totals are already in it. "
        'Give a receipt\'s ID, as in {"receipt_id": "5b0e…", "outcome": "failed", "offset": 20}. '
        "It is read-only, and does not call the source.",
        ChooseFromReceipt,
        _get_receipt,
    ),
    AgentTool(
        f"{PREFIX}get_item",
        "Get one item",
        "Returns one named item of a receipt: its outcome, why, and the allowed values that the "
        "scan stored, with its first related records. Use it to explain a single match or failure. "
        "Do not call it for each item of a list: write a scan whose rule asks the question. "
        'Give both IDs exactly, as in {"receipt_id": "5b0e…", "item_id": "A-1042"}. '
        "It is read-only, and does not call the source.",
        GetItem,
        _get_item,
    ),
)
