import uuid
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse

from scanbase import triggers
from scanbase.archiving import ArchivableQuerySet
from scanbase.versioned import Version, Versioned, VersionedQuerySet
from scanloop.contracts.pack import Pack
from scanloop.records.jsondata import decode_stored
from scans.models.announcing import announced_once_set
from scans.models.contracts import SavedContract
from scans.models.runs import Run
from scans.models.schedules import DueTime, Timetable


def _contracts_seen_by(user: Any) -> ArraySubquery:
    return ArraySubquery(SavedContract.objects.visible_to(user).filter(listed=True).values("pk"))


class PackQuerySet(VersionedQuerySet["SavedPack"]):
    def visible_to(self, user: Any) -> Self:
        """Those of which the user may see at least one contract."""
        if not user.has_perm("receipts.read"):
            return self.none()
        return self.filter(contract_ids__overlap=_contracts_seen_by(user))

    def wholly_visible_to(self, user: Any) -> Self:
        return self.visible_to(user).filter(contract_ids__contained_by=_contracts_seen_by(user))

    def holding(self, saved: SavedContract) -> Self:
        return self.filter(contract_ids__contains=[saved.pk])


class SavedPack(Versioned):
    current: "PackVersion"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # These two repeat its newest version.
    name = models.CharField(max_length=200, unique=True)
    contract_ids = ArrayField(models.UUIDField())

    objects = PackQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return reverse("pack", args=[self.pk])

    @property
    def in_words(self) -> str:
        return f"the pack {self.name!r}"

    @property
    def subject(self) -> str:
        return f"pack:{self.pk}"

    @cached_property
    def contracts(self) -> list[SavedContract]:
        """In its order, whoever may see them."""
        found = SavedContract.objects.select_related("tool").with_current()
        by_key = found.in_bulk(self.contract_ids)
        return [by_key[key] for key in self.contract_ids]

    @property
    def tool_names(self) -> set[str]:
        """Whoever acts on it must be free to use all of these."""
        return {name for saved in self.contracts for name in saved.tool_names}


class PackVersion(Version):
    """Its `json` has each contract's ID in place of its name, which can change."""

    pack = models.ForeignKey(SavedPack, models.PROTECT, related_name="versions")

    class Meta(Version.Meta):
        constraints = [
            models.UniqueConstraint(fields=["pack", "number"], name="one_pack_version_per_number")
        ]
        triggers = triggers.kept_while_owner_exists("scans_savedpack", "pack_id")

    @cached_property
    def definition(self) -> Pack:
        return Pack.restore(decode_stored(self.json))


class PackRunQuerySet(models.QuerySet["PackRun"]):
    def visible_to(self, user: Any) -> Self:
        """Those of which the user may see at least one part."""
        seen = PackPart.objects.filter(contract__in=SavedContract.objects.visible_to(user))
        return self.filter(models.Exists(seen.filter(pack_run=models.OuterRef("pk"))))

    def active(self) -> Self:
        return self.filter(sealed_at=None)

    def for_lists(self) -> Self:
        loaded = self.select_related("pack", "version", "started_by", "tick")
        return loaded.defer("signature").order_by("-created_at")


class PackRun(models.Model):
    """One run of each of a pack's contracts. A retry is another, which keeps what was complete."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    pack = models.ForeignKey(SavedPack, models.PROTECT, related_name="runs")
    version = models.ForeignKey(PackVersion, models.PROTECT, related_name="+")
    as_of = models.DateTimeField()
    as_of_given = models.BooleanField()
    parameters_json = models.TextField()  # As they were given, with the pack's own.
    # For relative dates. The zone is blank for each contract's own.
    dates_from = models.DateTimeField()
    timezone = models.CharField(max_length=64)
    retry_of = models.OneToOneField("self", models.PROTECT, null=True, related_name="retry")
    chain_began_at = models.DateTimeField()
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    via = models.TextField()
    idempotency_key = models.CharField(max_length=255, null=True)
    request_hash = models.CharField(max_length=64, null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    cancelled = models.BooleanField(default=False)
    sealed_at = models.DateTimeField(null=True)
    signature = models.TextField(default="")  # See receipts.proofs.packs.

    objects = PackRunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["started_by", "idempotency_key"], name="one_pack_run_per_key"
            )
        ]
        indexes = [models.Index(fields=["id"], condition=Q(sealed_at=None), name="active_packs")]
        triggers = triggers.final_once_sealed("parameters_json") + announced_once_set("sealed_at")

    def get_absolute_url(self) -> str:
        return reverse("pack_run", args=[self.pk])

    @property
    def subject(self) -> str:
        return f"pack_run:{self.pk}"

    @property
    def title(self) -> str:
        return self.version.definition.name

    @property
    def parameters(self) -> dict[str, Any]:
        given: dict[str, Any] = decode_stored(self.parameters_json)
        return given


class PackPart(models.Model):
    """One contract in a pack's run."""

    pack_run = models.ForeignKey(PackRun, models.PROTECT, related_name="parts")
    position = models.IntegerField()
    contract = models.ForeignKey(SavedContract, models.PROTECT, related_name="pack_parts")
    name = models.CharField(max_length=200)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="pack_parts")
    obstacle = models.TextField()  # Why it could not start.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pack_run", "position"], name="one_part_per_position"),
            models.CheckConstraint(name="ran_or_could_not", condition=Q(run=None) ^ Q(obstacle="")),
        ]
        triggers = triggers.append_only()


class PackNews(models.Model):
    """A pack's run that has ended, and whose notice has not yet been written."""

    pack_run = models.OneToOneField(PackRun, models.PROTECT, primary_key=True, related_name="+")


class SignOff(models.Model):
    pack_run = models.ForeignKey(PackRun, models.PROTECT, related_name="sign_offs")
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    # It may quote values, so the ledger's own text has only a salted hash of it.
    comment = models.TextField()
    salt = models.CharField(max_length=32)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pack_run", "person"], name="one_sign_off_per_person")
        ]
        triggers = triggers.append_only_but_for_erasure(
            "comment", "salt", shape=triggers.same_or_erased("comment")
        )


class PackScheduleQuerySet(ArchivableQuerySet["PackSchedule"]):
    def visible_to(self, user: Any) -> Self:
        """Its values and its troubles tell of every contract."""
        return self.filter(pack__in=SavedPack.objects.wholly_visible_to(user))


class PackSchedule(Timetable):
    pack = models.OneToOneField(
        SavedPack, models.PROTECT, primary_key=True, related_name="schedule"
    )

    objects = PackScheduleQuerySet.as_manager()

    @property
    def in_words(self) -> str:
        return f"the schedule of {self.pack.name!r}"

    @property
    def subject(self) -> str:
        return f"pack:{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("pack_schedule", args=[self.pk])


class PackTick(DueTime):
    schedule = models.ForeignKey(PackSchedule, models.PROTECT, related_name="ticks")
    run = models.OneToOneField(PackRun, models.PROTECT, null=True, related_name="tick")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["schedule", "due_at"], name="one_pack_tick_per_due_time"
            ),
            models.CheckConstraint(
                name="pack_ran_or_missed",
                condition=Q(run=None, missed__gt=0) | Q(run__isnull=False, missed=0),
            ),
        ]
