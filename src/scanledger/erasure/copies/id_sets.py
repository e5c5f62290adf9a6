"""Frozen sets of IDs, with the inputs that came with them."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

import msgspec
from django.db.models import Q

from receipts.erasing.steps import Step
from receipts.proofs.erasures import Place, packed, unpacked
from scanledger.erasure.copies.base import Copy, Found, Kept, Stale, claims_of, held_by
from scanledger.erasure.search import Search
from scanledger.erasure.terms import literally, matching
from scanloop.records.jsondata import encode
from scanloop.records.outcomes import Entry
from scanloop.records.paging import pages_of
from scans import id_sets
from scans.id_sets import CHUNK, ERASED_IDS
from scans.models import ContractVersion, Hold, IdChunk, IdSet, Run


def versions_naming(id_set: IdSet) -> list[ContractVersion]:
    spelled = str(id_set.pk).replace("-", "-?")
    return list(ContractVersion.objects.filter(Q(id_set=id_set) | Q(json__iregex=spelled)))


def tools_scanning(id_set: IdSet) -> set[str]:
    """Those whose IDs it holds. A set that was uploaded belongs to no tool until it is used."""
    if id_set.tool:
        return {id_set.tool.name}
    names = set()
    for version in versions_naming(id_set):
        contract = version.definition
        sources = [(contract.tool, contract.ids)]
        sources += [
            (one.tool, one.ids) for one in contract.related.values() if one.tool and one.ids
        ]
        names |= {tool for tool, ids in sources if id_sets.as_uuid(ids.set or "") == id_set.pk}
    return names


def claims_on(id_set: IdSet) -> Iterator[Kept]:
    versions = versions_naming(id_set)
    yield from held_by(Hold.objects.in_force().filter(contract__versions__in=versions))
    yield from claims_of(Run.with_sides.filter(Q(id_set=id_set) | Q(contract_version__in=versions)))


class IdSetCopy(Copy):
    """With no members, it is the whole set."""

    kind = "id_set"
    title = "List of IDs"
    noun = "ID"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.id_set = IdSet.objects.get(pk=self.key)

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        ids = {*search.wanted.ids, *(one.item_id for one in search.records)}
        listed = matching(literally(f"[{encode(one).decode()}" for one in ids), "json")
        if not search.wanted.erase_ids:
            listed &= ~Q(id_set__input_types={})
        numbers: dict[UUID, list[int]] = defaultdict(list)
        chunks = IdChunk.objects.filter(listed | search.texts.may_be_in("json"))
        for key, number in chunks.values_list("id_set", "number"):
            numbers[key].append(number)
        for id_set in IdSet.objects.filter(pk__in=list(numbers)).order_by("made_at"):
            positions = list(_holding(id_set, numbers[id_set.pk], search))
            if positions:
                place = Place(cls.kind, id_set.subject, "", packed(positions), length=id_set.count)
                note = "These IDs leave the list, and a later scan of it has a warning."
                yield Found(place, sorted(id_set.tool_names), note)

    def lock(self) -> None:
        self.id_set = IdSet.objects.select_for_update(no_key=True).get(pk=self.key)

    def claims(self) -> Iterator[Kept]:
        return claims_on(self.id_set)

    def erase(self, step: Step) -> None:
        id_set = self.id_set
        if id_set.erased_at:
            return
        rows = IdSet.objects.filter(pk=id_set.pk)
        gone = set(unpacked(step.place.members))
        if gone and id_set.count != step.place.length:
            raise Stale
        step.begin(len(gone) or id_set.count)
        if len(gone) in (0, id_set.count):
            id_set.chunks.all().delete()
            rows.update(erased_at=step.at)
            return
        self._close_up(gone)
        warnings = {*id_set.observed.warnings, ERASED_IDS}
        in_order = sorted(warnings, key=lambda one: (one.code, one.message))
        rows.update(count=id_set.count - len(gone), warnings=msgspec.to_builtins(in_order))

    def _close_up(self, gone: set[int]) -> None:
        """Each chunk is written only after it has been read."""
        first = min(gone) // CHUNK
        starts = range(first * CHUNK, self.id_set.count, CHUNK)
        left = (
            entry
            for start in starts
            for at, entry in enumerate(id_sets.entries(self.id_set, start, start + CHUNK), start)
            if at not in gone
        )
        following = first
        for page in pages_of(left, CHUNK):
            self.id_set.chunks.filter(number=following).update(json=encode(page).decode())
            following += 1
        self.id_set.chunks.filter(number__gte=following).delete()

    def contents(self) -> Iterator[str]:
        for position in unpacked(self.place.members):
            for entry in id_sets.entries(self.id_set, position, position + 1):
                yield " ".join(filter(None, [entry.item_id, entry.inputs]))


def _holding(id_set: IdSet, chunks: list[int], search: Search) -> Iterator[int]:
    tools = tools_scanning(id_set)
    theirs = search.ids_in(tools)
    terms = search.terms_for(tools)

    def holds(entry: Entry) -> bool:
        if entry.item_id in theirs and (entry.inputs or search.wanted.erase_ids):
            return True
        return terms.are_in(entry.item_id, entry.inputs)

    for number in sorted(chunks):
        start = number * CHUNK
        entries = enumerate(id_sets.entries(id_set, start, start + CHUNK), start)
        yield from (position for position, entry in entries if holds(entry))
