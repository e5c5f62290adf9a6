"""The page on which a proposal is written: its payload, its ticks and its preview."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from approvals import proposals
from approvals.composing import Composer
from approvals.drafts import (
    MAX_ITEMS,
    Choice,
    choose,
    kept_positions,
    matches_of,
    open_elsewhere,
    struck_before,
    went_before,
)
from approvals.models import Proposal, RegisteredAction, Request, Send, SendState
from approvals.pages.picking import Picks
from approvals.pages.proposal_form import ProposalForm
from receipts.browsing.selections import Selection
from receipts.items import Chosen, containing
from receipts.proofs import sha256
from scanbase.actors import Actor
from scanbase.web.forms import go_to, posted, show_long_form
from scanloop.errors import Refusal
from scanloop.records.outcomes import Matched
from scans.findings import lists
from scans.models import Finding

PER_PAGE = 25
MESSAGES_SHOWN = 10


class Editor:
    """One form holds it all, and each of its buttons posts it whole.

    It starts from the payload of `model`. With `editing` it changes that proposal, and with `again`
    it says what became of these items there.
    """

    def __init__(
        self,
        request: HttpRequest,
        selection: Selection,
        action: RegisteredAction,
        model: Proposal | None,
        *,
        editing: bool = False,
        again: str = "",
    ):
        self.request = request
        self.selection = selection
        self.results = selection.results
        self.receipt = self.results.receipt
        self.action = action
        self.model = model
        self.editing = model if editing else None
        self.again = again
        reason = model.reason if model and (editing or again) else ""
        self.form = ProposalForm(posted(request), self.receipt, action.current, reason, model)
        self.form.initial["based_on"] = self.editing.revision if self.editing else None
        self.picks = self._picks()
        self.obstacle: str | None = None

    def _picks(self) -> Picks:
        if self.request.method == "POST":
            searched = self.request.POST.get("searched", "").replace("\0", "")
            found = (number for number, _ in self._matches(searched)) if searched else None
            return Picks.posted(self.request.POST, found)
        if self.editing:
            return Picks(every=False, others=set(kept_positions(self.editing)))
        accepted = self.selection.items.filter(item_id__in=self._accepted.values("item_id"))
        return Picks(others={number for number, _ in self.results.numbered_ids(accepted)})

    @property
    def _accepted(self) -> QuerySet[Finding]:
        """Those whose risk is accepted start unticked."""
        return lists.of_receipt(self.receipt).accepted()

    def respond(self) -> HttpResponse:
        form = self.form
        if not form.is_bound:
            return self._show(self._first_preview())
        composer = form.composer()
        if "submit" not in self.request.POST:
            form.errors.pop("reason", None)
        elif not self._chosen.free:
            form.add_error(None, "Choose at least one match.")
        elif composer and not form.errors:
            with form.showing_refusals():
                return self._submit(composer)
        return self._show(composer)

    def _show(self, composer: Composer | None) -> HttpResponse:
        context = {
            "receipt": self.receipt,
            "registered": self.action,
            "editing": self.editing,
            "model": self.model,
            "again": self.again,
            "selection": self.selection,
            "last_word": self.model.last_word
            if self.model and (self.editing or self.again)
            else None,
            "obstacle": self.obstacle,
            "matched": self.selection.slice(0, 1).total,
            "previewed": composer and _mark(composer),
        }
        try:
            context |= self._rows(composer) | self._tally(composer)
        except Refusal as refusal:  # The payloads are too large.
            context |= self._rows(None) | self._tally(None)
            context["obstacle"] = refusal.problems[0].message
        return show_long_form(self.request, "approvals/propose.html", self.form, **context)

    def _first_preview(self) -> Composer | None:
        try:
            return self.form.initial_composer()
        except Refusal as refusal:
            about_the_action = (message for key, message in refusal.problems if key == "action")
            self.obstacle = next(about_the_action, None)
            return None

    def _found(self, search: str) -> Chosen:
        return containing(self.selection.items, search)

    def _matches(self, search: str = "") -> Iterator[tuple[int, str]]:
        yield from self.results.numbered_ids(self._found(search))

    @cached_property
    def _chosen(self) -> Choice:
        ticked = [item_id for number, item_id in self._matches() if number in self.picks]
        return choose(self.action.pk, ticked, self.editing)

    def _submit(self, composer: Composer) -> HttpResponse:
        previewed = self.request.POST.get("previewed")
        if previewed != _mark(composer):
            why = "have changed since you saw them" if previewed else "are now shown"
            raise Refusal(f"The payloads {why}. Check them below, then submit.")
        actor = Actor.of(self.request)
        given = self.form.cleaned_data
        details = (given["reason"], composer.template, self._chosen.free)
        grouping = composer.grouping
        if self.editing:
            proposal = proposals.edit(actor, self.editing, *details, given["based_on"], grouping)
        else:
            proposal = proposals.propose(
                actor, self.receipt, self.action, *details, chain=True, grouping=grouping
            )
        return go_to(self.request, proposal.get_absolute_url())

    def _rows(self, composer: Composer | None) -> dict[str, Any]:
        data = self.request.POST
        search = data.get("search", "").replace("\0", "").strip()
        number = data.get("go") or (data.get("page") if search == data.get("searched") else 1)
        found = self._found(search)
        page: Any = Paginator(found, PER_PAGE).get_page(number)
        shown = [item for item in self.results.fetch(page.object_list) if isinstance(item, Matched)]
        blank = [
            Send(position=item.position, item_id=item.item_id, label=item.label) for item in shown
        ]
        sends = composer.draft(shown) if composer and not composer.grouping else blank
        ids = [item.item_id for item in shown]
        user = self.request.user
        taken = open_elsewhere(self.action.pk, ids, self.editing)
        went = went_before(user, self.action.pk, ids)
        struck = struck_before(user, self.action.pk, ids)
        accepted = set(self._accepted.filter(item_id__in=ids).values_list("item_id", flat=True))
        before = self.model.sends.current() if self.again and self.model else Send.objects.none()
        notes = dict(before.filter(item_id__in=ids).values_list("item_id", "note"))
        visible = Request.objects.visible_to(user).filter(
            pk__in={send.proposal_id for send in taken.values()}
        )
        rows = [
            {
                "send": send,
                "evidence": item.evidence,
                "ticked": item.position in self.picks,
                "taken": taken.get(item.item_id),
                "is_accepted": item.item_id in accepted,
                "earlier_note": notes.get(item.item_id),
                "went": went.get(item.item_id),
                "struck": struck.get(item.item_id),
            }
            for item, send in zip(shown, sends, strict=True)
        ]
        return {
            "rows": rows,
            "linked": set(visible.values_list("pk", flat=True)),
            "page": page,
            "search": search,
            "picks": self.picks,
        }

    def _tally(self, composer: Composer | None) -> dict[str, Any]:
        chosen, left_out = self._chosen
        counts: dict[str, Any] = {
            "chosen": len(chosen),
            "left_out": len(left_out),
            "repeats": len(went_before(self.request.user, self.action.pk, chosen)),
            "grouping": composer and composer.grouping,
        }
        if composer and 0 < len(chosen) <= MAX_ITEMS:
            sends = composer.draft(matches_of(self.results, chosen))
            held = [send for send in sends if send.state == SendState.HELD]
            messages = [send for send in sends if send.payload and not send.lead_id]
            counts |= {"held": len(held), "first_held": held[:MESSAGES_SHOWN]}
            counts |= {"message_count": len(messages), "first_messages": messages[:MESSAGES_SHOWN]}
        return counts


def _mark(composer: Composer) -> str:
    return sha256(f"{composer.version.pk} {composer.template_json}{composer.grouping_json}")
