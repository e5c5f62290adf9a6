"""Finding an API's next page. A list that ends too soon would look clean, so any sign of more is a fault."""

import re
from collections.abc import Iterator
from typing import Any

from scanloop.errors import Fault
from scanloop.jsondata import ABSENT, find

_ONWARD = re.compile(r"next|more$|continuation|^(is)?truncated$")
_TOTALS = ("count", "total", "totalcount", "totalitems", "totalresults", "totalelements")


def next_page(page: Any, links: list[str] | None, next_path: str | None, listed: int, first: bool) -> object:
    """What the page gives as the next one's address, or None at the end. `listed` counts the IDs so far."""
    if next_path:
        following = find(page, next_path)
        if following is ABSENT and first and _sign_of_more(page, None):  # A last page often leaves the key out.
            raise Fault("malformed", f"The first page has nothing at {next_path}. Check next_path.")
        return None if following is ABSENT or following is False or following == "" else following
    if links is None:
        raise Fault("malformed", "A page's Link header is not ASCII, so it was not followed. Check the source.")
    following = next(_next_links(links), None)
    if following is None and (key := _sign_of_more(page, listed)):
        advice = "Set next_path, or ask for larger pages in the query's address."
        raise Fault("malformed", f"The last page has no link onward, but its {key:.40} says there is more. {advice}")
    return following


def _next_links(headers: list[str]) -> Iterator[str]:
    for target, parameters in re.findall(r'<([^<>]*)>((?:"[^"]*"|[^<"])*)', ", ".join(headers)):
        relation = re.search(r';\s*rel\s*=\s*("[^"]*"|[^\s;,]*)', parameters, re.IGNORECASE)
        if relation and "next" in relation[1].strip('"').lower().split():
            yield target


def _sign_of_more(page: Any, listed: int | None) -> str | None:
    """The key of such a sign."""
    for key, value in page.items() if type(page) is dict else ():
        name = re.sub(r"[_-]", "", key.lower())
        short = listed is not None and name in _TOTALS and type(value) is int and value > listed
        if short or (_ONWARD.search(name) and value):
            return str(key)
        if inner := _sign_of_more(value, listed):
            return inner
    return None
