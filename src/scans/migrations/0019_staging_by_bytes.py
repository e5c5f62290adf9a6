import django.db.models.deletion
from django.db import migrations, models

# Each chunk of a run that is under way has 2,000 lines. The key must stay unique at every step.
_BY_POSITION = """
    ALTER TABLE scans_stagedchunk RENAME number TO start;
    ALTER TABLE scans_stagedchunk ADD size integer NOT NULL DEFAULT 0;
    ALTER TABLE scans_stagedchunk ALTER size DROP DEFAULT;
    UPDATE scans_stagedchunk SET start = -2000 * start, size = octet_length(lines);
    UPDATE scans_stagedchunk SET start = -start;
    SET CONSTRAINTS ALL IMMEDIATE;
"""
_BY_NUMBER = """
    ALTER TABLE scans_stagedchunk RENAME start TO number;
    ALTER TABLE scans_stagedchunk DROP size;
    UPDATE scans_stagedchunk SET number = -number / 2000;
    UPDATE scans_stagedchunk SET number = -number;
    SET CONSTRAINTS ALL IMMEDIATE;
"""


class Migration(migrations.Migration):
    dependencies = [("scans", "0018_announce_ends")]

    operations = [
        migrations.RunSQL(
            _BY_POSITION,
            _BY_NUMBER,
            state_operations=[
                migrations.DeleteModel("StagedChunk"),
                migrations.CreateModel(
                    "StagedChunk",
                    [
                        (
                            "pk",
                            models.CompositePrimaryKey(
                                "run",
                                "start",
                                blank=True,
                                editable=False,
                                primary_key=True,
                                serialize=False,
                            ),
                        ),
                        ("start", models.IntegerField()),
                        ("size", models.IntegerField()),
                        ("lines", models.BinaryField()),
                        (
                            "run",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="staged",
                                to="scans.run",
                            ),
                        ),
                    ],
                ),
            ],
        )
    ]
