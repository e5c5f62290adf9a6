from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("assistant", "0001_initial")]

    # A lease is fenced by its due time.
    operations = [migrations.RemoveField(model_name="conversation", name="attempt")]
