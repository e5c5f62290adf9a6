from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('approvals', '0007_workbench'),
    ]

    operations = [
        migrations.AddField(
            model_name='registeredaction',
            name='applied',
            field=models.JSONField(null=True),
        ),
    ]
