import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('scans', '0016_no_dismissals'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='PackRun',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('as_of', models.DateTimeField()),
                ('as_of_given', models.BooleanField()),
                ('parameters_json', models.TextField()),
                ('dates_from', models.DateTimeField()),
                ('timezone', models.CharField(max_length=64)),
                ('chain_began_at', models.DateTimeField()),
                ('via', models.TextField()),
                ('idempotency_key', models.CharField(max_length=255, null=True)),
                ('request_hash', models.CharField(max_length=64, null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('cancelled', models.BooleanField(default=False)),
                ('sealed_at', models.DateTimeField(null=True)),
                ('signature', models.TextField(default='')),
                ('retry_of', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='retry', to='scans.packrun')),
                ('started_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='SavedPack',
            fields=[
                ('archived_at', models.DateTimeField(null=True)),
                ('applied', models.JSONField(null=True)),
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=200, unique=True)),
                ('contract_ids', django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), size=None)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='registeredtool',
            name='applied',
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='held',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='savedcontract',
            name='applied',
            field=models.JSONField(null=True),
        ),
        migrations.CreateModel(
            name='PackNews',
            fields=[
                ('pack_run', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='+', serialize=False, to='scans.packrun')),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='pack_run',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scans.packrun'),
        ),
        migrations.CreateModel(
            name='PackSchedule',
            fields=[
                ('archived_at', models.DateTimeField(null=True)),
                ('cron', models.CharField(max_length=200)),
                ('timezone', models.CharField(max_length=64)),
                ('parameters_json', models.TextField(db_default='{}', default='{}')),
                ('due_at', models.DateTimeField(db_index=True, null=True)),
                ('pack', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='schedule', serialize=False, to='scans.savedpack')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='packrun',
            name='pack',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='scans.savedpack'),
        ),
        migrations.CreateModel(
            name='PackTick',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due_at', models.DateTimeField()),
                ('missed', models.IntegerField(default=0)),
                ('last_missed_at', models.DateTimeField(null=True)),
                ('note', models.TextField(default='')),
                ('followed_up', models.BooleanField(default=False)),
                ('run', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='tick', to='scans.packrun')),
            ],
        ),
        migrations.CreateModel(
            name='PackVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField()),
                ('json', models.TextField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('created_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('pack', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='versions', to='scans.savedpack')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='packrun',
            name='version',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scans.packversion'),
        ),
        migrations.CreateModel(
            name='SignOff',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('comment', models.TextField()),
                ('salt', models.CharField(max_length=32)),
                ('pack_run', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='sign_offs', to='scans.packrun')),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='PackPart',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.IntegerField()),
                ('name', models.CharField(max_length=200)),
                ('obstacle', models.TextField()),
                ('contract', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='pack_parts', to='scans.savedcontract')),
                ('pack_run', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='parts', to='scans.packrun')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='pack_parts', to='scans.run')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('pack_run', 'position'), name='one_part_per_position'), models.CheckConstraint(condition=models.Q(('run', None), ('obstacle', ''), _connector='XOR'), name='ran_or_could_not')],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packpart',
            trigger=pgtrigger.compiler.Trigger(name='append_only', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;", hash='84aaf1cb776383c39fc2dc42e051202bc7edf5ac', operation='UPDATE OR DELETE', pgid='pgtrigger_append_only_2d544', table='scans_packpart', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packpart',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='759ec241d13e0b92e484223f1f461a4f8d99421b', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_c550a', table='scans_packpart', when='BEFORE')),
        ),
        migrations.AddField(
            model_name='packtick',
            name='schedule',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='ticks', to='scans.packschedule'),
        ),
        migrations.AddField(
            model_name='packschedule',
            name='owner',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddConstraint(
            model_name='packversion',
            constraint=models.UniqueConstraint(fields=('pack', 'number'), name='one_pack_version_per_number'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packversion',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='613413762eac6ecf98d104248ebb2a087450cd98', operation='UPDATE', pgid='pgtrigger_no_update_3583f', table='scans_packversion', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packversion',
            trigger=pgtrigger.compiler.Trigger(name='goes_with_owner', sql=pgtrigger.compiler.UpsertTriggerSql(constraint='CONSTRAINT', func="IF EXISTS (SELECT FROM scans_savedpack WHERE id = OLD.pack_id) THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;", hash='311b78473a91eebfa2957ca6900c757fd8cb83fa', operation='DELETE', pgid='pgtrigger_goes_with_owner_952b0', table='scans_packversion', timing='DEFERRABLE INITIALLY DEFERRED', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packversion',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='a7f0101e95c22fef51d74d369e99d11368ffcec1', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_5956b', table='scans_packversion', when='BEFORE')),
        ),
        migrations.AddIndex(
            model_name='packrun',
            index=models.Index(condition=models.Q(('sealed_at', None)), fields=['id'], name='active_packs'),
        ),
        migrations.AddConstraint(
            model_name='packrun',
            constraint=models.UniqueConstraint(fields=('started_by', 'idempotency_key'), name='one_pack_run_per_key'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packrun',
            trigger=pgtrigger.compiler.Trigger(name='sealed', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.sealed_at IS NOT NULL)', func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;", hash='0f98ccae465e626cf0c99a158fcf3af2d66b8bd7', operation='UPDATE OR DELETE', pgid='pgtrigger_sealed_10c09', table='scans_packrun', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='packrun',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='5addfe0934b95409b2d4c2faae99551b10965030', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_1cf0a', table='scans_packrun', when='BEFORE')),
        ),
        migrations.AddConstraint(
            model_name='signoff',
            constraint=models.UniqueConstraint(fields=('pack_run', 'person'), name='one_sign_off_per_person'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='signoff',
            trigger=pgtrigger.compiler.Trigger(name='append_only', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;", hash='2fdf6d795001a1dad22bc00ae3973c3ef2b263a8', operation='UPDATE OR DELETE', pgid='pgtrigger_append_only_37c8d', table='scans_signoff', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='signoff',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='0bd07bc6c13cbb0050b9ea0a5a3dfbc5a8db5935', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_3ee64', table='scans_signoff', when='BEFORE')),
        ),
        migrations.AddConstraint(
            model_name='packtick',
            constraint=models.UniqueConstraint(fields=('schedule', 'due_at'), name='one_pack_tick_per_due_time'),
        ),
        migrations.AddConstraint(
            model_name='packtick',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('missed__gt', 0), ('run', None)), models.Q(('missed', 0), ('run__isnull', False)), _connector='OR'), name='pack_ran_or_missed'),
        ),
    ]
