"""Asking the assistant, and watching it work."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from receipts import ledger
from scanbase.actors import Actor, Conflict
from scanbase.web.forms import Form, flashing_refusals, json_file, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import Lines
from scanledger.assistant import configuring, conversations
from scanledger.assistant.models import Conversation, Ending
from scanledger.assistant.timeline import Timeline
from scanledger.assistant.transcript import Transcript
from scanloop.records.jsondata import encode
from scans import contracts
from scans.models import NamedSet, Run


class AskForm(Form):
    words = Lines(
        label="Your question",
        required=False,
        widget=forms.Textarea({"rows": 3, "data-sends": True}),
    )


def index(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    form = AskForm(posted(request))
    configuration = configuring.current()
    sets = {
        str(named.pk): named
        for named in NamedSet.objects.open_to(request.user).in_use().order_by("-created_at")[:100]
    }
    if sets:
        options = [
            ("", "None"),
            *((key, f"{named.name} ({named.id_set.count:,})") for key, named in sets.items()),
        ]
        form.fields["set"] = forms.ChoiceField(
            label="About an ID set", required=False, choices=options
        )
    if form.is_valid():
        with form.showing_refusals():
            words = form.cleaned_data["words"]
            named = sets.get(form.cleaned_data.get("set", ""))
            if words and named:
                words += f"\n\nUse the ID set {named.name} ({named.pk})."
            return redirect(conversations.start(actor, words, timezone.get_current_timezone_name()))
    found = (
        Conversation.objects.visible_to(request.user)
        .select_related("person")
        .defer("system", "tools_json")
    )
    paged = Listing(request).page(found.order_by("-created_at"), per_page=15)
    return show(
        request,
        "assistant/index.html",
        form,
        setup=configuration and configuration.setup,
        paged=paged,
    )


def _find(request: HttpRequest, conversation_id: uuid.UUID) -> Conversation:
    return get_object_or_404(Conversation.objects.visible_to(request.user), pk=conversation_id)


def conversation(request: HttpRequest, conversation_id: uuid.UUID) -> HttpResponse:
    found = _find(request, conversation_id)
    form = AskForm(posted(request))
    form.fields["words"].label = (
        "Your reply" if found.ending == Ending.ASKED else "Ask something more"
    )
    if "stop" in request.POST:
        conversations.stop(Actor.of(request), found)
        return redirect(found)
    if form.is_valid():
        with form.showing_refusals():
            conversations.go_on(Actor.of(request), found, form.cleaned_data["words"])
            return redirect(f"{found.get_absolute_url()}#end")
    if "HX-Request" in request.headers and found.ending:
        return HttpResponseClientRefresh()
    context = {
        "conversation": found,
        "timeline": Timeline(found, request.user),
        "mine": found.person_id == request.user.pk,
    }
    if "HX-Request" in request.headers:
        return render(request, "assistant/timeline.html", context)
    return show(request, "assistant/conversation.html", form, **context)


def transcript(request: HttpRequest, conversation_id: uuid.UUID) -> HttpResponse:
    found = _find(request, conversation_id)
    ledger.note(Actor.of(request), "conversation.exported", found.subject)
    lines = [
        {"author": one.author, "at": one.at, "stop_reason": one.stop_reason, "content": one.blocks}
        for one in Transcript(found).messages
    ]
    counters = (
        "ending",
        "turns",
        "input_tokens",
        "output_tokens",
        "cache_write_tokens",
        "cache_read_tokens",
        "dollars",
        "erased_at",
    )
    summary = {name: getattr(found, name) for name in (*counters, "seconds")} | found.document
    summary["tools_used"] = dict(Timeline(found, request.user).tools_used)
    return json_file(
        encode({"summary": summary, "system": found.system, "messages": lines, "salt": found.salt}),
        f"conversation-{found.pk}",
    )


@require_POST
def save_contract(request: HttpRequest, run_id: uuid.UUID) -> HttpResponse:
    run = get_object_or_404(Run.objects.visible_to(request.user), pk=run_id)
    draft = run.contract_version
    with flashing_refusals(request):
        try:
            saved = contracts.create(Actor.of(request), draft.definition)
        except Conflict:
            messages.warning(
                request,
                "A contract of that name exists, so this one is not saved yet. Name it, and save.",
            )
        else:
            messages.success(request, "It is saved with the other contracts.")
            return redirect("edit_contract", saved.pk)
    return redirect("clone_contract", draft.contract_id)
