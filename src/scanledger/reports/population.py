"""Which records a scan covered, and where they came from, in sentences."""

from collections.abc import Iterator

from receipts.documents import whole_receipt
from receipts.models import Receipt
from receipts.related.words import sides_in_words
from receipts.templatetags.display import OUTCOMES
from scanloop.contracts.tool import Tool
from scanloop.records.ids import counted
from scans import uploads
from scans.id_sets import as_uuid
from scans.models import NamedSet

_MOST_FILES = 5


def population_of(receipt: Receipt) -> list[str]:
    first = receipt.chain()[0]
    lines = [f"{counted(first.requested, 'record')}: {_how_chosen(first)}.", _source(receipt.tool)]
    lines += [
        _source(tool) for tool in receipt.other_tools.values() if tool.name != receipt.tool_name
    ]
    return [*lines, *map(str, receipt.ages), *sides_in_words(whole_receipt(receipt))]


def _how_chosen(receipt: Receipt) -> str:
    ids = receipt.contract.ids
    if ids.query == "all":
        return "all that the source listed when the check ran"
    if ids.query is not None:
        return f"those that the source listed for its saved query “{ids.query}” when the check ran"
    if ids.range:
        return f"those numbered {ids.range[0]} to {ids.range[1]}"
    if ids.receipt:
        outcomes = " or ".join(OUTCOMES[one].lower() for one in ids.outcomes or ())
        return f"those that were {outcomes} in receipt {ids.receipt}"
    named = NamedSet.objects.filter(pk=as_uuid(ids.set or "")).select_related("created_by").first()
    if named:
        made = f"{named.created_by.username} on {named.created_at:%Y-%m-%d}"
        return f"the list “{named.name}”, which was saved by {made}"
    return "a fixed list that is part of the check"


def _source(tool: Tool) -> str:
    places = ", ".join(_places(tool))
    where = f"{tool.kind_title}, {places}" if places else tool.kind_title
    return f"The source {tool.name} ({where}). {tool.description}".strip()


def _places(tool: Tool) -> Iterator[str]:
    if tool.obstacle:
        return
    yield from sorted(tool.settings.destinations())
    yield from (str(tool.config[key]) for key in ("path", "root") if tool.config.get(key))
    files = tool.settings.upload_ids()
    for upload in filter(None, map(uploads.find, files[:_MOST_FILES])):
        yield f"the uploaded file {upload.name} with SHA-256 {upload.sha256}"
    if len(files) > _MOST_FILES:
        yield f"and {len(files) - _MOST_FILES:,} more files"
