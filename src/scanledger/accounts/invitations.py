"""A link with which a user chooses a password that nobody else learns. It works once, for a day."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import forms, views
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from receipts import ledger
from scanbase.actors import Actor
from scanledger.accounts import lockouts, tokens
from scanledger.accounts.backend import PASSWORD_ADVICE, Plain
from scanledger.accounts.models import User
from scanloop.errors import Refusal


@transaction.atomic
def invite(actor: Actor, user: User) -> str:
    """Their old password, their sign-ins and any earlier link stop working."""
    actor.require_or_command("accounts.manage")
    ledger.lock()
    user.refresh_from_db(fields=["is_active", "email", "last_login"])
    if not user.is_active:
        raise Refusal(
            f"{user.username} is switched off, so a link would not let them in. "
            "Switch them on first."
        )
    user.set_unusable_password()
    user.save(update_fields=["password"])
    ledger.append(actor, "user.invited", user.subject)
    parts = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return settings.SITE_URL + reverse("choose_password", args=parts)


class _Form(Plain, forms.SetPasswordForm):  # type: ignore[type-arg]
    labels = {"new_password1": "New password", "new_password2": "New password again"}
    hints = {"new_password1": PASSWORD_ADVICE}


@transaction.atomic
def _accept(user: User, password: str) -> bool:
    """False if the link was used or voided since `user` was read."""
    unchanged = User.objects.filter(pk=user.pk, password=user.password, is_active=True)
    user.set_password(password)
    ledger.lock()
    if not unchanged.update(password=user.password):
        return False
    actor = Actor(user, "page")
    ledger.append(actor, "user.password_set", user.subject)
    tokens.revoke_made_by_others(actor, user, commands_too=user.last_login is None)
    return True


class ChoosePassword(views.PasswordResetConfirmView):
    form_class = _Form
    template_name = "account/choose_password.html"

    def get_user(self, uidb64: str) -> Any:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def form_valid(self, form: Any) -> HttpResponse:
        if not _accept(form.user, form.cleaned_data["new_password1"]):
            return redirect(self.request.path)  # Which now says that the link no longer works.
        lockouts.lift_for_password(form.user, self.request)
        messages.success(self.request, "Your password is set. Sign in with it.")
        return redirect("account_login")
