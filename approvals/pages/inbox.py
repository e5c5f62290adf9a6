"""What waits for you, and every proposal and standing approval."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals.inbox import waiting_for
from approvals.models import Request
from receipts.frame.paging import Listing


def index(request: HttpRequest) -> HttpResponse:
    def searched(name: str, **conditions: bool) -> object:
        listing = Listing(request, name)
        words = [Q(**{f"{column}__icontains": listing.search}) for column in ("title", "action__name", "reason")]
        found = Request.objects.visible_to(request.user).filter(Q(*words, _connector=Q.OR), **conditions)
        return listing.page(found.for_lists(), per_page=15)

    waiting = Request.objects.filter(pk__in=waiting_for(request.user)).for_lists().order_by("expires_at")
    context = {
        "waiting": Listing(request, "waiting").page(waiting),
        "proposals": searched("proposals", standing__isnull=True),
        "standings": searched("standings", standing__isnull=False),
    }
    return render(request, "approvals/index.html", context)
