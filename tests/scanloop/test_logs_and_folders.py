import bz2
import gzip
import json
import lzma
import os

import pytest

from scanloop.errors import Refusal
from scanloop.net.guard import Guard
from tests.support.files import EVERY, saved, tool_of
from tests.support.scanning import outcomes, scan

LOG = "ok len=404\r\nGET status=404 café\r\n\r\n10%\r99% status=200"
STATUS = {"name": "status", "type": "number", "optional": True}
SIZE = [{"name": "size", "type": "number"}]


def log(
    tmp_path,
    content,
    fields=(STATUS, {"name": "line", "type": "text"}),
    pattern=r"status=(?P<status>\d+)",
):
    return tool_of("log", list(fields), path=saved(tmp_path, content), pattern=pattern)


@pytest.mark.parametrize(
    "content",
    [LOG.encode(), gzip.compress(LOG.encode()), LOG.encode("utf-16"), LOG.encode("cp1252")],
    ids=range(4),
)
def test_lines_are_numbered_as_grep_does(content, tmp_path):
    done = scan(
        log(tmp_path, content), EVERY, "coalesce(status, 0) = 404 and line ends with 'café'"
    )
    assert list(outcomes(done).values()) == ["not_matched", "matched", "not_matched", "not_matched"]


def test_a_file_with_no_line_feed_is_cut_at_its_returns(tmp_path):
    assert outcomes(scan(log(tmp_path, "status=200\rstatus=404\r"), EVERY, "status = 404")) == {
        "1": "not_matched",
        "2": "matched",
    }


def test_a_stray_byte_changes_no_other_line_and_a_file_that_is_not_text_fails(tmp_path):
    for content in (
        b"\xe9\n" + LOG.encode() + b"\xc3",
        bytes(5000) + b"\n" + LOG.encode(),
        ("\n" + LOG).encode("utf-16")[:-1],
    ):
        assert outcomes(scan(log(tmp_path, content), ["3"], "line ends with 'café'")) == {
            "3": "matched"
        }
    for pack in (bz2.compress, lzma.compress):
        packed = pack("".join(f"status={number}\n" for number in range(200)).encode())
        assert outcomes(scan(log(tmp_path, packed), 1, "line contains '404'")) == {"1": "malformed"}


def test_odd_lines_and_numbers(tmp_path):
    content = b"x" * 6_000_000 + b"\n\x81\x00 status=404\n"
    done = scan(log(tmp_path, content), ["1", "2", "3", "02", "0"], "status = 404")
    assert outcomes(done) == {"1": "too_large", "2": "matched"} | dict.fromkeys(
        ["3", "02", "0"], "not_found"
    )


def test_a_field_that_no_record_could_have_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"no status\. Did you mean statsu"):
        scan(log(tmp_path, LOG, pattern=r"(?P<statsu>\d+)"), 1, "status is null")
    with pytest.raises(Refusal, match="not an RE2 pattern"):
        scan(log(tmp_path, LOG, pattern=r"(?<=a)b"), 1, "status is null")
    with pytest.raises(Refusal, match="no bytes"):
        scan(
            tool_of("directory", [STATUS | {"path": "bytes"}], root=str(tmp_path)),
            1,
            "status is null",
        )


def test_an_example_can_be_a_line(tmp_path):
    with pytest.raises(Refusal, match="expects not_matched"):
        scan(
            log(tmp_path, LOG),
            1,
            "status = 404",
            examples=[{"name": "x", "response": "status=404", "expect": "not_matched"}],
        )


@pytest.fixture
def root(tmp_path):
    for name, content in {
        "b.json": '{"n": 1.10}',
        "a/deep/c.json": "[",
        "a.txt": "12345",
        ".hidden": "",
    }.items():
        saved(tmp_path / "root", content, name)
    saved(tmp_path, '{"n": 777}', "root-too/private.json")
    return tmp_path / "root"


@pytest.mark.parametrize(
    ("glob", "listed"),
    [
        ("**/*", [".hidden", "a.txt", "a/deep/c.json", "b.json"]),
        ("*.json", ["b.json"]),
        ("**/*.json", ["a/deep/c.json", "b.json"]),
        ("a/**", ["a/deep/c.json"]),
    ],
)
def test_a_folder_is_listed_by_path_and_the_glob_bounds_reads(glob, listed, root):
    tool = tool_of("directory", SIZE, root=str(root), glob=glob)
    assert list(outcomes(scan(tool, EVERY, "size > 4"))) == listed
    assert outcomes(scan(tool, ["a.txt"], "size > 4")) == {
        "a.txt": "matched" if "a.txt" in listed else "bad_id"
    }


def test_a_files_record(root):
    os.utime(root / "b.json", (0, 86_400))
    types = {"name": "text", "extension": "text", "size": "number", "modified": "datetime"}
    fields = [
        *({"name": name, "type": kind} for name, kind in types.items()),
        {"name": "n", "type": "number", "path": "json.n"},
    ]
    done = scan(
        tool_of("directory", fields, root=str(root)),
        ["b.json", "a/deep/c.json", "none", "a"],
        "n > 1",
        fields=[*types, "n"],
    )
    assert list(outcomes(done).values()) == ["matched", "malformed", "not_found", "malformed"]
    assert list(json.loads(done.items[0].values).values()) == [
        "b.json",
        "json",
        "11",
        "1970-01-02T00:00:00Z",
        "1.10",
    ]


def test_nothing_outside_the_root_is_read(root):
    private = root.parent / "root-too" / "private.json"
    for name, target in {
        "file": private,
        "folder": private.parent,
        "inner": root / "b.json",
        "loop": root,
    }.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    tool = tool_of("directory", [{"name": "n", "type": "number", "path": "json.n"}], root=str(root))
    escapes = [
        "file",
        "folder/private.json",
        "../root-too/private.json",
        str(private),
        "a/../b.json",
        "folder/none",
    ]
    done = scan(tool, [*escapes, "inner", "pipe"], "n > 0")
    assert outcomes(done) == dict.fromkeys(escapes, "bad_id") | {
        "inner": "matched",
        "pipe": "malformed",
    }
    listed = outcomes(scan(tool, EVERY, "n > 0"))
    assert (listed["file"], listed["folder"], len(listed)) == ("bad_id", "bad_id", 7)


def test_a_missing_or_forbidden_root_is_not_a_missing_file(root):
    tool = tool_of("directory", SIZE, root=str(root / "gone"))
    assert outcomes(scan(tool, ["a"], "size > 0", not_found="no_match")) == {"a": "unreachable"}
    (root / "link").symlink_to(root.parent / "root-too")
    for tool in (
        tool_of("directory", SIZE, root=str(root / "link")),
        log(root / "link", LOG, SIZE, "(?P<size>1)"),
    ):
        assert outcomes(scan(tool, 1, "size > 0", guard=Guard(file_roots=(root,)))) == {
            "1": "denied"
        }


def test_a_glob_hides_no_link_out_and_json_that_is_no_record_fails(root):
    (root / "2026").symlink_to(root.parent / "root-too")
    saved(root, "null", "null.json")
    tool = tool_of("directory", [STATUS | {"path": "json.n"}], root=str(root), glob="**/*.json")
    found = outcomes(scan(tool, EVERY, "status is not null"))
    assert (found["2026"], found["null.json"], found["b.json"]) == (
        "bad_id",
        "malformed",
        "matched",
    )
