"""A receipt's items, its sides' records, and what the receipt itself quotes of them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db.models import Q, QuerySet

from approvals.erasing import open_requests
from approvals.models import Proposal, Standing
from receipts import items
from receipts.erasing import items as erasing
from receipts.erasing import wording
from receipts.erasing.paths import text_at
from receipts.erasing.stages import related_to
from receipts.erasing.steps import Step
from receipts.models import Join, Receipt
from receipts.proofs.erasures import ITEMS, WORDING, Path, Place, unpacked
from scanledger.erasure.copies.base import Copy, Found, Kept, held_by, read_by
from scanledger.erasure.copies.findings import NEEDED_BY_FINDING, Findings, still_open
from scanledger.erasure.copies.requests import following
from scanledger.erasure.search import Search
from scanledger.erasure.terms import quotes_a_value
from scanloop.records.jsondata import encode
from scanloop.records.outcomes import Matched, item_document
from scans.models import Hold, Run

_NEEDED_BY_PROPOSAL = "An open proposal needs it."
_QUOTING = ("summary_json", "chain_summary_json", "notes", "gaps", "warnings", "parameters_json")


def with_retries(receipt: Receipt) -> QuerySet[Run]:
    """Its run, and the later ones of its chain."""
    run = receipt.run
    chain = Run.objects.filter(
        contract_version=run.contract_version_id, chain_began_at=run.chain_began_at
    )
    return chain.filter(created_at__gte=run.created_at)


class _OfAReceipt(Copy):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.whole = Receipt.objects.select_related("run").get(public_id=self.key)

    def lock(self) -> None:
        Receipt.objects.select_for_update(no_key=True).only("pk").get(pk=self.whole.pk)
        self.whole = Receipt.objects.select_related("run").get(pk=self.whole.pk)

    def claims(self) -> Iterator[Kept]:
        yield from held_by(Hold.objects.over_receipt(self.whole))
        yield from read_by(with_retries(self.whole))

    def end_claims(self) -> None:
        """Its IDs may not have been listed yet, and would not come in the same order."""
        its_runs = Q(pk=self.whole.public_id) | Q(side_of=self.whole.public_id)
        Run.with_sides.active().filter(its_runs, interrupted=None).update(interrupted="cancelled")

    def open_proposals(self) -> QuerySet[Proposal]:
        later = with_retries(self.whole).values("receipt")
        own = Q(receipt=self.whole) | Q(receipt__in=later, chain=True)
        return Proposal.objects.filter(own, pk__in=open_requests().values("pk"))


class Items(_OfAReceipt):
    kind = ITEMS
    title = "Items of a receipt"
    noun = "item"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        for part in search.parts:
            hits = search.hits[part.pk]
            ids = [at for at, one in hits.items() if search.erases_id(part.tool_name, one)]
            for place in erasing.places_for(part, list(hits), ids):
                yield Found(place, (part.side_of or part).tool_names)

    @property
    def part(self) -> Receipt:
        return self.whole.sides[self.place.key] if self.place.key else self.whole

    def claims(self) -> Iterator[Kept]:
        yield from super().claims()
        for proposal in self.open_proposals():
            if self.place.key:  # Its recheck relates its items again.
                yield Kept(_NEEDED_BY_PROPOSAL)
                return
            numbers = proposal.sends.current().values_list("position", flat=True)
            located = map(proposal.results.locate, numbers)
            yield Kept(_NEEDED_BY_PROPOSAL, {at for link, at in located if link == self.whole})

    def needs(self) -> Iterator[Kept]:
        whole = self.whole
        findings = still_open().filter(contract=whole.run.contract_version.contract_id)
        read = findings.filter(receipt=whole).values_list("position", flat=True)
        accepted = findings.filter(accepted_receipt=whole)
        positions = {*read, *accepted.values_list("accepted_position", flat=True)}
        needed = {one for one in positions if one is not None}
        if needed and self.place.key:
            needed = related_to(whole, needed).get(self.place.key, set())
        yield Kept(NEEDED_BY_FINDING, needed)

    def erase(self, step: Step) -> list[Step]:
        erasing.erase(self.part, step)
        was_cut_short = step.authority.restored and self.whole.run.interrupted == "cancelled"
        return list(self._erase_made_anew(step)) if was_cut_short and not self.place.key else []

    def _erase_made_anew(self, step: Step) -> Iterator[Step]:
        """A run that a backup caught halfway is sealed again after the restore.

        Its findings and its summary are then not those that the file of erasures names.
        """
        of_note = self.whole.rows.filter(outcome__in=items.ALWAYS_ROWS)
        erased = of_note.filter(position__in=unpacked(step.place.members))
        positions = list(erased.values_list("position", flat=True))
        if not positions:
            return
        findings = Findings.at(self.whole, positions, unpacked(step.place.ids))
        copies: list[Copy] = [Findings(one.place) for one in findings]
        copies += [Wording(one.place) for one in Wording.of_every_match(self.whole, with_ids=True)]
        for copy in copies:
            copy.lock()
            further = Step(copy.place, step.authority)
            yield from (further, *(copy.erase(further) or ()))

    def contents(self) -> Iterator[str]:
        for item in items.at(self.part.pk, unpacked(self.place.members)):
            yield encode(item_document(self.part.tool_name, item)).decode()


class Wording(_OfAReceipt):
    kind = WORDING
    title = "Summary, notes or parameters of a receipt"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        quoting = Receipt.with_sides.filter(search.texts.may_be_in(*_QUOTING))
        joins = Join.objects.filter(search.texts.may_be_in("doubts"))
        summarised = [
            run.receipt_id
            for part in search.parts
            if part.summary_json and not part.side_of
            for run in with_retries(part)
        ]
        near = Q(pk__in=quoting.values("pk")) | Q(pk__in=quoting.values("side_of"))
        near |= Q(pk__in=joins.values("receipt")) | Q(pk__in=summarised)
        for receipt in Receipt.objects.filter(near).exclude(sealed_at=None).order_by("pk"):
            document = wording.document_of(receipt)
            paths = [*_naming(receipt, document, search), *_of_hits(receipt, document, search)]
            yield from cls.found(receipt, document, paths)

    @classmethod
    def found(cls, receipt: Receipt, document: dict[str, Any], paths: list[Path]) -> list[Found]:
        unique = [list(path) for path in dict.fromkeys(map(tuple, paths))]
        left = [path for path in unique if text_at(document, path)]
        place = Place(cls.kind, receipt.subject, paths=left)
        return [Found(place, receipt.tool_names)] if left else []

    @classmethod
    def of_every_match(cls, receipt: Receipt, *, with_ids: bool = False) -> list[Found]:
        """With each remark that quotes a value."""
        document = wording.document_of(receipt)
        paths = list(wording.summary_paths(document))
        if with_ids:
            paths += [[*path, "item_id"] for path, _ in wording.summary_entries(document, "top")]
        remarks = wording.remark_paths(document)
        paths += [path for path in remarks if quotes_a_value(text_at(document, path) or "")]
        return cls.found(receipt, document, paths)

    def claims(self) -> Iterator[Kept]:
        yield from super().claims()
        if any(path[0] == "parameters" for path in self.place.paths):
            is_in_a_scope = open_requests().filter(standing__example__receipt=self.whole).exists()
            if is_in_a_scope or self.open_proposals().exists():
                yield Kept(_NEEDED_BY_PROPOSAL)

    def erase(self, step: Step) -> list[Step]:
        standings = Standing.objects.filter(example__receipt=self.whole)
        with following(standings, step) as steps:
            wording.erase(self.whole, step)
        return steps

    def contents(self) -> Iterator[str]:
        document = wording.document_of(self.whole)
        for path in self.place.paths:
            if text := text_at(document, path):
                yield f"{' '.join(step for step in path if isinstance(step, str))}: {text}"


def _naming(receipt: Receipt, document: dict[str, Any], search: Search) -> Iterator[Path]:
    terms = search.terms_for(receipt.tool_names)
    texts = [one.name for one in receipt.contract.parameters if one.type == "text"]
    paths = [*wording.remark_paths(document), *wording.summary_paths(document)]
    paths += [["parameters", name] for name in texts]
    return (path for path in paths if terms.are_in(text_at(document, path)))


def _of_hits(receipt: Receipt, document: dict[str, Any], search: Search) -> Iterator[Path]:
    """Their lines of the top list, and each group that has no other match."""
    request = receipt.contract.summary
    hits = [(link, search.hits.get(link.pk, {})) for link in receipt.chain()]
    ids = {item_id for _, some in hits for item_id in some.values()}
    for path, entry in wording.summary_entries(document, "top"):
        if entry["item_id"] in ids:
            yield from ([*path, "label"], [*path, "value"])
        if search.erases_id(receipt.tool_name, entry["item_id"]):
            yield [*path, "item_id"]
    if not (request and request.group_by):
        return
    is_input = request.group_by.startswith("input.")
    name = request.group_by.removeprefix("input.")
    sizes = Counter(
        msgspec.json.decode((item.inputs if is_input else item.values) or "{}").get(name)
        for link, some in hits
        for item in items.at(link.pk, some)
        if isinstance(item, Matched)
    )
    for path, entry in wording.summary_entries(document, "groups"):
        if entry["count"] <= sizes[entry["value"]]:
            yield [*path, "value"]
