"""Uploaded files, whether a tool or an ID set reads them or nothing does."""

from collections.abc import Iterator
from tempfile import TemporaryFile

from django.db.models import QuerySet

from receipts.erasing.steps import Step
from receipts.proofs.erasures import Place, packed, unpacked
from scanledger.erasure import file_lines
from scanledger.erasure.copies.base import Copy, Found, Kept, claims_of
from scanledger.erasure.copies.id_sets import claims_on, tools_scanning
from scanledger.erasure.file_lines import Held, Reading
from scanledger.erasure.search import Search
from scanloop.errors import Fault
from scanloop.files.layout import Layout
from scanloop.files.opening import File
from scanloop.readers.table import TableConfig
from scans import uploads
from scans.id_sets import EXTRACT
from scans.models import NamedSet, Run, ToolVersion, Upload

_WHOLE = "The whole file goes, since no row can be taken out of its format."
_UNREADABLE = "If it may hold the person, replace it, and set a period for uploaded files."
_LINES = "These lines are left empty, and a later scan of the file has a warning."


def _tool_versions(upload: Upload) -> QuerySet[ToolVersion]:
    return ToolVersion.objects.filter(json__icontains=str(upload.pk)).select_related("tool")


def _tools_of(upload: Upload) -> set[str]:
    """Those whose records it holds."""
    tools = set(_tool_versions(upload).values_list("tool__name", flat=True))
    for named in NamedSet.objects.filter(upload=upload):
        tools |= tools_scanning(named.id_set)
    return tools


def _held_in(upload: Upload, tools: set[str], search: Search) -> Held:
    """Raises Fault."""
    terms = search.terms_for(tools)
    ids = search.ids_in(tools)
    if not (terms or ids):
        return Held()
    readings = []
    for version in _tool_versions(upload):
        tool = version.definition
        config = None if tool.obstacle else tool.settings
        if isinstance(config, TableConfig):
            readings.append(Reading(config, config.id_columns, search.ids_in([tool.name])))
    named = NamedSet.objects.filter(upload=upload).first()
    with uploads.opened(str(upload.pk)) as source:
        if named and named.layout == EXTRACT:
            return file_lines.held_in_extract(File(source.stream), terms, ids)
        if named:
            readings.append(Reading(Layout.parse(named.layout), [named.column], ids))
        unique = [one for at, one in enumerate(readings) if one not in readings[:at]]
        encoding = next((one.layout.encoding for one in unique), None)
        return file_lines.held_in(File(source.stream, encoding), terms, unique)


class UploadCopy(Copy):
    """With no members, it is the whole file."""

    kind = "upload"
    title = "Uploaded file"
    noun = "line"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.upload = Upload.objects.get(pk=self.key)

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        for upload in Upload.objects.filter(erased_at=None).order_by("uploaded_at"):
            yield from cls._in_one(upload, search)

    @classmethod
    def _in_one(cls, upload: Upload, search: Search) -> Iterator[Found]:
        tools = _tools_of(upload)
        sets = NamedSet.objects.filter(upload=upload)
        audience = sorted({*tools, *(named.origin for named in sets)})
        whole = Place(cls.kind, upload.subject)
        try:
            held = _held_in(upload, tools, search)
        except Fault as fault:
            why = f"It could not be searched ({fault.code}). {_UNREADABLE}"
            yield Found(whole, audience, lasting=why)
            return
        if held.is_whole:
            needs_one = f" Give {', '.join(sorted(tools))} a new file." if tools else ""
            yield Found(whole, audience, _WHOLE + needs_one)
        elif held.lines:
            place = Place(cls.kind, upload.subject, members=packed(held.lines))
            yield Found(place, audience, _LINES)

    def lock(self) -> None:
        self.upload = Upload.objects.select_for_update(no_key=True).get(pk=self.key)

    def claims(self) -> Iterator[Kept]:
        yield from claims_of(Run.with_sides.filter(tool_version__in=_tool_versions(self.upload)))
        for named in NamedSet.objects.filter(upload=self.upload):
            yield from claims_on(named.id_set)

    def erase(self, step: Step) -> None:
        upload = self.upload
        if upload.erased_at:
            return
        lines = set(unpacked(step.place.members))
        with TemporaryFile() as copy:
            count = 1
            if lines:
                with uploads.opened(str(upload.pk)) as source:
                    count = file_lines.write_without(File(source.stream), lines, copy)
                upload.erased_lines += count
            else:
                upload.erased_at = step.at
            if count:
                step.begin(count)
                upload.parts.all().delete()
                uploads.write_parts(upload, copy)

    def contents(self) -> Iterator[str]:
        lines = set(unpacked(self.place.members))
        if lines:
            with uploads.opened(str(self.key)) as source:
                yield from file_lines.lines_of(File(source.stream), lines)
