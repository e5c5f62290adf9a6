from django.db import migrations, models

# Only the newest tally of a contract is asked for its ages.
_COUNT = """
    UPDATE scans_tally AS tally SET by_age = (
        SELECT coalesce(jsonb_agg(jsonb_build_array(age, count) ORDER BY age), '[]') FROM (
            SELECT least(tally.day - (since AT TIME ZONE 'UTC')::date, 90) AS age, count(*)
            FROM scans_finding
            WHERE contract_id = tally.contract_id
                AND state IN ('new', 'still') AND doubt IS DISTINCT FROM 'left'
                AND NOT (accepted AND coalesce(accepted_until > now(), true))
            GROUP BY age
        ) AS counted
    )
    WHERE outstanding > 0
        AND day = (SELECT max(day) FROM scans_tally WHERE contract_id = tally.contract_id)
"""


class Migration(migrations.Migration):
    dependencies = [("scans", "0020_finding_keys")]

    operations = [
        migrations.AddField(
            model_name="tally", name="by_age", field=models.JSONField(default=list)
        ),
        migrations.RunSQL(_COUNT, migrations.RunSQL.noop),
    ]
