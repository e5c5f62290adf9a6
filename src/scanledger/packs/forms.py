"""The forms of a pack: writing one, and giving values to one run."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.utils import timezone

from scanbase.web.forms import EditForm
from scanbase.web.schema_fields import Lines, choices
from scanledger.accounts.models import User
from scanledger.followups.models import Channel
from scanledger.followups.packs import PACK_EVENTS
from scanledger.followups.schedule_values import ValuesForm
from scanloop.contracts.pack import Pack, PackNotices
from scanloop.contracts.parameters import Parameter
from scanloop.contracts.shared_values import declared_by
from scanloop.errors import Refusal
from scans.models import SavedContract, SavedPack
from scans.packs.saving import written
from scans.schedules import spelled_values


def shared_parameters(contracts: Sequence[SavedContract]) -> list[Parameter]:
    """One for each name. It has no default, since a blank leaves each contract its own."""
    declared = declared_by([saved.current.definition for saved in contracts])
    return [_as_shared(alike) for alike in declared.values()]


def _as_shared(alike: list[Parameter]) -> Parameter:
    used = "1 contract uses it." if len(alike) == 1 else f"{len(alike):,} contracts use it."
    defaults = ", ".join(sorted({str(one.default) for one in alike if one.default is not None}))
    needed = any(one.is_required for one in alike)
    blank = "It has no default." if needed else f"Default: {defaults or 'none'}."
    words = {"description": f"{alike[0].description} {used} {blank}".strip()}
    return alike[0].model_copy(
        update={"default": None, "nullable": False, "optional": False} | words
    )


def values_of(form: ValuesForm, declared: Sequence[Parameter]) -> dict[str, Any]:
    """As JSON. Raises Refusal."""
    given = form.parameters()
    filled_in = [one for one in declared if one.name in given]
    return spelled_values(filled_in, given, timezone.get_current_timezone_name())


def _ticks(label: str, options: Mapping[str, str], about: str = "") -> forms.Field:
    return forms.MultipleChoiceField(
        label=label,
        choices=list(options.items()),
        help_text=about,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


class PackForm(EditForm, ValuesForm):
    aliases = {"notify.people": "people", "notify.channels": "channels"}

    name = forms.CharField(label="Name", max_length=200)
    goal = Lines(
        label="Purpose",
        help_text="It opens the report, so write it for someone outside the team.",
        max_length=2000,
        required=False,
        widget=forms.Textarea({"rows": 2}),
    )

    def __init__(self, data: Any, user: Any, saved: SavedPack | None) -> None:
        super().__init__(data)
        before = written(saved.current) if saved else None
        notify = (before and before.notify) or PackNotices(events=[])
        self._kept_order = [str(key) for key in saved.contract_ids] if saved else []
        self.initial.update(notify.model_dump(), contracts=self._kept_order)
        if saved and before:
            self.initial.update(name=before.name, goal=before.goal, based_on=saved.current.number)
        visible = SavedContract.objects.visible_to(user).filter(listed=True)
        offered = visible.in_use() | visible.filter(pk__in=self._kept_order)
        self._offered = {str(one.pk): one for one in offered.with_current().order_by("name")}
        self.fields["contracts"] = _ticks(
            "Contracts", {k: _title(v) for k, v in self._offered.items()}
        )
        self.shared = shared_parameters(self._chosen())
        self.ask_for(self.shared, before.parameters if before else {})
        self._ask_whom_to_tell(notify)

    def _ask_whom_to_tell(self, notify: PackNotices) -> None:
        reachable = (
            User.objects.filter(is_active=True).exclude(email="") if settings.EMAIL_HOST else []
        )
        people = sorted({*(one.username for one in reachable), *notify.people})
        by_mail = "Only those who may see every contract of the pack are told."
        if not settings.EMAIL_HOST:
            by_mail = "This installation has no mail server."
        channels = Channel.objects.order_by("name").values_list("name", flat=True)
        self.fields["events"] = _ticks("Send a notice when", PACK_EVENTS)
        self.fields["people"] = _ticks("By email to", dict(choices(people)), by_mail)
        self.fields["channels"] = _ticks(
            "To these channels",
            dict(choices(channels)),
            "An administrator registers them under Tools.",
        )

    def _chosen(self) -> list[SavedContract]:
        """Those that it had keep their order, and the others follow."""
        ticked = set(self["contracts"].value() or ()) & self._offered.keys()
        in_order = dict.fromkeys([*self._kept_order, *self._offered])
        return [self._offered[key] for key in in_order if key in ticked]

    def pack(self) -> Pack:
        """Raises Refusal."""
        given = self.cleaned_data
        if not given["contracts"]:
            raise Refusal("Tick at least one contract.", "contracts")
        notify = {key: given[key] for key in ("events", "people", "channels")}
        if notify["events"] and not (notify["people"] or notify["channels"]):
            message = (
                "Nobody would get these notices. Choose a person or a channel, or untick them."
            )
            raise Refusal(message, "events")
        if any(notify.values()) and not notify["events"]:
            raise Refusal("Tick when to send a notice, or untick those who get it.", "events")
        return Pack.parse(
            {
                "name": given["name"],
                "goal": given["goal"],
                "contracts": [saved.name for saved in self._chosen()],
                "parameters": values_of(self, self.shared),
                "notify": notify if any(notify.values()) else None,
            }
        )


def _title(saved: SavedContract) -> str:
    return f"{saved.name} (archived)" if saved.archived_at else saved.name


class RunForm(ValuesForm):
    def __init__(self, data: Any, pack: SavedPack) -> None:
        super().__init__(data)
        self.shared = shared_parameters(pack.contracts)
        self.ask_for(self.shared, pack.current.definition.parameters)
