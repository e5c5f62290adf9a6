"""Groups, for an administrator."""

from django import forms
from django.contrib import messages
from django.contrib.auth.models import Group
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from scanbase.web.forms import Form, flashing_refusals, posted, show
from scanledger.accounts import groups
from scanledger.accounts.models import User
from scanledger.accounts.pages.users import administrator


class NameForm(Form):
    name = forms.CharField(
        label="Name of a new group", error_messages={"required": "Enter a name for the group."}
    )


class MembersForm(Form):
    members = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"), required=False, widget=forms.CheckboxSelectMultiple
    )
    seen = forms.CharField(required=False, widget=forms.HiddenInput)


def index(request: HttpRequest) -> HttpResponse:
    actor = administrator(request)
    form = NameForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            return redirect("group", groups.add(actor, form.cleaned_data["name"]).pk)
    found = Group.objects.annotate(members=Count("user")).order_by("name")
    tool_counts = groups.tool_counts()
    set_counts = groups.set_counts()
    rows = [(group, tool_counts[group.name], set_counts[group.name]) for group in found]
    return show(request, "users/groups.html", form, groups=rows)


def detail(request: HttpRequest, group_id: int) -> HttpResponse:
    actor = administrator(request)
    group = get_object_or_404(Group, pk=group_id)
    if "remove" in request.POST:
        with flashing_refusals(request):
            groups.remove(actor, group)
            messages.success(request, f"{group.name} was removed.")
        return redirect("groups")
    initial = {"seen": groups.fingerprint(group), "members": group.user_set.all()}
    form = MembersForm(posted(request), initial=initial)
    if form.is_valid():
        with flashing_refusals(request):
            groups.set_members(actor, group, **form.cleaned_data)
            messages.success(request, f"The members of {group.name} were saved.")
            return redirect("groups")
        return redirect("group", group.pk)
    tools = groups.tool_counts()[group.name]
    sets = groups.set_counts()[group.name]
    return show(request, "users/group.html", form, group=group, tools=tools, sets=sets)
