"""What the ledger's subjects are called, and where their pages are."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from django.urls import NoReverseMatch, reverse

from approvals.models import Request
from receipts.models import Receipt
from scanledger.accounts.models import Token
from scans.models import NamedSet, PackRun, SavedContract, SavedPack, Upload

_PAGES = {
    "tool": "tool",
    "action": "action",
    "contract": "contract",
    "pack": "pack",
    "pack_run": "pack_run",
    "receipt": "run",
    "proposal": "review",
    "standing": "review",
    "id_set": "id_set",
    "check": "check",
    "conversation": "conversation",
    "erasure": "erasure",
}


def url_of(subject: str) -> str | None:
    kind, _, key = subject.partition(":")
    with suppress(KeyError, NoReverseMatch):
        return reverse(_PAGES[kind], args=[key])
    return None


def names_of(subjects: Iterable[str]) -> dict[str, str]:
    """By subject, for those that are UUIDs."""
    keys = defaultdict(list)
    for kind, _, key in (subject.partition(":") for subject in subjects):
        with suppress(ValueError):
            keys[kind].append(UUID(key))
    found: dict[str, Iterable[tuple[UUID, str]]] = {
        "receipt": Receipt.objects.filter(public_id__in=keys["receipt"]).values_list(
            "public_id", "title"
        ),
        "contract": SavedContract.objects.filter(pk__in=keys["contract"]).values_list("pk", "name"),
        "id_set": NamedSet.objects.filter(pk__in=keys["id_set"]).values_list("pk", "name"),
        "pack": SavedPack.objects.filter(pk__in=keys["pack"]).values_list("pk", "name"),
        "pack_run": PackRun.objects.filter(pk__in=keys["pack_run"]).values_list("pk", "pack__name"),
        "token": Token.objects.filter(pk__in=keys["token"]).values_list("pk", "name"),
        "upload": Upload.objects.filter(pk__in=keys["upload"]).values_list("pk", "name"),
        "erasure": [(key, "an erasure") for key in keys["erasure"]],
        "conversation": [
            (key, "a conversation with the assistant") for key in keys["conversation"]
        ],
    }
    for kind in ("proposal", "standing"):
        requests = Request.objects.filter(pk__in=keys[kind]).values_list(
            "pk", "action__name", "title"
        )
        found[kind] = [(key, f"{action} for {title}") for key, action, title in requests]
    return {f"{kind}:{key}": name for kind, pairs in found.items() for key, name in pairs}
