"""A contract's findings, and what people wrote on them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from receipts.erasing.steps import Step
from receipts.models import Receipt
from receipts.proofs import new_salt
from receipts.proofs.erasures import Place, packed, unpacked
from scanledger.erasure.copies.base import Copy, Found, Kept, held_by
from scanledger.erasure.known import Record
from scanledger.erasure.search import Search
from scanloop.records.erased import ERASED_ON, erased_id
from scanloop.records.paging import pages_of
from scans.findings import history, risks
from scans.models import (
    Doubt,
    Finding,
    FindingChange,
    FindingState,
    Hold,
    SavedContract,
)
from scans.models.findings import FindingQuerySet

NEEDED_BY_FINDING = "An open finding needs it."
ENDED = {"state": FindingState.DROPPED, "doubt": None, "since": Now(), **risks.NOT_ACCEPTED}
_MOST_IN_A_STEP = 10_000
_HAS_TEXT = (Q(label__isnull=False) & ~Q(label__startswith=ERASED_ON)) | ~Q(ticket_url="")
_IS_WRITTEN = ~Q(text="") & ~Q(text__regex=rf"^{ERASED_ON}\d\d? \w{{3}} \d{{4}}$")


def still_open() -> FindingQuerySet:
    """Those that a later scan may confirm or close."""
    return Finding.objects.open().filter(contract__archived_at=None).exclude(doubt=Doubt.LEFT)


def _found(
    kind: str, saved: SavedContract, keys: Iterable[int], ids: Collection[int] = ()
) -> Iterator[Found]:
    for page in pages_of(sorted(keys), _MOST_IN_A_STEP):
        place = Place(kind, saved.subject, members=packed(page), ids=packed(set(page) & set(ids)))
        yield Found(place, saved.tool_names)


def holding(search: Search) -> dict[SavedContract, list[Finding]]:
    ids = {one.item_id for one in search.records}
    near = Q(item_id__in=ids) | search.texts.may_be_in("item_id", "label", "ticket_url")
    found = defaultdict(list)
    for one in Finding.objects.filter(near).select_related("tool", "contract__tool"):
        terms = search.terms_for(one.contract.tool_names)
        is_its_own = Record(one.tool.name, one.item_id) in search.records
        if (
            is_its_own
            or terms.are_in(one.label, one.ticket_url)
            or search.values.are_in(one.item_id)
        ):
            found[one.contract].append(one)
    return found


class _OfAContract(Copy):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.saved = SavedContract.objects.get(pk=self.key)

    def lock(self) -> None:
        SavedContract.objects.select_for_update(no_key=True).get(pk=self.key)

    def held(self, findings: QuerySet[Finding]) -> Iterator[tuple[Kept, set[int]]]:
        """Each hold's reason, with the findings that it covers."""
        if not Hold.objects.in_force().exists():
            return
        for receipt in Receipt.objects.filter(
            pk__in=set(findings.values_list("receipt", flat=True))
        ):
            for kept in held_by(Hold.objects.over_receipt(receipt)):
                yield kept, set(findings.filter(receipt=receipt).values_list("pk", flat=True))


class Findings(_OfAContract):
    kind = "findings"
    title = "Findings"
    noun = "finding"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        for saved, findings in holding(search).items():
            ids = {one.pk for one in findings if search.erases_id(one.tool.name, one.item_id)}
            with_text = Finding.objects.filter(_HAS_TEXT, pk__in=[one.pk for one in findings])
            keys = {*with_text.values_list("pk", flat=True), *ids}
            yield from _found(cls.kind, saved, keys, ids)

    @classmethod
    def at(cls, receipt: Receipt, positions: list[int], ids: list[int]) -> Iterator[Found]:
        """Those of these items. `ids` are the positions that lose their ID."""
        saved = receipt.run.contract_version.contract
        findings = saved.findings.filter(receipt=receipt, position__in=positions)
        keys = findings.values_list("pk", flat=True)
        return _found(cls.kind, saved, keys, set(keys.filter(position__in=ids)))

    @classmethod
    def last_read_in(cls, receipt: Receipt) -> Iterator[Found]:
        """With their comments."""
        saved = receipt.run.contract_version.contract
        findings = saved.findings.filter(receipt=receipt)
        yield from _found(cls.kind, saved, findings.filter(_HAS_TEXT).values_list("pk", flat=True))
        keys = set(findings.values_list("pk", flat=True))
        written = FindingChange.objects.filter(_IS_WRITTEN, contract=saved) if keys else None
        pairs = written.values_list("pk", "findings") if written else ()
        changes = [key for key, about in pairs if not keys.isdisjoint(about)]
        yield from _found(FindingComments.kind, saved, changes)

    def _findings(self, place: Place) -> FindingQuerySet:
        return self.saved.findings.filter(pk__in=unpacked(place.members))

    def claims(self) -> Iterator[Kept]:
        for kept, keys in self.held(self._findings(self.place)):
            yield kept._replace(members=keys)

    def needs(self) -> Iterator[Kept]:
        keys = self._findings(self.place).filter(pk__in=still_open()).values_list("pk", flat=True)
        yield Kept(NEEDED_BY_FINDING, set(keys))

    def erase(self, step: Step) -> None:
        findings = self._findings(step.place)
        with_text = findings.filter(_HAS_TEXT)
        losing_id = findings.filter(pk__in=unpacked(step.place.ids))
        count = (with_text | losing_id).count()
        if not count:
            return
        step.begin(count)
        findings.exclude(label=None).filter(_HAS_TEXT).update(label=step.words)
        findings.exclude(ticket_url="").update(ticket_url="")
        for key in losing_id.values_list("pk", flat=True):
            findings.filter(pk=key).update(item_id=erased_id(key), item_key=new_salt().encode())
        # No later scan can find these again.
        if losing_id.open().update(**ENDED):
            history.tally(self.saved)

    def contents(self) -> Iterator[str]:
        for texts in self._findings(self.place).values_list("item_id", "label", "ticket_url"):
            yield " ".join(filter(None, texts))


class FindingComments(_OfAContract):
    kind = "comments"
    title = "Comments and reasons on findings"
    noun = "comment"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        """Those that name the person, and those that are about their findings alone."""
        theirs = {one.pk for findings in holding(search).values() for one in findings}
        near = search.texts.may_be_in("text") | Q(findings__overlap=list(theirs))
        keys = defaultdict(list)
        for one in FindingChange.objects.filter(near, _IS_WRITTEN).select_related("contract__tool"):
            terms = search.terms_for(one.contract.tool_names)
            if theirs.issuperset(one.findings) or terms.are_in(one.text):
                keys[one.contract].append(one.pk)
        for saved, some in keys.items():
            yield from _found(cls.kind, saved, some)

    @classmethod
    def of(cls, change: FindingChange) -> Iterator[Found]:
        return _found(cls.kind, change.contract, [change.pk])

    def _changes(self, place: Place) -> QuerySet[FindingChange]:
        keys = unpacked(place.members)
        return FindingChange.objects.filter(_IS_WRITTEN, contract=self.saved, pk__in=keys)

    def _about(self) -> tuple[dict[int, list[int]], FindingQuerySet]:
        about = dict(self._changes(self.place).values_list("pk", "findings"))
        return about, Finding.objects.filter(pk__in=set().union(*about.values()))

    def claims(self) -> Iterator[Kept]:
        about, findings = self._about()
        for kept, keys in self.held(findings):
            yield kept._replace(members=_touching(about, keys))

    def needs(self) -> Iterator[Kept]:
        about, findings = self._about()
        keys = findings.filter(pk__in=still_open()).values_list("pk", flat=True)
        yield Kept(NEEDED_BY_FINDING, _touching(about, set(keys)))

    def erase(self, step: Step) -> None:
        changes = list(self._changes(step.place).defer("findings"))
        if changes:
            step.begin(len(changes))
        for change in changes:
            before = history.text_hash(change)
            change.text = step.words
            change.salt = new_salt()
            change.save(update_fields=["text", "salt"])
            step.changed(f"change {change.pk}", before, history.text_hash(change))

    def contents(self) -> Iterable[str]:
        return self._changes(self.place).values_list("text", flat=True)


def _touching(about: dict[int, list[int]], findings: set[int]) -> set[int]:
    return {change for change, its_own in about.items() if not findings.isdisjoint(its_own)}
