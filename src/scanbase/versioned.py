"""The base of tools, contracts and actions: a definition whose every edit is a new version.

A kind of definition is two models. One extends `Versioned`. The other extends `Version`, and has a
foreign key to the first with `related_name="versions"`, a unique constraint on that key and
`number`, and the triggers of `kept_while_owner_exists`.
"""

import hashlib
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeVar

from django.conf import settings
from django.db import models

from scanbase.actors import Actor, Conflict
from scanbase.archiving import Archivable, ArchivableQuerySet
from scanloop.records.jsondata import encode

_PREFETCHED = "_newest_versions"


class Stale(Conflict):
    """An edit that is based on a version which is no longer the newest."""


class Definition(Protocol):
    def definition(self) -> dict[str, Any]:
        """What is stored of it. That holds no secrets."""


class Version(models.Model):
    """Only an erasure changes it. A subclass parses `json` in a property called `definition`."""

    number = models.IntegerField()
    json = models.TextField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    loaded_with: ClassVar[tuple[str, ...]] = ()  # Relations that come with the current version.

    class Meta:
        abstract = True

    @property
    def ledger_detail(self) -> dict[str, Any]:
        """What the ledger records of it, and what a receipt is later checked against."""
        digest = hashlib.sha256(self.json.encode()).hexdigest()
        return {"version": self.number, "definition_hash": digest}


class Versioned(Archivable):
    """Lock its row before an edit, so that edits take turns."""

    # If `scanledger apply` keeps it: the `set`, the `file`, and the variables of its `secrets`.
    applied = models.JSONField(null=True)

    class Meta:
        abstract = True

    @cached_property
    def current(self) -> Any:
        """The newest version. A subclass declares its type."""
        prefetched = getattr(self, _PREFETCHED, None)
        if prefetched:
            return prefetched[0]
        return _newest_first(self._versions.all()).latest("number")

    @property
    def _versions(self) -> Any:
        return self.versions  # type: ignore[attr-defined]

    @property
    def applied_from(self) -> str:
        """Its file, in words. Blank if it has none."""
        if not self.applied:
            return ""
        return " in ".join(filter(None, [self.applied["file"], self.applied["set"]]))

    def require_current(self, based_on: int | None) -> None:
        """So that one edit does not silently undo another."""
        newest = self.current.number
        if based_on is not None and based_on != newest:
            raise Stale(
                f"Version {newest} was saved after you opened this form. "
                "Copy your changes, and reload it."
            )

    def differs_from(self, edited: Definition) -> bool:
        return bool(edited.definition() != self.current.definition.definition())

    def add_version(self, actor: Actor, edited: Definition, **columns: object) -> Version:
        """The caller records it in the ledger. `current` is not loaded again."""
        last = self._versions.aggregate(last=models.Max("number", default=0))["last"]
        version: Version = self._versions.create(
            number=last + 1,
            json=encode(edited.definition()).decode(),
            created_by=actor.person,
            **columns,
        )
        return version


V = TypeVar("V", bound=Versioned)


class VersionedQuerySet(ArchivableQuerySet[V]):
    def with_current(self) -> Self:
        """For a list: one query loads the current version of every row."""
        version_model: Any = self.model._meta.get_field("versions").related_model
        return self.prefetch_related(prefetch_current(version_model))


def prefetch_current(version_model: Any, lookup: str = "") -> "models.Prefetch[Any]":
    """Loads the current version of each row, or of the definition that `lookup` leads to."""
    newest = _newest_first(version_model.objects.all())[:1]
    path = f"{lookup}__versions" if lookup else "versions"
    return models.Prefetch(path, newest, to_attr=_PREFETCHED)


def _newest_first(versions: models.QuerySet[Any]) -> models.QuerySet[Any]:
    for relation in versions.model.loaded_with:
        versions = versions.select_related(relation)
    return versions.order_by("-number")
