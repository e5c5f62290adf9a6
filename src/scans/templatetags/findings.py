import hashlib

from django import template

from receipts.browsing.sections import Section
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
    found = Finding.objects.select_related("assignee").filter(
        contract=receipt.run.contract_version.contract_id,
        tool=receipt.run.tool_id,
        parameters_key=receipt.parameters_key,
        item_key__in=[hashlib.sha256(one.encode()).digest() for one in ids],
    )
    by_id = {one.item_id: one for one in found}
    return {one: by_id.get(one) for one in ids} if by_id else {}
