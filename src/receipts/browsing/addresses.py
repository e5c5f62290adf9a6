"""A selection as it stands in a page's address, such as `?matched_where=total>=1000`."""

from receipts.browsing.conditions import IS_NOT_NULL, IS_NULL
from receipts.browsing.selections import BORDERLINE, Selection
from receipts.results import Results
from receipts.templatetags.display import OUTCOMES
from scanbase.web.paging import Listing
from scanloop.errors import Refusal

KINDS = (*OUTCOMES, BORDERLINE)
EVERY_ID = "items"  # The name of the table that has every outcome.


def selection_in(listing: Listing, results: Results) -> Selection:
    """A table that is named for an outcome has only that one. Raises Refusal."""
    chosen = listing.parameter("outcome") if listing.name == EVERY_ID else listing.name
    outcome = chosen if chosen in KINDS else None
    cause = listing.parameter("cause")
    has_cause = outcome == "failed" and cause in results.receipt.failures_by_code
    first = listing.parameter("first")
    return Selection(
        results,
        outcome,
        code=cause if has_cause else None,
        search=listing.search,
        where=listing.parameters("where"),
        sort=listing.parameter("sort"),
        first=_whole(first.replace(",", "")) if first else None,
        rows={_whole(one) for one in listing.parameters("tick")} or None,
    )


def _whole(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise Refusal(f"{text!r:.40} is not a whole number of rows.")
    return int(text)


def with_new_condition(listing: Listing) -> str | None:
    """The filter form sends a condition in three parts. This gives the address that holds it."""
    name = listing.parameter("field")
    if not name:
        return None
    operator = listing.request.GET.get(f"{listing.name}_operator", "=")
    value = "" if operator in (IS_NULL, IS_NOT_NULL) else listing.parameter("value")
    where = [*listing.parameters("where"), f"{name}{operator}{value}"]
    return listing.url(where=where, field=None, operator=None, value=None, page=None)
