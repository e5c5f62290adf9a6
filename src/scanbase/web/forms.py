"""Forms that show a service's refusal beside the field at fault, and keep what was typed."""

import hashlib
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect

from scanbase.consequences import Consequence
from scanbase.web.rows import Rows
from scanloop.errors import Refusal

CODE = {"class": "code", "spellcheck": "false", "autocapitalize": "off"}

# A word with an underscore, outside quotes, braces and paths.
_KEY = re.compile(r"(?<![^\s(])[a-z]+(?:_[a-z]+)+(?![^\s.,:)]|\.\w)")


class Form(forms.Form):
    """A field is named as the key that it fills, such as `limits.max_items`."""

    use_required_attribute = False
    aliases: dict[str, str] = {}  # Keys that belong to a field of another name.

    def full_clean(self) -> None:
        for field in self.fields.values():
            if field.error_messages["required"] == forms.Field.default_error_messages["required"]:
                label = str(field.label)
                verb = "Choose" if isinstance(field, forms.ChoiceField) else "Enter"
                named = label if label[:2].isupper() else label[0].lower() + label[1:]
                field.error_messages = {**field.error_messages, "required": f"{verb} the {named}."}
        super().full_clean()

    def under(self, prefix: str) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith(f"{prefix}.")]

    def values_under(self, prefix: str) -> dict[str, Any]:
        """What was filled in. A blank field leaves its key out, so that the default holds."""
        given = {
            field.name.removeprefix(f"{prefix}."): self.cleaned_data.get(field.name)
            for field in self.under(prefix)
        }
        return filled(given)

    @contextmanager
    def showing_refusals(
        self, *, naming_keys: bool = False, but_for: Container[str | None] = ()
    ) -> Iterator[None]:
        """With `naming_keys`, a problem that has no field here says which key it is about.

        `but_for` names the fields whose fault has been shown already.
        """
        try:
            yield
        except Refusal as refusal:
            cleaned = dict(self.cleaned_data)
            for key, message in refusal.problems:
                name, rest = self._field_for(key)
                if name in but_for:
                    continue
                if name and rest:
                    field = self.fields[name]
                    if isinstance(field, Rows):
                        message = field.place(cleaned[name], rest) + message
                if naming_keys and key and not name:
                    message = f"{key}: {message}"
                self.add_error(name, message if naming_keys else self._with_labels(message))

    def _with_labels(self, message: str) -> str:
        """A service names a setting by its key, which this page shows nowhere."""
        labels = {name.rpartition(".")[2]: field.label for name, field in self.fields.items()}

        def labelled(found: re.Match[str]) -> str:
            label = labels.get(found[0])
            return f"“{label}”" if label else found[0]

        return _KEY.sub(labelled, message)

    def _field_for(self, key: str) -> tuple[str | None, list[str]]:
        steps = key.split(".")
        for length in range(len(steps), 0, -1):
            name = ".".join(steps[:length])
            name = self.aliases.get(name, name)
            if name in self.fields:
                return name, steps[length:]
        return None, []


class EditForm(Form):
    """It remembers which version it was opened on."""

    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)
    consequences: Sequence[Consequence] = ()

    def confirms(self, consequences: Sequence[Consequence]) -> bool:
        """Whether there are none, or just these were shown and accepted. If not, it shows them."""
        self.consequences = consequences
        return not consequences or self.is_confirmed

    @property
    def consequences_mark(self) -> str:
        return hashlib.sha256(repr(self.consequences).encode()).hexdigest()

    @property
    def is_confirmed(self) -> bool:
        return self.data.get("confirmed") == self.consequences_mark


def filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def dotted(prefix: str, values: dict[str, Any] | None) -> dict[str, Any]:
    return {f"{prefix}.{key}": value for key, value in (values or {}).items()}


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def show(request: HttpRequest, template: str, form: forms.BaseForm, **context: Any) -> HttpResponse:
    return render(request, template, {"form": form, **context}, status=422 if form.errors else 200)


def show_long_form(
    request: HttpRequest, template: str, form: forms.BaseForm, **context: Any
) -> HttpResponse:
    """The browser may keep this page, so that Back returns to what was typed."""
    response = show(request, template, form, **context)
    response["Cache-Control"] = "private, no-cache"
    return response


def json_file(content: bytes, name: str) -> HttpResponse:
    disposition = content_disposition_header(True, f"{name}.json")
    return HttpResponse(
        content, content_type="application/json", headers={"Content-Disposition": disposition}
    )


def local_path(given: str) -> str | None:
    """An address that a form gave, if it is on this site."""
    is_local = url_has_allowed_host_and_scheme(given, None) and given.startswith("/")
    return given if is_local else None


def go_to(request: HttpRequest, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)


@contextmanager
def flashing_refusals(request: HttpRequest) -> Iterator[None]:
    """For a button, which has no field to show a refusal beside."""
    try:
        yield
    except Refusal as refusal:
        messages.error(request, " ".join(problem.message for problem in refusal.problems))
