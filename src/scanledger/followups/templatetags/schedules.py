from django import template

from scanledger.followups.status import Status, status_of
from scans.models import SavedContract

register = template.Library()


@register.filter
def schedule_status(saved: SavedContract) -> Status | None:
    return status_of(saved.schedule) if hasattr(saved, "schedule") else None
