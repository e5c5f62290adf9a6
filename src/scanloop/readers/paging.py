"""Finding an API's next page, and evidence that its list has ended.

With no such evidence, the list has a gap.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

import pydantic

from scanloop.errors import Fault, shown
from scanloop.records.documents import Document
from scanloop.records.fields import Path
from scanloop.records.jsondata import ABSENT, find
from scanloop.records.signs import (
    Meaning,
    Signs,
    flag,
    is_about_paging,
    meaning_of,
    members,
    whole_number,
    words_of,
)

Headers = Mapping[str, str | None]

_USUAL_SIZES = (20, 25, 30, 50, 100, 200, 250, 500)
_SIZE_WORDS = {
    "limit",
    "size",
    "per",
    "top",
    "max",
    "count",
    "first",
    "take",
    "rows",
    "n",
    "num",
    "pagesize",
    "length",
}
_NO_SIZE_WORDS = {
    "page",
    "offset",
    "skip",
    "start",
    "from",
    "since",
    "id",
    "version",
    "v",
    "year",
    "month",
    "status",
}
# Each has totals and limits of its own.
_OTHER_SUBJECTS = {
    "rate",
    "ratelimit",
    "quota",
    "cost",
    "credits",
    "usage",
    "aggregations",
    "facets",
}
_ADVICE = (
    "Set next_path, if a reply has the next one's address, or ask for larger pages: "
    "paging by {} is not followed"
)


class Paging(Document):
    style: Literal["none", "link"] = pydantic.Field(
        title="Paging",
        json_schema_extra={
            "labels": {"": "Not known", "none": "None: all in one reply", "link": "By links"}
        },
    )
    more_path: Path | None = pydantic.Field(None, title="Path to “there is more”")
    total_path: Path | None = pydantic.Field(None, title="Path to the total")
    total_header: Path | None = pydantic.Field(None, title="Header with the total")

    @pydantic.field_validator("style", mode="before")
    @classmethod
    def _is_followed(cls, style: object) -> object:
        if style in ("cursor", "offset", "page"):
            raise ValueError(
                f"Paging by {style} is not followed. "
                "Leave paging out, and the receipt will show the gap."
            )
        return style


def links_in(header: str) -> dict[str, str]:
    """The first target of each relation in a Link header."""
    links: dict[str, str] = {}
    for target, parameters in re.findall(r'<([^<>]*)>((?:"[^"]*"|[^<"])*)', header):
        relation = re.search(r';\s*rel\s*=\s*("[^"]*"|[^\s;,]*)', parameters, re.IGNORECASE)
        if relation:
            for name in relation[1].strip('"').lower().split():
                links.setdefault(name, target)
    return links


def signs_in_headers(headers: Headers, signs: Signs) -> None:
    for name, value in headers.items():
        signs.add(f"{name} header", value if value is not None else "unreadable", meaning_of(name))
    links = links_in(headers.get("link") or "")
    if "next" in links:
        signs.tokens.append("Link header")
    elif links.keys() & {"first", "prev", "previous", "last"}:
        signs.no_way_onward = True
    for meaning, value in _parameters(links.get("last", "")):
        if meaning is Meaning.PAGE:
            last = whole_number(value)
            if last:
                signs.pages["Link header"] = last
    total = re.search(r"/(\d{1,18})$", headers.get("content-range") or "")
    if total:
        signs.totals["Content-Range header"] = int(total[1])


def links_to_a_page(headers: Headers) -> bool:
    """Whether the link onward is to more of the same.

    That of a single record could also lead to the next record.
    """
    following = links_in(headers.get("link") or "").get("next", "")
    return any(meaning is not None for meaning, _ in _parameters(following))


def _parameters(url: str) -> Iterator[tuple[Meaning | None, str]]:
    for name, value in parse_qsl(url.partition("?")[2]):
        meaning = meaning_of(name)
        # A start or a skip counts records, and not pages.
        yield (
            Meaning.OFFSET if meaning is Meaning.PAGE and "page" not in words_of(name) else meaning,
            value,
        )


def _keys_around(
    holder: Any, way: Sequence[Any], own: bool = True
) -> Iterator[tuple[str, Any, bool]]:
    """Every key outside the list, with its value, and whether it can be speaking of this list.

    `way` has each thing that holds the list, and then the list.
    """
    if type(holder) is list and _is_on(way[:-1], holder):
        beside_the_list = holder is way[-2]  # As in [{"pages": 6}, [...]].
        for element in holder:
            if beside_the_list or _is_on(way, element):
                yield from _keys_around(element, way, own)
    if type(holder) is not dict:
        return
    for key, value in members(holder):
        is_aside = (
            type(value) is dict
            and not _is_on(way, value)
            and not _OTHER_SUBJECTS.isdisjoint(words_of(key))
        )
        if value is not way[-1] and not is_aside:
            yield key, value, own
            of_another_list = _has_records(value) and not (
                _is_on(way, value) or is_about_paging(key)
            )
            yield from _keys_around(value, way, own and not of_another_list)


def _is_on(way: Sequence[Any], value: Any) -> bool:
    return any(value is step for step in way)


def _has_records(holder: Any) -> bool:
    values = [value for _, value in members(holder)] if type(holder) is dict else []
    return any(type(value) is list and value and type(value[0]) is dict for value in values)


def _sizes_asked(url: str) -> Iterator[int]:
    for name, value in parse_qsl(urlsplit(url).query):
        words = set(words_of(name))
        number = whole_number(value)
        if number and (words & _SIZE_WORDS or (number > 1 and not words & _NO_SIZE_WORDS)):
            yield number
        # As in a query that is itself a parameter.
        yield from map(
            int, re.findall(r"\b(?:limit|top|first)\W{1,3}(\d{1,9})\b", value, re.IGNORECASE)
        )


class Pages:
    """The pages of one saved query. Give it each in turn."""

    def __init__(
        self, paging: Paging | None, next_path: str | None, items_path: str | None
    ) -> None:
        self._paging = paging
        self._next_path = next_path
        self._steps = [step for step in (items_path or "").split(".") if step]
        self._list_name = "".join(self._steps[-1:])
        self._count = 0
        self._distinct: set[str] = set()
        self._totals: dict[str, int] = {}  # The highest that any page stated.

    def following(
        self, url: str, page: Any, headers: Headers, items: list[Any], ids: Sequence[object]
    ) -> object:
        """What the page gives as the next one's address, or None at the end.

        Raises Fault if that may be no end.
        """
        self._count += 1
        self._distinct.update(map(str, ids))
        signs = self._signs(page, headers)
        for key, total in (signs.totals | signs.counts).items():
            self._totals[key] = max(total, self._totals.get(key, 0))
        following = self._link(page, headers, signs)
        if following is None:
            cause = self._sign_of_more(url, signs) or self._lack_of_end(url, signs, len(items))
            if cause:
                raise Fault("malformed", f"The list may go on: {cause}.")
        return following

    def _link(self, page: Any, headers: Headers, signs: Signs) -> object:
        if self._paging and self._paging.style == "none":
            return None
        if self._next_path:
            following = find(page, self._next_path)
            if following is None or following is False or following == "":
                signs.no_way_onward = signs.next_is_empty = True
                return None
            # A last page often leaves the key out.
            return None if following is ABSENT else following
        header = headers.get("link", "")
        if header is None:
            raise Fault(
                "malformed",
                "A page's Link header is not ASCII, so it was not followed. Check the source.",
            )
        return links_in(header).get("next")

    def _signs(self, page: Any, headers: Headers) -> Signs:
        signs = Signs()
        # Another list in the same reply can raise a doubt, but cannot end this one.
        of_others = Signs()
        way = [
            find(page, ".".join(self._steps[:depth]) or ".")
            for depth in range(len(self._steps) + 1)
        ]
        for key, value, own in _keys_around(page, way):
            meaning = meaning_of(key, self._list_name) or _loose_meaning(key, value)
            (signs if own else of_others).add(key, value, meaning)
        signs.flags += filter(None, [of_others.onward()])
        signs_in_headers(headers, signs)
        if self._count > 1 or self._has_place_for_link(page):
            signs.cursors = []  # Where links lead from page to page, the last has a cursor too.
        if self._paging:
            _keep_to_what_is_stated(self._paging, page, headers, signs)
        return signs

    def _has_place_for_link(self, page: Any) -> bool:
        """Whether paging is by a link such as paging.next, and the page has that `paging`."""
        holder = (self._next_path or "").rpartition(".")[0]
        return bool(
            self._paging
            and self._paging.style == "link"
            and holder
            and type(find(page, holder)) is dict
        )

    def _sign_of_more(self, url: str, signs: Signs) -> str | None:
        key = signs.onward()
        if key:
            said = f"“{shown(key)}” says that there is more"
            if self._next_path and self._count == 1:
                return f"{said}, and nothing is at {self._next_path}. Check next_path"
            styles = "cursor, offset or page" if key in signs.flags else "cursor"
            return f"{said}. {_ADVICE.format(styles)}"
        listed = len(self._distinct)
        for key, total in self._totals.items():
            if total > listed:
                said = f"“{shown(key)}” is {total:,}, and {listed:,} different IDs were listed"
                if self._count > 1:
                    return (
                        f"{said}. Pages overlap when a list changes or has no fixed order. "
                        "Sort it, and run again"
                    )
                advice = _ADVICE.format("offset or page")
                return f"{said}. {advice}. If that is no total, set the paging's total_path"
        for key, pages in signs.pages.items():
            if pages > self._count:
                return f"“{shown(key)}” is {pages:,}. {_ADVICE.format('page')}"
        asked = {whole_number(value) for _, value in parse_qsl(urlsplit(url).query)}
        for key, offset in signs.offsets.items():
            if offset and offset not in asked and self._count == 1 and not signs.says_last:
                return f"“{shown(key)}” leads onward. {_ADVICE.format('offset')}"
        return None

    def _lack_of_end(self, url: str, signs: Signs, length: int) -> str | None:
        """A page that is full looks the same whether or not more would have followed."""
        by_links = self._count > 1
        all_there = (
            len(self._distinct) in signs.totals.values() or self._count in signs.pages.values()
        )
        stated = signs.says_last or signs.no_way_onward or all_there
        if self._paging or by_links or stated or not length:
            return None
        if length not in {*_USUAL_SIZES, *signs.page_sizes, *_sizes_asked(url)} and length % 1_000:
            return None
        return (
            f"a page of {length:,} looks full, and nothing in it says that it is the last. "
            "If one reply holds all, set the query's paging style to none. "
            "If not, ask for a larger page"
        )


def _loose_meaning(key: str, value: Any) -> Meaning | None:
    """Around a list of IDs, any key that begins with next is taken for a way onward.

    The exception is the key of a later sync.
    """
    words = words_of(key)
    return Meaning.NEXT if value and "next" in words and "sync" not in words else None


def _keep_to_what_is_stated(paging: Paging, page: Any, headers: Headers, signs: Signs) -> None:
    """Where an administrator names the flag or the total, no other key is taken for it."""
    if paging.more_path:
        more = flag(find(page, paging.more_path))
        if more is None:
            raise Fault(
                "malformed", f"A page has no true or false at {paging.more_path}. Check more_path."
            )
        signs.flags = [paging.more_path] if more else []
        signs.says_last = not more
    place = paging.total_path or paging.total_header
    if place:
        total = whole_number(find(page, place) if paging.total_path else headers.get(place.lower()))
        if total is None:
            raise Fault(
                "malformed",
                f"A page has no whole number at {place}. Check where the query says its total is.",
            )
        signs.totals = {place: total}
        signs.counts = {}
