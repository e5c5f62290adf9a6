"""The life cycle of contracts and their schedules."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q
from django.urls import reverse

from approvals.models import Request
from approvals.models.requests import UNDECIDED
from scanbase.audiences import require_member
from scanbase.consequences import Consequence
from scanledger.followups.models import FollowUp
from scanledger.lifecycle import effects
from scanledger.lifecycle.base import HasVersions, Managed, plain_name
from scanledger.lifecycle.files import delete_set_unless_used
from scanloop.contracts.contract import Contract
from scans import contracts
from scans.findings import history
from scans.id_sets import as_uuid
from scans.models import Hold, SavedContract, SavedPack, Schedule, Tally


class ManagedContract(HasVersions[SavedContract]):
    kind = "contract"
    noun = "contract"
    list_page = "contracts"
    once_archived = "It cannot run or be edited. Its receipts open as before."
    once_renamed = "This makes a new version. Earlier receipts keep the old name."

    @classmethod
    def find(cls, person: Any, key: str) -> SavedContract | None:
        return SavedContract.objects.visible_to(person).filter(pk=as_uuid(key)).first()

    def require_rights(self) -> None:
        self.actor.require("scans.operate")
        require_member(self.actor.person, *self.thing.tool_names)

    def dependents(self) -> Iterator[Consequence]:
        saved = self.thing
        if Schedule.objects.filter(pk=saved.pk, due_at__isnull=False).exists():
            yield Consequence("Its schedule will be paused.", reverse("schedule", args=[saved.pk]))
        for pack in SavedPack.objects.holding(saved).in_use().order_by("name"):
            text = f"Each run of the pack {pack.name!r} will be incomplete until it is taken out."
            yield Consequence(text, pack.get_absolute_url())
        count = saved.findings.outstanding().count()
        if count:
            text = f"Its open findings ({count:,}) will leave everyone's lists."
            yield Consequence(text, reverse("findings", args=[saved.pk]))
        its_own = Q(contract_version__contract=saved)
        yield from effects.standing_approvals(self.actor, its_own, "will cover nothing")
        waiting = Request.objects.filter(
            state__in=UNDECIDED, proposal__receipt__run__contract_version__contract=saved
        )
        yield from effects.of_requests(self.actor, waiting, "The proposal", "can still be approved")

    def after_archiving(self) -> None:
        Schedule.objects.filter(pk=self.thing.pk).update(due_at=None)
        history.tally(self.thing)

    def after_restoring(self) -> None:
        history.tally(self.thing)

    def why_kept(self) -> str | None:
        if self.thing.has_run:
            return "It has run."
        if Hold.objects.filter(contract=self.thing).exists():
            return "It has had a legal hold."
        in_a_pack = SavedPack.objects.holding(self.thing).exists() or self.thing.pack_parts.exists()
        return "A pack has it." if in_a_pack else None

    def why_name_stays(self) -> str | None:
        renamed = self.thing.current.definition.model_copy(update={"name": ""})
        found = effects.of_contract(self.actor, self.thing, renamed)
        return f"A new name is a new version. {found[0].text} Use Edit for that." if found else None

    def rename(self, name: str) -> None:
        renamed = self.thing.current.definition.model_copy(update={"name": plain_name(name, 200)})
        self.thing = contracts.edit(self.actor, self.thing, renamed)

    def delete(self) -> None:
        saved = self.thing
        for schedule in Schedule.objects.filter(pk=saved.pk):
            ManagedSchedule(self.actor, schedule).delete()
        its_sets = {version.id_set for version in saved.versions.all()}
        Tally.objects.filter(contract=saved).delete()
        saved.versions.all().delete()
        saved.delete()
        for id_set in filter(None, its_sets):
            delete_set_unless_used(id_set)

    def as_of_version(self, number: int) -> Contract:
        """It keeps the name that it has now."""
        then = self.thing.versions.get(number=number).definition
        return then.model_copy(update={"name": self.thing.name})

    def save(self, definition: Contract, based_on: int | None) -> None:
        contracts.edit(self.actor, self.thing, definition, based_on)


class ManagedSchedule(Managed[Schedule]):
    kind = "schedule"
    noun = "schedule"
    list_page = "contracts"
    once_archived = "It starts no run. Its history stays, and it comes back paused."
    can_be_renamed = False

    @classmethod
    def find(cls, person: Any, key: str) -> Schedule | None:
        return Schedule.objects.visible_to(person).filter(pk=as_uuid(key)).first()

    @property
    def name(self) -> str:
        return self.thing.contract.name

    @property
    def subject(self) -> str:
        return self.thing.contract.subject

    def require_rights(self) -> None:
        ManagedContract(self.actor, self.thing.contract).require_rights()

    def dependents(self) -> Iterator[Consequence]:
        for chosen in FollowUp.objects.filter(pk=self.thing.pk):
            if chosen.events:
                yield Consequence("Its notices will stop, with that of a run that was missed.")
            if chosen.action:
                yield Consequence(f"New matches will not be proposed for {chosen.action.name}.")

    def after_archiving(self) -> None:
        Schedule.objects.filter(pk=self.thing.pk).update(due_at=None)

    def why_kept(self) -> str | None:
        return "It has fallen due." if self.thing.ticks.exists() else None

    def why_name_stays(self) -> str | None:
        return "A schedule has the name of its contract."

    def delete(self) -> None:
        FollowUp.objects.filter(pk=self.thing.pk).delete()
        self.thing.ticks.all().delete()
        self.thing.delete()
