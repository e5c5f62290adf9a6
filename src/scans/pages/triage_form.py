"""The form that changes one finding, or many."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib.auth import get_user_model
from django.db import transaction
from django.utils import timezone

from scanbase.actors import Actor
from scanbase.web.forms import Form
from scanbase.web.schema_fields import Lines, choices
from scanloop.errors import Refusal
from scans.findings import risks, triage
from scans.models import Finding, Status
from scans.models.findings import FindingQuerySet

NOBODY = "(nobody)"  # No user's name has brackets.
_LAST_DAY = date(9000, 1, 1)


def people() -> Any:
    return get_user_model().objects.filter(is_active=True).exclude(roles=[]).order_by("username")


def _day(label: str) -> forms.Field:
    box = forms.DateInput({"type": "date", "max": str(_LAST_DAY)}, "%Y-%m-%d")
    return forms.DateField(label=label, required=False, widget=box)


class TriageForm(Form):
    """Only what was changed on the page is set, so it undoes nothing that another did meanwhile."""

    assignee = forms.ChoiceField(label="Assignee", required=False)
    due_on = _day("Due")
    clear_due = forms.BooleanField(label="Take the due date off", required=False)
    status = forms.ChoiceField(label="Status", required=False)
    ticket_url = forms.CharField(
        label="Ticket",
        required=False,
        max_length=2000,
        widget=forms.TextInput({"inputmode": "url", "placeholder": "https://"}),
    )
    comment = Lines(label="Comment", required=False, widget=forms.Textarea({"rows": 2}))
    reason = forms.CharField(label="Reason", required=False)
    until = _day("Through this day")
    seen = forms.IntegerField(required=False, widget=forms.HiddenInput)
    seen_at = forms.DateTimeField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, finding: Finding | None = None) -> None:
        super().__init__(data)
        names = list(people().values_list("username", flat=True))
        unchanged = [] if finding else [("", "No change")]
        if finding:
            assignee = finding.assignee.username if finding.assignee else NOBODY
            names += [assignee] if assignee not in (*names, NOBODY) else []
            self.initial.update(
                assignee=assignee,
                due_on=finding.due_on,
                status=finding.status,
                ticket_url=finding.ticket_url,
            )
        fields: dict[str, Any] = self.fields
        fields["assignee"].choices = [*unchanged, (NOBODY, "Nobody"), *choices(names)]
        fields["status"].choices = [*unchanged, *Status.choices]
        for name in ("assignee", "due_on", "status", "ticket_url"):
            fields[name].show_hidden_initial = True

    @transaction.atomic
    def carry_out(self, actor: Actor, chosen: FindingQuerySet) -> str:
        """Gives the message that says what was done. Raises Refusal."""
        given = self.cleaned_data
        match self.data.get("do"):
            case "accept":
                until = self._end_of_day()
                count = risks.accept(actor, chosen, given["reason"], until, given["seen_at"])
                if chosen.awaiting_review().exists():
                    return f"Asked for {_findings(count)}. A reviewer must agree."
                return f"Accepted the risk of {_findings(count)}. The receipts are unchanged."
            case "end":
                return f"Ended the acceptance of {_findings(risks.end(actor, chosen))}."
            case "approve" | "reject" as verdict:
                approves = verdict == "approve"
                seen = given["seen"] or 0
                count = risks.decide(actor, chosen, seen, given["comment"], approves=approves)
                if not count:
                    raise Refusal("What was asked has changed meanwhile. Look at it again.")
                return f"{'Accepted' if approves else 'Did not accept'} {_findings(count)}."
            case _:
                return f"Updated {_findings(self._apply(actor, chosen))}."

    def _apply(self, actor: Actor, chosen: FindingQuerySet) -> int:
        given = self.cleaned_data
        changed = self.changed_data
        counts = []
        triage.lock(chosen)  # All at once, before the first step takes the ledger's lock.
        if "assignee" in changed and given["assignee"]:
            person = get_user_model().objects.filter(username=given["assignee"]).first()
            counts.append(triage.assign(actor, chosen, person))
        if "due_on" in changed or given["clear_due"]:
            day = None if given["clear_due"] else given["due_on"]
            counts.append(triage.set_due(actor, chosen, day))
        if "status" in changed and given["status"]:
            counts.append(triage.set_status(actor, chosen, Status(given["status"])))
        if "ticket_url" in changed:
            counts.append(triage.set_ticket(actor, chosen, given["ticket_url"]))
        if given["comment"]:
            counts.append(triage.comment(actor, chosen, given["comment"]))
        if not counts:
            raise Refusal("Nothing was changed. Set a field, or write a comment.")
        return max(counts)

    def _end_of_day(self) -> datetime | None:
        day = self.cleaned_data["until"]
        if not day:
            return None
        last_minute = datetime.combine(min(day, _LAST_DAY), time(), timezone.get_current_timezone())
        return last_minute + timedelta(days=1, seconds=-1)


def _findings(count: int) -> str:
    return "1 finding" if count == 1 else f"{count:,} findings"
