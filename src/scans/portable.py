"""Contracts and tools as the JSON that `scanledger scan` runs."""

from collections.abc import Sequence
from typing import Any

import msgspec

from receipts import ledger
from scanbase.actors import Actor
from scanloop.contracts.examples.records import as_record
from scanloop.records.fields import Field
from scanloop.records.jsondata import encode
from scanloop.records.values import restore
from scans import id_sets
from scans.models import ContractVersion, IdSet, ToolVersion


def exported(actor: Actor, version: ContractVersion) -> bytes:
    """A set is written out as a list.

    One with gaps or warnings is not, since the list would look complete.
    """
    contract = version.definition
    document: dict[str, Any] = contract.definition()
    if not contract.ids.range:
        document["ids"] = as_a_list(version.id_set, contract.inputs) or document["ids"]
    for name, related in contract.related.items():
        if related.ids and related.ids.set:
            written = document["related"][name]
            id_set = IdSet.objects.filter(pk=related.ids.set).first()
            written["ids"] = as_a_list(id_set, ()) or written["ids"]
    ledger.note(
        actor, "contract.exported", f"contract:{version.contract_id}", version=version.number
    )
    return msgspec.json.format(encode(document)) + b"\n"


def as_a_list(id_set: IdSet | None, inputs: Sequence[Field]) -> dict[str, Any] | None:
    if id_set is None or not id_set.count or id_set.gaps or id_set.warnings:
        return None
    return {
        "list": [
            as_record(restore(entry.inputs, inputs), inputs) | {"id": entry.item_id}
            if entry.inputs and inputs
            else entry.item_id
            for entry in id_sets.every_entry(id_set)
        ]
    }


def exported_tool(actor: Actor, version: ToolVersion) -> bytes:
    """With no secrets."""
    ledger.note(actor, "tool.exported", f"tool:{version.tool.name}", version=version.number)
    return msgspec.json.format(version.json.encode()) + b"\n"
