"""XLSX.

It is written here because openpyxl and XlsxWriter give their first byte only after the last row.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain

from scanbase.tables.table import Cell, Table, written
from scanbase.tables.zipping import Member, zipped

# Excel's limits, for a sheet and for a cell.
MAX_ROWS = 1_048_576
MAX_CHARACTERS = 32_767
_MAX_SHEET_BYTES = 2**30
_EXACT_DIGITS = 15
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_FIRST_DAY = date(1900, 3, 1)
_CUT = "… [Cut to fit a cell. CSV and JSON Lines have all of it.]"
_SPECIAL = re.compile(r"[&<>\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATED = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
MEDIA_TYPE = f"{_TYPE}.sheet"
_TEXT, _HEADING, _DATE, _TIME = range(1, 5)
_STYLES = (
    f'<styleSheet xmlns="{_MAIN}">'
    '<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>\n'
    '<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss &quot;UTC&quot;"/></numFmts>'
    '<fonts count="2">\n'
    '<font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>\n'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>\n'
    '<borders count="1"><border/></borders>'
    '<cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="5"><xf/>\n'
    '<xf numFmtId="49" applyNumberFormat="1"/>'
    '<xf fontId="1" applyFont="1"/>'
    '<xf numFmtId="164" applyNumberFormat="1"/>\n'
    '<xf numFmtId="165" applyNumberFormat="1"/></cellXfs>\n'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>"
)


def as_workbook(table: Table, about: Mapping[str, str]) -> Iterator[bytes]:
    return zipped(_Workbook().members(table, about))


class _Workbook:
    def __init__(self) -> None:
        self.rows = self.cut = 0

    def members(self, table: Table, about: Mapping[str, str]) -> Iterator[Member]:
        rows = iter(table.whole_rows())
        names = list[str]()
        while True:
            first = next(rows, None)
            if first is None and names:  # Even an empty list gets one sheet.
                break
            names.append(f"List {len(names) + 1}" if names else "List")
            yield (
                f"xl/sheet{len(names)}.xml",
                self._sheet(table.heading, chain([first] if first else [], rows), 24),
            )
        facts = {**table.standing, **table.about, **about}
        if len(names) > 1:
            facts["sheets"] = (
                "The list is too long for one sheet. "
                f"Its {self.rows:,} rows fill {len(names)} sheets."
            )
            names = [f"List {number} of {len(names)}" for number in range(1, len(names) + 1)]
        if self.cut:
            facts["cells cut"] = (
                f"{self.cut:,} passed Excel's limit of {MAX_CHARACTERS:,} characters, and say so."
            )
        yield (
            f"xl/sheet{len(names) + 1}.xml",
            self._sheet(["About this export", ""], facts.items(), 50),
        )
        for name, text in _frame([*names, "About"]).items():
            yield name, [b'<?xml version="1.0" encoding="UTF-8"?>', text.encode()]

    def _sheet(
        self, heading: Sequence[str], rows: Iterable[Sequence[Cell]], width: int
    ) -> Iterator[bytes]:
        """It takes as many of the rows as fit."""
        yield (
            f'<?xml version="1.0" encoding="UTF-8"?><worksheet xmlns="{_MAIN}"><sheetViews>'
            '<sheetView workbookViewId="0">'
            '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
            "</sheetView></sheetViews>"
            f'<cols><col min="1" max="{len(heading)}" width="{width}" customWidth="1"/></cols>'
            f'<sheetData><row r="1">{"".join(self._text(name, _HEADING) for name in heading)}</row>'
        ).encode()
        size = 0
        for number, row in enumerate(rows, 2):
            line = f'<row r="{number}">{"".join(map(self._cell, row))}</row>'.encode()
            yield line
            self.rows += 1
            size += len(line)
            if number == MAX_ROWS or size > _MAX_SHEET_BYTES:
                break
        yield b"</sheetData></worksheet>"

    def _cell(self, cell: Cell) -> str:
        """What Excel could not hold exactly goes as text."""
        match cell:
            case str():
                return self._text(cell)
            case None:
                return "<c/>"
            case bool():
                return f'<c t="b"><v>{cell:d}</v></c>'
            case int() | Decimal():
                digits = written(cell)
                if len(digits) < 300 and len(digits.replace(".", "").strip("-0")) <= _EXACT_DIGITS:
                    return f"<c><v>{digits}</v></c>"
            case datetime():
                # The last moments would round up, past Excel's calendar.
                if _FIRST_DAY < cell.date() < date.max:
                    days = (cell - _DAY_ZERO).total_seconds() / 86_400
                    return f'<c s="{_TIME}"><v>{days}</v></c>'
            case date() if cell >= _FIRST_DAY:
                return f'<c s="{_DATE}"><v>{(cell - _DAY_ZERO.date()).days}</v></c>'
        return self._text(written(cell))

    def _text(self, text: str, style: int = _TEXT) -> str:
        # Excel counts a character as it does in UTF-16.
        if len(text) > MAX_CHARACTERS // 2:
            units = text.encode("utf-16-le")
            if len(units) > 2 * MAX_CHARACTERS:
                kept = units[: 2 * (MAX_CHARACTERS - len(_CUT))]
                text = kept.decode("utf-16-le", "ignore") + _CUT
                self.cut += 1
        escaped = _SPECIAL.sub(_escape, text)
        return f'<c t="inlineStr" s="{style}"><is><t xml:space="preserve">{escaped}</t></is></c>'


def _escape(found: re.Match[str]) -> str:
    return _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_"


def _frame(names: Sequence[str]) -> dict[str, str]:
    """The parts that make a workbook of these sheets."""

    def related(parts: Iterable[tuple[str, str]]) -> str:
        links = "".join(
            f'<Relationship Id="r{number}" Type="{_RELATED}/{kind}" Target="{target}"/>'
            for number, (kind, target) in enumerate(parts, 1)
        )
        namespace = f"{_SCHEMAS}/package/2006/relationships"
        return f'<Relationships xmlns="{namespace}">{links}</Relationships>'

    parts = [
        *(("worksheet", f"sheet{at}.xml") for at in range(1, len(names) + 1)),
        ("styles", "styles.xml"),
    ]
    sheets = "".join(
        f'<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>' for at, name in enumerate(names, 1)
    )
    types = "".join(
        f'<Override PartName="/xl/{target}" ContentType="{_TYPE}.{kind}+xml"/>'
        for kind, target in [("sheet.main", "workbook.xml"), *parts]
    )
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f"{types}</Types>"
        ),
        "_rels/.rels": related([("officeDocument", "xl/workbook.xml")]),
        "xl/workbook.xml": (
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATED}">'
            f"<bookViews><workbookView/></bookViews><sheets>{sheets}</sheets></workbook>"
        ),
        "xl/_rels/workbook.xml.rels": related(parts),
        "xl/styles.xml": _STYLES,
    }
