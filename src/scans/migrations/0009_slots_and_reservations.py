from django.db import migrations, models
from django.db.models import Q


class Migration(migrations.Migration):
    """Only the names of a model and its fields change. Tables and columns stay as they are."""

    dependencies = [("scans", "0008_trace_origins")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Loan", "Reservation"),
                migrations.AlterModelTable("Reservation", "scans_loan"),
                migrations.RenameField("Reservation", "lanes", "slots"),
                migrations.AlterField("Reservation", "slots", models.IntegerField(db_column="lanes")),
                migrations.AlterField(
                    "Reservation", "gate", models.ForeignKey("scans.gate", models.CASCADE, related_name="reservations")
                ),
                migrations.RemoveConstraint("slice", "lanes_only_under_lease"),
                migrations.RenameField("Slice", "lanes", "slots"),
                migrations.AlterField("Slice", "slots", models.IntegerField(db_column="lanes", default=0)),
                migrations.AddConstraint(
                    "slice",
                    models.CheckConstraint(
                        name="lanes_only_under_lease",
                        condition=Q(lease_until=None, slots=0) | Q(lease_until__isnull=False, slots__gt=0),
                    ),
                ),
            ]
        )
    ]
