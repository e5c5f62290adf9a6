"""Contracts and tools as the JSON that `scanledger scan` runs."""

from typing import Any

import msgspec

from receipts import ledger
from scanbase.actors import Actor
from scanloop.contracts.examples.records import as_record
from scanloop.records.jsondata import encode
from scanloop.records.values import restore
from scans import id_sets
from scans.models import ContractVersion, ToolVersion


def exported(actor: Actor, version: ContractVersion) -> bytes:
    """A set is written out as a list.

    One with gaps or warnings is not, since the list would look complete.
    """
    contract = version.definition
    id_set = version.id_set
    document: dict[str, Any] = contract.definition()
    if id_set and id_set.count and not (contract.ids.range or id_set.gaps or id_set.warnings):
        inputs = contract.inputs
        document["ids"] = {
            "list": [
                as_record(restore(entry.inputs, inputs), inputs) | {"id": entry.item_id}
                if entry.inputs
                else entry.item_id
                for entry in id_sets.every_entry(id_set)
            ]
        }
    ledger.note(
        actor, "contract.exported", f"contract:{version.contract_id}", version=version.number
    )
    return msgspec.json.format(encode(document)) + b"\n"


def exported_tool(actor: Actor, version: ToolVersion) -> bytes:
    """With no secrets."""
    ledger.note(actor, "tool.exported", f"tool:{version.tool.name}", version=version.number)
    return msgspec.json.format(version.json.encode()) + b"\n"
