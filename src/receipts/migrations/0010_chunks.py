import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


# lz4 takes a tenth of the time of the default, but PostgreSQL can be built without it.
COMPRESS = """
    DO $$ BEGIN
        ALTER TABLE receipts_chunk
            ALTER marks SET COMPRESSION lz4, ALTER ids SET COMPRESSION lz4,
            ALTER inputs SET COMPRESSION lz4, ALTER "values" SET COMPRESSION lz4,
            ALTER labels SET COMPRESSION lz4, ALTER source_versions SET COMPRESSION lz4,
            ALTER read_times SET COMPRESSION lz4;
        ALTER TABLE receipts_item ALTER "values" SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$;
    ALTER TABLE receipts_idbucket ALTER entries SET STORAGE EXTERNAL;
    ALTER TABLE receipts_stretch ALTER positions SET STORAGE EXTERNAL
"""
ANY_ITEM = r"""
    CREATE VIEW receipts_anyitem AS
    SELECT receipt_id, position, NULL::int AS block, outcome, item_id, inputs, "values", label,
        missing, borderline, code, detail
    FROM receipts_item
    UNION ALL
    SELECT chunk.receipt_id, chunk.start + item.place::int - 1, chunk.block, chunk.outcome,
        item.id COLLATE "C", item.inputs, item."values", item.label,
        item.mark = 'm', item.mark = 'b', NULL, NULL
    FROM receipts_chunk AS chunk, LATERAL ROWS FROM (
        string_to_table(chunk.marks, NULL),
        json_array_elements_text(chunk.ids::json),
        string_to_table(chunk.inputs, E'\n', ''),
        string_to_table(chunk."values", E'\n', ''),
        json_array_elements_text(chunk.labels::json)
    ) WITH ORDINALITY AS item (mark, id, inputs, "values", label, place)
    WHERE item.mark <> '.'
"""


class Migration(migrations.Migration):

    dependencies = [
        ('receipts', '0009_private_tools'),
    ]

    operations = [
        migrations.RunSQL("TRUNCATE receipts_stretch", migrations.RunSQL.noop),
        migrations.CreateModel(
            name='AnyItem',
            fields=[
                ('position', models.IntegerField()),
                ('missing', models.BooleanField()),
                ('borderline', models.BooleanField()),
                ('outcome', models.TextField()),
                ('item_id', models.TextField(db_collation='C')),
                ('inputs', models.TextField(null=True)),
                ('values', models.TextField(null=True)),
                ('label', models.TextField(null=True)),
                ('code', models.TextField(null=True)),
                ('detail', models.TextField(null=True)),
                ('pk', models.CompositePrimaryKey('receipt', 'position', blank=True, editable=False, primary_key=True, serialize=False)),
                ('block', models.IntegerField(null=True)),
            ],
            options={
                'managed': False,
            },
        ),
        migrations.RemoveField(
            model_name='cachedhashes',
            name='stop',
        ),
        migrations.AddField(
            model_name='cachedhashes',
            name='positions',
            field=models.BinaryField(default=b''),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name='item',
            name='salt',
            field=models.BinaryField(null=True),
        ),
        migrations.AlterField(
            model_name='item',
            name='receipt',
            field=models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='rows', to='receipts.receipt'),
        ),
        migrations.CreateModel(
            name='IdBucket',
            fields=[
                ('pk', models.CompositePrimaryKey('number', 'receipt', blank=True, editable=False, primary_key=True, serialize=False)),
                ('number', models.IntegerField()),
                ('entries', models.BinaryField()),
                ('receipt', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='receipts.receipt')),
            ],
        ),
        migrations.CreateModel(
            name='Chunk',
            fields=[
                ('pk', models.CompositePrimaryKey('receipt', 'block', 'start', blank=True, editable=False, primary_key=True, serialize=False)),
                ('block', models.IntegerField()),
                ('start', models.IntegerField()),
                ('outcome', models.TextField()),
                ('marks', models.TextField()),
                ('ids', models.TextField()),
                ('inputs', models.TextField()),
                ('values', models.TextField()),
                ('labels', models.TextField()),
                ('source_versions', models.TextField()),
                ('read_times', models.TextField()),
                ('number_fields', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ('seed', models.BinaryField()),
                ('receipt', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='chunks', to='receipts.receipt')),
            ],
            options={
                'constraints': [models.CheckConstraint(condition=models.Q(('outcome__in', ['not_matched', 'not_scanned'])), name='no_match_or_error_in_a_chunk')],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='chunk',
            trigger=pgtrigger.compiler.Trigger(name='sealed_insert', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n    IF EXISTS (\n        WITH touched AS MATERIALIZED (SELECT DISTINCT receipt_id FROM changed)\n        SELECT FROM touched WHERE NOT EXISTS (\n            SELECT FROM receipts_receipt WHERE id = touched.receipt_id AND sealed_at IS NULL FOR SHARE)\n    ) THEN\n        RAISE EXCEPTION 'Cannot change the items of a sealed receipt';\n    END IF;\n    RETURN NULL;\n", hash='a09e7a25e711f106c487fe50a67029b44b01790f', level='STATEMENT', operation='INSERT', pgid='pgtrigger_sealed_insert_f0e18', referencing='REFERENCING NEW TABLE AS changed ', table='receipts_chunk', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='chunk',
            trigger=pgtrigger.compiler.Trigger(name='sealed_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n    IF EXISTS (\n        WITH touched AS MATERIALIZED (SELECT DISTINCT receipt_id FROM changed)\n        SELECT FROM touched WHERE NOT EXISTS (\n            SELECT FROM receipts_receipt WHERE id = touched.receipt_id AND sealed_at IS NULL FOR SHARE)\n    ) THEN\n        RAISE EXCEPTION 'Cannot change the items of a sealed receipt';\n    END IF;\n    RETURN NULL;\n", hash='159f5ba16eb6a8a1fe2005ed8c251135de4d3573', level='STATEMENT', operation='DELETE', pgid='pgtrigger_sealed_delete_cd0a4', referencing='REFERENCING OLD TABLE AS changed ', table='receipts_chunk', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='chunk',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='6173064d579344caf1efe4ce60211651ea7e9e5d', operation='UPDATE', pgid='pgtrigger_no_update_13da4', table='receipts_chunk', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='chunk',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='dcb326e4e3d19ac28cd07ef76c6d998582b40a37', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_4f362', table='receipts_chunk', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idbucket',
            trigger=pgtrigger.compiler.Trigger(name='sealed_insert', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n    IF EXISTS (\n        WITH touched AS MATERIALIZED (SELECT DISTINCT receipt_id FROM changed)\n        SELECT FROM touched WHERE NOT EXISTS (\n            SELECT FROM receipts_receipt WHERE id = touched.receipt_id AND sealed_at IS NULL FOR SHARE)\n    ) THEN\n        RAISE EXCEPTION 'Cannot change the items of a sealed receipt';\n    END IF;\n    RETURN NULL;\n", hash='8f401f3f427ce7c81c48b76552a3b2e3eb2a9e83', level='STATEMENT', operation='INSERT', pgid='pgtrigger_sealed_insert_3cfed', referencing='REFERENCING NEW TABLE AS changed ', table='receipts_idbucket', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idbucket',
            trigger=pgtrigger.compiler.Trigger(name='sealed_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n    IF EXISTS (\n        WITH touched AS MATERIALIZED (SELECT DISTINCT receipt_id FROM changed)\n        SELECT FROM touched WHERE NOT EXISTS (\n            SELECT FROM receipts_receipt WHERE id = touched.receipt_id AND sealed_at IS NULL FOR SHARE)\n    ) THEN\n        RAISE EXCEPTION 'Cannot change the items of a sealed receipt';\n    END IF;\n    RETURN NULL;\n", hash='20bfc58191695344002eca3fcf89d69906009af9', level='STATEMENT', operation='DELETE', pgid='pgtrigger_sealed_delete_0ec2c', referencing='REFERENCING OLD TABLE AS changed ', table='receipts_idbucket', when='AFTER')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idbucket',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='663a1a106d3aac1b0182197343387d130b51e292', operation='UPDATE', pgid='pgtrigger_no_update_bb00a', table='receipts_idbucket', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='idbucket',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'Cannot truncate history';", hash='156817e9fcce9bae6b3ce557565a8edd376ccabd', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_b240e', table='receipts_idbucket', when='BEFORE')),
        ),
        migrations.RunSQL(COMPRESS, migrations.RunSQL.noop),
        migrations.RunSQL(ANY_ITEM, "DROP VIEW receipts_anyitem"),
    ]
