"""Exporting a long list as a job. Only its page knows its filters, so the job calls that again."""

from typing import ClassVar, Self

from django.core.exceptions import PermissionDenied
from django.db.models import Max, Q
from django.http import Http404, HttpRequest, QueryDict
from django.urls import resolve

from receipts.models import Receipt
from scanbase.actors import Actor
from scanbase.audiences import closed_to
from scanbase.background.work import About, Progress, Work
from scanbase.tables.table import Table
from scanbase.web.downloads import FORMATS, File
from scanbase.web.paging import Listing


class JobRequest(HttpRequest):
    """`export_listing` leaves its file here."""

    progress: Progress
    file: File | None = None


def _closed_names(actor: Actor) -> set[str]:
    if actor.person.has_perm("receipts.read_all"):
        return set()
    return {row["tool_name"] for row in closed_to(actor.person)}


class ListExport(Work):
    """A list draws on many tools, so its owner loses the file with any role or tool."""

    kind: ClassVar[str] = "export.list"

    path: str
    query: str
    title: str
    subject: str
    permissions: list[str]
    closed_tools: list[str]
    last_receipt: int  # A tool that had no run by then has no results in the file.

    @classmethod
    def of(cls, listing: Listing, table: Table) -> Self:
        request = listing.request
        actor = Actor.of(request)
        return cls(
            path=request.path_info,
            query=request.GET.urlencode(),
            title=f"{FORMATS[listing.exporting or 'csv']} export of {table.name}",
            subject=table.subject,
            permissions=sorted(actor.person.get_all_permissions()),
            closed_tools=sorted(_closed_names(actor)),
            last_receipt=Receipt.with_sides.aggregate(last=Max("pk", default=0))["last"],
        )

    def about(self, actor: Actor) -> About:
        closed_since = _closed_names(actor).difference(self.closed_tools)
        of_them = Q(tool_name__in=closed_since) | Q(origins__overlap=list(closed_since))
        lost = Receipt.with_sides.filter(of_them, pk__lte=self.last_receipt)
        is_narrowed = actor.person.narrowing.tools is not None
        if is_narrowed or not actor.person.has_perms(self.permissions) or lost.exists():
            raise PermissionDenied
        return About(self.title, self.subject, [], self.path)

    def run(self, actor: Actor, progress: Progress) -> File:
        request = JobRequest()
        request.method = "GET"
        request.path = request.path_info = self.path
        request.GET = QueryDict(self.query)
        request.user = actor.person
        request.progress = progress
        route = resolve(self.path)
        try:
            route.func(request, *route.args, **route.kwargs)
        except Http404:
            raise PermissionDenied from None
        if request.file is None:
            raise PermissionDenied
        return request.file
