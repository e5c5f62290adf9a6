import django.db.models.deletion
import django.db.models.functions.datetime
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('approvals', '0006_trace_origins'),
    ]

    operations = [
        migrations.CreateModel(
            name='ProposerNotice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('tries', models.IntegerField(default=0)),
            ],
            options={
                'abstract': False,
            },
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='actionversion',
            name='append_only',
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='request',
            name='gate',
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='send',
            name='gate',
        ),
        migrations.AddField(
            model_name='registeredaction',
            name='archived_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='request',
            name='grouping_json',
            field=models.TextField(db_default='', default=''),
        ),
        migrations.AddField(
            model_name='send',
            name='group_size',
            field=models.IntegerField(db_default=1),
        ),
        migrations.AddField(
            model_name='send',
            name='group_value',
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name='send',
            name='lead',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='approvals.send'),
        ),
        migrations.AddField(
            model_name='send',
            name='reply',
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name='send',
            index=models.Index(condition=models.Q(('lead__isnull', False)), fields=['lead'], name='sends_of_a_message'),
        ),
        migrations.AddIndex(
            model_name='send',
            index=models.Index(condition=models.Q(('state', 'failed')), fields=['proposal'], name='failed_sends'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='actionversion',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='e2193176da38327e0d8dc20f607de98af543f572', operation='UPDATE', pgid='pgtrigger_no_update_70c5c', table='approvals_actionversion', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='actionversion',
            trigger=pgtrigger.compiler.Trigger(name='goes_with_owner', sql=pgtrigger.compiler.UpsertTriggerSql(constraint='CONSTRAINT', func="IF EXISTS (SELECT FROM approvals_registeredaction WHERE id = OLD.action_id) THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;", hash='f4a45ddc782abafdea5381a650e764a925355431', operation='DELETE', pgid='pgtrigger_goes_with_owner_86abd', table='approvals_actionversion', timing='DEFERRABLE INITIALLY DEFERRED', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='request',
            trigger=pgtrigger.compiler.Trigger(name='gate', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n    IF TG_OP = 'INSERT' THEN\n        IF NEW.state <> 'pending' THEN RAISE EXCEPTION 'Cannot skip the review'; END IF;\n        RETURN NEW;\n    END IF;\n    IF (NEW.proposer_id, NEW.route, NEW.action_id) <> (OLD.proposer_id, OLD.route, OLD.action_id) THEN\n        RAISE EXCEPTION 'Cannot change who proposed what';\n    END IF;\n    IF (NEW.template_json, NEW.grouping_json, NEW.action_version_id, NEW.approvers_needed, NEW.reason)\n        <> (OLD.template_json, OLD.grouping_json, OLD.action_version_id, OLD.approvers_needed, OLD.reason)\n        AND NEW.hash = OLD.hash THEN\n        RAISE EXCEPTION 'Cannot edit without voiding the approvals';\n    END IF;\n    IF OLD.state NOT IN ('pending', 'returned') THEN\n        IF NEW.hash <> OLD.hash OR NEW.covered_by_id IS DISTINCT FROM OLD.covered_by_id OR NOT (\n            NEW.state = OLD.state OR (OLD.state = 'approved' AND NEW.state IN ('revoked', 'expired'))\n        ) THEN\n            RAISE EXCEPTION 'Cannot change or use again what has been decided';\n        END IF;\n    ELSIF NEW.state = 'approved' AND NOT (OLD.state = 'pending' AND OLD.expires_at > now() AND (\n        (SELECT count(*) FROM approvals_decision d\n         WHERE d.request_id = NEW.id AND d.kind = 'approved' AND d.hash = NEW.hash) >= NEW.approvers_needed\n        OR (NEW.route IN ('page', 'schedule') AND EXISTS (\n            SELECT FROM approvals_request s JOIN approvals_standing ON request_ptr_id = s.id\n            WHERE s.id = NEW.covered_by_id AND s.state = 'approved' AND valid_until > now()\n              AND s.proposer_id = NEW.proposer_id AND s.action_version_id = NEW.action_version_id\n              AND s.template_json = NEW.template_json AND s.grouping_json = NEW.grouping_json))\n    )) THEN\n        RAISE EXCEPTION 'Cannot be approved without its approvers';\n    END IF;\n    RETURN NEW;\n", hash='d901b54fe65cfb418a0236c1606a1388f9e6271c', operation='INSERT OR UPDATE', pgid='pgtrigger_gate_3cada', table='approvals_request', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='send',
            trigger=pgtrigger.compiler.Trigger(name='gate', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n    IF TG_OP = 'UPDATE' THEN\n        IF (NEW.id, NEW.proposal_id, NEW.action_id, NEW.item_id, NEW.item_key, NEW.payload)\n            IS DISTINCT FROM (OLD.id, OLD.proposal_id, OLD.action_id, OLD.item_id, OLD.item_key, OLD.payload)\n            OR (NEW.lead_id, NEW.group_size) IS DISTINCT FROM (OLD.lead_id, OLD.group_size) THEN\n            RAISE EXCEPTION 'Cannot change a payload';\n        END IF;\n        IF NEW.state <> OLD.state AND (OLD.state, NEW.state) NOT IN (('proposed', 'struck'), ('proposed', 'queued'), ('proposed', 'held'), ('proposed', 'dropped'), ('proposed', 'replaced'), ('struck', 'proposed'), ('struck', 'replaced'), ('held', 'replaced'), ('queued', 'sending'), ('queued', 'held'), ('queued', 'unknown'), ('sending', 'sent'), ('sending', 'failed'), ('sending', 'queued'), ('sending', 'unknown'), ('unknown', 'sent'), ('unknown', 'failed'), ('unknown', 'queued')) THEN\n            RAISE EXCEPTION 'Cannot move a send from that state to this one';\n        END IF;\n        IF NEW.state = OLD.state OR NEW.state NOT IN ('proposed', 'struck', 'queued', 'sending') THEN\n            RETURN NEW;\n        END IF;\n    ELSIF NEW.state NOT IN ('proposed', 'held') THEN\n        RAISE EXCEPTION 'Cannot skip the review';\n    END IF;\n    PERFORM FROM approvals_request WHERE id = NEW.proposal_id\n        AND state = CASE WHEN NEW.state IN ('queued', 'sending') THEN 'approved' ELSE 'pending' END;\n    IF NOT FOUND THEN\n        RAISE EXCEPTION 'Cannot send what is not approved, or change what is';\n    END IF;\n    RETURN NEW;\n", hash='6091b002a0cc36d624a849a456d4c92ec57d1f77', operation='INSERT OR UPDATE', pgid='pgtrigger_gate_1b309', table='approvals_send', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='send',
            trigger=pgtrigger.compiler.Trigger(name='follow', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (NEW.group_size > 1 AND NEW.state <> OLD.state)', func='\n    UPDATE approvals_send\n    SET state = NEW.state, note = NEW.note, attempts = NEW.attempts, sent_at = NEW.sent_at,\n        maybe_arrived = NEW.maybe_arrived, reply = NEW.reply,\n        looked_at = CASE WHEN NEW.looked_at IS NOT NULL THEN looked_at END,\n        look_tries = least(look_tries, NEW.look_tries)\n    WHERE lead_id = NEW.id;\n    RETURN NULL;\n', hash='d6d08d215203de2a5cde9b22636f283e902be834', operation='UPDATE', pgid='pgtrigger_follow_1101c', table='approvals_send', when='AFTER')),
        ),
        migrations.AddField(
            model_name='proposernotice',
            name='decision',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='approvals.decision'),
        ),
        migrations.AddField(
            model_name='proposernotice',
            name='request',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='approvals.request'),
        ),
    ]
