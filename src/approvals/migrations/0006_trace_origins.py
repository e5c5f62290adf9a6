"""Gives each existing proposal and standing approval the origins of the receipt that it came from."""

from typing import Any

from django.db import migrations


def trace(apps: Any, schema_editor: Any) -> None:
    Request = apps.get_model("approvals", "Request")
    for receipt in apps.get_model("receipts", "Receipt").objects.exclude(origins=[]).only("origins").iterator():
        for lookup in ("proposal__receipt", "standing__example__receipt"):
            Request.objects.filter(**{lookup: receipt}).update(origins=receipt.origins)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0005_chains_and_origins"), ("scans", "0008_trace_origins")]

    operations = [migrations.RunPython(trace, migrations.RunPython.noop)]
