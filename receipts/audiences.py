"""Who may use a tool that is limited to groups, and who may see what came of it."""

from typing import Any, TypeVar

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import PermissionDenied
from django.db import models

QuerySetT = TypeVar("QuerySetT", bound=models.QuerySet[Any])


class Audience(models.Model):
    """The groups to which a tool is limited, with all that comes of it. A tool that is open to everyone has no row."""

    tool_name = models.CharField(max_length=64, primary_key=True)
    groups = ArrayField(models.CharField(max_length=150))


def closed_to(user: Any) -> "models.QuerySet[Audience, Any]":
    """The names of the tools that the user may not use."""
    return Audience.objects.exclude(groups__overlap=user.groups.values_list("name")).values("tool_name")


def readable(rows: QuerySetT, user: Any, tool_name: str) -> QuerySetT:
    """Those of a tool's history that the user may see. `tool_name` is the lookup that leads to the tool's name."""
    if not user.has_perm("receipts.read"):
        return rows.none()
    if user.narrowing.tools is not None:
        rows = rows.filter(**{f"{tool_name}__in": user.narrowing.tools})
    return rows.all() if user.has_perm("receipts.read_all") else rows.exclude(**{f"{tool_name}__in": closed_to(user)})


def require_member(user: Any, tool_name: str) -> None:
    """An auditor sees every tool's history. With another role as well, they must not be able to act on all of it."""
    if user.narrowing.tools is not None and tool_name not in user.narrowing.tools:
        raise PermissionDenied("This is limited to other tools.")
    if closed_to(user).filter(tool_name=tool_name).exists():
        raise PermissionDenied(f"{tool_name} is limited to groups that you are not in. Ask an administrator.")
