"""Judging many records at once, with the outcomes that `Judge.judge` would give each.

The values are read, written and hashed a column at a time. Any record that is out of the ordinary
goes to the judge alone.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import repeat
from typing import Any

from scanloop.contracts.judge import MAX_SHOWN, Judge, Judged
from scanloop.errors import Fault
from scanloop.limits import MAX_RECORD_BYTES
from scanloop.readers import Record
from scanloop.records.outcomes import Entry, NotMatched
from scanloop.records.values import ColumnWriter, Values, one_line, restore
from scanloop.rules.columns import in_doubt
from scanloop.rules.nodes import ID

_FEWEST = 8  # Fewer are judged sooner one by one.
_NOTHING = Record({})  # It stands in for a read that failed.


class BatchJudge:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        every = [*judge.fields, *judge.contract.inputs]
        is_flat = judge.fields and all(field.type != "list" for field in every)
        self._writer = ColumnWriter(judge.fields) if is_flat else None

    @property
    def is_quicker(self) -> bool:
        """Whether it gains anything over judging each record alone."""
        return self._writer is not None

    def judge(
        self,
        positions: Sequence[int],
        entries: Sequence[Entry],
        results: Sequence[Record | Fault],
        read_at: datetime,
    ) -> Iterable[Judged]:
        """In the order given."""
        alone = map(self._judge.judge, positions, entries, results, repeat(read_at))
        if self._writer is None or len(results) < _FEWEST:
            return alone
        records = [one if type(one) is Record else _NOTHING for one in results]
        columns, odd = self._judge.extractor.columns([one.data for one in records])
        odd.update(index for index, one in enumerate(records) if one is _NOTHING)
        text, hashes = self._writer.write(columns)
        versions = {one.version for one in records}
        if self._judge.secrets.may_be_in(text):
            return alone
        texts = text.split("\n")
        if len(text) > MAX_RECORD_BYTES:
            odd.update(index for index, one in enumerate(texts) if len(one) > MAX_RECORD_BYTES)

        shown = {one: self._judge.shown_version(one) for one in versions}
        ids = [entry.item_id for entry in entries]
        plain = list(
            map(
                NotMatched,
                positions,
                ids,
                [entry.inputs for entry in entries],
                texts,
                hashes,
                _labels(columns.get(self._judge.tool.label or "")),
                [shown[one.version] for one in records],
                repeat(read_at),
                repeat(False),
                repeat(False),
            )
        )
        if self._judge.rule.reads_id:
            columns[ID] = ids
        items = self._decided(plain, columns, odd)
        for index in odd:
            items[index] = self._judge.judge(
                positions[index], entries[index], results[index], read_at
            )
        return items

    def _decided(
        self, plain: list[NotMatched], columns: dict[str, Sequence[Any]], odd: set[int]
    ) -> list[Judged]:
        judge = self._judge
        declared = judge.contract.inputs
        inputs: list[Values] = [{}] * len(plain)
        if declared:
            inputs = [restore(item.inputs or "{}", declared) for item in plain]
        given = {field.name: [one.get(field.name) for one in inputs] for field in declared}
        items: list[Judged] = list(plain)
        for index in in_doubt(judge.rule.root, [given, columns], len(plain), judge.clock):
            if index not in odd:
                values = {name: column[index] for name, column in columns.items()}
                items[index] = judge.decided(plain[index], values, inputs[index])
        return items


def _labels(column: Sequence[str | None] | None) -> Iterable[str | None]:
    if column is None:
        return repeat(None)
    return [label and one_line(label, MAX_SHOWN) for label in column]
