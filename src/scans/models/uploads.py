import uuid
from typing import Any, Self

from django.conf import settings
from django.db import models

from scanbase.archiving import Archivable, ArchivableQuerySet


class UploadQuerySet(ArchivableQuerySet["Upload"]):
    def visible_to(self, user: Any) -> Self:
        """Its name and size. No page gives its bytes."""
        if user.has_perm("scans.register_tools"):
            return self.all()
        return self.filter(uploaded_by=user)


class Upload(Archivable):
    """A file that every worker can read. Only an erasure changes its bytes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=255)
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    uploaded_at = models.DateTimeField(auto_now_add=True)
    kept = models.BooleanField(default=False)  # A tool or an ID set uses it.
    erased_at = models.DateTimeField(null=True)  # When all of it was.
    erased_lines = models.IntegerField(db_default=0)

    objects = UploadQuerySet.as_manager()

    @property
    def subject(self) -> str:
        return f"upload:{self.pk}"

    @property
    def in_words(self) -> str:
        return f"the file {self.name!r}"


class UploadPart(models.Model):
    pk = models.CompositePrimaryKey("upload", "number")
    upload = models.ForeignKey(Upload, models.DO_NOTHING, db_index=False, related_name="parts")
    number = models.IntegerField()
    content = models.BinaryField()
