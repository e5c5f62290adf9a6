import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('receipts', '0009_private_tools'),
        ('scans', '0013_private_tools'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='FindingChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('findings', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ('kind', models.CharField(max_length=30)),
                ('at', models.DateTimeField()),
                ('detail', models.JSONField()),
                ('text', models.TextField()),
                ('salt', models.CharField(max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('pk', models.CompositePrimaryKey('contract', 'day', blank=True, editable=False, primary_key=True, serialize=False)),
                ("contract", models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scans.savedcontract')),
                ('day', models.DateField()),
                ('outstanding', models.IntegerField()),
            ],
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='contractversion',
            name='append_only',
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='idchunk',
            name='append_only',
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='idset',
            name='append_only',
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='namedset',
            name='append_only',
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='toolversion',
            name='append_only',
        ),
        migrations.AddField(
            model_name='finding',
            name='accepted',
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name='finding',
            name='accepted_position',
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name='finding',
            name='accepted_receipt',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='receipts.receipt'),
        ),
        migrations.AddField(
            model_name='finding',
            name='accepted_until',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='finding',
            name='assignee',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='finding',
            name='due_on',
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name='finding',
            name='status',
            field=models.CharField(db_default='to_do', max_length=12),
        ),
        migrations.AddField(
            model_name='finding',
            name='status_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='finding',
            name='ticket_url',
            field=models.TextField(db_default=''),
        ),
        migrations.AddField(
            model_name='namedset',
            name='archived_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='registeredtool',
            name='archived_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='savedcontract',
            name='archived_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='savedcontract',
            name='owner',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='savedcontract',
            name='severity',
            field=models.SmallIntegerField(db_default=1),
        ),
        migrations.AddField(
            model_name='schedule',
            name='archived_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='upload',
            name='archived_at',
            field=models.DateTimeField(null=True),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='contractversion',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='6500119626229cc7894781adcc1aeedd504a2436', operation='UPDATE', pgid='pgtrigger_no_update_1782e', table='scans_contractversion', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='contractversion',
            trigger=pgtrigger.compiler.Trigger(name='goes_with_owner', sql=pgtrigger.compiler.UpsertTriggerSql(constraint='CONSTRAINT', func="IF EXISTS (SELECT FROM scans_savedcontract WHERE id = OLD.contract_id) THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;", hash='7380ff95871336c1a08ae2eebee8b343dd95a9d3', operation='DELETE', pgid='pgtrigger_goes_with_owner_64207', table='scans_contractversion', timing='DEFERRABLE INITIALLY DEFERRED', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idchunk',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='77d28ef1e632cd8f9da98054b9a9c6a58ff20c05', operation='UPDATE', pgid='pgtrigger_no_update_7c00c', table='scans_idchunk', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idchunk',
            trigger=pgtrigger.compiler.Trigger(name='goes_with_owner', sql=pgtrigger.compiler.UpsertTriggerSql(constraint='CONSTRAINT', func="IF EXISTS (SELECT FROM scans_idset WHERE id = OLD.id_set_id) THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;", hash='624491ee6182d2e39d582971475b6388b82ae210', operation='DELETE', pgid='pgtrigger_goes_with_owner_353fb', table='scans_idchunk', timing='DEFERRABLE INITIALLY DEFERRED', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idset',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='aa3c22109a61c5b814a7bf13181978f38bd182c6', operation='UPDATE', pgid='pgtrigger_no_update_e0347', table='scans_idset', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='namedset',
            trigger=pgtrigger.compiler.Trigger(name='fixed', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."id_set_id" IS DISTINCT FROM (NEW."id_set_id") OR OLD."created_by_id" IS DISTINCT FROM (NEW."created_by_id") OR OLD."created_at" IS DISTINCT FROM (NEW."created_at") OR OLD."upload_id" IS DISTINCT FROM (NEW."upload_id") OR OLD."column" IS DISTINCT FROM (NEW."column") OR OLD."layout" IS DISTINCT FROM (NEW."layout") OR OLD."input_columns" IS DISTINCT FROM (NEW."input_columns") OR OLD."usual_inputs" IS DISTINCT FROM (NEW."usual_inputs"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='e627f3cf72a24e636fad1e60f9cfbffb47bfe6c1', operation='UPDATE', pgid='pgtrigger_fixed_fb46d', table='scans_namedset', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='toolversion',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='9d93a99417f3305b1a3c973d2c58d9a387cfaacf', operation='UPDATE', pgid='pgtrigger_no_update_c2734', table='scans_toolversion', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='toolversion',
            trigger=pgtrigger.compiler.Trigger(name='goes_with_owner', sql=pgtrigger.compiler.UpsertTriggerSql(constraint='CONSTRAINT', func="IF EXISTS (SELECT FROM scans_registeredtool WHERE id = OLD.tool_id) THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;", hash='fe74fba34c767a63d516798f7d72cdb629368f89', operation='DELETE', pgid='pgtrigger_goes_with_owner_a1a9b', table='scans_toolversion', timing='DEFERRABLE INITIALLY DEFERRED', when='AFTER')),
        ),
        migrations.AddField(
            model_name='findingchange',
            name='contract',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scans.savedcontract'),
        ),
        migrations.AddField(
            model_name='findingchange',
            name='person',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='finding',
            name='acceptance',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='scans.findingchange'),
        ),
        migrations.AddIndex(
            model_name='finding',
            index=models.Index(condition=models.Q(('assignee__isnull', False)), fields=['assignee'], name='assigned_findings'),
        ),
        migrations.AddIndex(
            model_name='finding',
            index=models.Index(condition=models.Q(('acceptance__isnull', False)), fields=['accepted_until'], name='accepted_findings'),
        ),
        migrations.AddConstraint(
            model_name='finding',
            constraint=models.CheckConstraint(condition=models.Q(('status__in', ['to_do', 'in_progress', 'fixed'])), name='finding_status'),
        ),
        migrations.AddConstraint(
            model_name='finding',
            constraint=models.CheckConstraint(condition=models.Q(('accepted', False), ('acceptance__isnull', False), _connector='OR'), name='accepted_with_a_reason'),
        ),
        migrations.AddIndex(
            model_name='findingchange',
            index=django.contrib.postgres.indexes.GinIndex(fields=['findings'], name='changes_of_a_finding'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='findingchange',
            trigger=pgtrigger.compiler.Trigger(name='append_only', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;", hash='2095fa85d05dc1662867cbd4b3a909047969a7d2', operation='UPDATE OR DELETE', pgid='pgtrigger_append_only_2f2b2', table='scans_findingchange', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='findingchange',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='252fe165a0a6aa1f051eb97617141bd76f68ed62', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_52a61', table='scans_findingchange', when='BEFORE')),
        ),
    ]
