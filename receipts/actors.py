"""Who is asking, and by which route. Every service takes an actor, checks its rights and records it."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from scanloop.errors import Refusal

Route = Literal["page", "api", "command", "worker", "schedule"]

_WHO_MAY = {
    "receipts.read": "a role",
    "scans.operate": "the operator role",
    "scans.register_tools": "the admin role",
    "followups.register_channels": "the admin role",
    "approvals.propose": "the operator role",
    "approvals.review": "the reviewer role",
    "approvals.register_actions": "the admin role",
    "audit.inspect": "the auditor role",
    "audit.rotate_keys": "the admin role",
}


class Conflict(Refusal):
    """A sound request that the present state does not allow, such as a name that is taken."""


def require_newest(based_on: int | None, newest: int) -> None:
    """So that one edit does not silently undo another."""
    if based_on is not None and based_on != newest:
        raise Conflict(f"Version {newest} was saved after you opened this form. Copy your changes, and reload it.")


@dataclass(frozen=True)
class Actor:
    person: Any  # A user, or None for the system. Its class belongs to the site, which no app imports.
    route: Route
    token: str | None = None

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        return cls(request.user, "page")

    def require(self, permission: str) -> None:
        if not (self.person and self.person.has_perm(permission)):
            raise PermissionDenied(f"This needs {_WHO_MAY[permission]}. Ask an administrator for it.")


COMMAND = Actor(None, "command")
WORKER = Actor(None, "worker")
