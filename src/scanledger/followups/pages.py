"""A contract's schedule, the proposal that it drafts, and the channels for notices."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals.drafts import last_proposal
from approvals.models import RegisteredAction
from approvals.pages.actions import find_action
from approvals.pages.proposal_form import ProposalForm
from scanbase.actors import Actor
from scanbase.web.forms import Form, flashing_refusals, posted, show
from scanbase.web.paging import Listing
from scanledger.followups import channels, choosing
from scanledger.followups.models import Channel, FollowUp
from scanledger.followups.schedule_form import ScheduleForm
from scanledger.followups.status import Status, status_of
from scanloop.contracts import parameters
from scans import examples, schedules
from scans.models import Schedule, Tick
from scans.pages.contracts import find_contract
from scans.timetable import in_words


def schedule(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    saved = find_contract(request, contract_id)
    actor = Actor.of(request)
    if request.method == "POST":
        actor.require("scans.operate")
    current = getattr(saved, "schedule", None)
    follow_up = FollowUp.objects.filter(schedule=saved.pk).first()
    form = ScheduleForm(posted(request), request.user, saved, follow_up)
    if "outlook" in request.POST:
        return render(request, "schedules/outlook.html", {"form": form})
    if form.is_valid():
        with form.showing_refusals():
            given = [
                form.cleaned_data[name] for name in ("timezone", "events", "people", "channels")
            ]
            values = form.parameters()
            choosing.save_schedule(actor, saved, form.expression(), *given, parameters=values)
            messages.success(request, "The schedule is saved. It runs in your name.")
            return redirect("schedule", saved.pk)
    ticks = (
        Tick.objects.filter(schedule=saved.pk).select_related("run__receipt").order_by("-due_at")
    )
    status = status_of(current) if current else None
    context = {
        "saved": saved,
        "schedule": current,
        "status": status,
        "next_values": _next_values(current, status),
        "words": current and in_words(current.cron),
        "follow_up": follow_up,
        "unproven": examples.unproven(saved),
        "actions": RegisteredAction.objects.visible_to(request.user).in_use().order_by("name"),
        "paged": Listing(request, "history").page(ticks, per_page=10),
    }
    return show(request, "schedules/schedule.html", form, **context)


def _next_values(schedule: Schedule | None, status: Status | None) -> str:
    if not (schedule and status and status.next_run):
        return ""
    return parameters.in_words(schedules.values_at(schedule, status.next_run))


def _find(request: HttpRequest, contract_id: uuid.UUID) -> Schedule:
    return get_object_or_404(Schedule.objects.visible_to(request.user), pk=contract_id)


@require_POST
def change(request: HttpRequest, contract_id: uuid.UUID) -> HttpResponse:
    found = _find(request, contract_id)
    actor = Actor.of(request)
    with flashing_refusals(request):
        if "stop_proposing" in request.POST:
            choosing.set_proposal(actor, found, None)
        else:
            (schedules.resume if "resume" in request.POST else schedules.pause)(
                actor, found.contract
            )
    return redirect(found)


def proposal(request: HttpRequest, contract_id: uuid.UUID, name: str) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("approvals.propose")
    found = _find(request, contract_id)
    action = find_action(request, name)
    # The last proposal's payload is the one that a standing approval is likeliest to cover.
    chosen = FollowUp.objects.filter(schedule=found, action=action).first()
    model = chosen or last_proposal(request.user, action.pk, found.pk)
    reason = model.reason if model else ""
    with flashing_refusals(request):
        receipt = choosing.blank_receipt(found.contract)
        form = ProposalForm(posted(request), receipt, action.current, reason, model)
        composer = form.composer() if form.is_bound else None
        if composer and not form.errors:
            with form.showing_refusals():
                reason = form.cleaned_data["reason"]
                choosing.set_proposal(
                    actor, found, action, reason, composer.template, composer.grouping
                )
                messages.success(request, "New matches will be proposed in your name.")
                return redirect(found)
        return show(request, "schedules/proposal.html", form, saved=found.contract, action=action)
    return redirect(found)


class ChannelForm(Form):
    name = forms.CharField(
        label="Name", help_text="As operators will know it, such as #billing.", max_length=100
    )
    url = forms.CharField(
        label="Webhook address",
        help_text="It is stored encrypted, and never shown again.",
        max_length=4000,
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )


def channel_list(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("followups.register_channels" if request.method == "POST" else "receipts.read")
    form = ChannelForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            messages.success(
                request, f"{channels.register(actor, **form.cleaned_data).name} is registered."
            )
            return redirect("channels")
    return show(request, "schedules/channels.html", form, channels=Channel.objects.order_by("name"))


@require_POST
def change_channel(request: HttpRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    removing = "remove" in request.POST
    with flashing_refusals(request):
        (channels.remove if removing else channels.try_out)(Actor.of(request), channel)
        messages.success(
            request, f"{channel.name} {'is removed' if removing else 'accepted a test notice'}."
        )
    return redirect("channels")
