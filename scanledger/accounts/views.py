"""A person's own page: their roles and their API tokens."""

import uuid

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from receipts.actors import Actor
from receipts.frame.forms import Form, posted, show
from scanledger.accounts import tokens, users


class TokenForm(Form):
    name = forms.CharField(
        label="Name of a new token",
        help_text="Say what will use it, such as nightly report.",
        max_length=100,
        error_messages={"required": "Enter a name for the token."},
    )


class EmailForm(Form):
    email = forms.CharField(
        label="Email address",
        help_text="A reviewer gets a mail here when something waits. Leave it blank for none.",
        required=False,
        widget=forms.EmailInput({"autocomplete": "email"}),
    )


def account(request: HttpRequest) -> HttpResponse:
    actor, issued = Actor.of(request), None
    email_form = EmailForm(request.POST if "email" in request.POST else None, initial={"email": actor.person.email})
    form = TokenForm(None if email_form.is_bound else posted(request))
    if email_form.is_valid():
        with email_form.showing_refusals():
            users.set_own_email(actor, email_form.cleaned_data["email"])
            messages.success(request, "Your address was saved.")
            return redirect("account")
    if form.is_valid():
        issued, form = tokens.issue(actor, actor.person, form.cleaned_data["name"]), TokenForm()
    live = actor.person.tokens.filter(revoked_at=None).order_by("-created_at")
    context = {"issued": issued, "tokens": live, "email_form": email_form, "sends_mail": bool(settings.EMAIL_HOST)}
    return show(request, "account/account.html", form, **context)


@require_POST
def revoke_token(request: HttpRequest, token_id: uuid.UUID) -> HttpResponse:
    tokens.revoke(Actor.of(request), token_id)
    messages.success(request, "The token was revoked.")
    return redirect("account")
