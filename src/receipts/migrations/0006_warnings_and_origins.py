import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("receipts", "0005_stretches"),
    ]

    operations = [
        migrations.AddField(
            model_name="receipt",
            name="chain_summary_json",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="receipt",
            name="data_ages",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="receipt",
            name="format",
            field=models.SmallIntegerField(db_default=1),
        ),
        migrations.AddField(
            model_name="receipt",
            name="origins",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=64), db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="warnings",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
