"""The part of a schedule's form that says when, and with which values."""

import re
from collections.abc import Sequence
from datetime import datetime, time
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils import timezone

from scanbase.web.forms import CODE
from scanbase.web.schema_fields import choices
from scanledger.followups.schedule_values import ValuesForm
from scanloop.contracts.parameters import Parameter
from scanloop.errors import Refusal
from scanloop.records.documents import zone_names
from scans.models.schedules import Timetable
from scans.timetable import in_words, times_after

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
# The words for each common choice, and its cron expression.
_COMMON = {
    "hourly": ("Every hour", "0 * * * *"),
    "daily": ("Every day", "{minute} {hour} * * *"),
    "weekdays": ("Monday to Friday", "{minute} {hour} * * 1-5"),
    "weekly": ("Every week", "{minute} {hour} * * {weekday}"),
    "monthly": ("Every month", "{minute} {hour} {day} * *"),
}
_PARTS = {
    "minute": r"[0-5]?\d",
    "hour": r"1?\d|2[0-3]",
    "weekday": "[1-7]",
    "day": r"[1-9]|1\d|2[0-8]|L",
}


def _as_choices(cron: str) -> dict[str, Any]:
    for every, (_, template) in _COMMON.items():
        pattern = template.replace("*", r"\*").format(
            **{name: f"(?P<{name}>{part})" for name, part in _PARTS.items()}
        )
        found = re.fullmatch(pattern, cron)
        if found:
            given = found.groupdict()
            return {
                "every": every,
                "at": time(int(given.get("hour", 7)), int(given.get("minute", 0))),
                **given,
            }
    return {"every": "cron"}


class TimingForm(ValuesForm):
    every = forms.ChoiceField(
        label="How often",
        choices=[
            *((name, words) for name, (words, _) in _COMMON.items()),
            ("cron", "By a cron expression"),
        ],
        initial="daily",
        widget=forms.RadioSelect,
    )
    weekday = forms.ChoiceField(label="On", choices=list(enumerate(_WEEKDAYS, 1)), required=False)
    day = forms.ChoiceField(
        label="On day", choices=[*choices(range(1, 29)), ("L", "The last")], required=False
    )
    at = forms.TimeField(
        label="At",
        initial=time(7),
        required=False,
        widget=forms.TimeInput({"type": "time"}, "%H:%M"),
    )
    cron = forms.CharField(
        label="Cron expression",
        help_text="Minute, hour, day of the month, month and weekday, as in */30 8-18 * * 1-5.",
        required=False,
        widget=forms.TextInput(CODE),
    )
    timezone = forms.ChoiceField(label="Time zone", choices=lambda: choices(sorted(zone_names())))

    def __init__(
        self, data: Any, schedule: Timetable | None, declared: Sequence[Parameter], zone: str
    ) -> None:
        super().__init__(data, initial={"timezone": zone})
        if schedule:
            self.initial.update(
                _as_choices(schedule.cron), cron=schedule.cron, timezone=schedule.timezone
            )
        self.ask_for(declared, schedule.parameters if schedule else {})

    def expression(self) -> str:
        """From whatever the form now shows. Raises Refusal."""
        given = {name: self[name].value() for name in ("every", "weekday", "day", "at", "cron")}
        if given["every"] not in _COMMON:
            return str(given["cron"] or "")
        try:
            at = self.fields["at"].clean(given["at"]) or (
                time() if given["every"] == "hourly" else None
            )
        except forms.ValidationError:
            at = None
        if at is None:
            raise Refusal("Enter a time, such as 07:00.", "at")
        return _COMMON[given["every"]][1].format(
            minute=at.minute, hour=at.hour, weekday=given["weekday"], day=given["day"]
        )

    @property
    def outlook(self) -> dict[str, Any]:
        try:
            cron = self.expression()
            zone = self["timezone"].value() or ""
            times: list[datetime] = list(islice(times_after(timezone.now(), cron, zone), 5))
        except Refusal as refusal:
            return {"problem": refusal.problems[0].message}
        return {
            "words": in_words(cron),
            "times": [f"{one.astimezone(ZoneInfo(zone)):%a %-d %b %Y, %H:%M %Z}" for one in times],
        }
