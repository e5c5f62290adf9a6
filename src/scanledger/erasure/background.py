"""Searching a long history, and asking to erase from one, as background jobs."""

from datetime import timedelta
from typing import Any, ClassVar

from django.db.models import Sum
from django.template.loader import render_to_string
from django.urls import reverse

from receipts.models import Receipt
from scanbase.actors import Actor
from scanbase.background.work import About, Fragment, Made, Progress, Work
from scanbase.stalls import staying_awake
from scanbase.web.downloads import File, Format
from scanledger.erasure import listing, requesting
from scanledger.erasure.ending import known_from
from scanledger.erasure.models import TaskState
from scanledger.erasure.wanted import Wanted
from scans.models import Upload

_MOST_ITEMS = 200_000
_MOST_BYTES = 20 * 2**20
_SHOWN = 200
_KEPT_FOR = timedelta(hours=1)  # What a job was asked names the person.


def is_large() -> bool:
    items = Receipt.with_sides.aggregate(all=Sum("requested", default=0))["all"]
    size = Upload.objects.aggregate(all=Sum("size", default=0))["all"]
    return bool(items > _MOST_ITEMS or size > _MOST_BYTES)


def _about(actor: Actor, title: str) -> About:
    actor.require("erasure.manage")
    return About(title, "erasure:", [], reverse("find_person"))


class Searching(Work):
    kind: ClassVar[str] = "erasure.search"
    kept_for: ClassVar[timedelta] = _KEPT_FOR

    wanted: dict[str, Any]

    def about(self, actor: Actor) -> About:
        return _about(actor, "Searching for a person")

    def run(self, actor: Actor, progress: Progress) -> Fragment:
        search, tasks = requesting.look(actor, Wanted.parse(self.wanted))
        context = {
            "records": search.count,
            "unknown_ids": search.unknown_ids,
            "known": listing.readable(actor.person, known_from(search)),
            "rows": listing.rows_of(actor.person, tasks[:_SHOWN]),
            "places": len(tasks),
            "kept": sum(task.state != TaskState.FOUND for task in tasks),
        }
        return Fragment(render_to_string("erasure/found.html", context))


class Exporting(Work):
    kind: ClassVar[str] = "erasure.export"
    kept_for: ClassVar[timedelta] = _KEPT_FOR

    wanted: dict[str, Any]
    form: Format

    def about(self, actor: Actor) -> About:
        return _about(actor, "Export of what is held about a person")

    def run(self, actor: Actor, progress: Progress) -> File:
        _, tasks = requesting.look(actor, Wanted.parse(self.wanted))
        return listing.export(actor, tasks, self.form)


class Asking(Work):
    kind: ClassVar[str] = "erasure.ask"
    kept_for: ClassVar[timedelta] = _KEPT_FOR
    makes_changes: ClassVar[bool] = True

    wanted: dict[str, Any]
    reason: str

    def about(self, actor: Actor) -> About:
        return _about(actor, "Asking for an erasure")

    def run(self, actor: Actor, progress: Progress) -> Made:
        with staying_awake():
            erasure = requesting.ask(actor, Wanted.parse(self.wanted), self.reason)
        return Made(erasure.get_absolute_url(), "")
