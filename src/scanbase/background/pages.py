"""A job's progress, on a page of its own or within another, and its result."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from scanbase.actors import Actor
from scanbase.background import asking
from scanbase.background.models import Job, JobState
from scanbase.background.work import Work
from scanbase.web.downloads import File, download
from scanbase.web.forms import flashing_refusals, go_to


def prepared(request: HttpRequest, work: Work) -> HttpResponse:
    """Leads to the page of a job that makes a file."""
    actor = Actor.of(request)
    with flashing_refusals(request):
        return redirect(asking.start(actor, work))
    return redirect("jobs")


def in_place(request: HttpRequest, job: Job) -> HttpResponse:
    """For htmx: its progress, which polls until the result takes its place."""
    if job.made_url:
        return go_to(request, job.made_url)
    if job.state == JobState.DONE and not job.file_name:
        return HttpResponse(b"".join(job.content()))
    return render(request, "jobs/progress.html", {"job": job})


def index(request: HttpRequest) -> HttpResponse:
    return render(request, "jobs/index.html", {"jobs": asking.visible_to(Actor.of(request))})


def detail(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = asking.find(Actor.of(request), job_id)
    if "HX-Request" in request.headers or job.made_url:
        return in_place(request, job)
    return render(request, "jobs/detail.html", {"job": job})


@require_POST
def cancel(request: HttpRequest, job_id: UUID) -> HttpResponse:
    job = asking.find(Actor.of(request), job_id)
    asking.cancel(job)
    return in_place(request, job) if "HX-Request" in request.headers else redirect(job)


def file(request: HttpRequest, job_id: UUID) -> HttpResponseBase:
    job = asking.find(Actor.of(request), job_id)
    if not job.file_name:
        raise Http404
    return result_download(request, job)


def result_download(request: HttpRequest, job: Job) -> HttpResponseBase:
    reply = download(request, File(job.file_name, job.media_type, job.content()))
    reply["Content-Length"] = job.size
    return reply
