"""What holds for every page: a sign-in, the reader's time zone, and a content security policy."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django_htmx.http import HttpResponseClientRedirect

from scanbase import admission
from scanledger.api.problems import problem
from scanloop.records.documents import zone_names

View = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def freeing_connection(get_response: View) -> View:
    """Django would keep it until the client has read the whole response."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if isinstance(request, ASGIRequest):
            connection.close()
        return response

    return middleware


def content_policy(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


def page_frame(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        zone = unquote(request.COOKIES.get("zone", ""))  # Set by static/app.js.
        with timezone.override(zone if zone in zone_names() else "UTC"):
            response = get_response(request)
        if "Cache-Control" not in response:
            add_never_cache_headers(response)
        if response.status_code == 405 and request.path.startswith("/api/"):
            allowed = response["Allow"]
            response = problem(405, f"This route takes {allowed}. Use that method.")
            response["Allow"] = allowed
        return response

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, *view: Any) -> Any:
        # It checks tokens itself.
        is_api = request.resolver_match and request.resolver_match.namespace == "api"
        if is_api:
            return None
        if getattr(view[0], "login_required", True) and request.user.is_authenticated:
            admission.recognise(request.user.pk)
        return super().process_view(request, *view)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        # A poll must not put the sign-in form inside a page.
        page = request.headers.get("HX-Current-URL")
        if page and request.method == "POST":
            return HttpResponse(
                status=401
            )  # The page keeps what was typed, and asks for a sign-in.
        if page:
            return HttpResponseClientRedirect(
                redirect_to_login(urlunsplit(("", "", *urlsplit(page)[2:]))).url
            )
        return super().handle_no_permission(request, view_func)
