from django.db import migrations


class Migration(migrations.Migration):
    """Only the model's name changes. Its table stays as it is."""

    dependencies = [("receipts", "0006_warnings_and_origins")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Stretch", "CachedHashes"),
                migrations.AlterModelTable("CachedHashes", "receipts_stretch"),
            ]
        )
    ]
