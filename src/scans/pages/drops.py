"""An operator's own file: one page from the file to the rule builder, and sharing it afterwards."""

from itertools import count
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import reverse

from scanbase.actors import Actor
from scanbase.web.forms import EditForm, go_to, posted, show
from scanloop.contracts.tool import Tool
from scanloop.errors import Refusal
from scanloop.records.inference import Proposed
from scans import drops, tools
from scans.models import RegisteredTool
from scans.pages.tool_form import ToolForm, groups_field
from scans.pages.tool_guide import Guide
from scans.pages.tools import find_tool

_FOR_ADMINISTRATORS = ("config.path", "groups", "reviewers_see_reply", "limits.")


class DropForm(ToolForm):
    def __init__(self, data: Any, kind: str, current: Tool | None = None) -> None:
        super().__init__(data, kind, current)
        self._stays_private = current is None or current.private
        del self.fields["config.path"]
        for name, field in self.fields.items():
            field.disabled |= name.startswith(_FOR_ADMINISTRATORS)

    @property
    def has_columns(self) -> bool:
        """Not before a file has been read."""
        return any(key.startswith("fields-") for key in self.data)


class _Drop(Guide):
    template = "tools/drop.html"
    form_class = DropForm

    def _propose(self, data: QueryDict, form: ToolForm, proposed: list[Proposed]) -> None:
        """Its owner has seen the whole file, so every column starts ticked.

        A new column in a tool that others use does not.
        """
        super()._propose(data, form, proposed)
        if self.registered is None:
            for key in [key for key in data if key.endswith("-sample")]:
                data[key.replace("-sample", "-ticked")] = "on"

    def _suggest_words(self, data: QueryDict, tool: Tool, item_id: str) -> None:
        was_blank = not (self.registered or data.get("name"))
        super()._suggest_words(data, tool, item_id)
        if was_blank:
            usual = str(data["name"])[:60]
            names = (f"{usual}_{number}" if number > 1 else usual for number in count(1))
            data["name"] = next(one for one in names if not RegisteredTool.objects.filter(name=one))

    def _save(self, form: ToolForm) -> HttpResponse | None:
        if self.registered:
            return super()._save(form)
        saved = tools.register(self.actor, form.tool())
        return go_to(self.request, f"{reverse('new_contract')}?tool={saved.name}")


def _own_tool(request: HttpRequest, name: str) -> RegisteredTool:
    registered = find_tool(request, name)
    if not drops.may_change(request.user, registered):
        raise PermissionDenied("Only the operator who uploaded a file can change it here.")
    return registered


def drop(request: HttpRequest, name: str | None = None) -> HttpResponse:
    Actor.of(request).require("scans.operate")
    if not drops.may_drop(request.user):
        raise PermissionDenied("Here, only an administrator registers a file. Ask one.")
    return _Drop(request, drops.KIND, _own_tool(request, name) if name else None).respond()


class ShareForm(EditForm):
    audience = forms.ChoiceField(
        label="Who may use it, and see its contracts and receipts",
        choices=[("private", "Only me"), ("groups", "Some groups, and me"), ("all", "Every user")],
        widget=forms.RadioSelect,
    )

    def __init__(self, data: Any, registered: RegisteredTool) -> None:
        super().__init__(data)
        self._tool = tool = registered.current.definition
        self.fields["groups"] = groups_field()
        audience = "private" if tool.private else "groups" if tool.groups else "all"
        based_on = registered.current.number
        self.initial.update(audience=audience, groups=tool.groups, based_on=based_on)

    def tool(self) -> Tool:
        audience = self.cleaned_data["audience"]
        groups = self.cleaned_data["groups"] if audience == "groups" else []
        if audience == "groups" and not groups:
            raise Refusal("Tick at least one group.", "groups")
        changes = {"groups": groups, "private": audience == "private"}
        return Tool.parse(self._tool.definition() | changes)


def share(request: HttpRequest, name: str) -> HttpResponse:
    registered = _own_tool(request, name)
    form = ShareForm(posted(request), registered)
    if form.is_valid():
        with form.showing_refusals():
            tools.edit(Actor.of(request), registered, form.tool(), form.cleaned_data["based_on"])
            messages.success(request, "Saved.")
            return go_to(request, registered.get_absolute_url())
    return show(request, "tools/share.html", form, registered=registered)
