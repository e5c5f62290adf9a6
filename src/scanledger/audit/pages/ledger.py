"""The ledger, with filters."""

from collections.abc import Iterator

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from approvals.models import Request
from receipts import ledger
from receipts.exports.lists import export_listing
from receipts.models import LedgerEntry, Receipt
from scanbase.actors import Actor
from scanbase.tables.table import Cell, Table
from scanbase.web.forms import show
from scanbase.web.paging import Listing
from scanledger.audit.account_history import changes_to
from scanledger.audit.pages.filters import Filters, choice
from scanledger.audit.pages.history import person_filter
from scanledger.audit.sentences import ROUTES, told
from scanloop.records.values import canonical_json
from scans.models import SavedContract

PER_PAGE = 50
# Each kind of entry, and how its actions begin.
_KINDS = {
    "tools": ("Tools, actions and channels", ("tool.", "action.", "channel.", "file.", "upload.")),
    "contracts": ("Contracts and ID sets", ("contract.", "id_set.")),
    "findings": ("Findings", ("finding.", "match.")),
    "packs": ("Packs and their runs", ("pack.", "pack_run.")),
    "files": ("Definitions as files", ("definitions.",)),
    "schedules": ("Schedules", ("schedule.", "pack_schedule.")),
    "runs": ("Runs and receipts", ("run.", "side.", "receipt.sealed")),
    "approvals": ("Proposals, decisions and sends", ("proposal.", "standing.")),
    "reads": (
        "Reads outside a run",
        (
            "record.",
            "tool.tested",
            "tool.sampled",
            "tool.explored",
            "contract.previewed",
            "keys.sampled",
        ),
    ),
    "exports": (
        "Exports and samples",
        ("list.", "bundle.", "report.", "tool.exported", "contract.exported", "receipt.sampled"),
    ),
    "agents": ("Agents and the assistant", ("agent.", "assistant.", "conversation.")),
    "people": ("People, groups and tokens", ("user.", "group.", "token.")),
    "proofs": ("Keys, checkpoints and checks", ("key.", "checkpoint.", "check.")),
    "privacy": ("Erasures, legal holds and retention", ("erasure.", "hold.", "retention.")),
    "backups": ("Backups and restores", ("backup.",)),
}
_COLUMNS = ("number", "at", "sentence", "actor", "route", "action", "subject", "hash", "body")


def page(request: HttpRequest) -> HttpResponseBase:
    Actor.of(request).require("audit.inspect")
    form = Filters(
        request,
        text=forms.CharField(label="Name or ID contains", required=False),
        kind=choice("Kind", "Any", ((name, words) for name, (words, _) in _KINDS.items())),
        person=person_filter(),
        account=_account_filter(),
        route=choice("Route", "Any", ROUTES.items()),
        about=forms.CharField(required=False, widget=forms.HiddenInput),
        near=forms.IntegerField(
            required=False, widget=forms.HiddenInput, min_value=1, max_value=2**62
        ),
    )
    found = _chosen(form)
    listing = Listing(request)
    if listing.exporting and form.is_valid():
        chosen = {"q" if key == "text" else key: value for key, value in form.chosen.items()}
        return export_listing(
            listing,
            Table("ledger", "list:ledger", _COLUMNS, _rows(found), count=found.count),
            **chosen,
        )
    paged = listing.page(found.order_by("-number"), per_page=PER_PAGE)
    return show(request, "audit/ledger.html", form, paged=paged, sentences=told(list(paged.rows)))


def _account_filter() -> forms.ChoiceField:
    field = person_filter()
    field.label = "Changes to the account of"
    return field


def _chosen(form: Filters) -> QuerySet[LedgerEntry]:
    chosen = form.chosen
    found = (
        LedgerEntry.objects.filter(form.within("at"))
        if form.is_valid()
        else LedgerEntry.objects.none()
    )
    if "person" in chosen:
        found = found.filter(actor=chosen["person"])
    if "account" in chosen:
        found = found.filter(changes_to(chosen["account"]))
    if "route" in chosen:
        found = found.filter(body__contains=f',"route":"{chosen["route"]}","subject":')
    if "kind" in chosen:
        found = found.filter(
            Q(*(Q(action__startswith=one) for one in _KINDS[chosen["kind"]][1]), _connector=Q.OR)
        )
    if "about" in chosen:
        found = found.filter(subject=chosen["about"])
    if "near" in chosen:
        found = found.filter(number__range=(chosen["near"] - 5, chosen["near"] + 5))
    return found.filter(_holding(chosen["text"])) if "text" in chosen else found


def _holding(text: str) -> Q:
    """An entry names a contract, a receipt or a request only by its ID."""
    receipts = Receipt.objects.filter(title__icontains=text).values_list("public_id", flat=True)
    contracts = SavedContract.objects.filter(name__icontains=text).values_list("pk", flat=True)
    requests = Request.objects.filter(Q(title__icontains=text) | Q(action__name__icontains=text))
    subjects = [*(f"receipt:{key}" for key in receipts), *(f"contract:{key}" for key in contracts)]
    subjects += [
        f"{kind}:{key}"
        for key in requests.values_list("pk", flat=True)
        for kind in ("proposal", "standing")
    ]
    return Q(body__icontains=canonical_json(text).decode()[1:-1]) | Q(subject__in=subjects)


def _rows(found: QuerySet[LedgerEntry]) -> Iterator[list[Cell]]:
    """Oldest first, as `scanledger verify` reads it."""
    for batch in ledger.batches(found):
        for sentence in told(batch):
            entry = sentence.entry
            said = [entry.number, entry.at, str(sentence), entry.actor, sentence.route]
            stored = [entry.action, entry.subject, entry.hash, entry.body]
            yield [*said, *stored]  # type: ignore[list-item]
