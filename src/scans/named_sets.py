"""Sets of IDs from a file or a paste, which any contract can use."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from receipts import ledger
from scanbase.actors import Actor
from scanloop.contracts.id_files import read_ids
from scanloop.errors import Fault, Refusal
from scanloop.files.columns import folded
from scanloop.files.guessing import peek
from scanloop.files.layout import Layout
from scanloop.files.opening import Source
from scanloop.records.fields import Field
from scanloop.records.outcomes import Entry
from scanloop.records.values import one_line
from scans import id_sets, uploads
from scans.models import NamedSet


def create(
    actor: Actor,
    name: str,
    source: Source,
    column: str | None = None,
    layout: Layout = Layout(),  # noqa: B008
    inputs: Sequence[Field] | None = None,
) -> NamedSet:
    """Contracts may read only the columns of `inputs`. With None, they may read any."""
    actor.require("scans.operate")
    found = read_ids(source, column, layout, inputs or ())
    if "\0" in found.column:
        raise Refusal("The ID column's name holds a NUL character. Remove it.", "column")
    try:
        names = peek(source, found.layout, [found.column]).names
    except Fault as fault:
        raise Refusal(fault.reason, "ids") from None
    if inputs is None:
        columns = [one for one in names if folded(one) != folded(found.column)]
    else:
        columns = [field.location for field in inputs]
    with transaction.atomic():
        bare = (Entry(entry.item_id) for entry in found.ids)
        id_set = id_sets.freeze(
            None,
            bare,
            duplicates=found.ids.duplicates,
            notes=found.notes,
            warnings=found.warnings,
            chosen_at=timezone.now(),
        )
        upload = uploads.store(actor, name, source.stream) if columns else None
        if upload:
            uploads.keep(str(upload.pk), "ids")
        named = NamedSet.objects.create(
            id_set=id_set,
            name=one_line(name, 200),
            created_by=actor.person,
            upload=upload,
            column=found.column,
            layout=found.layout.model_dump(exclude_none=True),
            input_columns=[one_line(one, 500) for one in columns],
            usual_inputs=[field.model_dump(exclude_defaults=True) for field in inputs or ()],
        )
        ledger.append(
            actor, "id_set.saved", f"id_set:{id_set.id}", name=named.name, count=id_set.count
        )
    return named
