"""A contract's examples, and the prose that changes nothing in a scan."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from approvals.models import Standing
from approvals.models.requests import UNDECIDED
from receipts.erasing.paths import blank, text_at, texts_in
from receipts.erasing.steps import Step
from receipts.models import Receipt
from receipts.proofs import sha256
from receipts.proofs.erasures import EXAMPLES, Path, Place, packed, unpacked
from receipts.proofs.history import version_name
from scanledger.erasure.copies.base import Copy, Found, Kept, Stale, claims_of, held_by
from scanledger.erasure.copies.requests import following
from scanledger.erasure.search import Search
from scanloop.contracts.contract import Contract, Example
from scanloop.records.jsondata import decode_stored, encode
from scans.models import ContractVersion, Hold, Run, SavedContract

PROSE = ("goal", "how_to_fix")


def _has_their_record(example: Example, contract: Contract, search: Search) -> bool:
    ids = {contract.tool: [example.id]}
    for name, records in example.related.items():
        related = contract.related.get(name)
        tool = (related and related.tool) or contract.tool
        ids[tool] = [*ids.get(tool, ()), *(one.id for one in records)]
    return any(not search.ids_in([tool]).isdisjoint(some) for tool, some in ids.items())


class Examples(Copy):
    kind = EXAMPLES
    title = "Examples or description of a contract"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.version = ContractVersion.objects.get(contract=self.key, number=place.key)

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        near = Q(json__contains='"examples":') | search.texts.may_be_in("json")
        versions = ContractVersion.objects.filter(near).select_related("contract__tool")
        for version in versions.order_by("pk").iterator(50):
            saved = version.contract
            terms = search.terms_for(saved.tool_names)
            document = decode_stored(version.json)
            examples = document.get("examples", [])
            numbers = [
                number
                for number, example in enumerate(version.definition.examples)
                if terms.are_in(*(text for _, text in texts_in(examples[number])))
                or _has_their_record(example, version.definition, search)
            ]
            paths: list[Path] = [[key] for key in PROSE if terms.are_in(document.get(key))]
            if numbers or paths:
                key = str(version.number)
                place = Place(
                    cls.kind, saved.subject, key, packed(numbers), b"", paths, len(examples)
                )
                note = "If the contract is kept in files, take it out of them too."
                yield Found(place, saved.tool_names, note if saved.applied else "")

    def lock(self) -> None:
        SavedContract.objects.select_for_update(no_key=True).get(pk=self.key)
        self.version = ContractVersion.objects.get(pk=self.version.pk)

    def claims(self) -> Iterator[Kept]:
        yield from held_by(Hold.objects.in_force().filter(contract=self.key))
        yield from claims_of(Run.objects.filter(contract_version=self.version))
        if Standing.objects.filter(contract_version=self.version, state__in=UNDECIDED).exists():
            yield Kept("A request for a standing approval needs it.")

    def erase(self, step: Step) -> list[Step]:
        version = self.version
        document = decode_stored(version.json)
        if len(document.get("examples", [])) != step.place.length:
            raise Stale
        numbers = unpacked(step.place.members)
        paths = [path for path in step.place.paths if text_at(document, path)]
        if not (numbers or paths):
            return []
        step.begin(len(numbers) + len(paths))
        for number in reversed(numbers):
            del document["examples"][number]
        text = _without(document, paths, step)
        with following(Standing.objects.filter(contract_version=version), step) as steps:
            ContractVersion.objects.filter(pk=version.pk).update(json=text)
        receipts = Receipt.objects.filter(run__contract_version=version, contract_json=version.json)
        for side in Receipt.with_sides.filter(side_of__in=receipts) if paths else ():
            its_own = _without(decode_stored(side.contract_json), paths, step)
            Receipt.with_sides.filter(pk=side.pk).update(contract_json=its_own)
        receipts.update(contract_json=text)
        step.changed(version_name(version.number), sha256(version.json), sha256(text))
        return steps

    def contents(self) -> Iterator[str]:
        document = decode_stored(self.version.json)
        for number in unpacked(self.place.members):
            yield encode(document["examples"][number]).decode()
        yield from filter(None, (text_at(document, path) for path in self.place.paths))


def _without(document: dict[str, Any], paths: list[Path], step: Step) -> str:
    blank(document, [path for path in paths if text_at(document, path)], step.words)
    if not document.get("examples"):
        document.pop("examples", None)
    return encode(document).decode()
