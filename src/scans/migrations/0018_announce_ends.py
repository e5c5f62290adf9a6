import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('scans', '0017_packs'),
    ]

    operations = [
        pgtrigger.migrations.AddTrigger(
            model_name='packrun',
            trigger=pgtrigger.compiler.Trigger(name='announce_end', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.sealed_at IS NULL AND NEW.sealed_at IS NOT NULL)', func="PERFORM pg_notify('scanledger_ended', NEW.id::text); RETURN NULL;", hash='2fa8bfa17f4dad3dac96fa3be6f02f9c5f38241d', operation='UPDATE OF "sealed_at"', pgid='pgtrigger_announce_end_c0c49', table='scans_packrun', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='run',
            trigger=pgtrigger.compiler.Trigger(name='announce_end', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL)', func="PERFORM pg_notify('scanledger_ended', NEW.id::text); RETURN NULL;", hash='f053769ca879db5af73e7590d76dbe9b85cca04c', operation='UPDATE OF "finished_at"', pgid='pgtrigger_announce_end_087c0', table='scans_run', when='AFTER')),
        ),
    ]
