"""Finding a person, exporting what is held about them, and asking to erase it."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from scanbase.actors import Actor
from scanbase.background import asking
from scanbase.background.work import Progress
from scanbase.web.downloads import FORMATS, download
from scanbase.web.forms import CODE, Form, posted, show
from scanbase.web.schema_fields import Lines, choices
from scanledger.erasure import background
from scanledger.erasure.wanted import Wanted
from scans.models import RegisteredTool

_NOT_REMEMBERED = {"rows": "2", "autocomplete": "off"}


class SearchForm(Form):
    values = Lines(
        label="Values",
        help_text=(
            "One on each line, such as a name and a mail address. "
            "Each is sought as a whole word, in every tool and every text."
        ),
        required=False,
        widget=forms.Textarea(_NOT_REMEMBERED),
    )
    item_ids = Lines(
        label="IDs",
        help_text="One on each line.",
        required=False,
        widget=forms.Textarea(CODE | _NOT_REMEMBERED),
    )
    tool = forms.ChoiceField(label="The tool that these IDs are of", required=False)
    erase_ids = forms.BooleanField(
        label="Erase the records' IDs too",
        help_text="An ID that holds one of the values is always erased.",
        required=False,
    )
    end_findings = forms.BooleanField(
        label="End the open findings that hold it",
        help_text="Otherwise an open finding keeps its values until a scan closes it.",
        required=False,
    )
    reason = Lines(
        label="Reason",
        help_text="Such as who asked and when. A reviewer reads it.",
        required=False,
        widget=forms.Textarea({"rows": "2"}),
    )

    def __init__(self, data: Any, initial: dict[str, str]) -> None:
        super().__init__(data, initial=initial)
        names = RegisteredTool.objects.order_by("name").values_list("name", flat=True)
        self.fields["tool"].choices = choices(names, "Every tool")  # type: ignore[attr-defined]

    def wanted(self) -> dict[str, Any]:
        """Raises Refusal."""
        given = self.cleaned_data
        lists = {
            key: [line.strip() for line in (given[key] or "").splitlines() if line.strip()]
            for key in ("values", "item_ids")
        }
        flags = {key: given[key] for key in ("erase_ids", "end_findings")}
        wanted = Wanted.parse({"tool": given["tool"] or None, **lists, **flags})
        wanted.check()
        return wanted.model_dump()


def find_person(request: HttpRequest) -> HttpResponseBase:
    """It is posted, so that no address holds a name."""
    actor = Actor.of(request)
    actor.require("erasure.manage")
    form = SearchForm(posted(request), {"tool": request.GET.get("tool", "")})
    context: dict[str, Any] = {"formats": FORMATS}
    if form.is_valid():
        with form.showing_refusals():
            reply = _answer(request, form, context)
            if reply:
                return reply
    context["has_searched"] = "found" in context or "job" in context or "ask" in request.POST
    return show(request, "erasure/search.html", form, **context)


def _answer(
    request: HttpRequest, form: SearchForm, context: dict[str, Any]
) -> HttpResponseBase | None:
    actor = Actor.of(request)
    wanted = form.wanted()
    is_large = background.is_large()
    chosen = next((one for one in FORMATS if one == request.POST.get("export")), None)
    if chosen:
        exporting = background.Exporting(wanted, chosen)
        if is_large:
            return redirect(asking.start(actor, exporting))
        return download(request, exporting.run(actor, Progress()))
    work: background.Asking | background.Searching = background.Searching(wanted)
    if "ask" in request.POST:
        work = background.Asking(wanted, form.cleaned_data["reason"] or "")
    if is_large:
        context["job"] = asking.start(actor, work)
    elif isinstance(work, background.Asking):
        return redirect(work.run(actor, Progress()).url)
    else:
        context["found"] = work.run(actor, Progress()).html
    return None
