"""What can be put away, and brought back."""

from typing import Self, TypeVar

from django.db import models

from scanbase.actors import Conflict


class Archivable(models.Model):
    """One that is archived keeps its name and its history, and cannot be used for anything new."""

    archived_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def in_words(self) -> str:
        """Such as "the tool billing"."""
        raise NotImplementedError

    @property
    def why_unusable(self) -> str | None:
        if self.archived_at is None:
            return None
        return f"{self.in_words[0].upper()}{self.in_words[1:]} is archived. Restore it first."

    def require_in_use(self, key: str = "") -> None:
        if self.why_unusable:
            raise Conflict(self.why_unusable, key)


A = TypeVar("A", bound=Archivable)


class ArchivableQuerySet(models.QuerySet[A]):
    def in_use(self) -> Self:
        return self.filter(archived_at=None)

    def archived(self) -> Self:
        return self.exclude(archived_at=None)
