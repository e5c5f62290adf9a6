"""Opening a file: decompressed, within the stated limits, and as text."""

import codecs
import errno
import gzip
import io
import json
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import AfterValidator

from scanloop.errors import Fault
from scanloop.limits import MAX_FILE_BYTES, MAX_FILE_LINES
from scanloop.records.times import instant

END_MARK = "\x1a"  # DOS programs end a file with it.
_BLOCK = 1024 * 1024
_LINE_BREAK = re.compile(rb"\r\0?\n|[\r\n]").search
# Windows-1252 gives some such pairs by chance: a letter before a closing mark, as in „Gruß“.
_UTF8_LETTER = re.compile(
    rb"[\xc2\xc3][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}"
    rb"|[\xc4-\xdf][^\0-\x7f\xc0-\xff\x85\x91-\x97\x99\x9b\xa0\xab\xae\xb4\xbb]"
).search
ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"
PARQUET = b"PAR1"
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_CLUTTER = re.compile(r"/$|^__MACOSX/|(^|/)(\.DS_Store|Thumbs\.db)$")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1e\ufffd]").findall


def _known_encoding(name: str) -> str:
    try:
        known = codecs.lookup(name).name
        if "escape" in known or known in ("utf-7", "idna", "punycode"):
            raise LookupError
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(
            "There is no such encoding. Use a name such as utf-8, cp1250 or shift_jis."
        ) from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Source(NamedTuple):
    stream: IO[bytes]
    version: str  # When it was last changed, or an upload's hash.
    changed_at: datetime | None = None
    name: str = ""


def modified_at(status: os.stat_result) -> datetime:
    return datetime.fromtimestamp(status.st_mtime, UTC)


def is_lack_of_room(error: BaseException) -> bool:
    """For a temporary file. It says nothing of the file that is being read."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def unopened(what: str, error: OSError) -> Fault:
    """Never `not_found`: that a source is missing says nothing about its records."""
    code = "denied" if isinstance(error, PermissionError) else "unreachable"
    reason = f"{what} cannot be read: {error.strerror}. Check its path and permissions."
    return Fault(code, reason)  # type: ignore[arg-type]


@contextmanager
def from_path(path: Path) -> Iterator[Source]:
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as stream:
            status = os.fstat(stream.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise Fault("unreachable", f"{path.name} is not a plain file. Check the path.")
            changed_at = modified_at(status)
            yield Source(stream, instant(changed_at), changed_at, path.name)
    except OSError as error:
        if is_lack_of_room(error):
            raise
        raise unopened(f"The file {path.name}", error) from None


def check_size(size: int, lines: int = 0) -> None:
    if size > MAX_FILE_BYTES:
        raise Fault(
            "too_large",
            f"The file is past the limit of {MAX_FILE_BYTES >> 30} GB, decompressed. Split it.",
        )
    if lines > MAX_FILE_LINES:
        raise Fault(
            "too_large", f"The file is past the limit of {MAX_FILE_LINES:,} lines. Split it."
        )


def _only_member(stream: IO[bytes]) -> IO[bytes] | None:
    """The one file in a zip. None if the zip is a workbook."""
    try:
        archive = ZipFile(stream)
    except (BadZipFile, NotImplementedError, ValueError, OSError):
        return None  # Most zips are workbooks, whose reader will say that it is damaged.
    names = archive.namelist()
    if not _WORKBOOK_PARTS.isdisjoint(names) or any(name.startswith("xl/") for name in names):
        return None
    members = [one for one in archive.infolist() if not _CLUTTER.search(one.filename)]
    if len(members) != 1:
        raise Fault("malformed", f"The zip holds {len(members):,} files, and not one. Unpack it.")
    [member] = members
    if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Fault("malformed", "The zip has a password, or an unusual compression. Unpack it.")
    check_size(member.file_size)
    return archive.open(member)


class File:
    """Raises Fault if it is past a limit, which is known before any of it is parsed."""

    def __init__(self, stream: IO[bytes], encoding: str | None = None) -> None:
        check_size(stream.seek(0, os.SEEK_END))
        self._stream: Any = stream
        self._stated = encoding
        if self.starts_with(b"\x1f\x8b"):
            self._stream = gzip.GzipFile(fileobj=self.binary())
        try:
            if self.starts_with(ZIP):
                self._stream = _only_member(self.binary()) or self._stream
            self._is_utf8 = self._survey()
        except (EOFError, gzip.BadGzipFile, zlib.error, BadZipFile, NotImplementedError):
            raise Fault(
                "malformed", "The compressed file is damaged or cut short. Save it again."
            ) from None

    def binary(self) -> IO[bytes]:
        self._stream.seek(0)
        return self._stream  # type: ignore[no-any-return]

    def read_so_far(self) -> int:
        return int(self._stream.tell())

    def starts_with(self, signature: bytes) -> bool:
        return self.binary().read(len(signature)) == signature

    @property
    def is_binary(self) -> bool:
        return any(map(self.starts_with, (ZIP, OLE, PARQUET)))

    def _survey(self) -> bool:
        """Gives whether it could be UTF-8.

        One letter that is valid there outweighs any number of stray bytes.
        """
        stream = self.binary()
        size = 0
        feeds = 0
        returns = 0
        is_ascii = True
        has_letter = False
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        has_stray = False
        first_break = None
        end = b""
        while block := stream.read(_BLOCK):
            is_ascii = is_ascii and block.isascii()
            has_letter = has_letter or not (is_ascii or _UTF8_LETTER(block) is None)
            has_stray = has_stray or (
                not (is_ascii or has_letter) and "\ufffd" in decoder.decode(block)
            )
            size += len(block)
            feeds += block.count(b"\n")
            returns += block.count(b"\r")
            check_size(size, max(feeds, returns))
            first_break = first_break or _LINE_BREAK(block)
            end = (end + block[-8:])[-8:]
        end = end.replace(b"\0", b"").removesuffix(END_MARK.encode())  # UTF-16 adds the zeros.
        self.unended = size > 0 and not end.endswith((b"\n", b"\r"))
        breaks_are_pairs = first_break is not None and len(first_break[0]) > 1
        self.half_ended = breaks_are_pairs and end.endswith(b"\r")
        check_size(size, max(feeds, returns) + self.unended)  # A last line counts, ended or not.
        self.line_end = "\n" if feeds else "\r"
        return has_letter or not (has_stray or decoder.getstate()[0])

    @cached_property
    def encoding(self) -> str:
        """A statistical detector misreads most short files of Western European text."""
        start = self.binary().read(4)
        found = json.detect_encoding(start if any(start) else b"")
        return self._stated or ("cp1252" if found == "utf-8" and not self._is_utf8 else found)

    @property
    def notes(self) -> list[str]:
        if self._stated or self.encoding != "cp1252":
            return []
        return [
            "The file is not UTF-8, so it was read as Windows-1252. "
            "If letters look wrong, set its encoding."
        ]

    @contextmanager
    def text(self, newline: str = "", errors: str = "strict") -> Iterator[IO[str]]:
        """From its start, without any byte-order mark."""
        encoding = self.encoding
        text = io.TextIOWrapper(self.binary(), encoding, errors, newline)
        try:
            # A log that was cut while open begins with many.
            start = re.sub(r"\0{8,}", "", text.read(4096))
            if len(_NOT_TEXT(start)) > 3 + len(start) / 25:
                raise UnicodeError
            text.seek(0)
            text.read(start.startswith("\ufeff"))
            yield text
        except UnicodeError:
            name = encoding.upper().removesuffix("-SIG")
            reason = (
                f"The file is not {name} text. Unpack it, save it as UTF-8, or set its encoding."
            )
            raise Fault("malformed", reason) from None
        finally:
            if not self._stream.closed:
                text.detach()
