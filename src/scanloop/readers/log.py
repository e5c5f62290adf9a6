"""The `log` kind: the lines of a text file, plain or gzipped, by number."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

import msgspec
import pydantic
from pydantic import field_validator

from scanloop.errors import Fault
from scanloop.files.cuts import FEW, MANY, RECENT, cut_short, half_a_break, looks_unfinished
from scanloop.files.doubts import NullWords, Readings
from scanloop.files.opening import END_MARK, Encoding, File, Source
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.readers.base import Record, Sample, check_locations
from scanloop.readers.snapshots import PAGE, About, FileConfig, FileReader, Parts
from scanloop.records.fields import Field
from scanloop.records.inference import about_null_values, propose_fields
from scanloop.records.warnings import ScanWarning
from scanloop.rules.patterns import Pattern, group_names, groups_of

SAMPLE_LINES = 1_000
_LONG_LINE = 20_000
_NO_LINE = Fault("not_found", "The log has no line with this number. Lines are numbered from 1.")
_TOO_LONG = Fault("too_large", "The line is longer than the limit of 5 MB.")


class LogConfig(FileConfig):
    pattern: Pattern | None = pydantic.Field(
        None,
        title="Pattern",
        description=(
            "An RE2 pattern to search for in each line. Each named group can become a field."
        ),
        examples=[r"status=(?P<status>\d+)"],
    )
    encoding: Encoding | None = pydantic.Field(
        None,
        title="Encoding",
        description="UTF-8, UTF-16 and Windows-1252 are detected.",
        json_schema_extra={"part": "more"},
    )

    @field_validator("pattern")
    @classmethod
    def _line_is_taken(cls, pattern: str | None) -> str | None:
        if "line" in group_names(pattern):
            raise ValueError("line is the whole line. Give the group another name.")
        return pattern

    def check_fields(self, fields: Sequence[Field]) -> None:
        check_locations(fields, ["line", *group_names(self.pattern)])

    def suggested_name(self) -> tuple[str, str]:
        return super().suggested_name()[0], "line"

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        line = record if type(record) is str else response
        if line is None:
            return super().example(record, None, fields)
        return {"line": line, **groups_of(self.pattern)(line)}


def _lines(text: IO[str], end: str) -> Iterator[str | None]:
    """None for one that is too long."""
    read = partial(text.readline, MAX_RECORD_BYTES + len("\r\n"))
    while line := read().removesuffix(END_MARK):
        if len(line) <= MAX_RECORD_BYTES or (
            line.endswith(end) and len(line.rstrip("\r\n")) <= MAX_RECORD_BYTES
        ):
            yield line.rstrip("\r\n")
            continue
        while line and not line.endswith(end):
            line = read()
        yield None


def _breaks_off(last: str, earlier: Sequence[str], pattern: str | None) -> bool:
    """Whether a last line with no line break stops short of what every line above it has."""
    if last.endswith("\ufffd"):  # Half of a letter.
        return True
    if len(earlier) < FEW or not last.strip():
        return False
    groups = groups_of(pattern)
    in_last = groups(last)
    in_earlier = list(map(groups, earlier))
    for name in group_names(pattern):
        parts = [found[name] for found in in_earlier if name in found]
        if name not in in_last:
            if len(parts) == len(earlier):
                return True
            continue
        part = in_last[name]
        if part and last.endswith(part) and looks_unfinished(part, parts):
            return True
    words = [line.split() for line in earlier]
    if len(earlier) >= MANY and len(last.split()) < min(map(len, words)):
        return True
    return looks_unfinished(last.split()[-1], [line[-1] for line in words])


def _ending(
    file: File,
    number: int,
    recent: Sequence[str],
    pattern: str | None,
) -> list[ScanWarning]:
    """`recent` are the last lines, down to the line `number` that ends the file."""
    if file.half_ended:
        return [half_a_break(f"Line {number:,}")]
    if file.unended and recent:
        *earlier, last = recent
        if _breaks_off(last, [line for line in earlier if line.strip()], pattern):
            return [cut_short(f"Line {number:,}", "stops short of what the lines above it have")]
    return []


class _Groups:
    """Watches what the pattern's groups hold, as the columns of a table are watched."""

    def __init__(self, pattern: str | None, fields: Sequence[Field]) -> None:
        read = {field.location for field in fields}
        self._names = list(group_names(pattern)) if read - {"line"} else []
        self._readings = Readings(self._names, fields, noun="group")
        self._null_words = NullWords(self._names, fields, "Line")

    def look(self, records: dict[int, dict[str, Any]]) -> None:
        if self._names:
            rows = [list(map(record.get, self._names)) for record in records.values()]
            self._readings.learn(rows)
            self._null_words.look(list(records), rows)

    @property
    def warnings(self) -> list[ScanWarning]:
        return [*self._null_words.warnings, *self._readings.warnings(columns_settle=False)]


class LogReader(FileReader[LogConfig]):
    title = "Log file"
    blurb = (
        "A text file, plain or gzipped, with a record on each line. The ID is the line's number."
    )
    config_model = LogConfig

    def parse(
        self, source: Source, about: About, wanted: Collection[str] | None
    ) -> Iterator[Parts]:
        file = File(source.stream, self.config.encoding)
        about.notes = file.notes
        keys = {field.location for field in self.access.fields}
        groups = groups_of(
            self.config.pattern if self.access.keep_reply or keys - {"line"} else None
        )
        last = None
        if wanted is not None:
            last = max((int(one) for one in wanted if one.isdecimal() and len(one) < 12), default=0)
        page: Parts = []
        watch = _Groups(self.config.pattern, self.access.fields)
        found: dict[int, dict[str, Any]] = {}
        recent: deque[str] = deque(maxlen=RECENT + 1)
        number = 0
        # A few stray bytes are common in a log, and must not hide the rest of their line.
        with file.text(newline=file.line_end, errors="replace") as text:
            for number, line in enumerate(islice(_lines(text, file.line_end), last), 1):
                recent.append((line or "")[:_LONG_LINE])
                if wanted is None or str(number) in wanted:
                    record = None if line is None else {"line": line, **groups(line)}
                    if record:
                        found[number] = record
                    if record and not self.access.keep_reply:
                        record = {key: record[key] for key in keys if key in record}
                    page.append((str(number), msgspec.json.encode(record)))
                if number % PAGE == 0 or len(line or "") > _LONG_LINE:
                    watch.look(found)
                    yield page
                    page = []
                    found = {}
            watch.look(found)
            about.warnings = watch.warnings
            if not text.read(1):  # A cut below the wanted lines changes none of them.
                about.warnings += _ending(file, number, list(recent), self.config.pattern)
        yield page

    def records(self, about: About, rows: list[bytes]) -> list[Record | Fault]:
        found = [msgspec.json.decode(row) for row in rows]
        if self.access.keep_reply and found[0] and found[0][0]:
            self.last_reply = found[0][0]["line"]
        # Dense because it runs for every line of a log.
        return [
            _NO_LINE if not one else _TOO_LONG if one[0] is None else Record(one[0], about.version)
            for one in found
        ]

    async def sample(self, item_id: str | None) -> Sample:
        """With the first lines, which show the groups that do not always take part."""
        ids = [item_id or "1", *map(str, range(1, SAMPLE_LINES))]
        await self.prepare(set(ids))
        first, *others = await self.read(ids)
        if isinstance(first, Fault):
            raise first
        records = [one.data for one in (first, *others) if isinstance(one, Record)]
        unseen = {
            name: None
            for name in group_names(self.config.pattern)
            if not any(name in one for one in records)
        }
        warnings = [warning.message for warning in self.scan_warnings]
        warnings += about_null_values(propose_fields(records, flat=True, zone="UTC"))
        records += [records[0] | unseen] if unseen else []
        return Sample(ids[0], records, flat=True, warnings=warnings)
