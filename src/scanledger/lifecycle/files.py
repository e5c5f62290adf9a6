"""The life cycle of ID sets and uploads."""

from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from scanbase.audiences import require_member
from scanbase.consequences import Consequence
from scanledger.lifecycle.base import Managed, plain_name
from scanloop.errors import Refusal
from scans.id_sets import as_uuid
from scans.models import (
    ContractVersion,
    IdSet,
    NamedSet,
    RegisteredTool,
    Run,
    SavedContract,
    ToolVersion,
    Upload,
    UploadPart,
)


def _versions_naming(id_set: IdSet) -> QuerySet[ContractVersion]:
    """By their text, since a related list's set has no column."""
    return ContractVersion.objects.filter(json__iregex=str(id_set.pk).replace("-", "-?")) | (
        ContractVersion.objects.filter(id_set=id_set)
    )


def _is_used(id_set: IdSet) -> bool:
    return _versions_naming(id_set).exists() or Run.with_sides.filter(id_set=id_set).exists()


def delete_set_unless_used(id_set: IdSet) -> None:
    if not (_is_used(id_set) or NamedSet.objects.filter(id_set=id_set).exists()):
        id_set.chunks.all().delete()
        id_set.delete()


def _tool_versions_naming(upload_id: UUID | str) -> QuerySet[ToolVersion]:
    return ToolVersion.objects.filter(json__icontains=str(upload_id))


def _has_a_user(upload_id: UUID | str) -> bool:
    in_a_set = NamedSet.objects.filter(upload__pk=upload_id).exists()
    return in_a_set or _tool_versions_naming(upload_id).exists()


def delete_unless_used(upload_ids: Collection[Any]) -> None:
    unused = [key for key in upload_ids if not _has_a_user(key)]
    UploadPart.objects.filter(upload__in=unused).delete()
    Upload.objects.filter(pk__in=unused).delete()


class ManagedSet(Managed[NamedSet]):
    kind = "id_set"
    noun = "ID set"
    list_page = "id_sets"
    once_archived = "It is no longer offered. The contracts that have it go on using it."

    @classmethod
    def find(cls, person: Any, key: str) -> NamedSet | None:
        return NamedSet.objects.visible_to(person).filter(pk=as_uuid(key)).first()

    def require_rights(self) -> None:
        self.actor.require("scans.operate")
        require_member(self.actor.person, self.thing.origin)

    def dependents(self) -> Iterator[Consequence]:
        versions = _versions_naming(self.thing.id_set)
        using = SavedContract.objects.filter(versions__in=versions).with_current()
        keys = [saved.pk for saved in using if self.key in saved.current.json.lower()]
        return self.of_contracts(SavedContract.objects.filter(pk__in=keys), "will go on using it")

    def why_kept(self) -> str | None:
        heirs = SavedContract.objects.filter(origins__contains=[self.thing.origin])
        return "A contract has used it." if _is_used(self.thing.id_set) or heirs.exists() else None

    def rename(self, name: str) -> None:
        self.thing.name = plain_name(name, 200)
        self.thing.save(update_fields=["name"])

    def delete(self) -> None:
        """Its audience stays, and so closes a contract that is being saved with it meanwhile."""
        id_set = self.thing.id_set
        uploads = [self.thing.upload_id] if self.thing.upload_id else []
        self.thing.delete()
        delete_set_unless_used(id_set)
        delete_unless_used(uploads)


class ManagedUpload(Managed[Upload]):
    kind = "upload"
    noun = "file"
    list_page = "uploads"
    once_archived = "It leaves the list of files. Whatever reads it goes on doing so."

    @classmethod
    def find(cls, person: Any, key: str) -> Upload | None:
        return Upload.objects.visible_to(person).filter(pk=as_uuid(key)).first()

    @property
    def url(self) -> str:
        return reverse("manage", args=[self.kind, self.key])

    def require_rights(self) -> None:
        if not self.actor.person.has_perm("scans.operate"):
            self.actor.require("scans.register_tools")

    def dependents(self) -> Iterator[Consequence]:
        versions = _tool_versions_naming(self.key)
        visible = RegisteredTool.objects.visible_to(self.actor.person)
        for tool in visible.filter(versions__in=versions).distinct().with_current():
            reads = "reads it" if self.key in tool.current.json else "read it in an earlier version"
            yield Consequence(f"The tool {tool.name} {reads}.", tool.get_absolute_url())
        for named in NamedSet.objects.visible_to(self.actor.person).filter(upload=self.thing):
            text = f"The ID set {named.name!r} takes its inputs from it."
            yield Consequence(text, named.get_absolute_url())

    def why_kept(self) -> str | None:
        return "A tool or an ID set has it." if _has_a_user(self.key) else None

    def why_name_stays(self) -> str | None:
        for version in _tool_versions_naming(self.key):
            if self.key in version.definition.config.get("uploads", ()):
                return "It is one of a tool's several files, whose names give their order and IDs."
        return None

    def rename(self, name: str) -> None:
        name = plain_name(name, 255)
        ending = PurePath(self.thing.name).suffix
        if PurePath(name).suffix.lower() != ending.lower():
            raise Refusal(f"Keep its ending as it is: {ending or 'it has none'}.", "name")
        self.thing.name = name
        self.thing.save(update_fields=["name"])

    def delete(self) -> None:
        delete_unless_used([self.thing.pk])
