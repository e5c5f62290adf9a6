"""What a search reports, and no erasure can change."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet

from approvals.models import ActionVersion
from receipts.erasing.paths import texts_in
from receipts.models import LedgerEntry
from receipts.proofs.erasures import Place, packed
from scanledger.erasure.copies.base import Copy, Found
from scanledger.erasure.copies.examples import PROSE
from scanledger.erasure.search import Search
from scanledger.erasure.terms import Terms, literally, matching
from scanledger.followups.models import FollowUp
from scanloop.records.jsondata import decode_stored, encode
from scans.models import ContractVersion, PackSchedule, PackVersion, Schedule, ToolVersion

_SIGNED = (
    "It is in a name, a rule or a setting, which receipts and approvals are signed with. "
    "Edit it, so that no new version has it."
)
_LIVE = "A schedule uses it. Edit the schedule."


def _holding(rows: QuerySet[Any], terms: Terms, *columns: str) -> Iterator[Any]:
    for row in rows.filter(terms.may_be_in(*columns)).order_by("pk"):
        if terms.are_in(*(getattr(row, name) for name in columns)):
            yield row


class Definitions(Copy):
    kind = "definition"
    title = "Definition"
    noun = "version"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        terms = search.texts
        for version in _holding(ContractVersion.objects.all(), terms, "json"):
            saved = version.contract
            texts = texts_in(decode_stored(version.json))
            fixed = [text for path, text in texts if path[0] not in ("examples", *PROSE)]
            if search.terms_for(saved.tool_names).are_in(*fixed):
                yield cls._found(saved.subject, version.number, _SIGNED, saved.tool_names)
        for version in _holding(ToolVersion.objects.all(), terms, "json"):
            yield cls._found(f"tool:{version.tool.name}", version.number, _SIGNED)
        for version in _holding(ActionVersion.objects.all(), terms, "json"):
            yield cls._found(f"action:{version.action.name}", version.number, _SIGNED)
        for version in _holding(PackVersion.objects.all(), terms, "json"):
            yield cls._found(version.pack.subject, version.number, _SIGNED, version.pack.tool_names)
        for one in _holding(Schedule.objects.all(), terms, "parameters_json"):
            yield cls._found(one.subject, "", _LIVE, one.contract.tool_names)
        for one in _holding(PackSchedule.objects.all(), terms, "parameters_json"):
            yield cls._found(one.subject, "", _LIVE, one.pack.tool_names)
        for one in _holding(
            FollowUp.objects.all(), terms, "template_json", "grouping_json", "reason"
        ):
            yield cls._found(one.schedule.subject, "", _LIVE, one.schedule.contract.tool_names)

    @classmethod
    def _found(cls, subject: str, key: object, why: str, tool_names: Any = ()) -> Found:
        return Found(Place(cls.kind, subject, str(key)), sorted(tool_names), lasting=why)


class OldEntries(Copy):
    kind = "old_entries"
    title = "Entries of the ledger"
    noun = "entry"

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        ids = {one.item_id for one in search.records if search.erases_id(*one)}
        listed = Q(body__contains='"item_id') & matching(
            literally(encode(one).decode() for one in ids), "body"
        )
        near = LedgerEntry.objects.filter(search.texts.may_be_in("body") | listed)
        numbers = []
        for entry in near.iterator():
            for path, text in texts_in(entry.content.get("detail")):
                is_an_id = path[0] in ("item_id", "item_ids") and text in ids
                if is_an_id or (path[0] != "statement" and search.texts.are_in(text)):
                    numbers.append(entry.number)
        if numbers:
            why = "It is in the text that the chain of hashes covers."
            yield Found(Place(cls.kind, "ledger:", members=packed(numbers)), lasting=why)
