"""Bringing one stored definition into line with its entry, through the services that pages use."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from django.core.exceptions import PermissionDenied

from approvals import actions
from scanbase import consequences, credentials
from scanbase.actors import Actor, Conflict
from scanbase.consequences import Consequence
from scanledger.definitions import schedules
from scanledger.definitions.documents import Entry, Kind
from scanledger.followups.packs import save_pack
from scanledger.lifecycle import changes
from scanledger.lifecycle.kinds import KINDS
from scanloop.errors import Refusal, under
from scans import contracts, drops, examples, tools
from scans.models import PackSchedule, Schedule
from scans.packs import saving
from scans.packs import schedules as pack_schedules


class Step(ABC):
    """One that finds nothing to change needs no right but to see it."""

    def __init__(
        self, actor: Actor, entry: Entry, stored: Any, environment: Mapping[str, str]
    ) -> None:
        self.actor = actor
        self.entry = entry
        self.stored = stored  # None until it has been made.
        self.environment = environment
        self.wanted = entry.definition
        self.notes: list[str] = []
        self.effects: list[Consequence] = []
        self.has_new_secrets = False

    def prepare(self) -> None:  # noqa: B027
        """Whatever calls a source, and so comes before the transaction."""

    @abstractmethod
    def carry_out(self) -> None: ...

    @property
    def may_change(self) -> bool:
        try:
            KINDS[self.entry.kind](self.actor, self.stored).require_rights()
        except PermissionDenied:
            return False
        return True

    def note_effects(self, edited: Any) -> None:
        found = consequences.of_edit(self.actor, self.stored, edited)
        self.effects += [one for one in found if one not in consequences.of_its_file(self.stored)]


class _EndpointStep(Step):
    def prepare(self) -> None:
        variables = self.entry.variables
        given = {
            name: self.environment[one]
            for name, one in variables.items()
            if one in self.environment
        }
        held = credentials.names_held(self.stored) if self.stored else []
        for name in sorted(variables.keys() - given.keys()):
            if name not in held:
                unset = f"The environment variable {variables[name]} is not set, or is empty."
                raise Refusal(unset, f"secrets.{name}")
            self.notes.append(f"{variables[name]} is not set, so the stored secret is kept.")
        self.wanted = self.wanted.with_secrets(given)
        if given and self.stored and not self.may_change:
            self.notes.append("You may not set its secrets, so the stored ones are kept.")
        elif given and self.stored:
            self.has_new_secrets = not credentials.are_held(self.wanted, self.stored)
            self.notes += [f"Its secrets go to a new host: {one}." for one in self._new_hosts()]

    def _new_hosts(self) -> list[str]:
        before = self.stored.current.definition
        known = set() if getattr(before, "obstacle", None) else before.settings.destinations()
        return sorted(self.wanted.settings.destinations() - known)

    @property
    def differs(self) -> bool:
        return bool(self.stored is None or self.stored.differs_from(self.wanted))

    def to_save(self) -> Any:
        """With no secrets if they are the stored ones, which would be recorded as set anew."""
        is_readable = not getattr(self.stored.current.definition, "obstacle", None)
        stays = is_readable and not (self._new_hosts() or self.has_new_secrets)
        return self.wanted.with_secrets({}) if stays else self.wanted


class ToolStep(_EndpointStep):
    def prepare(self) -> None:
        super().prepare()
        self._keep_pin()
        if not self.differs:
            return
        wanted = self.wanted
        drops.require_writer(self.actor, wanted.kind, wanted.config, self.stored)
        is_admin = self.actor.person.has_perm("scans.register_tools")
        if self.stored is None and not (is_admin or wanted.private):
            raise Refusal("An operator's tool begins as private. Add private: true.", "private")
        self.wanted = tools.pinned(wanted, self.stored)
        if self.stored:
            self.note_effects(self.wanted)

    def _keep_pin(self) -> None:
        """Or each apply would accept whatever the source has become, with nobody having looked."""
        wanted = self.wanted
        before = self.stored.current.definition.config if self.stored else {}
        pins = {key: before[key] for key in wanted.reader.pinned_keys if key in before}
        if pins:
            pinned = wanted.parse(wanted.definition() | {"config": pins | wanted.config})
            self.wanted = pinned.with_secrets(wanted.secret_values())

    def carry_out(self) -> None:
        if self.stored is None:
            self.stored = tools.register(self.actor, self.wanted)
        elif self.differs or self.has_new_secrets:
            self.stored = tools.edit(self.actor, self.stored, self.to_save())


class ActionStep(_EndpointStep):
    def carry_out(self) -> None:
        if self.stored is None:
            self.stored = actions.register(self.actor, self.wanted)
        elif self.differs or self.has_new_secrets:
            self.note_effects(self.wanted)
            self.stored = actions.edit(self.actor, self.stored, self.to_save())


class _ScheduledStep(Step):
    schedule_kind: ClassVar[str]
    schedule_model: ClassVar[Any]

    def carry_out(self) -> None:
        has_changed = self.save()
        with under("schedule"):
            schedule = self.schedule_model.objects.filter(pk=self.stored.pk).first()
            wanted = self.entry.schedule
            if wanted is None:
                if schedule and not schedule.archived_at:
                    changes.archive(KINDS[self.schedule_kind](self.actor, schedule))
                return
            is_new = schedule is None or schedule.archived_at is not None
            if schedule and is_new:
                changes.restore(KINDS[self.schedule_kind](self.actor, schedule))
            if is_new or not self.is_alike(schedule, has_changed):
                self.save_schedule()
            obstacle = self.unproven() if has_changed and not wanted.paused else None
            if obstacle:
                raise Conflict(obstacle)

    @abstractmethod
    def save(self) -> bool:
        """Gives whether there is a new version."""

    @abstractmethod
    def is_alike(self, schedule: Any, has_changed: bool) -> bool: ...

    @abstractmethod
    def save_schedule(self) -> None: ...

    @abstractmethod
    def unproven(self) -> str | None: ...


class ContractStep(_ScheduledStep):
    schedule_kind = "schedule"
    schedule_model = Schedule

    def save(self) -> bool:
        if self.stored is None:
            self.stored = contracts.create(self.actor, self.wanted)
            return True
        wanted = contracts.with_its_set(self.stored, self.wanted)
        if not self.stored.differs_from(wanted):
            return False
        self.note_effects(wanted)
        # Its schedule is brought into line next.
        its_schedule = Schedule(pk=self.stored.pk).get_absolute_url()
        self.effects = [one for one in self.effects if one.url != its_schedule]
        self.stored = contracts.edit(self.actor, self.stored, wanted)
        return True

    def is_alike(self, schedule: Schedule, has_changed: bool) -> bool:
        """An edit passes it to the editor, who must then stand behind its payload too."""
        now = schedules.document_of(schedule)
        wanted = self.entry.schedule
        if not has_changed and now == wanted:
            return True
        return not (has_changed and now.propose) and now == schedules.as_stored(self.stored, wanted)

    def save_schedule(self) -> None:
        schedules.save(self.actor, self.stored, self.entry.schedule)

    def unproven(self) -> str | None:
        return examples.unproven(self.stored)


class PackStep(_ScheduledStep):
    schedule_kind = "pack_schedule"
    schedule_model = PackSchedule

    def save(self) -> bool:
        before = saving.written(self.stored.current).definition() if self.stored else None
        if before == self.wanted.definition():
            return False
        self.stored = save_pack(self.actor, self.wanted, self.stored)
        return True

    def is_alike(self, schedule: PackSchedule, has_changed: bool) -> bool:
        """After an edit it is saved again, which checks its values against the new contracts."""
        return not has_changed and dict(schedule.timing) == dict(self.entry.schedule)

    def save_schedule(self) -> None:
        pack_schedules.save(self.actor, self.stored, self.entry.schedule)

    def unproven(self) -> str | None:
        return pack_schedules.unproven(self.stored)


STEPS: dict[Kind, type[Step]] = {
    "tool": ToolStep,
    "action": ActionStep,
    "contract": ContractStep,
    "pack": PackStep,
}
