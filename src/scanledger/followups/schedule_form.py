"""The form for a contract's schedule: its times, values and notices."""

from typing import Any

from django import forms
from django.conf import settings

from scanledger.accounts.models import User
from scanledger.followups.choosing import may_be_told
from scanledger.followups.models import EVENTS, Channel, FollowUp
from scanledger.followups.timing_form import TimingForm
from scans.models import SavedContract


class ScheduleForm(TimingForm):
    events = forms.MultipleChoiceField(
        label="Send a notice when",
        choices=list(EVENTS.items()),
        initial=list(EVENTS),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(
        self, data: Any, user: Any, saved: SavedContract, follow_up: FollowUp | None
    ) -> None:
        contract = saved.current.definition
        schedule = getattr(saved, "schedule", None)
        super().__init__(data, schedule, contract.parameters, contract.timezone)
        self.initial["people"] = [user.pk]
        if follow_up:
            self.initial.update(
                events=follow_up.events,
                people=follow_up.people.all(),
                channels=follow_up.channels.all(),
            )
        people = User.objects.filter(
            pk__in=[one.pk for one in may_be_told(saved)] if settings.EMAIL_HOST else []
        )
        by_mail = (
            "Each person gives an address on their own account page."
            if settings.EMAIL_HOST
            else "This installation has no mail server."
        )
        if not (follow_up or people.filter(pk=user.pk).exists()):
            self.initial["events"] = []  # With nobody ticked, these would have to be unticked.
        for name, label, rows, about in (
            ("people", "By email to", people.order_by("username"), by_mail),
            (
                "channels",
                "To these channels",
                Channel.objects.order_by("name"),
                "An administrator registers them under Tools.",
            ),
        ):
            self.fields[name] = forms.ModelMultipleChoiceField(
                rows,
                label=label,
                help_text=about,
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )
