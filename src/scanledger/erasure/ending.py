"""The open findings that would keep something of a person, which a request may end."""

from collections import defaultdict
from collections.abc import Iterator

from django.db import transaction

from receipts.erasing.stages import relations_of
from receipts.models import Receipt
from receipts.proofs.erasures import Place
from scanbase.actors import WORKER
from scanledger.erasure.copies.findings import ENDED, Findings, holding, still_open
from scanledger.erasure.known import Known, Record
from scanledger.erasure.search import Search
from scans.findings import history
from scans.models import ChangeKind, Finding, SavedContract
from scans.models.findings import FindingQuerySet

_ITS_ITEMS = (("receipt", "position"), ("accepted_receipt", "accepted_position"))


def _needing(part: Receipt, hits: set[int]) -> Iterator[int]:
    """The keys of those whose item is one of these, or was judged with one."""
    whole = part.side_of or part
    for receipt, position in _ITS_ITEMS:
        keys = dict(still_open().filter(**{receipt: whole}).values_list(position, "pk"))
        if part.side_of:
            for at, side, records in relations_of(whole, keys):
                if side == part.side_name and not hits.isdisjoint(records):
                    yield keys[at]
        else:
            yield from (keys[at] for at in hits if at in keys)


def _to_end(search: Search) -> FindingQuerySet:
    if not search.wanted.end_findings:
        return Finding.objects.none()
    keys = {one.pk for some in holding(search).values() for one in some}
    for part in search.parts:
        keys.update(_needing(part, set(search.hits[part.pk])))
    return still_open().filter(pk__in=keys)


def known_from(search: Search) -> Known:
    """With the other records whose findings it would end."""
    ended = set(map(Record._make, _to_end(search).values_list("tool__name", "item_id")))
    lists = (search.records, search.mentions, ended - search.records)
    return Known(search.names, *map(sorted, lists))


def end_findings(search: Search) -> None:
    """All but those under a legal hold."""
    by_contract = defaultdict(list)
    for contract, key in _to_end(search).values_list("contract", "pk"):
        by_contract[contract].append(key)
    for saved in SavedContract.objects.filter(pk__in=by_contract):
        _end(saved, by_contract[saved.pk])


@transaction.atomic
def _end(saved: SavedContract, wanted: list[int]) -> None:
    copy = Findings(Place(Findings.kind, saved.subject))
    copy.lock()
    findings = still_open().filter(pk__in=wanted)
    held = {key for _, keys in copy.held(findings) for key in keys}
    keys = sorted(set(findings.values_list("pk", flat=True)) - held)
    if keys:
        Finding.objects.filter(pk__in=keys).update(**ENDED)
        history.tally(saved)
        change = history.new_change(WORKER, saved, ChangeKind.ENDED_TO_ERASE, keys)
        history.enter(WORKER, [change])
