"""Writing a contract from a starter."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from scanbase.actors import Actor
from scanbase.web.forms import Form, go_to, posted, show
from scanbase.web.schema_fields import choices
from scanloop.contracts.starters import STARTERS
from scanloop.contracts.starters.packs import StarterPack
from scanloop.contracts.starters.questions import ManyFields, Question, StateQuestion
from scanloop.contracts.starters.starter import Starter
from scanloop.contracts.tool import Tool
from scans import contracts
from scans.models import RegisteredTool
from scans.pages.id_sources import chosen_set
from scans.pages.parameter_rows import TYPES
from scans.pages.side_sources import ids_of, source_choices


class StarterForm(Form):
    """The fields of the other side have names that start with `their_`."""

    aliases = {"ids": "source", "related": "their_source"}

    def __init__(
        self, data: Any, user: Any, starter: type[Starter] | type[StarterPack], tool_name: str = ""
    ) -> None:
        super().__init__(data, initial={"name": starter.title})
        self._user = user
        self._starter = starter
        self._usable = RegisteredTool.objects.usable_by(user).order_by("name")
        self._query_parameters: list[str] = []
        self.fields["name"] = forms.CharField(label="Name", max_length=200)
        self.tool = self._add_side("", starter.tool_label, tool_name)
        self.other = self.tool
        if starter.other_label:
            self.other = self._add_side("their_", starter.other_label, "")
        for name in self._query_parameters:
            self.fields[f"takes.{name}"] = forms.ChoiceField(
                label=f"Type of the parameter {name}",
                help_text="The saved query takes it, and you give its value when you run it.",
                choices=choices(TYPES, "Choose a type"),
            )
        if self.tool and self.other:
            for question in starter.questions:
                self._ask(question, self.other if question.theirs else self.tool)

    def _add_side(self, prefix: str, label: str, initial: str) -> Tool | None:
        names = list(self._usable.values_list("name", flat=True))
        self.fields[f"{prefix}tool"] = forms.ChoiceField(
            label=label,
            choices=choices(names, "Choose a tool"),
            initial=names[0] if len(names) == 1 else initial,
        )
        name = self[f"{prefix}tool"].value()
        if name not in names:
            return None
        tool = self._usable.get(name=name).current.definition
        sources = source_choices(self._user, tool)
        self.fields[f"{prefix}source"] = forms.ChoiceField(
            label=f"IDs of {name}",
            help_text="" if sources else "It has no saved query. Make an ID set first.",
            choices=list(sources.items()),
            error_messages={"required": f"Choose the IDs of {name}."},
        )
        source = self[f"{prefix}source"].value()
        ids = ids_of(source if source in sources else next(iter(sources), ""))
        if "query" in ids:
            self._query_parameters += tool.settings.query_parameters(ids["query"])
        return tool

    def _ask(self, question: Question, tool: Tool) -> None:
        offered = list(question.choices(tool.fields).items())
        lacking = f"{tool.name} has no field of type {' or '.join(question.types)}."
        options: dict[str, Any] = {
            "label": question.label,
            "help_text": question.help if offered else lacking,
            "required": question.required,
            "error_messages": {"required": f"Choose a field under “{question.label}”."},
        }
        if isinstance(question, ManyFields):
            self.fields[question.name] = forms.MultipleChoiceField(
                choices=offered, widget=forms.CheckboxSelectMultiple, **options
            )
            return
        blank = ("", "Choose a field" if question.required else "None")
        self.fields[question.name] = forms.ChoiceField(choices=[blank, *offered], **options)
        if isinstance(question, StateQuestion):
            self.fields[question.words_name] = forms.CharField(
                label="Values",
                help_text="With commas between. Letter case does not matter.",
                max_length=1000,
                required=False,
            )

    def _bound(self, *names: str) -> list[forms.BoundField]:
        return [self[name] for name in names if name in self.fields]

    @property
    def sides(self) -> list[list[forms.BoundField]]:
        return [self._bound("tool", "source"), self._bound("their_tool", "their_source")]

    @property
    def query_parameters(self) -> list[forms.BoundField]:
        return self.under("takes")

    @property
    def questions(self) -> list[Sequence[forms.BoundField]]:
        """Each with its box for words, if it has one."""
        asked = [self._bound(one.name, f"{one.name}_words") for one in self._starter.questions]
        return list(filter(None, asked))

    def records(self) -> tuple[dict[str, Any], Any]:
        """What a starter is given, and the IDs of its other side."""
        answers = self.cleaned_data
        ids = ids_of(answers["source"])
        id_set = chosen_set(self._user, ids.get("set"))
        given = {
            "name": answers["name"],
            "ids": ids,
            "inputs": id_set.inputs if id_set else [],
            "parameters": [
                {"name": name, "type": kind} for name, kind in self.values_under("takes").items()
            ],
            "timezone": timezone.get_current_timezone_name(),
        }
        their_ids = ids_of(answers["their_source"]) if "their_source" in answers else None
        return given, their_ids


def start(request: HttpRequest, slug: str) -> HttpResponse:
    actor = Actor.of(request)
    actor.require("scans.operate")
    if slug not in STARTERS:
        raise Http404
    starter = STARTERS[slug]
    form = StarterForm(posted(request), request.user, starter, request.GET.get("tool", ""))
    if "refresh" in request.POST:
        form.errors.clear()  # Another tool changes the choices. Nothing is wrong yet.
    elif form.is_valid():
        with form.showing_refusals():
            assert form.tool
            answered = starter(form.tool, form.other, form.cleaned_data)
            saved = contracts.create(actor, answered.contract(*form.records()))
            return go_to(request, reverse("review_contract", args=[saved.pk]))
    return show(request, "contracts/starter.html", form, title=starter.title, lead=starter.blurb)
