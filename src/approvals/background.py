"""Checking and making a large proposal, as jobs."""

from datetime import timedelta
from typing import Any, ClassVar, Self
from uuid import UUID

import msgspec
from django.template.loader import render_to_string

from approvals import proposals, tallies
from approvals.composing import Composer
from approvals.drafts import choose
from approvals.grouping import Grouping, as_json
from approvals.models import Proposal, RegisteredAction
from approvals.rights import require_proposer
from receipts.background import about_receipt, receipt_for
from receipts.results import Results
from scanbase.actors import Actor, Conflict, Idempotency
from scanbase.background.work import About, Fragment, Made, Progress, Work
from scanloop.records.jsondata import decode_stored, encode


class Content(msgspec.Struct):
    """What is proposed. Parts of it are JSON, so that their numbers stay exact."""

    receipt_id: UUID
    action_id: int
    template_json: str
    grouping_json: str
    item_ids_json: str
    editing_id: UUID | None

    @classmethod
    def of(
        cls,
        receipt_id: UUID,
        action_id: int,
        template: dict[str, Any],
        grouping: Grouping | None,
        item_ids: list[Any] | None,
        editing_id: UUID | None = None,
    ) -> Self:
        written = (encode(template).decode(), as_json(grouping), encode(item_ids).decode())
        return cls(receipt_id, action_id, *written, editing_id)

    @property
    def template(self) -> dict[str, Any]:
        return dict(decode_stored(self.template_json))

    @property
    def grouping(self) -> Grouping | None:
        return Grouping.stored(self.grouping_json)

    @property
    def item_ids(self) -> Any:
        return decode_stored(self.item_ids_json)

    def action(self, actor: Actor) -> RegisteredAction:
        return RegisteredAction.objects.visible_to(actor.person).get(pk=self.action_id)

    def editing(self, actor: Actor) -> Proposal | None:
        if self.editing_id is None:
            return None
        return Proposal.objects.visible_to(actor.person).get(pk=self.editing_id)

    def about(self, actor: Actor, what: str) -> About:
        receipt = receipt_for(actor, self.receipt_id)
        require_proposer(actor, receipt.tool_names)
        return about_receipt(f"{what} {self.action(actor).name} for", receipt)


class Checking(Work):
    kind: ClassVar[str] = "proposal.check"
    kept_for: ClassVar[timedelta] = timedelta(hours=1)

    content: Content

    def about(self, actor: Actor) -> About:
        return self.content.about(actor, "Checking the payloads of")

    def run(self, actor: Actor, progress: Progress) -> Fragment:
        content = self.content
        receipt = receipt_for(actor, content.receipt_id)
        action = content.action(actor)
        editing = content.editing(actor)
        composer = Composer(receipt, action.current, content.template, content.grouping)
        choice = choose(action.pk, content.item_ids, editing)
        results = editing.results if editing else Results(receipt)
        context = {
            "registered": action,
            "grouping": composer.grouping,
            "previewed": composer.mark,
            **tallies.counts_of(actor.person, action.pk, choice),
            **tallies.messages_of(composer, results, choice.free, progress),
        }
        return Fragment(render_to_string("approvals/checked.html", context))


class Proposing(Work):
    kind: ClassVar[str] = "proposal.make"
    kept_for: ClassVar[timedelta] = timedelta(hours=1)
    makes_changes: ClassVar[bool] = True

    content: Content
    reason: str
    chain: bool = False
    based_on: int | None = None
    once: Idempotency | None = None
    # From a page: the action's version that it showed. What others hold is then left out, as there.
    previewed: int | None = None

    def about(self, actor: Actor) -> About:
        return self.content.about(actor, "Proposing")

    def run(self, actor: Actor, progress: Progress) -> Made:
        proposal = self._make(actor, progress)
        if self.previewed not in (None, proposal.action_version_id):
            raise Conflict("The action has changed since you saw its payloads. Preview them again.")
        return Made(proposal.get_absolute_url(), str(proposal.pk))

    def _make(self, actor: Actor, progress: Progress) -> Proposal:
        content = self.content
        action = content.action(actor)
        editing = content.editing(actor)
        item_ids = content.item_ids
        if self.previewed:
            item_ids = choose(action.pk, item_ids, editing).free
        details = (self.reason, content.template, item_ids)
        if editing:
            return proposals.edit(
                actor, editing, *details, self.based_on, content.grouping, progress
            )
        return proposals.propose(
            actor,
            receipt_for(actor, content.receipt_id),
            action,
            *details,
            self.once,
            chain=self.chain,
            grouping=content.grouping,
            progress=progress,
        )
