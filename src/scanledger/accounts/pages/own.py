"""A person's own page: their roles and their API tokens."""

import uuid
from typing import Any

from allauth.account.views import password_change
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from approvals.models import RegisteredAction
from scanbase.actors import Actor
from scanbase.web.forms import Form, local_path, posted, show
from scanbase.web.schema_fields import choices
from scanledger.accounts import tokens, totp, users
from scanledger.accounts.models import User
from scans.models import RegisteredTool


class TokenForm(Form):
    name = forms.CharField(
        label="Name of a new token",
        help_text="Say what will use it, such as nightly report.",
        max_length=100,
        error_messages={"required": "Enter a name for the token."},
    )
    read_only = forms.BooleanField(
        label="It may only read",
        help_text="It then cannot run a scan or make a proposal.",
        required=False,
    )
    tools = forms.MultipleChoiceField(
        label="Only these read tools",
        help_text="With none ticked, it has every tool and action that its user has.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    actions = forms.MultipleChoiceField(
        label="And only these actions", required=False, widget=forms.CheckboxSelectMultiple
    )
    token_id = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, user: Any) -> None:
        super().__init__(data)
        # A reload sends the old ID again, and is refused. The button sends this one.
        self.next_token_id = uuid.uuid4()
        for key, model in (("tools", RegisteredTool), ("actions", RegisteredAction)):
            names = (
                model.objects.visible_to(user)
                .in_use()
                .order_by("name")
                .values_list("name", flat=True)
            )
            self.fields[key].choices = choices(names)  # type: ignore[attr-defined]

    def issue(self, actor: Actor, owner: User | None = None) -> str | None:
        if self.is_valid():
            with self.showing_refusals():
                return tokens.issue(actor, owner or actor.person, **self.cleaned_data)
        return None


class EmailForm(Form):
    email = forms.CharField(
        label="Email address",
        help_text=(
            "You get a mail here when a review waits, or your proposal meets trouble. "
            "Leave it blank for none."
        ),
        required=False,
        widget=forms.EmailInput({"autocomplete": "email"}),
    )


def account(request: HttpRequest) -> HttpResponse:
    actor = Actor.of(request)
    email_form = EmailForm(
        request.POST if "email" in request.POST else None, initial={"email": actor.person.email}
    )
    form = TokenForm(None if email_form.is_bound else posted(request), actor.person)
    if email_form.is_valid():
        with email_form.showing_refusals():
            users.set_own_email(actor, email_form.cleaned_data["email"])
            messages.success(request, "Your address was saved.")
            return redirect("account")
    issued = form.issue(actor)
    if issued:
        form = TokenForm(None, actor.person)
    live = tokens.live(actor.person)
    context = {
        "issued": issued,
        "tokens": live,
        "email_form": email_form,
        "sends_mail": bool(settings.EMAIL_HOST),
        "has_totp": totp.is_set_up(actor.person),
        "needs_totp": totp.is_required(actor.person),
    }
    return show(request, "account/account.html", form, **context)


def change_password(request: HttpRequest) -> HttpResponse:
    users.require_a_password(Actor.of(request).person)
    return password_change(request)  # type: ignore[no-any-return]


@require_POST
def revoke_token(request: HttpRequest, token_id: uuid.UUID) -> HttpResponse:
    tokens.revoke(Actor.of(request), token_id)
    messages.success(request, "The token was revoked.")
    return redirect(local_path(request.POST.get("next", "")) or "account")


@login_not_required
def session(request: HttpRequest) -> HttpResponse:
    """A page asks this before it sends a form. Signing in again gives a new CSRF token."""
    if not request.user.is_authenticated:
        return HttpResponse(status=401)
    return HttpResponse(get_token(request), content_type="text/plain")
