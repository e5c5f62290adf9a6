"""The life cycle of packs and their schedules."""

from collections.abc import Iterator
from typing import Any

from django.urls import reverse

from scanbase.consequences import Consequence
from scanledger.followups.packs import save_pack
from scanledger.lifecycle.base import HasVersions, Managed, plain_name
from scanloop.contracts.pack import Pack
from scans.id_sets import as_uuid
from scans.models import PackSchedule, SavedPack
from scans.packs import saving


class ManagedPack(HasVersions[SavedPack]):
    kind = "pack"
    noun = "pack"
    list_page = "packs"
    once_archived = "It cannot run or be edited. Its contracts stay, and its runs open as before."
    once_renamed = "This makes a new version. Earlier runs keep the old name."

    @classmethod
    def find(cls, person: Any, key: str) -> SavedPack | None:
        return SavedPack.objects.visible_to(person).filter(pk=as_uuid(key)).first()

    def require_rights(self) -> None:
        saving.require_operator(self.actor, self.thing)

    def dependents(self) -> Iterator[Consequence]:
        if PackSchedule.objects.filter(pk=self.thing.pk, due_at__isnull=False).exists():
            url = reverse("pack_schedule", args=[self.thing.pk])
            yield Consequence("Its schedule will be paused.", url)

    def after_archiving(self) -> None:
        PackSchedule.objects.filter(pk=self.thing.pk).update(due_at=None)

    def why_kept(self) -> str | None:
        return "It has run." if self.thing.runs.exists() else None

    def rename(self, name: str) -> None:
        renamed = saving.written(self.thing.current).model_copy(
            update={"name": plain_name(name, 200)}
        )
        self.thing = saving.edit(self.actor, self.thing, renamed)

    def delete(self) -> None:
        for schedule in PackSchedule.objects.filter(pk=self.thing.pk):
            ManagedPackSchedule(self.actor, schedule).delete()
        self.thing.versions.all().delete()
        self.thing.delete()

    def as_of_version(self, number: int) -> Pack:
        """It keeps the name that it has now."""
        then = saving.written(self.thing.versions.get(number=number))
        return then.model_copy(update={"name": self.thing.name})

    def save(self, definition: Pack, based_on: int | None) -> None:
        save_pack(self.actor, definition, self.thing, based_on)


class ManagedPackSchedule(Managed[PackSchedule]):
    kind = "pack_schedule"
    noun = "schedule"
    list_page = "packs"
    once_archived = "It starts no run. Its history stays, and it comes back paused."
    can_be_renamed = False

    @classmethod
    def find(cls, person: Any, key: str) -> PackSchedule | None:
        return PackSchedule.objects.visible_to(person).filter(pk=as_uuid(key)).first()

    @property
    def name(self) -> str:
        return self.thing.pack.name

    @property
    def subject(self) -> str:
        return self.thing.subject

    def require_rights(self) -> None:
        saving.require_operator(self.actor, self.thing.pack)

    def dependents(self) -> list[Consequence]:
        return []

    def after_archiving(self) -> None:
        PackSchedule.objects.filter(pk=self.thing.pk).update(due_at=None)

    def why_kept(self) -> str | None:
        return "It has fallen due." if self.thing.ticks.exists() else None

    def why_name_stays(self) -> str | None:
        return "A schedule has the name of its pack."

    def delete(self) -> None:
        self.thing.ticks.all().delete()
        self.thing.delete()
