"""A form that is sent twice, as by a double click, takes effect once.

Each drawing of a page has a CSRF token of its own. So two posts that are the same in all, token
included, came from one form. The second waits for the first, and is sent where that one was.
"""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress

from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from redis import RedisError

from scanbase import admission

View = Callable[[HttpRequest], HttpResponse]

REMEMBERED_SECONDS = 3
MAX_WAIT_SECONDS = 120
_UNDER_WAY = "under way"
_REDIRECTS = ("Location", "HX-Redirect")


def once_per_form(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        key = _key_of(request)
        if key is None:
            return get_response(request)
        try:
            earlier = _answer_to_twin(key)
        except RedisError:  # Without Redis, the browser's own guard must do.
            return get_response(request)
        if earlier:
            return earlier
        response = get_response(request)
        with suppress(RedisError):
            _remember(key, response)
        return response

    return middleware


def _key_of(request: HttpRequest) -> str | None:
    if request.method != "POST" or not request.user.is_authenticated:
        return None
    if request.path.startswith("/api/") or "csrfmiddlewaretoken" not in request.POST:
        return None
    files = [(one.name, one.size) for _, some in request.FILES.lists() for one in some]
    sent = (request.session.session_key, request.get_full_path(), list(request.POST.lists()), files)
    return "post:" + hashlib.sha256(repr(sent).encode()).hexdigest()


def _answer_to_twin(key: str) -> HttpResponse | None:
    """None once this request is the one to act."""
    while not cache.add(key, _UNDER_WAY, MAX_WAIT_SECONDS):
        earlier = cache.get(key)
        if isinstance(earlier, tuple):
            status, headers = earlier
            return HttpResponse(status=status, headers=headers)
        with admission.standing_aside():
            time.sleep(0.05)
    return None


def _remember(key: str, response: HttpResponse) -> None:
    """Only a redirect says that something was done."""
    headers = {name: response[name] for name in _REDIRECTS if name in response}
    if headers:
        cache.set(key, (response.status_code, headers), REMEMBERED_SECONDS)
    else:
        cache.delete(key)
