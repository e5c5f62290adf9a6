"""Small texts beside the records, which may quote one: notes, reasons and the names of files."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from django.db.models import Model, Q, QuerySet

from receipts.erasing.paths import blank, text_at, texts_in
from receipts.erasing.steps import Step
from receipts.models import EntryText
from receipts.proofs import new_salt
from receipts.proofs.erasures import Path, Place
from scanledger.audit.models import Check
from scanledger.erasure.audiences import tools_of
from scanledger.erasure.copies.base import Copy, Found, Kept
from scanledger.erasure.copies.subjects import claims_about
from scanledger.erasure.models import Erasure, ErasureState
from scanledger.erasure.search import Search
from scanloop.records.jsondata import decode_stored, encode
from scans.models import Hold, IdSet, NamedSet, PackRun, PackTick, Run, Tick, Upload

_NEVER_A_VALUE = ("code", "url")
_JSON_AS_TEXT = ("about_file", "parameters_json")


def _receipt_of(run: Run) -> str:
    return f"receipt:{run.side_of_id or run.pk}"


class _Source(NamedTuple):
    rows: QuerySet[Any]
    columns: tuple[str, ...]
    subject: Callable[[Any], str] = lambda row: str(row.subject)


# By a name that signed statements hold, so none may change.
_SOURCES = {
    "run": _Source(Run.with_sides.all(), ("note", "observed", "about_file"), _receipt_of),
    "pack_run": _Source(PackRun.objects.all(), ("parameters_json",)),
    "id_set": _Source(IdSet.objects.all(), ("gaps", "notes", "warnings")),
    "set_name": _Source(NamedSet.objects.all(), ("name",), lambda row: f"id_set:{row.pk}"),
    "file_name": _Source(Upload.objects.all(), ("name",)),
    "tick": _Source(Tick.objects.all(), ("note",), lambda row: row.schedule.subject),
    "pack_tick": _Source(PackTick.objects.all(), ("note",), lambda row: row.schedule.subject),
    "check": _Source(Check.objects.all(), ("faults",), lambda row: f"check:{row.pk}"),
    "hold": _Source(Hold.objects.all(), ("reason",)),
    "erasure": _Source(
        Erasure.objects.exclude(state=ErasureState.PENDING), ("reason", "comment", "kept_ids")
    ),
}


def _document(row: Model, columns: tuple[str, ...]) -> dict[str, Any]:
    values = {name: getattr(row, name) for name in columns}
    return values | {
        name: decode_stored(values[name]) for name in _JSON_AS_TEXT if values.get(name)
    }


class Notes(Copy):
    kind = "notes"
    title = "Notes, reasons or a name"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        name, _, self._row_key = place.key.partition(" ")
        self._source = _SOURCES[name]
        self._row = self._source.rows.get(pk=self._row_key)

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        for name, source in _SOURCES.items():
            yield from cls.among(name, search.texts.may_be_in(*source.columns), search.texts.are_in)

    @classmethod
    def among(cls, name: str, which: Q, holds: Callable[[str], object]) -> Iterator[Found]:
        source = _SOURCES[name]
        for row in source.rows.filter(which):
            document = _document(row, source.columns)
            paths = [
                path
                for path, text in texts_in(document)
                if path[-1] not in _NEVER_A_VALUE and holds(text) and text_at(document, path)
            ]
            if paths:
                place = Place(cls.kind, source.subject(row), f"{name} {row.pk}", paths=paths)
                yield Found(place, list(tools_of(place.subject)))

    def lock(self) -> None:
        self._row = self._source.rows.select_for_update(no_key=True).get(pk=self._row_key)

    def claims(self) -> list[Kept]:
        return claims_about(self.place.subject)

    def erase(self, step: Step) -> None:
        document = _document(self._row, self._source.columns)
        paths = [path for path in step.place.paths if text_at(document, path)]
        if not paths:
            return
        step.begin(len(paths))
        blank(document, paths, step.words)
        changed = {
            name: encode(document[name]).decode() if name in _JSON_AS_TEXT else document[name]
            for name in {str(path[0]) for path in paths}
        }
        self._source.rows.filter(pk=self._row_key).update(**changed)


class LedgerTexts(Copy):
    """Its key is the subject of the entries, and a path begins with the number of one."""

    kind = "ledger_texts"
    title = "Texts beside the ledger's entries"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        ids = list({*search.wanted.ids, *(one.item_id for one in search.records)})
        near = search.texts.may_be_in("detail") | Q(detail__item_id__in=ids)
        paths: dict[str, list[Path]] = defaultdict(list)
        for text in EntryText.objects.filter(near).select_related("entry").order_by("pk"):
            tools = tools_of(text.entry.subject) or search.tools_asked
            for path, value in texts_in(text.detail):
                is_their_id = path == ["item_id"] and any(
                    search.erases_id(tool, value) for tool in tools
                )
                if (is_their_id or search.texts.are_in(value)) and text_at(text.detail, path):
                    paths[text.entry.subject].append([text.pk, *path])
        for subject, some in paths.items():
            yield Found(Place(cls.kind, "ledger:", subject, paths=some), list(tools_of(subject)))

    @classmethod
    def about(cls, place: Place) -> str:
        return place.key

    def claims(self) -> list[Kept]:
        return claims_about(self.place.key)

    def erase(self, step: Step) -> None:
        numbers = {int(path[0]) for path in step.place.paths}
        texts = EntryText.objects.filter(pk__in=numbers).order_by("pk").select_for_update()
        by_number = {one.pk: one for one in texts}
        document = {number: one.detail for number, one in by_number.items()}
        paths = [path for path in step.place.paths if text_at(document, path)]
        if not paths:
            return
        step.begin(len(paths))
        before = {number: one.hash for number, one in by_number.items()}
        blank(document, paths, step.words)
        for number in sorted({path[0] for path in paths}):
            text = by_number[int(number)]
            text.salt = new_salt()
            text.save()
            step.changed(f"entry {number}", before[text.pk], text.hash)
