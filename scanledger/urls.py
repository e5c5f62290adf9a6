from allauth.account import views as allauth
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from scanledger import dashboard, health
from scanledger.accounts import views as accounts
from scanledger.agents import pages as agents
from scanledger.api import api, problems

urlpatterns = [
    path("", dashboard.overview, name="overview"),
    path("", include("scans.urls")),
    path("", include("receipts.urls")),
    path("", include("approvals.urls")),
    path("", include("scanledger.followups.urls")),
    path("", include("scanledger.audit.urls")),
    path("", include("scanledger.assistant.urls")),
    path("agents/", agents.page, name="agents"),
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("account/", accounts.account, name="account"),
    path("account/password/", allauth.password_change, name="account_change_password"),
    path("account/inactive/", allauth.account_inactive, name="account_inactive"),
    path("account/tokens/<uuid:token_id>/revoke/", accounts.revoke_token, name="revoke_token"),
    path("healthz", health.healthz),
    path("api/v1/", api.urls),
    re_path(r"^api/", csrf_exempt(login_not_required(problems.no_route))),
]
