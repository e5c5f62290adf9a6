"""Reading the XML in a workbook with bounded memory. A few kilobytes can expand to gigabytes."""

from collections.abc import Collection, Iterator
from typing import IO, Any
from xml.etree.ElementTree import Element, XMLPullParser
from zipfile import ZipFile

from scanloop.errors import Fault
from scanloop.files.stored_sheets import row_too_large
from scanloop.limits import MAX_NESTING, MAX_RECORD_BYTES

_BLOCK = 2**14
# For one row or one shared text: a whole record, with room for its markup.
_MAX_PIECE_BYTES = 3 * MAX_RECORD_BYTES
_MAX_PIECE_ELEMENTS = 250_000
# For a part that is held whole, such as the styles.
_MAX_WHOLE_BYTES = 32 * 2**20
_MAX_WHOLE_ELEMENTS = 1_000_000
_ENTITY = b"<!ENTITY"


def pieces(
    content: IO[bytes], tags: Collection[str], opening: str | None = None
) -> Iterator[Element]:
    """Each whole element with one of these tags, and each `opening` as it opens.

    What has been given is dropped, and so is all else.
    """
    parser: Any = XMLPullParser(("start", "end"))
    path: list[Element] = []  # What is open, outside any piece.
    piece = None
    elements = 0
    held = 0  # Bytes since something was last dropped.
    for block in _blocks(content):
        held += len(block)
        if held > _MAX_PIECE_BYTES or elements > _MAX_PIECE_ELEMENTS:
            raise row_too_large()
        parser.feed(block)
        if not block:
            parser.close()
        for event, element in parser.read_events():
            if piece is not None:
                if element is not piece:
                    elements += event == "start"
                    continue
                yield piece
                piece = None
            elif event == "end":
                path.pop()
            elif element.tag in tags:
                piece = element
                continue
            else:
                if len(path) > MAX_NESTING:
                    raise ValueError
                if element.tag == opening:
                    yield element
                element.attrib.clear()
                path.append(element)
                continue
            if path:
                path[-1].remove(element)
                path[-1].text = None
            elements = 0
            held = 0


def _blocks(content: IO[bytes]) -> Iterator[bytes]:
    """The last is empty."""
    size = _BLOCK
    end = b""
    while True:
        block = content.read(size)
        _refuse_entities(end + block)
        yield block
        if not block:
            return
        end = block[-2 * len(_ENTITY) :]
        # The parser may read an unfinished tag again from its start, for each block.
        size = _BLOCK if b"<" in block else min(2 * size, 2**20)


def _refuse_entities(text: bytes) -> None:
    """No spreadsheet declares any, and they multiply a text. In UTF-16, zeros stand between."""
    if _ENTITY in text.replace(b"\0", b""):
        raise ValueError


class Archive(ZipFile):
    """It bounds the parts that are read whole."""

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        with self.open(name) as part:
            content = part.read(_MAX_WHOLE_BYTES + 1)
        if len(content) > _MAX_WHOLE_BYTES or content.count(b"<") > _MAX_WHOLE_ELEMENTS:
            raise Fault(
                "too_large",
                f"The workbook's styles or names are past the limit of {_MAX_WHOLE_BYTES >> 20} MB "
                f"or {_MAX_WHOLE_ELEMENTS:,} tags. Save it as CSV.",
            )
        _refuse_entities(content)
        return content
