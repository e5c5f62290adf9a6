"""The life cycle of read tools and actions."""

from collections.abc import Iterator
from typing import Any

from django.db import IntegrityError
from django.db.models import Q

from approvals import actions
from approvals.action import Action
from approvals.models import RegisteredAction, Request
from scanbase.actors import Conflict
from scanbase.audiences import Audience
from scanbase.consequences import Consequence
from scanledger.accounts.models import Token
from scanledger.assistant import configuring
from scanledger.followups.models import FollowUp
from scanledger.lifecycle import effects
from scanledger.lifecycle.base import HasVersions
from scanledger.lifecycle.files import delete_unless_used
from scanloop.contracts.tool import Tool
from scans import drops, tools
from scans.models import Gate, IdSet, RegisteredTool, SavedContract

_BEGINS_AGAIN = "It keeps its settings and secrets, and begins again as version 1."
_TAKEN = "That name is taken, perhaps by something that is archived."


def _named_elsewhere(name: str, key: str) -> str | None:
    """These hold names, and would open to whatever took this one next."""
    if Token.objects.filter(revoked_at=None, **{f"{key}__contains": [name]}).exists():
        return "A token is narrowed to it."
    configuration = configuring.current()
    if configuration and name in getattr(configuration.setup, key):
        return "The assistant's settings name it."
    return None


class ManagedTool(HasVersions[RegisteredTool]):
    kind = "tool"
    noun = "tool"
    list_page = "tools"
    once_archived = "Nothing can run with it or be written for it. Its receipts open as before."
    once_renamed = _BEGINS_AGAIN

    @classmethod
    def find(cls, person: Any, key: str) -> RegisteredTool | None:
        return RegisteredTool.objects.visible_to(person).filter(name=key).first()

    @property
    def key(self) -> str:
        return self.thing.name

    def require_rights(self) -> None:
        if not drops.may_change(self.actor.person, self.thing):
            self.actor.require("scans.register_tools")

    def dependents(self) -> Iterator[Consequence]:
        readers = [saved.pk for saved in effects.contracts_that_read(self.thing)]
        contracts = SavedContract.objects.filter(pk__in=readers)
        yield from self.of_contracts(contracts, "will not run, by hand or on a schedule")
        yield from effects.standing_approvals(self.actor, Q(tool=self.thing), "will cover nothing")
        proposals = effects.unsent(self.thing)
        yield from effects.of_requests(self.actor, proposals, "The proposal", "will not be sent")

    def why_kept(self) -> str | None:
        uses = Q(tool=self.thing) | Q(origins__contains=[self.name])
        if SavedContract.objects.filter(uses).exists() or IdSet.objects.filter(uses).exists():
            return "A contract or a run has used it."
        return _named_elsewhere(self.name, "tools")

    def why_name_stays(self) -> str | None:
        obstacle = self.why_kept()
        return obstacle and f"{obstacle} So its name cannot change."

    def rename(self, name: str) -> None:
        """Each version holds the name, so it begins again as version 1."""
        old = self.thing
        tool = Tool.parse(old.current.definition.definition() | {"name": name.strip()})
        try:
            self.thing = RegisteredTool.objects.create(
                name=tool.name, locked_secrets=old.locked_secrets, owner=old.owner
            )
        except IntegrityError:
            raise Conflict(_TAKEN, "name") from None
        tools.add_version(self.actor, self.thing, tool)
        ManagedTool(self.actor, old).delete()

    def delete(self) -> None:
        definitions = [version.definition for version in self.thing.versions.all()]
        uploads = {
            key for one in definitions if not one.obstacle for key in one.settings.upload_ids()
        }
        Audience.objects.filter(tool_name=self.name).delete()
        Gate.objects.filter(tool=self.thing).delete()
        self.thing.versions.all().delete()
        self.thing.delete()
        delete_unless_used(uploads)

    def as_of_version(self, number: int) -> Tool:
        """Who may use it, and how long its values are kept, stay as they are now."""
        now = self.thing.current.definition
        then = self.thing.versions.get(number=number).definition
        staying = now.model_dump(include={"groups", "private", "keep_days"})
        return Tool.parse(then.definition() | staying)

    def save(self, definition: Tool, based_on: int | None) -> None:
        tools.edit(self.actor, self.thing, definition, based_on)


class ManagedAction(HasVersions[RegisteredAction]):
    kind = "action"
    noun = "action"
    list_page = "actions"
    once_archived = "It cannot be proposed or sent. What was decided and sent stays on record."
    once_renamed = _BEGINS_AGAIN

    @classmethod
    def find(cls, person: Any, key: str) -> RegisteredAction | None:
        return RegisteredAction.objects.visible_to(person).filter(name=key).first()

    @property
    def key(self) -> str:
        return self.thing.name

    def require_rights(self) -> None:
        self.actor.require("approvals.register_actions")

    def dependents(self) -> Iterator[Consequence]:
        yield from effects.of_voiding(self.actor, self.thing)
        proposing = SavedContract.objects.filter(schedule__follow_up__action=self.thing)
        yield from self.of_contracts(proposing, "will propose nothing on its schedule")

    def after_archiving(self) -> None:
        why = "The action was archived, which voids any approval."
        actions.void_approvals(self.actor, self.thing, why)

    def why_kept(self) -> str | None:
        if Request.objects.filter(action=self.thing).exists():
            return "It has been proposed."
        if FollowUp.objects.filter(action=self.thing).exists():
            return "A schedule proposes it."
        return _named_elsewhere(self.name, "actions")

    def why_name_stays(self) -> str | None:
        obstacle = self.why_kept()
        return obstacle and f"{obstacle} So its name cannot change."

    def rename(self, name: str) -> None:
        """Each version holds the name, so it begins again as version 1."""
        old = self.thing
        action = Action.parse(old.current.definition.definition() | {"name": name.strip()})
        try:
            self.thing = RegisteredAction.objects.create(
                name=action.name, locked_secrets=old.locked_secrets
            )
        except IntegrityError:
            raise Conflict(_TAKEN, "name") from None
        actions.add_version(self.actor, self.thing, action)
        ManagedAction(self.actor, old).delete()

    def delete(self) -> None:
        self.thing.versions.all().delete()
        self.thing.delete()

    def as_of_version(self, number: int) -> Action:
        return self.thing.versions.get(number=number).definition

    def save(self, definition: Action, based_on: int | None) -> None:
        actions.edit(self.actor, self.thing, definition, based_on)
