"""The page on which a proposal is written: its payload, its ticks and its preview."""

from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from approvals import proposals, tallies
from approvals.background import Checking, Content, Proposing
from approvals.composing import Composer
from approvals.drafts import (
    MAX_ITEMS,
    Choice,
    choose,
    is_large,
    kept_positions,
    matches_at,
    open_elsewhere,
    require_few_enough,
    struck_before,
    went_before,
)
from approvals.models import Proposal, RegisteredAction, Request, Send
from approvals.pages.picking import Picks
from approvals.pages.proposal_form import ProposalForm
from receipts.browsing.selections import Selection
from receipts.items import Chosen, containing
from scanbase.actors import Actor
from scanbase.background import asking
from scanbase.background.models import Job
from scanbase.background.work import Progress
from scanbase.web.forms import go_to, posted, show_long_form
from scanloop.errors import Refusal
from scanloop.records.erased import is_erased
from scanloop.records.outcomes import Matched
from scans.findings import lists
from scans.models import Finding

PER_PAGE = 25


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
        self.selection = selection.without_erased()
        self.results = selection.results
        self.receipt = self.results.receipt
        self.action = action
        self.model = model
        self.editing = model if editing else None
        self.again = again
        has_a_reason = model and (editing or again) and not is_erased(model.reason)
        reason = model.reason if model and has_a_reason else ""
        self.form = ProposalForm(posted(request), self.receipt, action.current, reason, model)
        self.form.initial["based_on"] = self.editing.revision if self.editing else None
        self.obstacle: str | None = None
        self.picks = self._picks()
        # A job's progress shows in the form, so that a refusal loses nothing that was typed.
        self.checking: Job | None = None
        self.making: Job | None = None

    def _picks(self) -> Picks:
        if self.request.method == "POST":
            return self._posted_picks()
        if self.editing:
            return Picks(every=False, others=set(kept_positions(self.editing)))
        accepted = self.selection.items.filter(item_id__in=self._accepted.values("item_id"))
        return Picks(others={number for number, _ in self.results.numbered_ids(accepted)})

    def _posted_picks(self) -> Picks:
        data = self.request.POST
        searched = data.get("searched", "").replace("\0", "")
        if not (searched and data.get("pick")):
            return Picks.posted(data, None)
        found = list(self._found(searched).values_list("number", flat=True)[: MAX_ITEMS + 1])
        if len(found) > MAX_ITEMS:
            self.obstacle = (
                f"The search finds more than {MAX_ITEMS:,}, which is too many to tick or untick. "
                "Narrow it, or filter the receipt's table and propose from there."
            )
            found = []
        return Picks.posted(data, found)

    @property
    def _accepted(self) -> QuerySet[Finding]:
        """Those whose risk is accepted start unticked."""
        return lists.of_receipt(self.receipt).accepted()

    def respond(self) -> HttpResponse:
        form = self.form
        if not form.is_bound:
            return self._show(self._first_preview())
        actor = Actor.of(self.request)
        composer = form.composer()
        if "submit" not in self.request.POST:
            form.errors.pop("reason", None)
            wants_preview = "preview" in self.request.POST and self._previews_in_a_job(composer)
            if composer and (wants_preview or "check" in self.request.POST):
                with form.showing_refusals():
                    self._check(composer)
        elif not self._has_any:
            form.add_error(None, "Choose at least one match.")
        elif composer and not form.errors:
            with form.showing_refusals():
                self._require_previewed(composer)
                if not self._is_large:
                    return self._submit(composer)
                self.making = asking.start(actor, self._proposing(composer))
        return self._show(composer)

    def _check(self, composer: Composer) -> None:
        self.checking = asking.start(Actor.of(self.request), Checking(self._content(composer)))

    def _previews_in_a_job(self, composer: Composer | None) -> bool:
        """A group's message needs all of its items."""
        return bool(composer and composer.grouping and self._is_large)

    def _previewed(self, composer: Composer | None) -> str | None:
        """The mark of the payloads that were last shown. A job gives its own with its result."""
        if self._previews_in_a_job(composer):
            return self.request.POST.get("previewed")
        return composer.mark if composer else None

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
            "matched": self._matched,
            "checking": self.checking,
            "making": self.making,
            "previewed": self._previewed(composer),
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

    @cached_property
    def _matched(self) -> int:
        return self.selection.slice(0, 1).total

    @cached_property
    def _exceptions(self) -> Chosen:
        return self.results.only(self.selection.items, self.picks.others)

    @cached_property
    def _ticked_count(self) -> int:
        others = self._exceptions.count()
        return self._matched - others if self.picks.every else others

    @cached_property
    def _is_large(self) -> bool:
        """If so, this request only counts the ticks, and leaves their payloads to a job."""
        return is_large(self.results, self._ticked_count)

    @property
    def _has_any(self) -> bool:
        return self._is_large or bool(self._chosen.free)

    def _ticked_ids(self) -> list[str]:
        """Raises Refusal."""
        require_few_enough(self._ticked_count)
        among = self.selection.items if self.picks.every else self._exceptions
        numbered = self.results.numbered_ids(among)
        return [item_id for number, item_id in numbered if number in self.picks]

    @cached_property
    def _chosen(self) -> Choice:
        return choose(self.action.pk, self._ticked_ids(), self.editing)

    def _require_previewed(self, composer: Composer) -> None:
        previewed = self.request.POST.get("previewed")
        if previewed != composer.mark:
            if self._previews_in_a_job(composer):
                self._check(composer)
                raise Refusal("The messages will be shown below. Check them, then submit.")
            why = "have changed since you saw them" if previewed else "are now shown"
            raise Refusal(f"The payloads {why}. Check them below, then submit.")

    def _content(self, composer: Composer) -> Content:
        return Content.of(
            self.receipt.public_id,
            self.action.pk,
            composer.template,
            composer.grouping,
            self._ticked_ids(),
            self.editing.pk if self.editing else None,
        )

    def _proposing(self, composer: Composer) -> Proposing:
        given = self.form.cleaned_data
        return Proposing(
            self._content(composer),
            given["reason"],
            chain=True,
            based_on=given["based_on"],
            previewed=composer.version.pk,
        )

    def _submit(self, composer: Composer) -> HttpResponse:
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
        paginator = Paginator(self._found(search), PER_PAGE)
        if not search:
            paginator.count = self._matched
        page: Any = paginator.get_page(number)
        numbers = page.object_list.values_list("number", flat=True)
        shown = [
            (_drafted(composer, item), item.evidence) for item in matches_at(self.results, numbers)
        ]
        ids = [send.item_id for send, _ in shown]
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
                "evidence": evidence,
                "ticked": send.position in self.picks,
                "taken": taken.get(send.item_id),
                "is_accepted": send.item_id in accepted,
                "earlier_note": notes.get(send.item_id),
                "went": went.get(send.item_id),
                "struck": struck.get(send.item_id),
            }
            for send, evidence in shown
        ]
        return {
            "rows": rows,
            "linked": set(visible.values_list("pk", flat=True)),
            "page": page,
            "search": search,
            "picks": self.picks,
        }

    def _tally(self, composer: Composer | None) -> dict[str, Any]:
        counts: dict[str, Any] = {"grouping": composer and composer.grouping}
        if self._is_large:
            limit = MAX_ITEMS if self._ticked_count > MAX_ITEMS else None
            return counts | {"chosen": self._ticked_count, "is_large": True, "limit": limit}
        counts |= tallies.counts_of(self.request.user, self.action.pk, self._chosen)
        if composer:
            counts |= tallies.messages_of(composer, self.results, self._chosen.free, Progress())
        return counts


def _drafted(composer: Composer | None, item: Matched) -> Send:
    if composer and not composer.grouping:
        return composer.draft([item])[0]
    return Send(position=item.position, item_id=item.item_id, label=item.label)
