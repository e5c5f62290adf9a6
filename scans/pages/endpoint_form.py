"""What the forms for a read tool and an action tool share."""

from typing import Any

from django import forms

from receipts.frame.forms import CODE, EditForm, dotted, filled
from receipts.frame.schema_fields import Lines, fields_for, secret_rows
from scanloop.endpoint import Config, Endpoint


class EndpointForm(EditForm):
    name_help: str
    description_help: str

    def __init__(self, data: Any, kind: str, config_model: type[Config], current: Endpoint | None) -> None:
        super().__init__(data)
        self.kind, self._config_model = kind, config_model
        if current:
            self.initial.update(
                current.model_dump(exclude={"config"}), **dotted("config", current.settings.model_dump())
            )
            self.initial["secrets"] = dict.fromkeys(current.secret_names(), "")
        config = fields_for(config_model, "config")
        self.aliases = {"config": next(iter(config), "name")}  # The first setting says where calls go.
        self.fields |= {
            "name": forms.CharField(
                label="Name",
                help_text=f"{self.name_help} It cannot be changed later.",
                widget=forms.TextInput(CODE),
                disabled=current is not None,
            ),
            "description": Lines(
                label="Description", help_text=self.description_help, required=False, widget=forms.Textarea({"rows": 2})
            ),
            **config,
            "secrets": secret_rows(),
        }

    @property
    def config(self) -> list[forms.BoundField]:
        return self.under("config")

    def given(self, *keys: str) -> dict[str, Any]:
        """The keys that every endpoint has, and these."""
        config = self._config_model.parse(self.values_under("config"), "config").model_dump(exclude_defaults=True)
        shared = {"kind": self.kind, "config": config, "secrets": filled(self.cleaned_data["secrets"])}
        return filled({key: self.cleaned_data[key] for key in ("name", "description", *keys)}) | shared
