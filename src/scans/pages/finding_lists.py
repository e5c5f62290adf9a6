"""A list of findings: its filters, its export, and changing many at once."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Max, Q
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from receipts.browsing.sections import Head
from receipts.exports.lists import export_listing
from receipts.items import holding
from receipts.models import Item as StoredItem
from scanbase.actors import Actor
from scanbase.tables.table import Columns, table_of
from scanbase.web.forms import posted, show
from scanbase.web.paging import Chip, Listing
from scanloop.errors import Refusal
from scanloop.records.erased import or_erased
from scans.findings import ages, lists, triage
from scans.models import Finding, FindingChange, Status
from scans.models.contracts import SEVERITIES
from scans.models.findings import FindingQuerySet
from scans.pages.triage_form import NOBODY, TriageForm, people

ME = "(me)"
_SET_BY_A_LINK = {
    "owner": "Contracts that I own",
    "contract": "One contract",
    "refused": "My acceptance was refused",
}
_OLD_NAMES = {"dismissed": "accepted"}
_COLUMNS: Columns = {
    "item_id": "item_id",
    "label": "label",
    "state": "state",
    "since": "since",
    "doubt": "doubt",
    "receipt": "receipt.public_id",
    # Released under these names, before a dismissal became an accepted risk.
    "dismissed": "is_accepted",
    "dismissed_by": "acceptance.person.username",
    "dismissed_until": "accepted_until",
    "dismissed_because": "acceptance.text",
    "contract": "contract.name",
    "severity": "contract.severity_name",
    "status": "status",
    "assignee": "assignee.username",
    "due_on": "due_on",
    "ticket_url": "ticket_url",
}


def with_parts(found: FindingQuerySet) -> FindingQuerySet:
    """All that a row shows."""
    return found.select_related("contract", "assignee", "receipt", "acceptance__person").defer(
        "receipt__tool_json",
        "receipt__contract_json",
        "receipt__summary_json",
        "receipt__chain_summary_json",
        "acceptance__findings",
    )


class FindingList:
    def __init__(self, request: HttpRequest, among: FindingQuerySet, *, are_chosen: bool = False):
        """If they `are_chosen`, or are searched, and none is open, it shows the others."""
        self.request = request
        self.listing = listing = Listing(request)
        self.categories = lists.categories()
        self._among = among.filter(self._filters())
        tests = {name: category.test for name, category in self.categories.items()}
        self.counts = lists.counted(self._among, tests)
        state = _OLD_NAMES.get(listing.parameter("state"), listing.parameter("state"))
        self.state = state if state in self.categories else ""
        if not state and (are_chosen or listing.search):
            self.state = next((name for name, count in self.counts.items() if count), "")
        in_state = self._among.filter(self.categories[self.state].test)
        self.found = lists.ordered(in_state, listing.parameter("sort"), listing.search)

    def _filters(self) -> Q:
        given = self.listing.parameter
        tests = Q()
        if self.listing.search:
            tests &= holding(self.listing.search, "item_id", "label")
        if given("assignee"):
            special = {ME: Q(assignee=self.request.user.pk), NOBODY: Q(assignee=None)}
            tests &= special.get(given("assignee"), Q(assignee__username=given("assignee")))
        if given("owner") == ME:
            tests &= Q(contract__owner=self.request.user.pk)
        if given("refused") == ME:
            tests &= lists.refused_to(self.request.user)
        if given("status") in Status.values:
            tests &= Q(status=given("status"))
        if given("severity") in SEVERITIES:
            tests &= Q(contract__severity=SEVERITIES.index(given("severity")))
        if given("age") in ages.BANDS:
            tests &= ages.in_band(given("age"))
        with suppress(ValueError):
            tests &= Q(contract=UUID(given("contract")))
        return tests

    def respond(
        self, template: str, name: str, subject: str, standing: dict[str, str], **context: Any
    ) -> HttpResponseBase:
        """`name`, `subject` and `standing` are those of its export."""
        request = self.request
        if self.listing.exporting:
            table = table_of(name, with_parts(self.found), _COLUMNS, subject, **standing)
            keys = ("assignee", "owner", "status", "severity", "age", "contract")
            filters = {key: self.listing.parameter(key) for key in keys}
            title = self.categories[self.state].title
            return export_listing(self.listing, table, state=title, **filters)
        form = TriageForm(posted(request))
        if form.is_valid():
            with form.showing_refusals():
                messages.success(request, form.carry_out(Actor.of(request), self._chosen()))
                return redirect(request.get_full_path())
        if self.state == "asked":
            form.initial["seen"] = FindingChange.objects.aggregate(last=Max("pk"))["last"]
        return show(request, template, form, **self._parts(), **context)

    def _chosen(self) -> FindingQuerySet:
        """By their keys, since one change can take them out of the list before the next."""
        data = self.request.POST
        if "all" in data:
            keys = list(
                self.found.order_by().values_list("pk", flat=True)[: triage.MAX_AT_ONCE + 1]
            )
            if len(keys) <= triage.MAX_AT_ONCE and str(len(keys)) != data["all"]:
                raise Refusal(f"The list now has {len(keys):,} findings. Check it, and try again.")
        else:
            keys = [int(one) for one in data.getlist("ticked") if one.isdecimal() and len(one) < 18]
        if not keys:
            raise Refusal("Tick at least one finding.")
        return Finding.objects.visible_to(self.request.user).filter(pk__in=keys)

    def _parts(self) -> dict[str, Any]:
        listing = self.listing
        counts = self.counts
        paged = listing.page(self.found.values_list("pk", flat=True), counts[self.state])
        keys = list(paged.rows)
        loaded = with_parts(Finding.objects.all()).in_bulk(keys)
        names = people().values_list("username", flat=True)
        return {
            "paged": paged,
            "findings": with_evidence([loaded[key] for key in keys]),
            "state": self.state,
            "states": [
                Chip(
                    key,
                    one.title,
                    counts[key],
                    listing.url(state=key, page=None),
                    key == self.state,
                )
                for key, one in self.categories.items()
                if counts[key] or key in ("", self.state)
            ],
            "heads": {name: self._head(name) for name in lists.SORTS},
            "choices": [
                self._choice(
                    "assignee",
                    "Any assignee",
                    {ME: "Me", NOBODY: "Nobody"} | {one: one for one in names},
                ),
                self._choice("status", "Any status", dict(Status.choices)),
                self._choice(
                    "severity", "Any severity", {one: one.capitalize() for one in SEVERITIES}
                ),
                self._choice("age", "Any age", {key: one.title for key, one in ages.BANDS.items()}),
            ],
            "kept": listing.kept_without("assignee", "status", "severity", "age", "page"),
            "other_filters": [
                (words, listing.url(**{key: None}, page=None))
                for key, words in _SET_BY_A_LINK.items()
                if listing.parameter(key)
            ],
            "ticked": self.request.POST.getlist("ticked"),
        }

    def _choice(self, key: str, any_one: str, options: dict[str, str]) -> dict[str, Any]:
        chosen = self.listing.parameter(key)
        return {"key": key, "options": {"": any_one, **options}, "chosen": chosen}

    def _head(self, name: str) -> Head:
        now = {name: "ascending", f"-{name}": "descending"}.get(self.listing.parameter("sort"))
        url = self.listing.url(sort=f"-{name}" if now == "ascending" else name, page=None)
        return Head("ID" if name == "id" else name.capitalize(), False, url, now)


def with_evidence(findings: list[Finding]) -> list[tuple[Finding, str | None]]:
    places = [(one.receipt_id, one.position) for one in findings]
    stored = StoredItem.objects.filter(
        receipt__in={receipt for receipt, _ in places}, position__in={at for _, at in places}
    ).values_list("receipt", "position", "detail", "erased_at")
    evidence = {(receipt, at): or_erased(detail, when) for receipt, at, detail, when in stored}
    return [(one, evidence.get(place)) for one, place in zip(findings, places, strict=True)]
