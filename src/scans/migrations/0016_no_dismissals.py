from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("scans", "0015_accepted_risks")]

    operations = [
        migrations.RemoveField(
            model_name='finding',
            name='dismissed_at',
        ),
        migrations.RemoveField(
            model_name='finding',
            name='dismissed_because',
        ),
        migrations.RemoveField(
            model_name='finding',
            name='dismissed_by',
        ),
        migrations.RemoveField(
            model_name='finding',
            name='dismissed_until',
        ),
    ]
