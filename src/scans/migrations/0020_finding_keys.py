import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('receipts', '0010_chunks'),
        ('scans', '0019_staging_by_bytes'),
    ]

    operations = [
        migrations.AlterField(
            model_name='finding',
            name='contract',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='findings', to='scans.savedcontract'),
        ),
        migrations.AlterField(
            model_name='finding',
            name='receipt',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='receipts.receipt'),
        ),
        migrations.AlterField(
            model_name='finding',
            name='tool',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scans.registeredtool'),
        ),
    ]
