import json
from decimal import Decimal

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from scanledger.definitions.files import Files
from scanledger.definitions.yaml_text import as_yaml
from scanledger.definitions.yaml_values import Misread, documents_in
from scanloop.errors import Refusal

TRICKY = st.sampled_from(
    ["no", "On", "007", "1e3", "~", "", " a", "2026-01-01", "<<", "1:30", "a\n"]
)
TEXTS = st.text(max_size=12) | TRICKY
NUMBERS = st.integers() | st.decimals(allow_nan=False, allow_infinity=False, places=2)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


def read(text):
    [node] = documents_in(text.encode())
    return node.value


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("no", "no"),
        ("on", "on"),
        ("true", True),
        ("", None),
        ("12", 12),
        ("0.10", Decimal("0.10")),
        ("12345678901234567890.123456789", Decimal("12345678901234567890.123456789")),
        ("007", "007"),
        ("+441234", "+441234"),
        ("0x1F", "0x1F"),
        ("1_000", "1_000"),
        ("2026-03-02", "2026-03-02"),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ('"\\ud83d\\ude00"', "\U0001f600"),
    ],
)
def test_a_value_keeps_its_meaning(written, value):
    assert repr(read(f"key: {written}")["key"]) == repr(value)


@given(VALUES)
def test_what_is_written_reads_back(value):
    assert read(as_yaml({"key": value})) == {"key": value}


@given(TRICKY)
def test_text_stays_text_for_a_reader_of_yaml_1_1(text):
    assert yaml.safe_load(as_yaml({"key": text})) == {"key": text}


def test_aliases_and_merges():
    text = "a: &usual {x: 1, y: 2}\nb: {<<: *usual, y: 3}\nc: *usual"
    assert read(text) == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (BOMB, 7, "aliases expand past the limit of 10 MB"),
        ("a: &a [*a]", 1, "names no anchor"),
        ("a: 1\na: 2", 2, "comes twice"),
        ("a: !!python/object:os.system x", 1, "Tags such as"),
        ("a:\n  url: {id}: x", 2, "not YAML"),
        ("a:\n\tb: 1", 2, "not YAML"),
        ("[" * 5_000, 1, "nested deeper"),
        ("a: 1\nb: \0", 2, "control character"),
    ],
    ids=lambda one: str(one)[:20],
)
def test_a_fault_names_its_line(text, line, words):
    with pytest.raises(Misread, match=words) as caught:
        read(text)
    assert caught.value.line == line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, ending):
    document = {"pack": {"name": "Prüfung 😀", "goal": "One\ntwo\n", "contracts": ["a/b"]}}
    texts = {
        "a.yaml": "---\n" + as_yaml(document) + "---\n",
        "b.JSON": json.dumps([document], indent="\t"),
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.replace("\n", ending).encode(encoding))
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github" / "nightly.yml").write_text("on: push")
    assert Files([tmp_path, tmp_path / "a.yaml"]).documents == [document, document]


def test_a_mistake_in_json_is_not_read_as_yaml(tmp_path):
    (tmp_path / "a.json").write_text('{"pack":\n{"name": tru}}')
    with pytest.raises(Refusal, match=r"a\.json:2: It is not JSON"):
        Files([tmp_path])


@pytest.mark.parametrize("line", ["%YAML 1.3\n---", 'a: "\\U00110000"', 'a: "\\UFFFFFFFF"'])
def test_what_the_parser_trips_over_has_a_line(line):
    with pytest.raises(Misread) as raised:
        read(f"# A comment\n{line}\n")
    assert raised.value.line == 2


def test_json_keeps_what_yaml_takes_for_a_line_break(tmp_path):
    document = {"name": "a\x85b \u2028 c\x7f"}
    (tmp_path / "a.json").write_text(json.dumps(document, ensure_ascii=False))
    assert Files([tmp_path]).documents == [document]
