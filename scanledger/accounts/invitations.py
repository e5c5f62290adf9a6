"""A link with which a user chooses a password that nobody else learns. It works once, for a day."""

from django.conf import settings
from django.contrib.auth import forms, views
from django.contrib.auth.tokens import default_token_generator
from django.contrib.messages.views import SuccessMessageMixin
from django.db import transaction
from django.urls import reverse, reverse_lazy
from django.utils.http import urlsafe_base64_encode

from receipts import ledger
from receipts.actors import Actor
from scanledger.accounts.backend import PASSWORD_ADVICE, Plain
from scanledger.accounts.models import User
from scanloop.errors import Refusal


@transaction.atomic
def invite(actor: Actor, user: User) -> str:
    """Their old password, their sign-ins and any earlier link stop working."""
    actor.require_or_command("accounts.manage")
    if not user.is_active:
        raise Refusal(f"{user.username} is switched off, so a link would not let them in. Switch them on first.")
    user.set_unusable_password()
    user.save(update_fields=["password"])
    ledger.append(actor, "user.invited", user.subject)
    parts = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return settings.SITE_URL + reverse("choose_password", args=parts)


class _Form(Plain, forms.SetPasswordForm):  # type: ignore[type-arg]
    labels = {"new_password1": "New password", "new_password2": "New password again"}
    hints = {"new_password1": PASSWORD_ADVICE}

    @transaction.atomic
    def save(self, commit: bool = True) -> User:
        user: User = super().save(commit=False)
        user.save(update_fields=["password"])
        ledger.append(Actor(user, "page"), "user.password_set", user.subject)
        return user


class ChoosePassword(SuccessMessageMixin, views.PasswordResetConfirmView):  # type: ignore[type-arg]
    form_class = _Form
    template_name = "account/choose_password.html"
    success_url = reverse_lazy("account_login")
    success_message = "Your password is set. Sign in with it."
