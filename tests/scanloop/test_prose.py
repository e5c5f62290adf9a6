import pytest

from scanloop.rules.functions import BY_NAME
from scanloop.rules.prose import in_english

LISTS = {"twins": "the other records with the same vendor"}


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("a > 1 and (b = 'it''s' or not c)", "a is more than 1 and (b is “it's” or c is false)"),
        ("due < today - 30 days", "due is before today minus 30 days"),
        ("not (a = 1 and b is null)", "it is not so that (a is 1 and b has no value)"),
        ("a not between 1 and 2", "a is not from 1 to 2 inclusive"),
        ("a not starts with 'x'", "a does not start with “x”"),
        ("(a + b) * 2 >= param.limit", "(a plus b) times 2 is at least 500"),
        ("not any(twins)", "there is none of the other records with the same vendor"),
        (
            "any(twins where abs(days_between(due, this.due)) <= 7) or b",
            "(there is at least one of the other records with the same vendor for which the number "
            "of days between due and this record's due is at most 7) or b is true",
        ),
        (
            "sum(net from lines where net > 0) != input.total",
            "(the total net of its lines for which net is more than 0) is not the listed total",
        ),
        ("all(paid from lines)", "for each of its lines, if there are any, paid is true"),
        (
            "count(distinct sku from lines) in (1, 2)",
            "(the number of different sku values among its lines) is one of 1, 2",
        ),
        (
            "if(a, 1, coalesce(b, 0)) = 1",
            "(if a is true, then 1, or else (b, or if that has no value, 0)) is 1",
        ),
    ],
)
def test_a_rule_in_english(rule, words):
    assert in_english(rule, LISTS, {"limit": "500"}, frozenset({"due"})) == words


@pytest.mark.parametrize("name", BY_NAME)
def test_every_function_has_words_of_its_own(name):
    spoken = [in_english(f"{name}({', '.join('a' * count)}) = 1") for count in (1, 2, 3)]
    assert not all(words.startswith(f"{name} of ") for words in spoken)
