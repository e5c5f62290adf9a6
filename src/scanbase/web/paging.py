"""Lists whose page and search live in the URL.

Several can share a page, each under its own name.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, QueryDict

from scanbase.web.downloads import FORMATS, Format

PER_PAGE = 25


class Chip(NamedTuple):
    """One of the choices above a list."""

    key: str
    title: str
    size: int | None
    url: str
    is_chosen: bool


@dataclass(frozen=True)
class Listing:
    request: HttpRequest
    name: str = "list"
    formats = FORMATS

    def parameter(self, key: str) -> str:
        return self.request.GET.get(f"{self.name}_{key}", "").replace("\0", "").strip()

    def parameters(self, key: str) -> list[str]:
        """Each value of one that may come several times, exactly as it was given."""
        return self.request.GET.getlist(f"{self.name}_{key}")

    def kept_without(self, *keys: str) -> list[tuple[str, str]]:
        """The page's parameters, for a form that sets these anew."""
        own = [f"{self.name}_{key}" for key in keys]
        given = self.request.GET.lists()
        return [(key, value) for key, values in given if key not in own for value in values]

    def chips(self, key: str, every: str, counts: Mapping[str, tuple[str, int]]) -> list[Chip]:
        """`counts` has each choice's title and size. One with nothing in it is left out."""
        chosen = self.parameter(key) if self.parameter(key) in counts else ""
        choices = {"": (every, None), **counts}
        return [
            Chip(name, title, size, self.url(**{key: name}, page=None), name == chosen)
            for name, (title, size) in choices.items()
            if size != 0 or name == chosen
        ]

    @property
    def search(self) -> str:
        return self.parameter("q")

    def url(self, **changes: object) -> str:
        query = self.request.GET.copy()
        for key, value in changes.items():
            query.pop(f"{self.name}_{key}", None)
            if value:
                values = value if isinstance(value, list) else [value]
                query.setlist(f"{self.name}_{key}", list(map(str, values)))
        return f"?{query.urlencode()}#{self.name}"

    @property
    def exporting(self) -> Format | None:
        return next((form for form in FORMATS if form == self.parameter("export")), None)

    @property
    def export_links(self) -> list[tuple[str, str]]:
        return [(words, self.url(export=form, page=None)) for form, words in FORMATS.items()]

    def keeping_the_others(self, reply: HttpResponse) -> HttpResponse:
        """When only this list is drawn again, the address keeps what the others now show."""
        shown = QueryDict(urlsplit(self.request.headers.get("HX-Current-URL", "")).query)
        own = f"{self.name}_"
        pairs = [(key, values) for key, values in shown.lists() if not key.startswith(own)]
        pairs += [(key, values) for key, values in self.request.GET.lists() if key.startswith(own)]
        header = "HX-Push-Url" if "HX-Boosted" in self.request.headers else "HX-Replace-Url"
        reply[header] = f"{self.request.path}?{urlencode(pairs, doseq=True)}#{self.name}"
        return reply

    def shelf(self, rows: Any) -> tuple[Any, list[Chip]]:
        """Of things that can be archived: those in use, or the others, with chips to choose by."""
        counts = {"archived": ("Archived", rows.archived().count())}
        shown = rows.archived() if self.parameter("show") == "archived" else rows.in_use()
        chips = self.chips("show", "In use", counts)
        return shown, chips if len(chips) > 1 else []

    def page(self, rows: Any, count: int | None = None, per_page: int = PER_PAGE) -> "Paged":
        """Give `count` where it is known, to save counting."""
        paginator = Paginator(rows, per_page)
        if count is not None:
            paginator.count = count
        return Paged(self, paginator.get_page(self.parameter("page")))


@dataclass(frozen=True)
class Paged:
    listing: Listing
    page: Page[Any]

    @property
    def rows(self) -> Any:
        return self.page.object_list

    @property
    def kept(self) -> list[tuple[str, Any]]:
        """The parameters that a new search leaves as they are."""
        return self.listing.kept_without("q", "page")

    @property
    def previous(self) -> str | None:
        return self.listing.url(page=self.page.number - 1) if self.page.has_previous() else None

    @property
    def next(self) -> str | None:
        return self.listing.url(page=self.page.number + 1) if self.page.has_next() else None
