"""What all background work on a receipt shares."""

from uuid import UUID

from receipts.models import Receipt
from scanbase.actors import Actor
from scanbase.background.work import About


def receipt_for(actor: Actor, receipt_id: UUID) -> Receipt:
    return Receipt.objects.visible_to(actor.person).get(public_id=receipt_id)


def about_receipt(what: str, receipt: Receipt) -> About:
    title = f"{what} “{receipt.title}”"
    return About(title, receipt.subject, receipt.tool_names, receipt.get_absolute_url())
