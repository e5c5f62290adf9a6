"""Background jobs hold copies too: in what they were asked, and in what they made."""

from collections.abc import Collection

from django.db.models import Q

from scanbase.background.models import Job
from scanledger.erasure.terms import Terms


def discard_of(subject: str) -> None:
    _discard(Q(subject=subject))


def discard_near(tool_names: Collection[str], terms: Terms) -> None:
    """One with no tool, such as a list's export or a search, could hold anything."""
    near = Q(tool_names__overlap=list(tool_names)) | Q(tool_names=[])
    _discard(near | terms.may_be_in("arguments", "title", "problem"))


def _discard(which: Q) -> None:
    """A proposal that is being made is left to go on. It finds for itself what has been erased."""
    jobs = Job.objects.filter(which)
    going = [job.pk for job in jobs if not (job.is_unfinished and job.work.makes_changes)]
    Job.objects.filter(pk__in=going).only("pk").delete()
