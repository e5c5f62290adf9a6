"""Lists inside a record that the source has cut short. A sum or an `all` over the first page of one would be wrong."""

import re
from collections.abc import Collection, Sequence
from typing import Any, Self

from scanloop.errors import Fault, shown
from scanloop.fields import Field
from scanloop.jsondata import find
from scanloop.signs import Meaning, Signs, meaning_of, members, names_list, words_of

_ABOUT_PAGING = {"pageinfo", "paging", "pagination", "meta", "metadata", "links", "summary", "responsemetadata"}
_ABOUT_ANY_LIST = {"object", "url", "href", "self", "kind", "type", "typename", "size", "prev", "previous"}
_ONLY_PAGES_HAVE = (Meaning.PAGE_SIZE, Meaning.PAGE, Meaning.NEXT)
# Among a record's own data, any other key could be an order's total, or the next step of a job.
_NEVER_DATA = re.compile(
    r"(has|is)?(more|nextpage|truncated)|islast|total(count|size|records|results)|odata(count|nextlink)"
    r"|next(page)?(cursor|token|link)|nextpage(url)?|continuationtoken"
).fullmatch


def sign_of_more(holder: Any, key: str, length: int, *, nested: bool, data: Collection[str] = ()) -> str | None:
    """The key in `holder` which says that the list under `key` goes on. Those in `data` are read by fields."""
    if type(holder) is not dict or len(holder) == 1 or key not in holder:
        return None
    beside = [(name, value) for name, value in members(holder) if name != key and name not in data]
    is_page = _is_page(holder, key, nested)
    signs = Signs()
    for name, value in beside:
        meaning = meaning_of(name, key)
        if type(value) is dict and _plain(name) in _ABOUT_PAGING:
            # A record's own metadata can hold anything, and its links may lead to the next record.
            if is_page or _plain(name).startswith("pag"):
                for inner, inner_value in members(value):
                    signs.add(inner, inner_value, meaning_of(inner, key))
        elif is_page or _speaks_of(name, key, holder):
            signs.add(name, value, meaning)
    more_pages = next((name for name, pages in signs.pages.items() if is_page and pages > 1), None)
    return signs.onward() or signs.total_above(length) or more_pages


def _plain(name: str) -> str:
    return "".join(words_of(name))


def _speaks_of(name: str, key: str, holder: dict[str, Any]) -> bool:
    """Whether a key among a record's own data is about its list under `key`."""
    if names_list(name, key):
        return meaning_of(name, key) is not Meaning.LOOSE_TOTAL
    lists = [one for one, value in holder.items() if type(value) is list and value]
    could_be_meant = lists in ([], [key]) or any(type(element) is dict for element in holder[key][:1])
    return could_be_meant and bool(_NEVER_DATA(_plain(name)))


def _is_page(holder: dict[str, Any], key: str, nested: bool) -> bool:
    """Whether it only wraps the list, as {"total": 9, "data": [...]} does. A record is no wrapper unless it says so."""
    meanings = {name: meaning_of(name, key) for name, value in holder.items() if type(value) is not list}
    about_the_list = [
        meaning is not None or _plain(name) in _ABOUT_PAGING | _ABOUT_ANY_LIST for name, meaning in meanings.items()
    ]
    says_so = any(meaning in _ONLY_PAGES_HAVE for meaning in meanings.values())
    return all(about_the_list) and (nested or says_so)


def cut_short(name: str, sign: str) -> Fault:
    return Fault(
        "malformed",
        f"The source gave only a part of the list {name}: “{shown(sign)}” says that there is more. "
        "Ask the source for the whole list.",
    )


class CutLists:
    """The lists among some fields, at any depth."""

    def __init__(self, fields: Sequence[Field], prefix: str = "") -> None:
        self._prefix = prefix
        self._lists = []
        for field in fields:
            if field.type == "list":
                path, _, key = field.location.rpartition(".")
                read = {key for place, _, key in (one.location.rpartition(".") for one in fields) if place == path}
                inner = CutLists.of(field.fields, f"{prefix}{field.name}.")
                self._lists.append((field, path or ".", key, read, inner))

    @classmethod
    def of(cls, fields: Sequence[Field], prefix: str = "") -> Self | None:
        """None where there is no list, so that a caller can skip the call."""
        return cls(fields, prefix) if any(field.type == "list" for field in fields) else None

    def fault_in(self, record: Any) -> Fault | None:
        for field, path, key, read, inner in self._lists:
            elements = find(record, field.location)
            if type(elements) is not list:
                continue
            nested = path not in (".", "json")  # A file's content is under json.
            if key and (sign := sign_of_more(find(record, path), key, len(elements), nested=nested, data=read)):
                return cut_short(self._prefix + field.name, sign)
            for element in elements if inner else ():
                if inner and (fault := inner.fault_in(element)):
                    return fault
        return None
