"""What can be told from the text of a query."""

import re
from typing import NamedTuple

_NOT_CODE = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$", re.DOTALL)
_LIMIT = re.compile(r"\b(?:limit\s+(?:\d+\s*,\s*)?|fetch\s+(?:first|next)\s+)(\d{1,18})\b", re.I)


def _code(query: str) -> str:
    """With spaces in place of strings, quoted names and comments."""
    return _NOT_CODE.sub(lambda found: " " * len(found[0]), query)


def one_select(query: str) -> str:
    """Only a courtesy: it is the connection that keeps a query from writing."""
    code = _code(query)
    ending = re.search(r";[;\s]*$", code)
    if ending:
        query = query[: ending.start()]
        code = code[: ending.start()]
    selects = re.match(r"[\s(]*(select|with|values|table)\b", code, re.IGNORECASE)
    if "\0" in query or ";" in code or not selects:
        raise ValueError("Write one SELECT statement.")
    if re.search(r"\{id[.}]|\{secret\.", query) or re.search(r"\$\d|%s\b|[=(]\s*(\?|:\w)", code):
        raise ValueError(
            "Write the query with no placeholder. The IDs are matched against id_column for you."
        )
    return query.strip()


class Limit(NamedTuple):
    rows: int
    ordered: bool


def outer_limit(query: str) -> Limit | None:
    """The LIMIT or FETCH FIRST of the query itself, and not of a subquery."""
    outer = []
    depth = 0
    for piece in re.split(r"([()])", _code(query)):
        depth += (piece == "(") - (piece == ")")
        if depth == 0:
            outer.append(piece)
    code = " ".join(outer)
    found = _LIMIT.search(code)
    if not found:
        return None
    return Limit(int(found[1]), ordered=bool(re.search(r"\border\s+by\b", code, re.IGNORECASE)))
