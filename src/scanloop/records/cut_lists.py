"""Lists inside a record that the source has cut short.

A sum or an `all` over the first page of one would be wrong.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self

from scanloop.errors import Fault, shown
from scanloop.records.fields import Field
from scanloop.records.jsondata import find
from scanloop.records.signs import (
    Meaning,
    Signs,
    is_about_paging,
    meaning_of,
    members,
    plain,
    whole_number,
    words_of,
)

# What an API calls a list of anything. Items are left out, since an order has items too.
_GENERIC = {
    "data",
    "results",
    "rows",
    "records",
    "nodes",
    "edges",
    "hits",
    "content",
    "value",
    "values",
    "entries",
}
_ABOUT_ANY_LIST = {
    *(
        "object",
        "url",
        "href",
        "self",
        "kind",
        "type",
        "typename",
        "size",
        "prev",
        "previous",
        "first",
        "empty",
    ),
    *("ok", "success", "status", "took", "maxscore", "pageable", "sort", "scannedcount"),
}
_ONLY_FOR_PAGING = {"paging", "pagination", "pageinfo"}
_ONLY_PAGES_HAVE = (Meaning.PAGE_SIZE, Meaning.PAGE, Meaning.PAGES, Meaning.NEXT)
# Among a record's own data, any other key could be an order's total, or the next step of a job.
_NEVER_DATA = (
    r"(has|is)?(more|nextpage|truncated)|islast|total(count|records|results)|odata(count|nextlink)"
    r"|next(page)?(cursor|token|link)|nextpage(url)?|continuationtoken"
)
_ADDS_UP = {"amount", "price", "total", "subtotal", "cost", "quantity", "qty"}


def sign_of_more(
    holder: Any, key: str, elements: list[Any], *, nested: bool, data: Collection[str] = ()
) -> str | None:
    """The key in `holder` which says that the list under `key` goes on.

    Those in `data` are read by fields.
    """
    if type(holder) is not dict or len(holder) == 1 or key not in holder:
        return None
    within = holder[key]  # The list, or something around it.
    is_page = (within is elements or len(within) == 1) and _is_page(holder, key, nested)
    signs = Signs()
    for name, value in members(holder):
        if name == key or name in data:
            continue
        if type(value) is dict and is_about_paging(name):
            # A record's own metadata can hold anything, and its links may lead to the next record.
            for inner, inner_value in members(value):
                if is_page or plain(name) in _ONLY_FOR_PAGING or _speaks_of(inner, key, holder):
                    signs.add(inner, inner_value, meaning_of(inner, key))
        elif (is_page or _speaks_of(name, key, holder)) and not _is_a_sum(
            name, value, key, elements
        ):
            signs.add(name, value, meaning_of(name, key))
    if within is not elements:
        signs.counts = {}  # Further out, a count is of records.
    more_pages = next((name for name, pages in signs.pages.items() if pages > 1), None)
    return signs.onward() or signs.total_above(len(elements)) or more_pages


@lru_cache(maxsize=256)
def _keys_naming(list_name: str) -> re.Pattern[str]:
    """For order_lines: such as line_count or has_more_order_lines.

    A line_number is the record's own data.
    """
    *kind, noun = words_of(list_name)
    lines = f"({''.join(kind)})?{noun}"
    onward = "(cursor|token|url|link|page)"
    spellings = [
        f"(total|num|numberof|countof|more|hasmore){lines}",
        f"(total)?{lines}?(total)?count",
        f"{lines}({_NEVER_DATA}|next{onward}?|cursor)",
        f"next{lines}{onward}",
    ]
    return re.compile("|".join(spellings))


def _speaks_of(name: str, key: str, holder: dict[str, Any]) -> bool:
    """Whether a key among a record's own data is about its list under `key`."""
    if plain(key) and _keys_naming(key).fullmatch(plain(name)):
        return True
    if not re.fullmatch(_NEVER_DATA, plain(name)):
        return False
    lists = [one for one, value in holder.items() if type(value) is list and value]
    return (
        lists in ([], [key])
        or type(holder[key]) is dict
        or any(type(one) is dict for one in holder[key][:1])
    )


def _is_a_sum(name: str, value: Any, key: str, elements: list[Any]) -> bool:
    """Whether a total is of the elements' amounts or quantities, as a cart's total is."""
    total = whole_number(value)
    if (
        total is None
        or total <= len(elements)
        or plain(key) in _GENERIC
        or re.fullmatch(_NEVER_DATA, plain(name))
    ):
        return False
    is_count = "count" in words_of(name)
    if type(value) is Decimal and not is_count:
        return True  # Such as 250.00.
    if not elements or any(type(element) is not dict for element in elements):
        return False
    wanted = {"quantity", "qty"} if is_count else _ADDS_UP
    parts = [part for part in elements[0] if not wanted.isdisjoint(words_of(part))]
    return any(
        total == sum(whole_number(element.get(part)) or 0 for element in elements) for part in parts
    )


def _is_page(holder: dict[str, Any], key: str, nested: bool) -> bool:
    """Whether it only wraps the list, as {"total": 9, "data": [...]} does.

    A record is no wrapper unless it says so.
    """
    beside = [name for name, value in holder.items() if name != key and type(value) is not list]
    if not all(
        meaning_of(name, key) or is_about_paging(name) or plain(name) in _ABOUT_ANY_LIST
        for name in beside
    ):
        return False
    says_so = any(
        is_about_paging(name) or meaning_of(name, key) in _ONLY_PAGES_HAVE for name in beside
    )
    could_be_an_order = "status" in holder
    return (
        says_so
        or plain(key) in _GENERIC
        or ((nested or plain(key) == "items") and not could_be_an_order)
    )


def cut_short(name: str, sign: str) -> Fault:
    return Fault(
        "malformed",
        f"The source gave only a part of the list {name}: “{shown(sign)}” says that there is more. "
        "Ask the source for the whole list. "
        "If that key is the record's own data, allow a field that reads it.",
    )


def _places_around(location: str, fields: Sequence[Field]) -> Iterator[tuple[str, str, set[str]]]:
    """The holders of a list, from the list outward.

    Each has its path, the key that leads to the list, and the keys that fields read.
    """
    while location.strip("."):
        path, _, key = location.rpartition(".")
        read = {
            key
            for place, _, key in (one.location.rpartition(".") for one in fields)
            if place == path
        }
        yield path or ".", key, read
        location = path


class CutLists:
    """The lists among some fields, at any depth."""

    def __init__(self, fields: Sequence[Field], prefix: str = "") -> None:
        self._prefix = prefix
        self._lists = []
        for field in fields:
            if field.type == "list":
                inner = CutLists.of(field.fields, f"{prefix}{field.name}.")
                self._lists.append((field, list(_places_around(field.location, fields)), inner))

    @classmethod
    def of(cls, fields: Sequence[Field], prefix: str = "") -> Self | None:
        """None where there is no list, so that a caller can skip the call."""
        return cls(fields, prefix) if any(field.type == "list" for field in fields) else None

    def fault_in(self, record: Any) -> Fault | None:
        for field, places, inner in self._lists:
            elements = find(record, field.location)
            if type(elements) is not list:
                continue
            for path, key, read in places:
                holder = find(record, path)
                nested = path not in (".", "json")  # A file's content is under json.
                sign = sign_of_more(holder, key, elements, nested=nested, data=read)
                if sign:
                    return cut_short(self._prefix + field.name, sign)
                if type(holder) is not dict or len(holder) > 1:
                    # Only a bare wrapper, such as HAL's _embedded,
                    # leaves its signs to the next one out.
                    break
            if inner:
                for element in elements:
                    fault = inner.fault_in(element)
                    if fault:
                        return fault
        return None
