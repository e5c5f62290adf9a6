"""The ledger's entries that changed one account: the user, their tokens and their groups."""

from django.db.models import Q

from receipts.models import LedgerEntry
from scanledger.accounts.models import Token


def changes_to(username: str) -> Q:
    token_ids = Token.objects.filter(user__username=username).values_list("id", flat=True)
    tokens = Q(action__startswith="token.", subject__in=[f"token:{one}" for one in token_ids])
    user = Q(action__startswith="user.", subject=f"user:{username}")
    return user | tokens | Q(number__in=_group_changes(username))


def _group_changes(username: str) -> list[int]:
    """Not every entry names whom it took out of a group, so the user's groups are followed."""
    saved = Q(action="user.saved", subject=f"user:{username}")
    regrouped = Q(action__in=["group.members_set", "group.removed"])
    groups: set[str] = set()
    numbers = []
    for entry in LedgerEntry.objects.filter(saved | regrouped).order_by("number"):
        if entry.action == "user.saved":
            groups = set(entry.detail.get("groups", ()))
            continue
        group = entry.subject.removeprefix("group:")
        is_member = username in entry.detail.get("members", ())
        if is_member != (group in groups):
            numbers.append(entry.number)
            groups ^= {group}
    return numbers
