"""For a contract that keeps no values of its non-matches."""

from django.db import connection

from receipts.erasing import items, stages
from receipts.erasing.steps import Step
from receipts.models import Receipt
from receipts.proofs.erasures import Authority
from scans.models import Hold


def erase_non_matches(receipt: Receipt) -> list[Step]:
    """In the transaction that seals it, once its items are hashed. The caller records the steps."""
    if receipt.side_of_id or receipt.contract.keep_non_matches:
        return []
    with connection.cursor() as cursor:  # A hold that comes from now on comes after the sealing.
        cursor.execute("LOCK TABLE scans_hold IN SHARE MODE")
    if Hold.objects.over_receipt(receipt).exists():
        return []
    parts = [receipt, *receipt.sides.values()]
    places = [(part, place) for part in parts for place in stages.places_of(part, "values")]
    steps = []
    for part, place in places:
        steps.append(Step(place, Authority("contract")))
        items.erase(part, steps[-1])
    return steps
