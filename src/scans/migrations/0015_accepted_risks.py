"""Each dismissal becomes an accepted risk, for the values that were last read."""

from django.db import migrations

# The findings that one person dismissed together become one change. The ledger has it already.
_ACCEPT = """
    WITH made AS (
        INSERT INTO scans_findingchange (contract_id, findings, kind, person_id, at, detail, text, salt)
        SELECT contract_id, array_agg(id ORDER BY id), 'accepted', dismissed_by_id, dismissed_at,
            jsonb_strip_nulls(jsonb_build_object('until', dismissed_until)),
            coalesce(dismissed_because, ''), md5(random()::text)
        FROM scans_finding WHERE dismissed_at IS NOT NULL AND state <> 'resolved'
        GROUP BY contract_id, dismissed_by_id, dismissed_at, dismissed_until, dismissed_because
        ORDER BY dismissed_at
        RETURNING id, findings
    )
    UPDATE scans_finding AS finding
    SET acceptance_id = made.id, accepted = true, accepted_until = dismissed_until,
        accepted_receipt_id = receipt_id, accepted_position = position
    FROM made, unnest(made.findings) AS finding_id WHERE finding.id = finding_id
"""

_TALLY = """
    INSERT INTO scans_tally (contract_id, day, outstanding)
    SELECT contract_id, (now() AT TIME ZONE 'UTC')::date, count(*) FROM scans_finding
    WHERE state IN ('new', 'still') AND doubt IS DISTINCT FROM 'left'
        AND NOT (accepted AND coalesce(accepted_until > now(), true))
    GROUP BY contract_id
"""

_MARK_FIRST_RUNS = """
    UPDATE scans_run SET changes = changes || '{"first": true}' WHERE id IN (
        SELECT id FROM (
            SELECT run.id, rank() OVER (
                PARTITION BY version.contract_id, receipt.parameters_json ORDER BY chain_began_at
            ) AS place
            FROM scans_run AS run
            JOIN scans_contractversion AS version ON version.id = run.contract_version_id
            JOIN receipts_receipt AS receipt ON receipt.id = run.receipt_id
            WHERE changes IS NOT NULL
        ) AS counted WHERE place = 1
    )
"""


class Migration(migrations.Migration):
    dependencies = [("scans", "0014_workbench"), ("receipts", "0009_private_tools")]

    operations = [migrations.RunSQL([_ACCEPT, _TALLY, _MARK_FIRST_RUNS])]
