"""Sets of IDs from a file or a paste, which any contract can use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from django.db import transaction
from django.utils import timezone

from receipts import ledger
from receipts.ledger import Erasable
from scanbase.actors import Actor
from scanloop.contracts.id_extracts import write_extract
from scanloop.contracts.id_files import IdFile, read_ids
from scanloop.errors import Fault, Refusal
from scanloop.files.columns import folded
from scanloop.files.guessing import peek
from scanloop.files.layout import Layout
from scanloop.files.opening import Source
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.records.fields import Field
from scanloop.records.outcomes import Entry
from scanloop.records.values import one_line
from scans import id_sets, set_groups, uploads
from scans.models import NamedSet, Upload, UploadPart


def create(
    actor: Actor,
    name: str,
    source: Source,
    column: str | None = None,
    layout: Layout = Layout(),  # noqa: B008
    inputs: Sequence[Field] | None = None,
    *,
    input_columns: Sequence[str] | None = None,
    groups: Sequence[str] = (),
) -> NamedSet:
    """Only the columns of `inputs` are stored, or else `input_columns`, which have no types yet.

    With neither, the whole file is stored, and contracts may read any column.
    """
    actor.require("scans.operate")
    found = read_ids(source, column, layout, inputs or ())
    if "\0" in found.column:
        raise Refusal("The ID column's name holds a NUL character. Remove it.", "column")
    chosen = input_columns if inputs is None else [field.location for field in inputs]
    columns = _other_columns(source, found) if chosen is None else list(dict.fromkeys(chosen))
    stored_layout = id_sets.EXTRACT if chosen else found.layout.model_dump(exclude_none=True)
    with _to_store(source, found, chosen) as content, transaction.atomic():
        bare = (Entry(entry.item_id) for entry in found.ids)
        id_set = id_sets.freeze(
            None,
            bare,
            duplicates=found.ids.duplicates,
            notes=found.notes,
            warnings=found.warnings,
            chosen_at=timezone.now(),
        )
        upload = uploads.store(actor, name, content) if columns else None
        if upload:
            uploads.keep(str(upload.pk), "ids")
        named = NamedSet.objects.create(
            id_set=id_set,
            name=one_line(name, 200),
            created_by=actor.person,
            upload=upload,
            column=found.column,
            layout=stored_layout,
            input_columns=[one_line(one, 500) for one in columns],
            usual_inputs=[field.model_dump(exclude_defaults=True) for field in inputs or ()],
        )
        detail = {"name": Erasable(named.name), "count": id_set.count}
        ledger.append(actor, "id_set.saved", id_set.subject, **detail)
        set_groups.limit(actor, named, groups)
    return named


def _other_columns(source: Source, found: IdFile) -> list[str]:
    try:
        names = peek(source, found.layout, [found.column]).names
    except Fault as fault:
        raise Refusal(fault.reason, "ids") from None
    return [one for one in names if folded(one) != folded(found.column)]


@contextmanager
def _to_store(source: Source, found: IdFile, chosen: Sequence[str] | None) -> Iterator[IO[bytes]]:
    if not chosen:
        yield source.stream
        return
    with TemporaryFile() as extract:
        write_extract(source, found.column, found.layout, chosen, extract)
        if extract.tell() > MAX_UPLOAD_BYTES:
            raise uploads.TooLarge(
                "As text, the IDs and their input columns are larger than the limit of "
                f"{MAX_UPLOAD_BYTES >> 20} MB. Choose fewer columns, or split the file.",
                "input_columns",
            )
        yield extract


@transaction.atomic
def discard_upload(actor: Actor, upload_id: str) -> None:
    """One that was stored only to be looked at. It stays if a tool or a set has it."""
    upload = uploads.find(upload_id)
    # A tool that is being saved with it holds its lock.
    unused = Upload.objects.filter(kept=False).select_for_update(skip_locked=True)
    if upload and unused.filter(pk=upload.pk):
        ledger.append(actor, "upload.deleted", upload.subject, name=Erasable(upload.name))
        UploadPart.objects.filter(upload=upload).delete()
        upload.delete()
