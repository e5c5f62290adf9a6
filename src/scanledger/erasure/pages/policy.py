"""The installation's retention periods, with each tool's own."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from scanbase.actors import Actor
from scanbase.web.forms import EditForm, dotted, filled, posted, show
from scanbase.web.schema_fields import fields_for
from scanledger.erasure import previews, retention
from scanledger.erasure.limits import periods_of_tools
from scanledger.erasure.models import StoredPolicy, Task, TaskState
from scanledger.erasure.policy import Limits, Policy
from scanloop.contracts.tool import KeepDays
from scans.models import RegisteredTool


class PolicyForm(EditForm):
    def __init__(self, data: Any, current: Policy) -> None:
        limits = current.model_dump(exclude={"keep_days"})
        super().__init__(data, initial=limits | dotted("keep_days", current.keep_days.model_dump()))
        self.fields |= fields_for(KeepDays, "keep_days")
        others = fields_for(Limits, "limits")
        self.fields |= {name.removeprefix("limits."): field for name, field in others.items()}

    @property
    def periods(self) -> list[forms.BoundField]:
        return self.under("keep_days")

    @property
    def limits(self) -> list[forms.BoundField]:
        return [self[name] for name in Limits.model_fields]

    def policy(self) -> Policy:
        limits = filled({name: self.cleaned_data[name] for name in Limits.model_fields})
        return Policy.parse(limits | {"keep_days": self.values_under("keep_days")})


def page(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("erasure.manage" if request.method == "POST" else "erasure.read")
    form = PolicyForm(posted(request), StoredPolicy.current())
    if form.is_valid():
        with form.showing_refusals():
            policy = form.policy()
            if form.confirms(previews.of_policy(policy)):
                retention.set_policy(actor, policy)
                messages.success(request, "The periods are saved.")
                return redirect("retention")
    for field in () if request.user.has_perm("erasure.manage") else form.fields.values():
        field.widget.attrs["readonly"] = True
    visible = set(RegisteredTool.objects.visible_to(request.user).values_list("name", flat=True))
    own = {name: days for name, days in periods_of_tools().items() if days != KeepDays()}
    tasks = Task.objects.exclude(limit="")
    waiting = tasks.filter(state=TaskState.WAITING).values_list("why_kept")
    return show(
        request,
        "erasure/policy.html",
        form,
        tools=sorted((name, days) for name, days in own.items() if name in visible),
        under_way=tasks.filter(state=TaskState.FOUND).count(),
        waiting=waiting.annotate(places=Count("pk")).order_by("-places"),
    )
