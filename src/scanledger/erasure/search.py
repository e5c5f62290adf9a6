"""Finding the records that a request is about, and the words by which other texts name them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

import msgspec

from receipts import items
from receipts.erasing.paths import texts_in
from receipts.models import Receipt
from scanledger.erasure.known import Known, Record
from scanledger.erasure.stored_items import candidates, detail_of, own_texts, sealed
from scanledger.erasure.terms import Terms
from scanledger.erasure.wanted import Wanted
from scanloop.errors import Refusal, suggest
from scanloop.records.erased import has_lost_its_id, is_erased
from scanloop.records.fields import walk
from scanloop.records.outcomes import Item, NotScanned
from scanloop.records.values import quote
from scans.models import RegisteredTool

SHORTEST = 3
MAX_NAMES = 100
_MOST_COUNTED = 5_000_000
# Such as a status, which could be in any comment.
_COMMON_WORD = re.compile(r"[a-z_-]+|[A-Z_-]+|[\W\d]{,6}|.{,5}|.{201,}|.*\n.*", re.DOTALL)


def _text_fields(key: int) -> set[str]:
    part = Receipt.with_sides.get(pk=key)
    fields = walk([*part.tool.fields, *part.contract.inputs])
    return {field.name for _, field in fields if field.type == "text"}


class Search:
    """Raises Refusal if it is too broad. `earlier` is from an earlier search of the same."""

    def __init__(self, wanted: Wanted, most_records: int, earlier: Known) -> None:
        wanted.check()
        self.wanted = wanted
        self.values = Terms(wanted.values)
        self.records = set(earlier.records)
        self.mentions = set(earlier.mentions)
        # By the key of a receipt or a side, and then by position: each item's ID.
        self.hits: dict[int, dict[int, str]] = defaultdict(dict)
        self._tool_of = dict(sealed().values_list("pk", "tool_name"))
        self._asked_ids = set(wanted.ids)
        self._text_fields = cache(_text_fields)
        self._require_tool()
        asked = self._follow(Record(wanted.tool or "", one) for one in wanted.ids)
        asked_in = {one.tool for one in self.records if one.item_id in self._asked_ids}
        self.tools_asked = {wanted.tool} if wanted.tool else asked_in
        self.unknown_ids = sorted(self._asked_ids - {one.item_id for one in self.records})
        self.names = sorted({*earlier.names, *self._names_of(asked)})
        self._find_values(most_records)
        self._follow(self.records - self._asked())
        self._near_tools = set(self.tools_asked)
        self.texts = Terms([*wanted.values, *self.names, *self._find_quoting()])

    @property
    def count(self) -> int:
        """Of the records that it touches."""
        return len(self.records) + len(self.mentions)

    def _require_tool(self) -> None:
        known = list(RegisteredTool.objects.values_list("name", flat=True))
        tool = self.wanted.tool
        if tool is not None and tool not in known:
            raise Refusal(
                f"There is no tool {tool!r:.80}, so this would touch 0 records. "
                f"{suggest(tool, known)}",
                "tool",
            )

    def terms_for(self, tool_names: Collection[str]) -> Terms:
        """A record's name may be another's in another tool. What has no tool could be of any."""
        is_near = not tool_names or not self._near_tools.isdisjoint(tool_names)
        return self.texts if is_near else self.values

    def ids_in(self, tool_names: Collection[str]) -> set[str]:
        """Those that it is about in any of these tools, even if no receipt has them."""
        found = {one.item_id for one in self.records if one.tool in tool_names}
        is_asked = self.wanted.tool in tool_names if self.wanted.tool else bool(tool_names)
        return found | self._asked_ids if is_asked else found

    def erases_id(self, tool: str, item_id: str) -> bool:
        if is_erased(item_id):
            return False
        is_its_record = Record(tool, item_id) in self.records or (
            item_id in self._asked_ids and self.wanted.tool in (None, tool)
        )
        return (self.wanted.erase_ids and is_its_record) or self.values.are_in(item_id)

    @cached_property
    def parts(self) -> list[Receipt]:
        """The receipts and sides that have a hit."""
        found = Receipt.with_sides.filter(pk__in=list(self.hits)).select_related("side_of")
        return list(found.order_by("pk"))

    def _add(self, key: int, item: Item) -> None:
        tool = self._tool_of[key]
        is_empty = item.erased_at or (isinstance(item, NotScanned) and not item.inputs)
        if not is_empty or self.erases_id(tool, item.item_id):
            self.hits[key][item.position] = item.item_id

    def _follow(self, records: Iterable[Record]) -> set[str]:
        """Adds each wherever it was read, and gives the texts that could name them."""
        texts: set[str] = set()
        for tool, item_id in records:
            holders = [
                key
                for some in items.holders(item_id)
                for key in some.values_list("receipt", flat=True)
                if key in self._tool_of and tool in ("", self._tool_of[key])
            ]
            for key, item in items.with_id(item_id, holders).items():
                if not has_lost_its_id(item):
                    self.records.add(Record(self._tool_of[key], item_id))
                    self._add(key, item)
                    texts.update(self._telling_texts(key, item))
        return texts

    def _telling_texts(self, key: int, item: Item) -> Iterator[str]:
        if isinstance(item, NotScanned):
            return
        if item.label:
            yield item.label
        for stored in filter(None, (item.values, item.inputs)):
            for path, text in texts_in(msgspec.json.decode(stored)):
                is_text = path[-1] in self._text_fields(key)
                if is_text and not _COMMON_WORD.fullmatch(text):
                    yield text

    def _names_of(self, texts: set[str]) -> list[str]:
        """Of the asked records' texts, those that no other record of their tools has."""
        ids = {one for one in self._asked_ids if "@" in one or not _COMMON_WORD.fullmatch(one)}
        texts = texts | ids if self.wanted.erase_ids else texts - self._asked_ids
        usable = (one for one in texts if len(one) >= SHORTEST and one.isprintable())
        shortest = sorted(usable, key=len)[:MAX_NAMES]
        unique = {text: Terms([text]) for text in shortest}
        every = Terms(shortest)
        receipts = sealed().filter(tool_name__in=self.tools_asked)
        for _, item in candidates(every, receipts) if every else ():
            own = list(own_texts(item))
            if item.item_id not in self._asked_ids and every.are_in(*own):
                unique = {text: one for text, one in unique.items() if not one.are_in(*own)}
            if not unique:
                break
        return list(unique)

    def _find_values(self, most: int) -> None:
        counted: set[int] = set()
        named: set[Record] = set()
        for key, item in candidates(self.values, sealed()) if self.values else ():
            if key not in self._tool_of or has_lost_its_id(item):
                continue
            record = Record(self._tool_of[key], item.item_id)
            is_its_own = self.values.are_in(*own_texts(item))
            if not (is_its_own or self.values.are_in(detail_of(item))):
                continue
            counted.add(hash(record))
            if len(counted) >= _MOST_COUNTED:
                break
            if len(counted) <= most:
                if is_its_own:
                    self.mentions.add(record)
                if self.values.are_in(item.item_id, getattr(item, "label", None)):
                    named.add(record)
                self._add(key, item)
        self._refuse_if_broad(len(counted), most)
        self._take_as_theirs(named)

    def _take_as_theirs(self, named: set[Record]) -> None:
        """Those that a value names, and a tool's only one that holds it.

        Where several hold a mail address, it may be that of their manager.
        """
        in_tool = Counter(one.tool for one in self.records | self.mentions)
        alone = {one for one in self.mentions if in_tool[one.tool] == 1}
        numbered = _tools_that_number_their_records(set(in_tool))
        self.records |= {one for one in named | alone if one.tool not in numbered}
        self.mentions -= self.records

    def _asked(self) -> set[Record]:
        return {Record(tool, one) for tool in self.tools_asked for one in self._asked_ids}

    def _refuse_if_broad(self, count: int, most: int) -> None:
        touches = f"This would touch {count:,} record{'' if count == 1 else 's'}"
        if count > most:
            raise Refusal(
                f"{touches}, and the limit for a search by value is {most:,}. "
                "Give a value that only this person has, or list the IDs.",
                "values",
            )
        if any(len(value) < SHORTEST and value.isascii() for value in self.wanted.values):
            raise Refusal(
                f"{touches}, and any text with so short a word. "
                f"Give a value of {SHORTEST} or more characters, or give it as an ID.",
                "values",
            )

    def _find_quoting(self) -> set[str]:
        """An item's evidence quotes related records. Gives the words with which it names these."""
        used = set()
        sides = Receipt.with_sides.filter(pk__in=list(self.hits)).exclude(side_of=None)
        for side in sides.select_related("side_of"):
            whole = side.side_of
            assert whole
            relations = whole.judge.relations
            names = [name for name in relations if relations[name].side == side.side_name]
            quotes = [
                f"{name} {quote(one)}" for name in names for one in self.hits[side.pk].values()
            ]
            terms = Terms([*self.wanted.values, *self.names, *quotes])
            rows = whole.rows.filter(terms.may_be_in("detail"), erased_at=None)
            for position, item_id, detail in rows.values_list("position", "item_id", "detail"):
                if terms.are_in(detail):
                    self.hits[whole.pk][position] = item_id
                    self._near_tools.add(side.tool_name)
                    used |= {one for one in quotes if one in (detail or "")}
        return used


def _tools_that_number_their_records(names: set[str]) -> set[str]:
    """Line 17 of today's log is not line 17 of yesterday's."""
    found = RegisteredTool.objects.filter(name__in=names).with_current()
    tools = [one.current.definition for one in found]
    return {tool.name for tool in tools if tool.obstacle or tool.settings.ids_are_positions}
