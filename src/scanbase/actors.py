"""Who is asking, and by which route.

Every service takes an actor, checks its rights and records it.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import QuerySet
from django.http import HttpRequest

from scanloop.errors import Refusal
from scanloop.records.values import canonical_json

Route = Literal["page", "api", "mcp", "assistant", "command", "worker", "schedule"]

_WHO_MAY = {
    "receipts.read": "a role",
    "scans.operate": "the operator role",
    "scans.preview": "the operator role",
    "assistant.configure": "the admin role",
    "scans.register_tools": "the admin role",
    "followups.register_channels": "the admin role",
    "approvals.propose": "the operator role",
    "approvals.review": "the reviewer role",
    "approvals.register_actions": "the admin role",
    "audit.inspect": "the auditor role",
    "audit.rotate_keys": "the admin role",
    "erasure.manage": "the admin role",
    "erasure.read": "the admin, reviewer or auditor role",
    "accounts.manage": "the admin role",
    "operations.monitor": "the admin role",
}


class Conflict(Refusal):
    """A sound request that the present state does not allow, such as a name that is taken."""


class Narrowing(NamedTuple):
    """How a token or the assistant has less than its owner.

    It is the user's `narrowing`, so every lookup sees it.
    """

    read_only: bool = False
    tools: Collection[str] | None = None  # None for all that the owner may use.
    actions: Collection[str] | None = None


class Idempotency(NamedTuple):
    key: str
    request_hash: str

    @classmethod
    def of(cls, key: str, request: object) -> Self:
        return cls(key, hashlib.sha256(canonical_json(request)).hexdigest())

    def earlier(self, person: Any, theirs: QuerySet[Any]) -> Any:
        """What this person made with this key, if anything.

        Two requests with one key take turns.
        """
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_advisory_xact_lock(hashtextextended(%s, %s))", [self.key, person.pk]
            )
        found = theirs.filter(idempotency_key=self.key).first()
        if found and found.request_hash != self.request_hash:
            raise Conflict("This idempotency key was used for a different request. Send a new key.")
        return found


@dataclass(frozen=True)
class Actor:
    # A user, or None for the system. Its class belongs to the site, which no app imports.
    person: Any
    route: Route
    token: str | None = None
    via: str = ""  # What a page calls the token or agent that acts for the person.

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        return cls(request.user, "page")

    def require_or_command(self, permission: str) -> None:
        """Whoever can run commands holds the secret key, and so needs no role."""
        if self.route != "command":
            self.require(permission)

    def require(self, permission: str) -> None:
        person = self.person
        if person and person.has_perm(permission):
            return
        if person and person.narrowing.read_only:
            raise PermissionDenied(
                "This token may only read. Ask its owner for one that may do this."
            )
        if person and person.narrowing != Narrowing() and "register" in permission:
            raise PermissionDenied(
                "A token that is narrowed to some tools cannot register any. Use another."
            )
        raise PermissionDenied(f"This needs {_WHO_MAY[permission]}. Ask an administrator for it.")


COMMAND = Actor(None, "command")
WORKER = Actor(None, "worker")
