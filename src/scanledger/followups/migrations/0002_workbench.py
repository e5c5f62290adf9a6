import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0003_sso_identity'),
        ('followups', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='DailyMail',
            fields=[
                ('due_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('tries', models.IntegerField(default=0)),
                ('person', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to=settings.AUTH_USER_MODEL)),
                ('timezone', models.CharField(max_length=64)),
                ('covered_to', models.DateTimeField()),
                ('trouble', models.TextField(default='')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='followup',
            name='grouping_json',
            field=models.TextField(db_default='', default=''),
        ),
    ]
