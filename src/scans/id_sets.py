"""Frozen sets of IDs: making them, and reading them by position."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from receipts.models import Receipt
from receipts.results import Results
from scanbase.actors import Actor
from scanbase.audiences import SET_PREFIX, require_member
from scanbase.stalls import staying_awake
from scanloop.contracts.contract import Contract
from scanloop.contracts.id_extracts import read_extract
from scanloop.contracts.id_files import read_ids
from scanloop.errors import Refusal, suggest
from scanloop.files.columns import folded
from scanloop.files.layout import Layout
from scanloop.records.erased import erased_id, erased_words
from scanloop.records.fields import Field, walk
from scanloop.records.ids import from_list
from scanloop.records.outcomes import Entry, Outcome
from scanloop.records.values import canonical_json
from scanloop.records.warnings import ScanWarning
from scans import uploads
from scans.models import IdChunk, IdSet, NamedSet, RegisteredTool

CHUNK = 2_000
# The layout of a named set whose upload is an extract, and not the file that it came from.
EXTRACT = {"extract": 1}
_NO_ID = erased_id(0).partition("0")[0]
_UNANSWERED = ("failed", "not_scanned")
_INHERITED = "The receipt that these IDs come from has this warning. "
ERASED_IDS = ScanWarning(
    "erased_records",
    "An erasure took some IDs out of the list, so they were not checked. "
    "Give the contract a new list, or expect this warning in it.",
)
_decode_chunk = msgspec.json.Decoder(list[Entry]).decode


def input_types(inputs: Sequence[Field]) -> dict[str, str]:
    return {name: field.type for name, field in walk(inputs)}


def freeze(
    tool: RegisteredTool | None,
    entries: Iterable[Entry],
    inputs: Sequence[Field] = (),
    *,
    gaps: Sequence[str] = (),
    notes: Sequence[str] = (),
    duplicates: int = 0,
    warnings: Sequence[ScanWarning] = (),
    origins: Collection[str] = (),
    chosen_at: datetime | None = None,
) -> IdSet:
    """Call it inside a transaction: the chunks go in first, while the count is not yet known.

    A set of no tool is a named one. It is its own origin, so that it can be limited to groups.
    """
    set_id = uuid.uuid4()
    count = 0
    remaining = iter(entries)
    while chunk := list(islice(remaining, CHUNK)):
        IdChunk.objects.create(
            id_set_id=set_id, number=count // CHUNK, json=msgspec.json.encode(chunk).decode()
        )
        count += len(chunk)
    return IdSet.objects.create(
        id=set_id,
        tool=tool,
        count=count,
        duplicates=duplicates,
        input_types=input_types(inputs),
        gaps=list(gaps),
        notes=list(notes),
        warnings=msgspec.to_builtins(list(warnings)),
        origins=sorted(set(origins) - {tool.name}) if tool else [f"{SET_PREFIX}{set_id}"],
        chosen_at=chosen_at,
    )


def entries(id_set: IdSet, start: int, stop: int) -> list[Entry]:
    stop = min(stop, id_set.count)
    if id_set.first is not None:
        return [
            Entry(str(number))
            for number in range(int(id_set.first) + start, int(id_set.first) + stop)
        ]
    chunks = id_set.chunks.filter(
        number__gte=start // CHUNK, number__lte=(stop - 1) // CHUNK
    ).order_by("number")
    found = [
        entry for text in chunks.values_list("json", flat=True) for entry in _decode_chunk(text)
    ]
    return found[start % CHUNK :][: max(0, stop - start)]


def every_entry(id_set: IdSet) -> Iterator[Entry]:
    for start in range(0, id_set.count, 10 * CHUNK):
        yield from entries(id_set, start, start + 10 * CHUNK)


def for_contract(
    actor: Actor, tool: RegisteredTool, contract: Contract, written_at: datetime | None = None
) -> IdSet | None:
    """None for a saved query, which each run lists for itself."""
    ids = contract.ids
    if ids.list is not None:
        listed = from_list(ids.list, contract.inputs)
        return freeze(
            tool,
            listed,
            contract.inputs,
            duplicates=listed.duplicates,
            chosen_at=written_at or timezone.now(),
        )
    if ids.range:
        return IdSet.objects.create(
            tool=tool, first=ids.range[0], count=ids.range[1] - ids.range[0] + 1
        )
    if ids.set is not None:
        found = IdSet.objects.visible_to(actor.person).filter(id=as_uuid(ids.set)).first()
        if found is None:
            raise Refusal(f"There is no ID set {ids.set!r:.80}. Check the ID.", "ids.set")
        require_member(actor.person, *found.tool_names)
        found.require_whole("ids.set")
        _keep_within_groups(found.tool, tool, "ids.set")
        if found.input_types == input_types(contract.inputs):
            return found
        if hasattr(found, "named"):
            return _with_columns(tool, found.named, contract.inputs)
        narrowed = _with_inputs(every_entry(found), found.input_types, contract.inputs)
        return freeze(
            tool,
            narrowed,
            contract.inputs,
            gaps=found.gaps,
            notes=found.notes,
            warnings=found.observed.warnings,
            origins=found.tool_names,
            chosen_at=found.chosen_at,
        )
    if ids.file is not None:
        raise Refusal(
            "A server reads no file of IDs. Upload it as an ID set, and give that set's id.",
            "ids.file",
        )
    if ids.receipt is None or ids.outcomes is None:
        return None
    receipt = (
        Receipt.objects.visible_to(actor.person).filter(public_id=as_uuid(ids.receipt)).first()
    )
    if receipt is None:
        raise Refusal(f"There is no receipt {ids.receipt!r:.80}. Check the ID.", "ids.receipt")
    require_member(actor.person, *receipt.tool_names)
    _keep_within_groups(receipt.run.tool, tool, "ids.receipt")
    has_any = any(getattr(receipt.combined, outcome) for outcome in ids.outcomes)
    if not (contract.allow_empty or has_any):
        raise Refusal(
            f"That receipt has no IDs that are {' or '.join(ids.outcomes)}. Choose other outcomes.",
            "ids.outcomes",
        )
    return _from_receipt(tool, receipt, ids.outcomes, contract.inputs)


@contextmanager
def on_trial(actor: Actor, tool: RegisteredTool, contract: Contract) -> Iterator[IdSet | None]:
    """The set that saving the contract would make. It is undone afterwards."""
    with transaction.atomic():
        yield for_contract(actor, tool, contract)
        transaction.set_rollback(True)


def _keep_within_groups(origin: RegisteredTool | None, tool: RegisteredTool, key: str) -> None:
    """Which IDs matched is itself a finding."""
    limited = set(origin.current.definition.groups if origin else ())
    own = set(tool.current.definition.groups)
    if limited and not (own and own <= limited):
        raise Refusal(
            "These IDs come from a tool that is limited to groups, "
            f"and more people may see {tool.name}.",
            key,
        )


def _with_columns(tool: RegisteredTool, named: NamedSet, inputs: Sequence[Field]) -> IdSet:
    columns = set(map(folded, named.input_columns))
    for field in inputs:
        outermost = field.location.split(".")[0]
        if folded(field.location) not in columns and folded(outermost) not in columns:
            advice = suggest(field.location, named.input_columns)
            raise Refusal(f"The ID set has no input column {field.location}. {advice}", "inputs")
    if named.upload and named.upload.erased_at:
        gone = f"{erased_words(named.upload.erased_at)}, the set's inputs can no longer be read."
        raise Refusal(f"{gone} Upload the list again.", "inputs")
    with staying_awake(), uploads.opened(str(named.upload_id)) as source:
        if named.layout == EXTRACT:
            found = read_extract(source.stream, inputs)
        else:
            found = read_ids(source, named.column, Layout.parse(named.layout), inputs)
    return freeze(
        tool,
        found.ids,
        inputs,
        notes=found.notes,
        duplicates=found.ids.duplicates,
        warnings=[*found.warnings, *uploads.about_erased_lines([str(named.upload_id)])],
        origins=named.id_set.origins,
        chosen_at=named.created_at,
    )


def for_retry(tool: RegisteredTool, receipt: Receipt) -> IdSet:
    unanswered = receipt.items.filter(outcome__in=_UNANSWERED)
    # In their old order, the same failures would stop a retry at the same place.
    order = ["-outcome"] if receipt.stop_reason == "max_consecutive_failures" else []
    chosen = _entries_of(unanswered.order_by(*order, "position"))
    return freeze(tool, chosen, receipt.contract.inputs, gaps=receipt.gaps, origins=receipt.origins)


def _from_receipt(
    tool: RegisteredTool, receipt: Receipt, outcomes: Collection[Outcome], inputs: Sequence[Field]
) -> IdSet:
    """It inherits the receipt's gaps and warnings.

    It has one more gap if it leaves out IDs that had no answer.
    """
    gaps = list(receipt.gaps)
    unanswered = sum(
        getattr(receipt, outcome) for outcome in _UNANSWERED if outcome not in outcomes
    )
    if unanswered:
        gaps.append(
            "These IDs come from a receipt, "
            f"and leave out {unanswered:,} there that failed or were not scanned."
        )
    warnings = [
        ScanWarning(one.code, _INHERITED + one.message.removeprefix(_INHERITED))
        for one in receipt.scan_warnings
    ]
    wanted = Results(receipt).select().filter(outcome__in=outcomes)
    if any(link.erased.items for link in receipt.chain()):
        unusable = Q(erased_at__isnull=False) & (Q() if inputs else Q(item_id__startswith=_NO_ID))
        warnings += [ERASED_IDS] if wanted.filter(unusable).exists() else []
        wanted = wanted.exclude(unusable)
    chosen = _entries_of(wanted)
    return freeze(
        tool,
        _with_inputs(chosen, input_types(receipt.contract.inputs), inputs),
        inputs,
        gaps=gaps,
        warnings=warnings,
        origins=receipt.tool_names,
        chosen_at=min([receipt.run.chain_began_at, *(age.since for age in receipt.ages)]),
    )


def _entries_of(items: QuerySet[Any]) -> Iterator[Entry]:
    return (Entry(*row) for row in items.values_list("item_id", "inputs").iterator(CHUNK))


def _with_inputs(
    given: Iterable[Entry], types: dict[str, str], wanted: Sequence[Field]
) -> Iterator[Entry]:
    """Keeps only the inputs that the contract declares."""
    for name, kind in input_types(wanted).items():
        if types.get(name) != kind:
            raise Refusal(
                f"These IDs came with no {kind} input called {name}. Remove it, or list the IDs.",
                "inputs",
            )
    for entry in given:
        values = msgspec.json.decode(entry.inputs) if wanted and entry.inputs else None
        kept = (
            values and canonical_json({field.name: values[field.name] for field in wanted}).decode()
        )
        yield Entry(entry.item_id, kept)


def as_uuid(text: str) -> uuid.UUID:
    try:
        return uuid.UUID(text)
    except ValueError:
        return uuid.UUID(int=0)  # Nothing has this ID.
