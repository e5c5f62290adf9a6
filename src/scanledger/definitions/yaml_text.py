"""Values as YAML that reads back the same, here and in programs that follow YAML 1.1."""

import io
import re
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from scanledger.definitions.yaml_values import is_plain_text

_OTHERWISE_IN_1_1 = re.compile(r"(?i)y|n|yes|no|on|off|[-+]?[0-9][0-9_:.]*")
_CORE = "tag:yaml.org,2002:"


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        style = None
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            style = "|"
        elif not is_plain_text(text) or _OTHERWISE_IN_1_1.fullmatch(text):
            style = "'"
        return self.represent_scalar(f"{_CORE}str", text, style)

    def number(self, number: Decimal) -> Any:
        text = str(number)
        return self.represent_scalar(
            _CORE + ("int" if text.lstrip("-").isdigit() else "float"), text
        )


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(Decimal, _Representer.number)


def as_yaml(value: Any) -> str:
    """`value` is as JSON gave it."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 2**30  # A line that is folded shows badly in a diff.
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue()
