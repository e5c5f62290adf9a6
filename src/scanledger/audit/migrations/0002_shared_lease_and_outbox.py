from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        # A lease is fenced by its due time.
        migrations.RemoveField(model_name="check", name="attempt"),
        migrations.AddField(
            model_name="subscription", name="tries", field=models.IntegerField(default=0)
        ),
    ]
