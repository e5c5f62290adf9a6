"""What people set on findings, singly or in bulk: who, by when, how far, and what was said."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.core.validators import URLValidator
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from scanbase.actors import Actor
from scanbase.audiences import require_member
from scanloop.errors import Refusal
from scans.findings import history
from scans.models import ChangeKind, Finding, FindingChange, SavedContract, Status
from scans.models.findings import FindingQuerySet

MAX_AT_ONCE = 100_000
MAX_TEXT = 2_000


@dataclass(frozen=True)
class Batch:
    """Some findings of one contract, whose lock is held."""

    saved: SavedContract
    ids: list[int]

    @property
    def findings(self) -> FindingQuerySet:
        return Finding.objects.filter(pk__in=self.ids)


def lock(chosen: FindingQuerySet) -> list[SavedContract]:
    """Their contracts, in turn with a run that is being sealed."""
    contracts = SavedContract.objects.filter(pk__in=chosen.order_by().values("contract"))
    return list(contracts.order_by("pk").select_for_update(no_key=True))


def batches(actor: Actor, chosen: FindingQuerySet) -> Iterator[Batch]:
    """Call it inside a transaction."""
    chosen = chosen.order_by()
    if chosen[MAX_AT_ONCE:].exists():
        raise Refusal(f"That is more than {MAX_AT_ONCE:,} findings. Narrow the list first.")
    for saved in lock(chosen):
        require_member(actor.person, *saved.tool_names)
        saved.require_in_use()
        ids = list(chosen.filter(contract=saved).values_list("pk", flat=True))
        if ids:
            yield Batch(saved, ids)


def finish(actor: Actor, changes: list[FindingChange]) -> int:
    """Gives how many findings were changed."""
    history.enter(actor, changes)
    return sum(len(change.findings) for change in changes)


def written(text: str, key: str, missing: str) -> str:
    text = text.strip()
    if not text:
        raise Refusal(missing, key)
    if len(text) > MAX_TEXT or "\0" in text:
        raise Refusal(f"Write plain text of at most {MAX_TEXT:,} characters.", key)
    return text


def can_see(person: Any, saved: SavedContract) -> bool:
    return SavedContract.objects.visible_to(person).filter(pk=saved.pk).exists()


def _require_worker(actor: Actor, chosen: FindingQuerySet) -> None:
    """An operator, or whoever has been given all of them."""
    if actor.person.has_perm("scans.operate"):
        return
    if actor.person.narrowing.read_only or chosen.exclude(assignee=actor.person).exists():
        raise PermissionDenied(
            "This needs the operator role, or a finding that is assigned to you."
        )


def _set(
    actor: Actor,
    chosen: FindingQuerySet,
    kind: ChangeKind,
    column: dict[str, Any],
    text: str = "",
    **detail: object,
) -> int:
    """Those that are closed, or are so already, are left alone."""
    changes = []
    for batch in batches(actor, chosen.open().filter(~Q(**column))):
        assignee = column.get("assignee")
        if assignee and not can_see(assignee, batch.saved):
            raise Refusal(f"{assignee.username} may not see {batch.saved.in_words}.", "assignee")
        batch.findings.update(**column, **({"status_at": Now()} if "status" in column else {}))
        changes.append(history.new_change(actor, batch.saved, kind, batch.ids, text, **detail))
    return finish(actor, changes)


@transaction.atomic
def assign(actor: Actor, chosen: FindingQuerySet, person: Any) -> int:
    """`person` is None to leave them with nobody."""
    actor.require("scans.operate")
    name = person and person.username
    return _set(actor, chosen, ChangeKind.ASSIGNED, {"assignee": person}, assignee=name)


@transaction.atomic
def set_due(actor: Actor, chosen: FindingQuerySet, day: date | None) -> int:
    actor.require("scans.operate")
    return _set(actor, chosen, ChangeKind.DUE_SET, {"due_on": day}, due_on=day and str(day))


@transaction.atomic
def set_status(actor: Actor, chosen: FindingQuerySet, status: Status) -> int:
    _require_worker(actor, chosen)
    return _set(actor, chosen, ChangeKind.STATUS_SET, {"status": status}, status=status.value)


@transaction.atomic
def set_ticket(actor: Actor, chosen: FindingQuerySet, url: str) -> int:
    """A blank address takes the link off."""
    _require_worker(actor, chosen)
    url = url.strip()
    if url and not is_link(url):
        raise Refusal("Enter an address that starts with https:// or http://.", "ticket_url")
    return _set(actor, chosen, ChangeKind.TICKET_SET, {"ticket_url": url}, url, cleared=not url)


def is_link(text: str) -> bool:
    try:
        # Any host: a team's tracker may have a name with no dot, which the validator refuses.
        URLValidator(["http", "https"], regex=r"(?i)^https?://[^\s/]+(/\S*)?\Z")(text)
    except ValidationError:
        return False
    return text.isprintable()


@transaction.atomic
def comment(actor: Actor, chosen: FindingQuerySet, text: str) -> int:
    if not actor.person.has_perm("approvals.review"):
        _require_worker(actor, chosen)
    text = written(text, "comment", "Write the comment.")
    changes = [
        history.new_change(actor, batch.saved, ChangeKind.COMMENTED, batch.ids, text)
        for batch in batches(actor, chosen)
    ]
    return finish(actor, changes)
