"""What agents have done, from the ledger."""

from typing import Any

from django.db.models import QuerySet

from receipts.models import LedgerEntry


def calls_visible_to(user: Any) -> QuerySet[LedgerEntry]:
    """A person's own, newest first. An auditor sees everyone's."""
    calls = LedgerEntry.objects.filter(action="agent.called").order_by("-number")
    return calls if user.has_perm("audit.inspect") else calls.filter(actor=user.username)
