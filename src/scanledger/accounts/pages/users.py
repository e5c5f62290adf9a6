"""Users, for an administrator."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import Group
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from receipts.exports.lists import export_listing
from scanbase.actors import Actor
from scanbase.tables.table import Columns, table_of
from scanbase.web.forms import Form, flashing_refusals, posted, show
from scanbase.web.paging import Listing
from scanbase.web.schema_fields import choices
from scanledger.accounts import invitations, tokens, totp, users
from scanledger.accounts.models import User
from scanledger.accounts.pages.own import TokenForm
from scanledger.accounts.stale import Stale

_ROLES = {
    "admin": "Admin: registers tools and actions, and manages users",
    "operator": "Operator: writes and runs contracts, and proposes actions",
    "reviewer": "Reviewer: decides on other people's proposals",
    "auditor": "Auditor: sees all history, and checks it",
}
_COLUMNS: Columns = {
    "name": "username",
    "email": "email",
    "roles": lambda user: " ".join(user.roles),
    "groups": lambda user: ", ".join(sorted(group.name for group in user.groups.all())),
    "switched_on": "is_active",
    "sso_identity": "sso_identity",
    "totp": lambda user: bool(user.authenticators),
    "last_sign_in": "last_login",
}


class UserForm(Form):
    name = forms.CharField(
        label="Username", help_text="The ledger names them by it, so it cannot be changed."
    )
    email = forms.CharField(
        label="Email address", help_text="For notices.", required=False, widget=forms.EmailInput
    )
    sso_identity = forms.CharField(
        label="Single sign-on identity",
        help_text=(
            "Their address at the provider, which it must have verified, "
            "or else their subject ID there."
        ),
        required=False,
    )
    roles = forms.MultipleChoiceField(
        choices=_ROLES, required=False, widget=forms.CheckboxSelectMultiple
    )
    groups = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, user: User | None = None) -> None:
        initial = {key: getattr(user, key) for key in ("email", "sso_identity", "roles") if user}
        super().__init__(data, initial=initial)
        if user:
            del self.fields["name"]
            self.initial = {**self.initial, "groups": [group.name for group in user.groups.all()]}
            self.initial["seen"] = users.fingerprint(user)
        if not settings.SOCIALACCOUNT_PROVIDERS:
            del self.fields["sso_identity"]
        names = Group.objects.order_by("name").values_list("name", flat=True)
        if names:
            self.fields["groups"].choices = choices(names)  # type: ignore[attr-defined]
        else:
            del self.fields["groups"]


def administrator(request: HttpRequest) -> Actor:
    actor = Actor.of(request)
    actor.require("accounts.manage")
    return actor


def index(request: HttpRequest) -> HttpResponseBase:
    administrator(request)
    listing = Listing(request)
    found = User.objects.filter(
        Q(username__icontains=listing.search) | Q(email__icontains=listing.search)
    )
    found = found.annotate(authenticators=Count("authenticator")).prefetch_related("groups")
    found = found.order_by("-is_active", "username")
    if listing.exporting:
        return export_listing(listing, table_of("users", found, _COLUMNS))
    return render(request, "users/index.html", {"paged": listing.page(found)})


def new(request: HttpRequest) -> HttpResponse:
    actor = administrator(request)
    form = UserForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            user = users.add_user(actor, **form.cleaned_data)
            messages.success(request, f"{user.username} was added.")
            return redirect(user)
    return show(request, "users/new.html", form)


def _take_step(request: HttpRequest, actor: Actor, user: User, step: str) -> None:
    if step == "reset_totp":
        totp.reset(actor, user)
        messages.success(request, "The authenticator app was removed.")
    elif step != "invite":
        users.set_active(actor, user, step == "on")
    elif user != actor.person:
        # It is shown after a redirect, since a reload of the POST would void it.
        request.session[f"link:{user.pk}"] = invitations.invite(actor, user)


def detail(request: HttpRequest, user_id: int) -> HttpResponse:
    actor = administrator(request)
    user = get_object_or_404(User, pk=user_id)
    step = request.POST.get("do")
    form = UserForm(request.POST if step == "save" else None, user)
    # Only for a program's user. With a person's token, an administrator could act in their name.
    token_form = None
    if user.is_active and not user.signs_in:
        token_form = TokenForm(request.POST if step == "token" else None, actor.person)
    if form.is_valid():
        with form.showing_refusals():
            try:
                users.save_user(actor, user.username, **form.cleaned_data)
                messages.success(request, f"{user.username} was saved.")
            except Stale as stale:
                messages.error(request, str(stale))
            return redirect(user)
    if step in ("on", "off", "reset_totp", "invite"):
        with flashing_refusals(request):
            _take_step(request, actor, user, step)
        return redirect(user)
    link = request.session.pop(f"link:{user.pk}", None)
    issued = token_form and token_form.issue(actor, user)
    if issued:
        token_form = TokenForm(None, actor.person)
    context = {"person": user, "link": link, "issued": issued, "has_totp": totp.is_set_up(user)}
    return show(
        request,
        "users/detail.html",
        form,
        token_form=token_form,
        tokens=tokens.live(user),
        **context,
    )
