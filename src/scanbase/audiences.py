"""Who may use a tool or an ID set that is limited to groups, and who may see what came of it."""

from collections.abc import Collection
from typing import Any, TypeVar

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models.functions import Cast, Concat

QuerySetT = TypeVar("QuerySetT", bound=models.QuerySet[Any])
# With its ID, this is what audiences and origins call an ID set. No tool's name has a colon.
SET_PREFIX = "set:"


class Audience(models.Model):
    """The groups to which a tool is limited, with all that comes of it.

    A tool that is open to everyone has no row. An ID set has one in the same way: see SET_PREFIX.
    """

    tool_name = models.CharField(max_length=64, primary_key=True)
    groups = ArrayField(models.CharField(max_length=150))
    # One person who may use it too.
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    class Meta:
        app_label = "receipts"  # The lowest app, whose migrations hold its table.


def is_a_set(name: str) -> bool:
    return name.startswith(SET_PREFIX)


def origin_of_set(lookup: str) -> Concat:
    """The name of the ID set whose ID the lookup leads to."""
    return Concat(models.Value(SET_PREFIX), Cast(lookup, models.CharField()))


class _ToolsAmong(models.Func):
    """Origins, without the ID sets. A narrowing names only tools, and leaves every set open."""

    template = (
        "ARRAY(SELECT origin FROM unnest(%(expressions)s) AS origin "
        f"WHERE NOT starts_with(origin, '{SET_PREFIX}'))"
    )


def closed_to(user: Any) -> "models.QuerySet[Audience, Any]":
    """The names of the tools and ID sets that the user may not use."""
    return _closed_to(user.pk, user.groups.all())


def _closed_to(user_id: Any, groups: models.QuerySet[Group]) -> "models.QuerySet[Audience, Any]":
    of_others = Audience.objects.filter(~models.Q(owner=user_id) | models.Q(owner=None))
    return of_others.exclude(groups__overlap=groups.values_list("name")).values("tool_name")


def prefetch_person(lookup: str) -> "models.Prefetch[Any]":
    """For a list that asks what each row's person may do.

    They come with the tools that are closed to them, so a check of membership needs no query.
    """
    own_groups = Group.objects.filter(user=models.OuterRef(models.OuterRef("pk")))
    closed = _closed_to(models.OuterRef("pk"), own_groups).order_by("tool_name")
    people = get_user_model().objects.annotate(loaded_closed_tools=ArraySubquery(closed))
    return models.Prefetch(lookup, people)


def readable(rows: QuerySetT, user: Any, tool_name: str, origins: str | None = None) -> QuerySetT:
    """Those of a tool's history that the user may see.

    `tool_name` is the lookup that leads to the tool's name, and `origins` that of the tools that
    its IDs came from. Which IDs a tool matched is itself a finding, so they stay as closed as that
    tool, wherever they are used.
    """
    if not user.has_perm("receipts.read"):
        return rows.none()
    if user.narrowing.tools is not None:
        rows = rows.filter(**{f"{tool_name}__in": user.narrowing.tools})
        if origins:
            rows = rows.alias(origin_tools=_ToolsAmong(origins))
            rows = rows.filter(origin_tools__contained_by=list(user.narrowing.tools))
    if user.has_perm("receipts.read_all"):
        return rows.all()
    return within_groups(rows, user, tool_name, origins)


def within_groups(
    rows: QuerySetT, user: Any, tool_name: str, origins: str | None = None
) -> QuerySetT:
    rows = rows.exclude(**{f"{tool_name}__in": closed_to(user)})
    if origins:
        rows = rows.exclude(**{f"{origins}__overlap": ArraySubquery(closed_to(user))})
    return rows


def origins_field() -> "ArrayField[Any, Any]":
    """The other tools, and the ID sets, from which some IDs came, however many contracts ago."""
    return ArrayField(models.CharField(max_length=64), default=list, db_default=[])


def _first_closed(user: Any, tool_names: Collection[str]) -> str | None:
    loaded: list[str] | None = getattr(user, "loaded_closed_tools", None)  # See prefetch_person.
    if loaded is not None:
        return next((name for name in loaded if name in tool_names), None)
    closed = closed_to(user).filter(tool_name__in=tool_names)
    return closed.values_list("tool_name", flat=True).first()


def first_private(tool_names: Collection[str]) -> str | None:
    """One of these tools that is open to its owner alone."""
    private = Audience.objects.filter(tool_name__in=tool_names, groups=[])
    return private.values_list("tool_name", flat=True).first()


def is_member(user: Any, *tool_names: str) -> bool:
    return _first_closed(user, tool_names) is None


def require_member(user: Any, *tool_names: str, hidden: str = "") -> None:
    """An auditor sees every tool's history.

    With another role as well, they must not be able to act on all of it. `hidden` stands in the
    refusal for a tool's name that the user may not learn.
    """
    tools = {name for name in tool_names if not is_a_set(name)}
    if user.narrowing.tools is not None and not tools <= set(user.narrowing.tools):
        raise PermissionDenied("This is limited to other tools.")
    closed = _first_closed(user, tool_names)
    if closed:
        what = hidden or ("The ID set" if is_a_set(closed) else closed)
        raise PermissionDenied(
            f"{what} is limited to groups that you are not in. Ask an administrator."
        )
