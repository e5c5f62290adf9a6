"""The overview's page."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from approvals.listing import with_status
from approvals.models import Request
from scanbase.actors import Actor
from scanbase.web.forms import flashing_refusals
from scanledger.agents.activity import calls_visible_to
from scanledger.audit.sentences import told
from scanledger.followups.models import DailyMail
from scanledger.operations import space, status
from scanledger.overview import charts, daily_mail
from scanledger.overview.to_do import ToDo
from scans.findings import lists
from scans.models import RegisteredTool, Run, SavedContract
from scans.pages.finding_lists import with_parts

ATTENTION_DAYS = 30
SHOWN = 5


def overview(request: HttpRequest) -> HttpResponse:
    user = request.user
    context = _of_runs(user)
    if request.headers.get("HX-Target") == "live":
        return render(request, "overview/runs.html", context)
    to_do = ToDo(user)
    tallies = charts.newest_tallies(user)
    days = charts.over_time(user)
    context |= {
        "troubles": _troubles() if user.has_perm("operations.monitor") else [],
        "to_do": to_do,
        "daily": DailyMail.objects.filter(person=user.pk).first(),
        "my_findings": with_parts(lists.ordered(to_do.my_findings, "due"))[:SHOWN],
        "reviews": _listed(to_do.reviews, SHOWN),
        "turned_down": _listed(to_do.turned_down, 20),
        "troubled": _listed(to_do.troubled_sends, 20),
        "days": days,
        "most": max(day.size for day in days),
        "ages": charts.by_age(tallies),
        "by_contract": charts.by_contract(tallies),
    }
    return render(request, "overview/page.html", context)


def _troubles() -> list[str]:
    disks = space.states()
    return space.troubles(disks) + status.troubles(status.services()) + space.warnings(disks)


def _listed(keys: list[UUID], most: int) -> Iterable[Request]:
    return with_status(Request.objects.filter(pk__in=keys))[:most] if keys else []


def _of_runs(user: Any) -> dict[str, Any]:
    """The part that is polled."""
    runs = Run.objects.visible_to(user)
    finished = runs.exclude(finished_at=None)
    lately = finished.filter(
        created_at__gte=timezone.now() - timedelta(days=ATTENTION_DAYS),
        contract_version__contract__archived_at=None,
    )
    newest = lately.newest_of_each().for_lists()[:500]
    attention = [run for run in newest if run.receipt.combined.next_safe_action != "none"]
    contracts = SavedContract.objects.visible_to(user).in_use().filter(listed=True)
    contracts = contracts.select_related("tool")
    return {
        "attention": attention[:10],
        "attention_count": len(attention),
        "running": runs.active().for_lists()[:10],
        "recent": finished.for_lists()[:8],
        "sentences": told(list(calls_visible_to(user)[:SHOWN])),
        "has_tools": RegisteredTool.objects.visible_to(user).in_use().exists(),
        "contracts": contracts.with_current().order_by("name")[:8],
    }


@require_POST
def choose_daily_mail(request: HttpRequest) -> HttpResponse:
    wanted = "on" in request.POST
    zone = timezone.get_current_timezone_name()
    with flashing_refusals(request):
        daily_mail.choose(Actor.of(request), wanted, zone)
        each_day = f"You will get the counts each day at {daily_mail.SENT_AT:%H:%M}, {zone}."
        messages.success(request, each_day if wanted else "The daily mail is off.")
    return redirect("overview")
