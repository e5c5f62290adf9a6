"""Applying definitions: all of them or none, in one transaction."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from approvals.models import RegisteredAction
from receipts import ledger
from scanbase.actors import Actor
from scanledger.definitions.documents import KINDS, Entry, Kind, entries_in
from scanledger.definitions.exporting import body_of, visible
from scanledger.definitions.steps import STEPS, Step
from scanledger.lifecycle import changes
from scanledger.lifecycle.kinds import KINDS as MANAGED
from scanloop.contracts.shared_values import check_values
from scanloop.errors import Problems, Refusal, under
from scans import contracts, examples
from scans.models import PackSchedule, RegisteredTool, SavedContract, SavedPack, Schedule
from scans.packs import schedules as pack_schedules

_LOCK = 0x5CA9_A991

Status = Literal["created", "changed", "restored", "archived", "unchanged"]


@dataclass(frozen=True)
class Origin:
    """Where the documents are kept."""

    set: str
    files: Sequence[str]  # One for each document.
    covers: Sequence[str]  # The files and folders that were read. "." is the whole set.

    def has(self, applied: Mapping[str, Any] | None) -> bool:
        """Whether an apply from here would have read that definition's file."""
        if not applied or applied["set"] != self.set:
            return False
        file = PurePosixPath(applied["file"])
        return any(one == "." or file.is_relative_to(one) for one in self.covers)

    def is_home_of(self, applied: Mapping[str, Any], file: str) -> bool:
        """Until a repository has a remote, its files are in no set, and go by whole paths."""
        return self.has(applied) or (not applied["set"] and applied["file"].endswith(f"/{file}"))


@dataclass
class Change:
    kind: Kind
    name: str
    status: Status
    version: int
    before: dict[str, Any] | None = None  # These two are given only if it is changed.
    after: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def apply(
    actor: Actor,
    documents: Sequence[Any],
    origin: Origin,
    environment: Mapping[str, str],
    *,
    prune: bool = False,
    dry_run: bool = False,
) -> list[Change]:
    """Raises Refusal, with keys such as documents.3.contract.rule. Nothing has then changed."""
    actor.require("receipts.read")
    problems = Problems()
    steps = []
    for entry in entries_in(documents):
        step = STEPS[entry.kind](actor, entry, _find(actor, entry), environment)
        with _noting(problems, entry.key):
            step.prepare()
        steps.append(step)
    problems.refuse_if_any()
    with transaction.atomic():
        made = _Applying(actor, steps, origin, prune).carry_out()
        transaction.set_rollback(dry_run)
    return made


def _find(actor: Actor, entry: Entry) -> Any:
    return visible(actor, entry.kind).filter(name=entry.name).first()


@contextmanager
def _noting(problems: Problems, key: str) -> Iterator[None]:
    with problems.noting(), under(key):
        try:
            yield
        except PermissionDenied as denied:
            raise Refusal(str(denied)) from None


class _Applying:
    def __init__(self, actor: Actor, steps: list[Step], origin: Origin, prune: bool) -> None:
        self._actor = actor
        self._steps = steps
        self._origin = origin
        self._prune = prune
        self._problems = Problems()
        self._has_marked = False

    def carry_out(self) -> list[Change]:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        gone = self._gone() if self._prune else []
        self._refuse_to_archive_what_is_named(gone)
        self._lock(gone)
        made: list[Change] = []
        for kind in KINDS:
            for step in (one for one in self._steps if one.entry.kind == kind):
                with _noting(self._problems, step.entry.key), transaction.atomic():
                    made.append(self._take(step))
            self._problems.refuse_if_any()  # What names these would only repeat their faults.
        for kind, stored in gone:
            with _noting(self._problems, f"{kind} {stored.name}"):
                made.append(self._archive(kind, stored))
        self._check_the_unchanged(made)
        self._problems.refuse_if_any()
        count = sum(one.status != "unchanged" for one in made)
        if count or self._has_marked:
            subject = "definitions:all"
            ledger.append(
                self._actor, "definitions.applied", subject, set=self._origin.set, changed=count
            )
        return made

    def _gone(self) -> list[tuple[Kind, Any]]:
        """What names another comes before it."""
        kept = {(step.entry.kind, step.entry.name) for step in self._steps}
        return [
            (kind, stored)
            for kind in reversed(KINDS)
            for stored in visible(self._actor, kind).in_use().filter(applied__set=self._origin.set)
            if self._origin.has(stored.applied) and (kind, stored.name) not in kept
        ]

    def _refuse_to_archive_what_is_named(self, gone: list[tuple[Kind, Any]]) -> None:
        going = {(kind, stored.name) for kind, stored in gone}
        for step in self._steps:
            for number, (kind, name) in enumerate(_named_by(step)):
                if (kind, name) in going:
                    lost = f"The {kind} {name!r} is no longer in the files, and would be archived."
                    key = f"contracts.{number}" if kind == "contract" else "tool"
                    self._problems.add(f"{lost} Put it back.", f"{step.entry.key}.{key}")
        self._problems.refuse_if_any()

    def _lock(self, gone: list[tuple[Kind, Any]]) -> None:
        """Every row comes before the ledger's lock, which others take while they hold a row."""
        names: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
        for kind, stored in gone:
            names[kind].add(stored.name)
        for step in self._steps:
            names[step.entry.kind].add(step.entry.name)
            if step.entry.kind == "pack":
                names["contract"].update(step.wanted.contracts)
        contracts_named = SavedContract.objects.filter(name__in=names["contract"], listed=True)
        holding = Q(pack__contract_ids__overlap=list(contracts_named.values_list("pk", flat=True)))
        in_order: list[Any] = [
            RegisteredTool.objects.filter(name__in=names["tool"]),
            SavedPack.objects.filter(name__in=names["pack"]),
            PackSchedule.objects.filter(Q(pack__name__in=names["pack"]) | holding),
            contracts_named,
            Schedule.objects.filter(contract__name__in=names["contract"]),
            RegisteredAction.objects.filter(name__in=names["action"]),
        ]
        for rows in in_order:
            list(rows.order_by("pk").select_for_update(of=["self"], no_key=True))

    def _take(self, step: Step) -> Change:
        kind = step.entry.kind
        stored = step.stored = _find(self._actor, step.entry)
        before = stored and body_of(stored)
        version = stored and stored.current.number
        was_archived = stored is not None and stored.archived_at is not None
        if was_archived:
            changes.restore(MANAGED[kind](self._actor, stored))
            step.stored = _find(self._actor, step.entry)
        step.carry_out()
        after = body_of(step.stored)
        is_changed = (before, version) != (
            after,
            step.stored.current.number,
        ) or step.has_new_secrets
        status: Status = "changed" if is_changed else "unchanged"
        if stored is None or was_archived:
            status = "restored" if was_archived else "created"
        self._mark(step, status)
        change = Change(kind, step.entry.name, status, step.stored.current.number)
        change.notes = [*step.notes, *self._effects(step)]
        if step.has_new_secrets:
            change.notes.append("Its secrets are set anew.")
        if stored and before != after:
            change.before = before
            change.after = after
        return change

    def _effects(self, step: Step) -> list[str]:
        """But for those on contracts in these files, which are checked as they will be."""
        own = {one.stored.get_absolute_url() for one in self._steps if one.stored}
        return [one.text for one in step.effects if one.url not in own]

    def _mark(self, step: Step, status: Status) -> None:
        """A copy that changes nothing, such as an export, takes nothing from another set."""
        stored = step.stored
        entry = step.entry
        file = self._origin.files[entry.number]
        is_anothers = stored.applied and not self._origin.is_home_of(stored.applied, file)
        if status == "unchanged" and is_anothers and self._prune:
            step.notes.append("It came from other files, so --prune here will never archive it.")
        if status == "unchanged" and (is_anothers or not step.may_change):
            return
        applied = {"set": self._origin.set, "file": file, "secrets": dict(entry.variables)}
        if stored.applied != applied:
            type(stored).objects.filter(pk=stored.pk).update(applied=applied)
            self._has_marked = True

    def _archive(self, kind: Kind, stored: Any) -> Change:
        managed = MANAGED[kind](self._actor, stored)
        notes = [one.text for one in managed.dependents()]
        changes.archive(managed)
        type(stored).objects.filter(pk=stored.pk).update(applied=None)
        return Change(kind, stored.name, "archived", stored.current.number, notes=notes)

    def _check_the_unchanged(self, made: list[Change]) -> None:
        """What is in the files must still fit what it names, as that now is."""
        touched = {(one.kind, one.name) for one in made if one.status != "unchanged"}
        for step in self._steps:
            entry = step.entry
            if touched.intersection(_named_by(step)):
                check = _check_contract if entry.kind == "contract" else _check_pack
                with _noting(self._problems, entry.key):
                    check(_find(self._actor, entry), entry)


def _named_by(step: Step) -> list[tuple[Kind, str]]:
    if step.entry.kind == "contract":
        return [("tool", name) for name in (step.wanted.tool, *step.wanted.related_tools)]
    if step.entry.kind == "pack":
        return [("contract", name) for name in step.wanted.contracts]
    return []


def _check_contract(saved: SavedContract, entry: Entry) -> None:
    obstacle = contracts.why_it_cannot_run(saved)
    if obstacle:
        raise Refusal(obstacle, "tool")
    examples.drafter(saved).plan.check_examples()
    obstacle = examples.unproven(saved) if entry.schedule and not entry.schedule.paused else None
    if obstacle:
        raise Refusal(obstacle, "schedule")


def _check_pack(pack: SavedPack, entry: Entry) -> None:
    for number, saved in enumerate(pack.contracts):
        saved.require_in_use(f"contracts.{number}")
    definitions = [saved.current.definition for saved in pack.contracts]
    check_values(definitions, entry.definition.parameters, timezone.now(), whole=False)
    if entry.schedule and not entry.schedule.paused:
        with under("schedule"):
            values = entry.definition.parameters | entry.schedule.parameters
            check_values(definitions, values, timezone.now(), whole=True)
            obstacle = pack_schedules.unproven(pack)
            if obstacle:
                raise Refusal(obstacle)
