import json
from unicodedata import normalize

import pytest

from scanledger.erasure.terms import Terms
from scanloop.records.values import quote

NAME = "Zoë O'Quill"


@pytest.mark.parametrize(
    "text",
    [
        f"It is {NAME}.",
        NAME.upper(),
        normalize("NFD", NAME),
        NAME.replace(" ", "\u00a0 "),
        quote(NAME),
        json.dumps(f"to\n{NAME}"),
        json.dumps(json.dumps(NAME.upper())),
        "/people?q=%22Zo%C3%AB%20O%27Quill",
        f"file_{NAME}_2026.csv",
    ],
)
def test_a_name_is_found_however_it_is_stored(text):
    assert Terms([NAME]).are_in(text)


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("Quill", "Quillon"),
        ("Quill", "McQuill"),
        ("ann@example.org", "jo.ann@example.org"),
        ("ann@example.org", "joann@example.org"),
        ("ann@example.org", "ann@example.org.uk"),
        ("a.c", "abc"),
        ("(a|b)+", "a"),
    ],
)
def test_another_word_is_not(term, text):
    assert not Terms([term]).are_in(text)
    assert Terms([term]).are_in(f"Write to {term}.")


def test_no_terms_are_in_nothing():
    assert not Terms([]).are_in("anything")
