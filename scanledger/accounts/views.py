"""A person's own page: their roles and their API tokens."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from receipts.actors import Actor
from receipts.frame.forms import Form, posted, show
from scanledger.accounts import tokens


class TokenForm(Form):
    name = forms.CharField(
        label="Name of a new token",
        help_text="Say what will use it, such as nightly report.",
        max_length=100,
        error_messages={"required": "Enter a name for the token."},
    )


def account(request: HttpRequest) -> HttpResponse:
    actor, form, issued = Actor.of(request), TokenForm(posted(request)), None
    if form.is_valid():
        issued, form = tokens.issue(actor, actor.person, form.cleaned_data["name"]), TokenForm()
    live = actor.person.tokens.filter(revoked_at=None).order_by("-created_at")
    return show(request, "account/account.html", form, issued=issued, tokens=live)


@require_POST
def revoke_token(request: HttpRequest, token_id: uuid.UUID) -> HttpResponse:
    tokens.revoke(Actor.of(request), token_id)
    messages.success(request, "The token was revoked.")
    return redirect("account")
