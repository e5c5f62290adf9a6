"""The JSON Schema of a file, with which an editor completes and checks it."""

from typing import Any

from pydantic.json_schema import models_json_schema

from approvals.action import Action
from approvals.senders import SENDERS
from scanledger.definitions.documents import VARIABLE, ContractInFile, PackInFile
from scanloop.contracts.tool import Tool
from scanloop.readers import kinds, reader_for

Schema = dict[str, Any]

_DOCUMENTS: dict[str, Any] = {
    "tool": Tool,
    "action": Action,
    "contract": ContractInFile,
    "pack": PackInFile,
}
_SECRET = {
    "type": "object",
    "properties": {"env": {"type": "string", "pattern": f"^{VARIABLE}$"}},
    "required": ["env"],
    "additionalProperties": False,
}


def file_schema() -> Schema:
    configs: dict[str, dict[str, Any]] = {
        "Tool": {kind: reader_for(kind).config_model for kind in kinds()},
        "Action": {kind: sender.config_model for kind, sender in SENDERS.items()},
    }
    models = [*_DOCUMENTS.values(), *(one for some in configs.values() for one in some.values())]
    references, whole = models_json_schema([(model, "validation") for model in models])
    known = whole["$defs"]
    for name, by_kind in configs.items():
        known[name]["properties"]["secrets"] = {"type": "object", "additionalProperties": _SECRET}
        known[name]["properties"]["kind"]["examples"] = list(by_kind)
        known[name]["allOf"] = [
            _config_of(kind, references[model, "validation"]) for kind, model in by_kind.items()
        ]
    keys = {kind: references[model, "validation"] for kind, model in _DOCUMENTS.items()}
    known["Document"] = {
        "type": "object",
        "properties": {**keys, "$schema": {"type": "string"}},
        "additionalProperties": False,
        "oneOf": [{"required": [kind]} for kind in keys],
    }
    document = {"$ref": "#/$defs/Document"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Scanledger definitions",
        "if": {"type": "array"},
        "then": {"items": document},
        "else": document,
        "$defs": known,
    }


def _config_of(kind: str, config: Schema) -> Schema:
    return {
        "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
        "then": {"properties": {"config": config}},
    }
