"""A search's or a request's places, as a page, a file or the API gives them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from django.core.exceptions import ObjectDoesNotExist

from receipts.exports.lists import exported
from receipts.models import Receipt
from receipts.proofs.erasures import ITEMS, Place
from scanbase.actors import Actor
from scanbase.audiences import closed_to
from scanbase.tables.table import Cell, Table
from scanbase.web.downloads import File, Format
from scanledger.audit.subjects import names_of, url_of
from scanledger.erasure.copies import KINDS
from scanledger.erasure.known import Known
from scanledger.erasure.models import Task
from scanloop.contracts.contract import OWN

_CLOSED = "Something that is limited to groups that you are not in"
_NAMELESS = {
    "id_set": "The IDs that a scan was given",
    "ledger": "The ledger",
    "check": "A check",
    "erasure": "A request for erasure",
}
_COLUMNS = ("what", "where", "subject", "size", "state", "why_kept", "holds")


class Row(NamedTuple):
    kind: str
    what: str
    where: str
    subject: str | None  # None if the person may not see it.
    url: str | None
    size: int
    noun: str
    state: str
    why_kept: str
    note: str
    erased_at: datetime | None

    @property
    def size_in_words(self) -> str:
        plural = self.noun.removesuffix("y") + ("ies" if self.noun.endswith("y") else "s")
        return f"{self.size:,} {self.noun if self.size == 1 else plural}"


def closed_names(user: Any) -> set[str]:
    if user.has_perm("receipts.read_all"):
        return set()
    return set(closed_to(user).values_list("tool_name", flat=True))


def rows_of(user: Any, tasks: Sequence[Task]) -> list[Row]:
    closed = closed_names(user)
    names = names_of(KINDS[task.place.kind].about(task.place) for task in tasks)
    keys = [one.removeprefix("receipt:") for one in names if one.startswith("receipt:")]
    receipts = Receipt.objects.filter(public_id__in=keys).exclude(sealed_at=None)
    sealed = {f"receipt:{key}": at for key, at in receipts.values_list("public_id", "sealed_at")}

    def row(task: Task) -> Row:
        place = task.place
        copy = KINDS[place.kind]
        subject = copy.about(place)
        kind, _, key = subject.partition(":")
        is_open = closed.isdisjoint(task.tool_names)
        where = names.get(subject) or _NAMELESS.get(kind, key)
        if subject in sealed:
            where = f"{where}, {sealed[subject]:%Y-%m-%d %H:%M} UTC"
        has_a_page = is_open and kind != "conversation" and (subject in names or kind == "tool")
        is_whole_file = kind == "upload" and place.kind == kind and not place.members
        return Row(
            kind=place.kind,
            what=_title(place) if is_open else copy.title,
            where=where if is_open else _CLOSED,
            subject=subject if is_open else None,
            url=url_of(subject) if has_a_page else None,
            size=task.size,
            noun="file" if is_whole_file else copy.noun,
            state=str(task.state),
            why_kept=task.why_kept,
            note=task.note if is_open else "",
            erased_at=task.erased_at,
        )

    return list(map(row, tasks))


def _title(place: Place) -> str:
    title = KINDS[place.kind].title
    if place.key.isdecimal():
        return f"{title}, version {place.key}"
    if place.kind == ITEMS and place.key:
        return (
            "Its own records, as read to compare"
            if place.key == OWN
            else f"Related records in {place.key}"
        )
    return title


def contents_of(task: Task, row: Row) -> Iterator[str]:
    if row.subject:
        with suppress(ObjectDoesNotExist):
            yield from KINDS[task.place.kind](task.place).contents()


def export(actor: Actor, tasks: Sequence[Task], form: Format, subject: str = "erasure:") -> File:
    """A row for each thing that a place holds, or one for the place if that is not shown."""

    def rows() -> Iterator[list[Cell]]:
        for task, row in zip(tasks, rows_of(actor.person, tasks), strict=True):
            same: list[Cell] = [row.what, row.where, row.subject, row.size, row.state, row.why_kept]
            held: list[str] = list(contents_of(task, row)) if task.pk is None else []
            yield from ([*same, text] for text in held or [""])

    return exported(actor, Table("places", subject, _COLUMNS, rows()), form, {})


def readable(user: Any, known: Known) -> Known:
    """Without the records of tools that are closed to the user, or any name that may be theirs."""
    closed = closed_names(user)
    records, *others = (
        [one for one in some if one.tool not in closed]
        for some in (known.records, known.mentions, known.ending)
    )
    return Known(known.names if records == known.records else [], records, *others)
