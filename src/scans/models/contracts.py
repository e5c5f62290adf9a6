import uuid
from functools import cached_property
from typing import Any, Self, get_args

from django.conf import settings
from django.contrib.postgres.expressions import ArraySubquery
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse

from scanbase import triggers
from scanbase.actors import Conflict
from scanbase.archiving import Archivable, ArchivableQuerySet
from scanbase.audiences import (
    SET_PREFIX,
    Audience,
    closed_to,
    origin_of_set,
    origins_field,
    readable,
)
from scanbase.versioned import Version, Versioned, VersionedQuerySet
from scanloop.contracts.contract import Contract, Severity
from scanloop.engine.data_age import dated
from scanloop.engine.observed import Observed
from scanloop.records.erased import erased_words
from scanloop.records.fields import Field
from scanloop.records.jsondata import decode_stored
from scanloop.records.warnings import ScanWarning
from scans.models.tools import RegisteredTool
from scans.models.uploads import Upload

SEVERITIES: tuple[str, ...] = get_args(Severity)  # From the least.


class IdSetQuerySet(models.QuerySet["IdSet"]):
    def visible_to(self, user: Any) -> Self:
        """A named set is of no tool, so a narrowing to some tools does not hide it."""
        named = self.filter(pk__in=NamedSet.objects.visible_to(user).values("pk"))
        return readable(self, user, "tool__name", "origins") | named


class IdSet(models.Model):
    """A frozen list of IDs. A range is kept as its first number, and any other list in chunks."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # Whose IDs these are.
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, null=True, related_name="+")
    count = models.IntegerField()
    duplicates = models.IntegerField(default=0)
    first = models.DecimalField(max_digits=31, decimal_places=0, null=True)
    input_types = models.JSONField(default=dict)
    gaps = models.JSONField(default=list)  # Why it may be short of the truth.
    notes = models.JSONField(default=list)  # How its file was read.
    warnings = models.JSONField(default=list, db_default=[])
    origins = origins_field()
    # When its IDs were chosen. Null for those that cannot go out of date: a range, or what a run
    # has just listed.
    chosen_at = models.DateTimeField(null=True)
    made_at = models.DateTimeField(db_default=Now())
    erased_at = models.DateTimeField(null=True)  # When all of it was.

    objects = IdSetQuerySet.as_manager()

    class Meta:
        # A foreign key keeps one that a run has used.
        triggers = [
            triggers.changed_only_by_erasure("count", "gaps", "notes", "warnings", "erased_at"),
            triggers.no_truncate(),
        ]

    @property
    def subject(self) -> str:
        return f"id_set:{self.pk}"

    def require_whole(self, key: str = "") -> None:
        if self.erased_at:
            gone = f"{erased_words(self.erased_at)}, its list of IDs can no longer be scanned."
            raise Conflict(f"{gone} Give the contract another.", key)

    @property
    def tool_names(self) -> set[str]:
        """The tools that its IDs tell something of."""
        return {*self.origins, *([self.tool.name] if self.tool else ())}

    @property
    def observed(self) -> Observed:
        warnings = [ScanWarning(**one) for one in self.warnings]
        return Observed(notes=self.notes, warnings=warnings, dates=dated("ids", self.chosen_at))


class IdChunk(models.Model):
    pk = models.CompositePrimaryKey("id_set", "number")
    id_set = models.ForeignKey(IdSet, models.PROTECT, db_index=False, related_name="chunks")
    number = models.IntegerField()
    json = models.TextField()

    class Meta:
        triggers = [
            triggers.changed_only_by_erasure("json"),
            triggers.goes_with_owner("scans_idset", "id_set_id", or_by_erasure=True),
            triggers.no_truncate(),
        ]


class NamedSetQuerySet(ArchivableQuerySet["NamedSet"]):
    def visible_to(self, user: Any) -> Self:
        if not user.has_perm("receipts.read"):
            return self.none()
        found = self.select_related("id_set", "created_by")
        return found if user.has_perm("receipts.read_all") else found._within_groups(user)

    def open_to(self, user: Any) -> Self:
        """An auditor sees every set, but uses only those of their groups."""
        return self.visible_to(user)._within_groups(user)

    def _within_groups(self, user: Any) -> Self:
        return self.exclude(id_set__origins__overlap=ArraySubquery(closed_to(user)))

    def with_groups(self) -> Self:
        """For a list, so that `groups` needs no query."""
        own = Audience.objects.filter(tool_name=models.OuterRef("own_origin")).values("groups")
        named = self.alias(own_origin=origin_of_set("id_set_id"))
        return named.annotate(loaded_groups=models.Subquery(own))


class NamedSet(Archivable):
    """A set that was pasted or uploaded, for any contract to use."""

    id_set = models.OneToOneField(IdSet, models.PROTECT, primary_key=True, related_name="named")
    name = models.CharField(max_length=200)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    # Only a contract says of which type an input is, so the file is kept for it, with how to read
    # it again.
    upload = models.ForeignKey(Upload, models.PROTECT, null=True, related_name="+")
    column = models.TextField()
    layout = models.JSONField()
    input_columns = models.JSONField()
    # The fields that the form gives a contract which declares none.
    usual_inputs = models.JSONField()

    objects = NamedSetQuerySet.as_manager()

    class Meta:
        triggers = triggers.fixed_until_deleted(but_for=["name", "archived_at"])

    def get_absolute_url(self) -> str:
        return reverse("id_set", args=[self.pk])

    @property
    def in_words(self) -> str:
        return f"the ID set {self.name!r}"

    @property
    def inputs(self) -> list[Field]:
        return list(map(Field.parse, self.usual_inputs))

    @property
    def origin(self) -> str:
        """Its name among origins, and that of its audience."""
        return f"{SET_PREFIX}{self.pk}"

    @property
    def can_be_limited(self) -> bool:
        """What came of a set from an earlier release does not have it among its origins."""
        return self.origin in self.id_set.origins

    @property
    def groups(self) -> list[str]:
        """With none, it is open to every user."""
        if hasattr(self, "loaded_groups"):
            return list(self.loaded_groups or ())
        audience = Audience.objects.filter(tool_name=self.origin).first()
        return list(audience.groups) if audience else []


class ContractQuerySet(VersionedQuerySet["SavedContract"]):
    def visible_to(self, user: Any) -> Self:
        return readable(self, user, "tool__name", "origins")


class SavedContract(Versioned):
    current: "ContractVersion"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=200)
    tool = models.ForeignKey(RegisteredTool, models.PROTECT, related_name="contracts")
    listed = models.BooleanField(default=True)  # False for one that came inside a request to run.
    origins = origins_field()  # Over all its versions, with any tool that an earlier one read.
    # These two repeat its newest version, for lists of findings.
    severity = models.SmallIntegerField(db_default=1)  # Its place in SEVERITIES.
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    objects = ContractQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=Q(listed=True), name="one_contract_per_name"
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("contract", args=[self.id])

    @property
    def tool_names(self) -> list[str]:
        """Whoever acts on it must be free to use all of these."""
        return [self.tool.name, *self.origins]

    @property
    def in_words(self) -> str:
        return f"the contract {self.name!r}"

    @property
    def severity_name(self) -> str:
        return SEVERITIES[self.severity]

    @property
    def subject(self) -> str:
        """What the ledger calls it."""
        return f"contract:{self.pk}"

    @property
    def has_run(self) -> bool:
        return self.versions.filter(runs__isnull=False).exists()


class ContractVersion(Version):
    """A list of IDs is not in its `json`: it has become a set."""

    contract = models.ForeignKey(SavedContract, models.PROTECT, related_name="versions")
    # None for a saved query.
    id_set = models.ForeignKey(IdSet, models.PROTECT, null=True, related_name="+")

    loaded_with = ("id_set",)

    class Meta(Version.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["contract", "number"], name="one_contract_version_per_number"
            )
        ]
        triggers = [
            triggers.changed_only_by_erasure("json"),
            triggers.goes_with_owner("scans_savedcontract", "contract_id"),
            triggers.no_truncate(),
        ]

    @cached_property
    def definition(self) -> Contract:
        return Contract.restore(decode_stored(self.json))
