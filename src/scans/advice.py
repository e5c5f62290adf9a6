"""Advice on a tool's name and description, by which people and agents choose it.

None of it is enforced.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from scanloop.records.inference import plain_name


class Point(NamedTuple):
    met: bool
    text: str


def singular(noun: str) -> str:
    return re.sub(r"(?<=[^su])s$", "", re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$", "", noun)))


def suggested_name(source: str, thing: str) -> str:
    return (
        f"{plain_name(source)[:30] or 'source'}_get_{singular(plain_name(thing))[:28] or 'record'}"
    )


def suggested_description(source: str, thing: str, item_id: str) -> str:
    noun = singular(plain_name(thing)).replace("_", " ") or "record"
    return f"Returns one {noun} of {source or 'the source'}, by an ID such as {item_id:.80}."


def advise(name: str, description: str) -> list[Point]:
    text = description.lower()
    return [
        Point(
            bool(re.fullmatch(r"[a-z0-9_]+_(get|read|find|fetch)_[a-z0-9_]+", name)),
            "The name gives the source, a verb and the thing, as in billing_get_account.",
        ),
        Point(len(text.split()) >= 5, "The description says what it returns."),
        Point(
            bool(re.search(r"\b(use (it|this)|when)\b", text)),
            "It says when to use it, as in “Use it to find overdue accounts.”",
        ),
        Point(
            bool(re.search(r"such as|example|e\.g\.|as in|like ", text)),
            "It gives an example of an ID, as in “such as A-1042”.",
        ),
    ]


def suggested_label(text_fields: Iterable[str]) -> str:
    """The first that seems to say who or what a record is about."""
    telling = re.compile(r"(\w+_)?(name|title)|vendor|supplier|customer|payee|company")
    return next(filter(telling.fullmatch, text_fields), "")
