"""Works out where the IDs of existing contracts and receipts came from, and when they were chosen.

Only the new columns are written. No signature or digest covers them.
"""

import json
from typing import Any

from django.db import migrations

GUARDED = ("scans_idset", "receipts_receipt")


def trace(apps: Any, schema_editor: Any) -> None:
    ContractVersion = apps.get_model("scans", "ContractVersion")
    IdSet = apps.get_model("scans", "IdSet")
    NamedSet = apps.get_model("scans", "NamedSet")
    Receipt = apps.get_model("receipts", "Receipt")
    Run = apps.get_model("scans", "Run")
    SavedContract = apps.get_model("scans", "SavedContract")

    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for table in GUARDED:
        schema_editor.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")

    for named in NamedSet.objects.iterator():
        IdSet.objects.filter(pk=named.pk).update(chosen_at=named.created_at)

    # In the order of their making, so that whatever a version draws on has been traced already.
    for version in ContractVersion.objects.order_by("created_at", "pk").iterator():
        definition = json.loads(version.json)
        ids, tools, chosen_at = definition["ids"], set(), version.created_at
        if run := ids.get("receipt") and Run.objects.filter(pk=ids["receipt"]).first():
            tools = {run.receipt.tool_name, *run.receipt.origins}
            chosen_at = run.chain_began_at
        elif source := ids.get("set") and IdSet.objects.filter(pk=ids["set"]).first():
            tools = {*source.origins, *([source.tool.name] if source.tool else ())}
            chosen_at = source.chosen_at or chosen_at
        origins = sorted(tools - {definition["tool"]})

        untraced = IdSet.objects.filter(pk=version.id_set_id, chosen_at=None, first=None)
        untraced.update(origins=origins, chosen_at=chosen_at)
        if origins:
            Receipt.objects.filter(run__contract_version=version).update(origins=origins)
        contract = SavedContract.objects.get(pk=version.contract_id)
        contract.origins = sorted({*contract.origins, *origins, definition["tool"]} - {contract.tool.name})
        contract.save(update_fields=["origins"])

    for table in GUARDED:
        schema_editor.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")


class Migration(migrations.Migration):
    dependencies = [("scans", "0007_warnings_and_origins")]

    operations = [migrations.RunPython(trace, migrations.RunPython.noop)]
