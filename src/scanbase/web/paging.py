"""Lists whose page and search live in the URL.

Several can share a page, each under its own name.
"""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

from scanbase.web.downloads import FORMATS, Format

PER_PAGE = 25


@dataclass(frozen=True)
class Listing:
    request: HttpRequest
    name: str = "list"

    def parameter(self, key: str) -> str:
        return self.request.GET.get(f"{self.name}_{key}", "").replace("\0", "").strip()

    @property
    def search(self) -> str:
        return self.parameter("q")

    def url(self, **changes: object) -> str:
        query = self.request.GET.copy()
        for key, value in changes.items():
            query.pop(f"{self.name}_{key}", None)
            if value:
                query[f"{self.name}_{key}"] = str(value)
        return f"?{query.urlencode()}#{self.name}"

    @property
    def exporting(self) -> Format | None:
        return next((form for form in FORMATS if form == self.parameter("export")), None)

    @property
    def export_links(self) -> list[tuple[str, str]]:
        return [(words, self.url(export=form, page=None)) for form, words in FORMATS.items()]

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
        own = (f"{self.listing.name}_q", f"{self.listing.name}_page")
        return [(key, value) for key, value in self.listing.request.GET.items() if key not in own]

    @property
    def previous(self) -> str | None:
        return self.listing.url(page=self.page.number - 1) if self.page.has_previous() else None

    @property
    def next(self) -> str | None:
        return self.listing.url(page=self.page.number + 1) if self.page.has_next() else None
