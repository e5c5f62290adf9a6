"""The `log` kind: the lines of a text file, plain or gzipped, by number."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from typing import IO, Annotated, Any

import msgspec
import pydantic
from pydantic import field_validator

from scanloop.errors import Fault
from scanloop.files.cuts import RECENT
from scanloop.files.doubts import NullWords, Readings
from scanloop.files.log_lines import entries_of, lines_in
from scanloop.files.opening import Encoding, File, Source
from scanloop.files.years import Years
from scanloop.readers.base import Record, Sample, check_locations
from scanloop.readers.files import FileConfig, FileReader
from scanloop.readers.log_endings import ending_of
from scanloop.readers.snapshots import PAGE, About, Parts
from scanloop.records.cells import TwoWayCell
from scanloop.records.documents import WHOLE
from scanloop.records.fields import Field
from scanloop.records.inference import about_null_values, propose_fields
from scanloop.records.warnings import ScanWarning
from scanloop.rules.patterns import Pattern, compiled, group_names, groups_of

SAMPLE_LINES = 1_000
SAMPLE_REACH = 100_000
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
    entry_start: Pattern | None = pydantic.Field(
        None,
        title="Pattern that starts an entry",
        description="For entries of several lines. A line without it belongs to the entry above.",
        examples=[r"^\d{4}-\d\d-\d\d"],
        json_schema_extra={"part": "more"},
    )
    first_year: Annotated[int, pydantic.Field(ge=1970, le=9000, strict=True), WHOLE] | None = (
        pydantic.Field(
            None,
            title="Year of the first line",
            description="For times with no year. Default: by when the file was last changed.",
            json_schema_extra={"part": "more"},
        )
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

    @property
    def ids_are_positions(self) -> bool:
        return True

    def check_fields(self, fields: Sequence[Field]) -> None:
        check_locations(fields, ["line", *group_names(self.pattern)])

    def suggested_name(self) -> tuple[str, str]:
        return super().suggested_name()[0], "line"

    def example(self, record: Any, response: str | None, fields: Sequence[Field]) -> Any:
        line = record if type(record) is str else response
        if line is None:
            return super().example(record, None, fields)
        years = Years(self.first_year, None)
        return _with_cells(_with_years({"line": line, **groups_of(self.pattern)(line)}, years))


def _with_years(record: dict[str, Any], years: Years) -> dict[str, Any]:
    """A time with no year becomes a pair: as it was written, and with its year."""
    for name, text in record.items():
        whole = years.completed(text) if name != "line" and text else None
        if whole:
            record[name] = [text, whole]
    return record


def _with_cells(record: dict[str, Any]) -> dict[str, Any]:
    for name, value in record.items():
        if type(value) is list:
            record[name] = TwoWayCell(value[0], name, is_number=False, settled=value[1])
    return record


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

    def _entries(self, text: IO[str], file: File) -> Iterator[tuple[int, str | None]]:
        start = self.config.entry_start
        return entries_of(lines_in(text, file.line_end), compiled(start).search if start else None)

    def parse(
        self, source: Source, about: About, wanted: Collection[str] | None, number: int
    ) -> Iterator[Parts]:
        config = self.config
        fields = self.access.fields
        file = File(source.stream, config.encoding)
        keys = {field.location for field in fields}
        groups = groups_of(config.pattern if keys - {"line"} else None)
        years = Years(config.first_year, source.changed_at)
        has_times = any(field.type in ("date", "datetime") and not field.format for field in fields)
        prefix = about.prefix
        last = None if wanted is None else _last_wanted(wanted, prefix)
        page: Parts = []
        watch = _Groups(config.pattern, fields)
        found: dict[int, dict[str, Any]] = {}
        recent: deque[str] = deque(maxlen=RECENT + 1)
        place = 0
        # A few stray bytes are common in a log, and must not hide the rest of their line.
        with file.text(newline=file.line_end, errors="replace") as text:
            for count, (place, line) in enumerate(self._entries(text, file), 1):
                if last is not None and place > last:
                    recent.clear()  # A cut below the wanted lines changes none of them.
                    break
                recent.append((line or "")[:_LONG_LINE])
                is_wanted = wanted is None or f"{prefix}{place}" in wanted
                record = None
                if line is not None and (is_wanted or has_times):
                    record = {"line": line, **groups(line)}
                    record = _with_years(record, years) if has_times else record
                if is_wanted:
                    if record:
                        found[place] = record
                        record = self._kept(record, keys)
                    page.append((f"{prefix}{place}", msgspec.json.encode(record)))
                if count % PAGE == 0 or len(line or "") > _LONG_LINE:
                    watch.look(found)
                    yield page
                    page = []
                    found = {}
        watch.look(found)
        about.notes = [*file.notes, *years.notes]
        about.warnings = [*watch.warnings, *years.warnings]
        if recent:
            about.warnings += self._ending(file, place, list(recent))
        yield page

    def together(self, files: list[About]) -> About:
        about = super().together(files)
        if self.config.first_year and len(files) > 1:
            message = (
                f"Each file was taken to begin in {self.config.first_year}. Remove first_year, "
                "or if they all do, expect this warning in the contract."
            )
            about.warnings.append(ScanWarning("two_readings", message))
        return about

    def _kept(self, record: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
        return (
            record
            if self.access.keep_reply
            else {key: record[key] for key in keys if key in record}
        )

    def _ending(self, file: File, place: int, recent: list[str]) -> list[ScanWarning]:
        start = self.config.entry_start
        if not start:
            return ending_of(file, place, recent, self.config.pattern)
        if place == 1 and "\n" in recent[0] and not compiled(start).search(recent[0]):
            message = (
                "No line has entry_start, so the whole log was one entry. Correct the pattern."
            )
            return [ScanWarning("two_readings", message)]
        return ending_of(file, place, recent if "\n" not in recent[-1] else [], self.config.pattern)

    def records(self, about: About, rows: list[bytes]) -> list[Record | Fault]:
        found = [msgspec.json.decode(row) for row in rows]
        if self.access.keep_reply and found[0] and found[0][0]:
            self.last_reply = found[0][0]["line"]
        unread = about.damaged and Fault("malformed", f"A file cannot be read. {about.damaged}")
        missing = unread or _NO_LINE
        # Dense because it runs for every line of a log.
        return [
            missing
            if not one
            else _TOO_LONG
            if one[0] is None
            else Record(_with_cells(one[0]), about.version)
            for one in found
        ]

    def sample_of(self, source: Source, about: About, item_id: str | None) -> Sample | None:
        """With the first entries, and any later one that is the first to lack a group."""
        config = self.config
        file = File(source.stream, config.encoding)
        groups = groups_of(config.pattern)
        years = Years(config.first_year, source.changed_at)
        item_id = item_id or f"{about.prefix}1"
        always = set(group_names(config.pattern))
        first = None
        records = []
        recent: deque[str] = deque(maxlen=RECENT + 1)
        doubts: list[ScanWarning] = []
        with file.text(newline=file.line_end, errors="replace") as text:
            for count, (place, line) in enumerate(self._entries(text, file)):
                record = {"line": line, **groups(line or "")}
                recent.append((line or "")[:_LONG_LINE])
                if f"{about.prefix}{place}" == item_id:
                    first = record
                if count < SAMPLE_LINES or not always <= record.keys():
                    records.append(record)
                    always &= record.keys()
                if first and count >= (SAMPLE_REACH if always else SAMPLE_LINES):
                    records.append({"line": line})  # Nothing shows that the rest have the groups.
                    break
            else:
                doubts = self._ending(file, place, list(recent)) if recent else []
        if first is None:
            return None
        if first["line"] is None:
            raise _TOO_LONG
        self.last_reply = first["line"]
        records = [
            {name: years.completed(value or "") or value for name, value in record.items()}
            for record in (first, *records)
        ]
        proposed = propose_fields(records, flat=True, zone="UTC")
        unseen = [
            name for name in group_names(config.pattern) if not any(name in one for one in records)
        ]
        records += [records[0] | dict.fromkeys(unseen)] if unseen else []
        return Sample(
            item_id,
            records,
            flat=True,
            warnings=[*(one.message for one in doubts), *years.notes, *about_null_values(proposed)],
        )


def _last_wanted(wanted: Collection[str], prefix: str) -> int:
    numbers = (one.removeprefix(prefix) for one in wanted if one.startswith(prefix))
    return max((int(one) for one in numbers if one.isdecimal() and len(one) < 12), default=0)
