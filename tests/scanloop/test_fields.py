from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanloop.errors import Refusal
from scanloop.fields import Field
from scanloop.records import Extractor
from scanloop.secrets import Secrets
from scanloop.values import hash_values, restore, stored, stored_with_hash

NOON = datetime(2024, 1, 31, 12, tzinfo=UTC)


def read(kind, raw, **keys):
    values, fault = Extractor([Field(name="x", type=kind, **keys)]).extract({} if raw is ... else {"x": raw})
    return fault or values["x"]


@pytest.mark.parametrize(
    ("kind", "raw", "keys", "value"),
    [
        ("number", "1,234.50", {}, Decimal("1234.50")),
        ("number", "1.234,50", {}, Decimal("1234.50")),
        ("number", "12,5", {}, Decimal("12.5")),
        ("number", "12.500", {}, Decimal("12.5")),
        ("number", "12.500", {"decimal_mark": ","}, 12500),
        ("number", "1,234", {"decimal_mark": "."}, 1234),
        ("number", 0.1, {}, Decimal("0.1")),
        ("number", " ", {"nullable": True}, None),
        ("number", ..., {"optional": True}, None),
        ("text", 7, {}, "7"),
        ("text", "", {}, ""),
        ("boolean", "YES", {}, True),
        ("boolean", 0, {}, False),
        ("date", "31/01/2024", {}, NOON.date()),
        ("date", "31.01.2024", {}, NOON.date()),
        ("date", "31 Jan 2024", {}, NOON.date()),
        ("date", "2024-01-31T23:30:00-05:00", {}, NOON.date()),
        ("date", "03/04/2024", {"format": "%d/%m/%Y"}, date(2024, 4, 3)),
        ("datetime", "2024-01-31 13:00", {"timezone": "Europe/Paris"}, NOON),
        ("datetime", 1706702400000, {"format": "epoch_ms"}, NOON),
    ],
)
def test_a_spelling_with_one_reading_is_read(kind, raw, keys, value):
    assert read(kind, raw, **keys) == value


@pytest.mark.parametrize(
    ("kind", "raw", "keys", "code", "words"),
    [
        ("number", "1,234", {}, "wrong_type", "decimal_mark"),
        ("number", "NaN", {}, "wrong_type", "not a number"),
        ("number", True, {}, "wrong_type", "not a number"),
        ("number", "1e999999999", {}, "wrong_type", "exponent"),
        ("number", None, {}, "missing_field", "nullable"),
        ("number", ..., {"nullable": True}, "missing_field", "optional"),
        ("text", {"private": "hidden"}, {}, "wrong_type", "x is an object"),
        ("boolean", "maybe", {}, "wrong_type", "true or false"),
        ("date", "03/04/2024", {}, "wrong_type", "format"),
        ("date", "2024-02-30", {}, "wrong_type", "not a date"),
        ("datetime", "2024-01-31T09:00", {}, "wrong_type", "timezone"),
        ("datetime", "2024-10-27 02:30", {"timezone": "Europe/Paris"}, "wrong_type", "clock change"),
        ("list", [{"y": 1}, {"y": "z"}], {"fields": [Field(name="y", type="number")]}, "wrong_type", "x[1].y"),
    ],
)
def test_anything_else_fails_and_names_what_would_settle_it(kind, raw, keys, code, words):
    fault = read(kind, raw, **keys)
    assert fault.code == code
    assert words in fault.reason


def test_paths():
    paths = {"a": "issue.state", "b": "items.1", "c": "nothing.below"}
    fields = [Field(name=name, type="text", path=path, nullable=True) for name, path in paths.items()]
    fields.append(Field(name="tags", type="list", fields=[Field(name="tag", type="text", path=".")]))
    record = {"issue": {"state": "open"}, "items": ["x", "y"], "nothing": None, "tags": ["t"]}
    assert Extractor(fields).extract(record) == ({"a": "open", "b": "y", "c": None, "tags": [{"tag": "t"}]}, None)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({"name": "Due Date", "type": "date"}, "lower-case"),
        ({"name": "x", "type": "date", "format": "%d/%m"}, "with a year"),
        ({"name": "x", "type": "text", "decimal_mark": ","}, "only for number"),
        ({"name": "x", "type": "text", "nulable": True}, "Did you mean nullable"),
    ],
)
def test_a_wrong_field_is_refused(field, words):
    with pytest.raises(Refusal, match=words):
        Field.parse(field)


@given(st.decimals(allow_nan=False, allow_infinity=False, places=6), st.text(), st.datetimes(timezones=st.just(UTC)))
def test_stored_values_come_back_equal_and_hash_alike(number, text, moment):
    fields = [Field(name=kind, type=kind) for kind in ("number", "text", "datetime")]
    values = {"number": number, "text": text, "datetime": moment}
    assert restore(stored(values), fields) == values
    assert hash_values(values | {"number": Decimal(f"{number:f}000")}) == hash_values(values)
    assert hash_values(values | {"text": text + " "}) != hash_values(values)


NUMBERS = st.builds(
    lambda digits, power: Decimal(f"{digits}E{power}"),
    st.from_regex(r"-?[015]{1,4}", fullmatch=True),
    st.integers(-12, 3),
)


@given(NUMBERS, NUMBERS, st.text('E+-0"a', max_size=4))
def test_the_quick_way_to_write_values_gives_the_same(outer, inner, text):
    values = {"z": outer, "text": text, "rows": [{"b": inner, "a": None}]}
    assert stored_with_hash(values) == (stored(values), hash_values(values))


@given(st.text(min_size=1).filter(str.strip), st.text(), st.text())
def test_a_secret_is_seen_through_the_escapes_of_stored_values(secret, before, after):
    assert Secrets({"key": secret}).may_be_in(stored({"rows": [{"text": before + secret + after}]}))
