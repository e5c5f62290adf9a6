"""Telling whether a text holds one of some values, in any of the ways in which it is stored."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from unicodedata import normalize
from urllib.parse import quote, quote_plus

from django.db.models import Q, TextField
from django.db.models.functions import Cast, Collate
from django.db.models.lookups import IRegex

# In stored JSON or in an address, an escape may come just before a word.
_WORD = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9a-f]{{2}}))(?:{})(?![^\W_])"
# Or ann@example.org would be found in jo.ann@example.org, and in ann@example.org.uk.
_MAIL_ADDRESS = r"(?<!\w[.+-])(?<!_)" + _WORD + r"(?![.-]\w)"

_SPACE = r"(?:\s|\u00a0|\\+(?:[nrt]|u00a0))+"

quotes_a_value = re.compile(r"(?<!\w)'.+'(?!\w)").search


def _spellings(term: str) -> Iterator[str]:
    cases = {term} if term.isascii() else {term, term.lower(), term.upper(), term.title()}
    for text in {normalize(form, one) for one in cases for form in ("NFC", "NFD")}:
        yield from (quote(text, safe=""), quote_plus(text))
        for written in {text, text.replace("'", "''")}:  # As evidence quotes it.
            yield written
            for only_ascii in (True, False):
                once = json.dumps(written, ensure_ascii=only_ascii)[1:-1]
                yield from (once, json.dumps(once)[1:-1])


def literally(texts: Iterable[str]) -> str:
    """A pattern for any of them, that both Python and PostgreSQL read."""
    escaped = (re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text) for text in sorted(set(texts)))
    return "|".join(re.sub(" +", lambda _: _SPACE, text) for text in escaped)


def matching(pattern: str, *columns: str) -> Q:
    if not pattern:
        return Q(pk__in=[])
    texts = [Collate(Cast(name, TextField()), "default") for name in columns]
    return reduce(or_, (Q(IRegex(text, pattern)) for text in texts))


class Terms:
    """Each is found only as a whole word, in any letter case."""

    def __init__(self, terms: Iterable[str]) -> None:
        self.terms = list(dict.fromkeys(terms))
        patterns = {term: literally(_spellings(term)) for term in self.terms}
        self._anywhere = "|".join(patterns.values())
        whole = (
            (_MAIL_ADDRESS if "@" in term else _WORD).format(pattern)
            for term, pattern in patterns.items()
        )
        self._rough = re.compile(self._anywhere, re.IGNORECASE).search
        self._exact = re.compile("|".join(whole), re.IGNORECASE).search

    def __bool__(self) -> bool:
        return bool(self.terms)

    def are_in(self, *texts: str | None) -> bool:
        return bool(self) and any(
            text and self._rough(text) and self._exact(text) for text in texts
        )

    def are_anywhere_in(self, text: str) -> bool:
        """Even as a part of a word."""
        return bool(self and self._rough(text))

    def may_be_in(self, *columns: str) -> Q:
        """For the database to narrow the rows by. It also finds a part of a word."""
        return matching(self._anywhere, *columns)
