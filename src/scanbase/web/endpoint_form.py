"""What the forms for a read tool and an action share."""

from collections import defaultdict
from typing import Any

from django import forms

from scanbase.web.forms import CODE, EditForm, dotted, filled
from scanbase.web.schema_fields import Lines, fields_for, place, secret_box, secret_rows
from scanloop.net.endpoint import Config, Endpoint


class EndpointForm(EditForm):
    name_help: str
    description_help: str
    takes_secrets = True

    def __init__(
        self, data: Any, kind: str, config_model: type[Config], current: Endpoint | None
    ) -> None:
        super().__init__(data)
        self.kind = kind
        self._config_model = config_model
        if current:
            self.initial.update(
                current.model_dump(exclude={"config"}),
                **dotted("config", current.settings.model_dump()),
            )
            self.initial["secrets"] = {
                name: ""
                for name in current.secret_names()
                if name not in config_model.named_secrets
            }
        config = fields_for(config_model, "config")
        kept = "Leave it blank to keep the stored one." if current else ""
        named = {
            f"secrets.{name}": place(
                secret_box(secret.title, help_text=kept), secret.part, secret.when
            )
            for name, secret in config_model.named_secrets.items()
        }
        for name, box in named.items():
            # htmx cannot preserve an element with a dot in its ID.
            box.widget.attrs["id"] = name.replace(".", "-")
        # The first of its main settings says where calls go.
        self.aliases = {
            "config": next((name for name, field in config.items() if not field.part), "name")
        }
        self.fields |= {
            "name": forms.CharField(
                label="Name",
                help_text=f"{self.name_help} It cannot be changed once it is in use.",
                widget=forms.TextInput(CODE),
                disabled=current is not None,
            ),
            "description": Lines(
                label="Description",
                help_text=self.description_help,
                required=False,
                widget=forms.Textarea({"rows": 2}),
            ),
            **config,
            **named,
            "secrets": secret_rows(),
            "shares_secrets": forms.BooleanField(
                label="The new secrets are also for the addresses that did not move", required=False
            ),
        }

    @property
    def config(self) -> list[forms.BoundField]:
        return self.under("config")

    @property
    def parts(self) -> dict[str, list[forms.BoundField]]:
        """The settings and named secrets, by where they go on the page."""
        found = defaultdict(list)
        for one in (*self.config, *self.under("secrets")):
            found[one.field.part or "main"].append(one)  # type: ignore[attr-defined]
        return dict(found)

    @property
    def shows_more(self) -> bool:
        more = [*self.parts.get("more", ()), self["secrets"]]
        return any(
            one.errors or (_is_filled(one.value()) and one.value() != one.field.initial)
            for one in more
        )

    def given_secrets(self) -> dict[str, str]:
        """A hidden box, for another way of signing in, may still hold what was typed in it."""
        way = self.cleaned_data.get("config.auth")
        shown = [
            name
            for name, secret in self._config_model.named_secrets.items()
            if not secret.when or way in secret.when
        ]
        named = {name: self.cleaned_data.get(f"secrets.{name}") for name in shown}
        return filled(named) | filled(self.cleaned_data.get("secrets", {}))

    def given_config(self) -> dict[str, Any]:
        way = self.cleaned_data.get("config.auth")
        shown = [
            one.name
            for one in self.config
            if not one.field.when or way in one.field.when.split()  # type: ignore[attr-defined]
        ]
        return filled({name.removeprefix("config."): self.cleaned_data.get(name) for name in shown})

    def given(self, *keys: str) -> dict[str, Any]:
        """The keys that every endpoint has, and these."""
        settings = self._config_model.parse(self.given_config(), "config")
        config = settings.model_dump(exclude_defaults=True)
        shared = {"kind": self.kind, "config": config, "secrets": self.given_secrets()}
        typed = {key: self.cleaned_data[key] for key in ("name", "description", *keys)}
        return filled(typed) | shared


def _is_filled(value: Any) -> bool:
    return any(map(_is_filled, value.values())) if isinstance(value, dict) else bool(value)
