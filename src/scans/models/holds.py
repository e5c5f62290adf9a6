from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now

from receipts.models import Receipt
from scanbase import triggers
from scans.models.contracts import SavedContract
from scans.models.packs import PackPart, PackRun
from scans.models.runs import Run


class HoldQuerySet(models.QuerySet["Hold"]):
    def in_force(self) -> Self:
        return self.filter(released_at=None).select_related("placed_by").order_by("pk")

    def over(self, runs: models.QuerySet[Run]) -> Self:
        """Those in force that cover any of these. A hold on a retry covers the runs before it."""
        wholes = Run.objects.filter(Q(pk__in=runs.values("pk")) | Q(pk__in=runs.values("side_of")))

        def with_a_retry(run: str) -> Exists:
            return Exists(
                wholes.filter(
                    contract_version=OuterRef(f"{run}__contract_version"),
                    chain_began_at=OuterRef(f"{run}__chain_began_at"),
                    created_at__lte=OuterRef(f"{run}__created_at"),
                )
            )

        parts = PackPart.objects.filter(with_a_retry("run"), pack_run=OuterRef("pack_run"))
        contracts = wholes.values("contract_version__contract")
        return self.in_force().filter(
            Q(contract__in=contracts) | with_a_retry("receipt__run") | Exists(parts)
        )

    def over_receipt(self, receipt: Receipt) -> Self:
        return self.over(Run.with_sides.filter(receipt=receipt))


def _optional(model: Any) -> Any:
    return models.ForeignKey(model, models.PROTECT, null=True, related_name="+")


class Hold(models.Model):
    """A legal hold. Nothing of its contract, pack run or receipt is erased until it is released."""

    contract = _optional(SavedContract)
    pack_run = _optional(PackRun)
    receipt = _optional(Receipt)
    reason = models.TextField()
    placed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    placed_at = models.DateTimeField(db_default=Now())
    released_by = _optional(settings.AUTH_USER_MODEL)
    released_at = models.DateTimeField(null=True)

    objects = HoldQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="hold_on_one_thing",
                condition=Q(contract__isnull=False, pack_run=None, receipt=None)
                | Q(contract=None, pack_run__isnull=False, receipt=None)
                | Q(contract=None, pack_run=None, receipt__isnull=False),
            )
        ]
        triggers = triggers.fixed_but_for("reason", "released_by", "released_at")

    @property
    def thing(self) -> SavedContract | PackRun | Receipt:
        thing: SavedContract | PackRun | Receipt = self.contract or self.pack_run or self.receipt
        return thing

    @property
    def subject(self) -> str:
        return self.thing.subject

    @property
    def noun(self) -> str:
        return self.subject.partition(":")[0].replace("_", " ")
