from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from scanledger.accounts.pages.own import session
from scanledger.agents import pages as agents
from scanledger.api import api, problems
from scanledger.followups.status import prefetch_statuses
from scanledger.operations import health, status
from scanledger.overview.page import choose_daily_mail, overview
from scans.pages import contracts

urlpatterns = [
    path("", overview, name="overview"),
    path("daily-mail/", choose_daily_mail, name="daily_mail"),
    path("", include("scanledger.accounts.urls")),
    # The list says whether each schedule can propose, which `scans` cannot know.
    path("contracts/", contracts.index, {"prefetch": prefetch_statuses}, name="contracts"),
    path("", include("scans.urls")),
    path("", include("receipts.urls")),
    path("", include("scanbase.background.urls")),
    path("", include("approvals.urls")),
    path("", include("scanledger.followups.urls")),
    path("", include("scanledger.lifecycle.urls")),
    path("", include("scanledger.packs.urls")),
    path("", include("scanledger.reports.urls")),
    path("", include("scanledger.audit.urls")),
    path("", include("scanledger.assistant.urls")),
    path("", include("scanledger.erasure.urls")),
    path("agents/", agents.page, name="agents"),
    path("status/", status.page, name="status"),
    path("session/", session, name="session"),
    path("healthz", health.healthz),
    path("api/v1/", api.urls),
    re_path(r"^api/", csrf_exempt(login_not_required(problems.no_route))),
]
