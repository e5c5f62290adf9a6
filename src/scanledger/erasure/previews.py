"""How much a new retention period would erase at once."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Count, F, QuerySet, Sum
from django.dispatch import receiver
from django.template.defaultfilters import pluralize

from scanbase.consequences import Consequence, editing
from scanledger.erasure.limits import AfterMatches, limits_under, periods_of_tools
from scanledger.erasure.models import StoredPolicy
from scanledger.erasure.policy import Policy
from scanledger.erasure.retention import current_limits, unplanned
from scanloop.contracts.tool import KeepDays, Tool
from scans.models import RegisteredTool

_BUT = "That cannot be undone. What a legal hold, an open proposal or an open finding needs stays."
_NOUNS = {
    "id_sets": "list of IDs,lists of IDs",
    "uploads": "file,files",
    "conversations": "conversation,conversations",
}


def _some(count: int, forms: str) -> str:
    return f"{count:,} {pluralize(count, forms)}"


def _of_receipts(name: str, receipts: QuerySet[Any]) -> str | None:
    size = F("not_matched") if name == "values" else F("matched") + F("failed")
    found = receipts.alias(size=size).filter(size__gt=0)
    counted = found.aggregate(items=Sum(size, default=0), receipts=Count("pk"))
    if not counted["items"]:
        return None
    where = f"in {_some(counted['receipts'], 'receipt,receipts')}"
    if name == "values":
        return f"the values of {_some(counted['items'], 'non-match,non-matches')} {where}"
    items = _some(counted["items"], "match or failure,matches and failures")
    return f"the values of {items} {where}, with their findings' and proposals' texts"


def _at_once(policy: Policy, of_tools: Mapping[str, KeepDays]) -> Iterator[Consequence]:
    before = current_limits()
    for name, limit in limits_under(policy, of_tools).items():
        if isinstance(limit, AfterMatches):
            continue
        newly = unplanned(limit).exclude(pk__in=before[name].due().values("pk"))
        if name in _NOUNS:
            count = newly.filter(erased_at=None).count()
            what = _some(count, _NOUNS[name]) if count else None
        else:
            what = _of_receipts(name, newly)
        if what:
            yield Consequence(f"It will erase {what}, at once.")


def _with_warning(found: list[Consequence], is_shorter: bool) -> list[Consequence]:
    if found:
        return [*found, Consequence(_BUT)]
    if is_shorter:
        return [Consequence("Nothing is old enough to be erased yet. It will be as it ages.")]
    return []


def _is_shorter(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    return any(
        days is not None and (before[key] is None or days < before[key])
        for key, days in after.items()
    )


def _periods(policy: Policy) -> dict[str, int | None]:
    others = policy.model_dump(include={"upload_days", "id_set_days", "conversation_days"})
    return policy.keep_days.model_dump() | others


def of_policy(policy: Policy) -> list[Consequence]:
    is_shorter = _is_shorter(_periods(StoredPolicy.current()), _periods(policy))
    return _with_warning(list(_at_once(policy, periods_of_tools())), is_shorter)


@receiver(editing, sender=RegisteredTool)
def of_tool(stored: RegisteredTool, edited: Tool, **_: Any) -> list[Consequence]:
    before = stored.current.definition.keep_days
    if edited.keep_days == before:
        return []
    of_tools = periods_of_tools() | {stored.name: edited.keep_days}
    found = list(_at_once(StoredPolicy.current(), of_tools))
    return _with_warning(found, _is_shorter(before.model_dump(), edited.keep_days.model_dump()))
