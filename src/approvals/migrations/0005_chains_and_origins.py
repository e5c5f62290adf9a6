import django.contrib.postgres.fields
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0004_via_and_keys"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="proposal",
            name="fixed_scope",
        ),
        migrations.AddField(
            model_name="proposal",
            name="chain",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="request",
            name="origins",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=64), db_default=[], default=list, size=None
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="proposal",
            trigger=pgtrigger.compiler.Trigger(
                name="fixed_scope",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."receipt_id" IS DISTINCT FROM (NEW."receipt_id") OR OLD."chain" IS DISTINCT FROM (NEW."chain"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="f8d8b15b72c2806886f29de6b2e6cf952fffa48e",
                    operation="UPDATE",
                    pgid="pgtrigger_fixed_scope_44e1a",
                    table="approvals_proposal",
                    when="BEFORE",
                ),
            ),
        ),
    ]
