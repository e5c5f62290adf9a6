"""A pack's schedule."""

import uuid

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from scanbase.actors import Actor
from scanbase.web.forms import flashing_refusals, posted, show
from scanbase.web.paging import Listing
from scanledger.followups.timing_form import TimingForm
from scanledger.packs.forms import shared_parameters, values_of
from scanledger.packs.pages import find_pack, frame_of
from scanloop.contracts.pack import Timing
from scans.models import PackSchedule, PackTick
from scans.packs import saving, schedules
from scans.packs.results import results_for
from scans.timetable import in_words


def page(request: HttpRequest, pack_id: uuid.UUID) -> HttpResponse:
    actor = Actor.of(request)
    pack = find_pack(request, pack_id)
    if request.method == "POST":
        saving.require_operator(actor, pack)
    frame = frame_of(request, pack)
    current = frame["schedule"]
    shared = shared_parameters(pack.contracts) if frame["may_operate"] else []
    form = TimingForm(posted(request), current, shared, timezone.get_current_timezone_name())
    if "outlook" in request.POST:
        return render(request, "schedules/outlook.html", {"form": form})
    if form.is_valid():
        with form.showing_refusals():
            timing = {
                "cron": form.expression(),
                "timezone": form.cleaned_data["timezone"],
                "parameters": values_of(form, shared),
                "paused": bool(current and not current.due_at),
            }
            schedules.save(actor, pack, Timing.parse(timing))
            messages.success(request, "The schedule is saved. It runs in your name.")
            return redirect("pack_schedule", pack.pk)
    seen = PackSchedule.objects.visible_to(request.user).filter(pk=pack.pk)
    ticks = PackTick.objects.filter(schedule__in=seen).select_related("run").order_by("-due_at")
    paged = Listing(request, "history").page(ticks, per_page=10)
    shown = list(paged.page)
    results = {one.run: one for one in results_for(request.user, [t.run for t in shown if t.run])}
    context = {
        "words": current and in_words(current.cron),
        "unproven": schedules.unproven(pack) if frame["sees_all"] and not current else None,
        "paged": paged,
        "ticks": [(tick, tick.run and results[tick.run]) for tick in shown],
    }
    return show(request, "packs/schedule.html", form, **frame, **context)


@require_POST
def change(request: HttpRequest, pack_id: uuid.UUID) -> HttpResponse:
    pack = find_pack(request, pack_id)
    with flashing_refusals(request):
        switch = schedules.resume if "resume" in request.POST else schedules.pause
        switch(Actor.of(request), pack)
    return redirect("pack_schedule", pack.pk)
