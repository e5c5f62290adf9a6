import hashlib

from django import template

from receipts.browsing.sections import Section
from scans.findings.lists import of_receipt
from scans.findings.triage import is_link
from scans.models import Finding

register = template.Library()
register.filter("is_link", is_link)


@register.simple_tag
def findings_of(section: Section) -> dict[str, Finding | None]:
    """By ID, for each row of a table of matches. Empty if none has a finding."""
    if section.name != "matched":
        return {}
    receipt = section.results.receipt
    ids = [row["item_id"] for row in section.rows]
    keys = [hashlib.sha256(one.encode()).digest() for one in ids]
    found = of_receipt(receipt).filter(item_key__in=keys).select_related("assignee")
    by_id = {one.item_id: one for one in found}
    return {one: by_id.get(one) for one in ids} if by_id else {}
