"""When a cron expression falls due, in a time zone.

As in Debian's cron, a fixed time that a clock change skips runs just after it, and one that it
repeats runs once. An expression with * for its hour or minute follows the time that really passes.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from scanloop.errors import Refusal
from scanloop.records.documents import zone_names


def times_after(moment: datetime, cron: str, zone: str) -> Iterator[datetime]:
    """In UTC. Raises Refusal."""
    if zone not in zone_names():
        raise Refusal("Choose a time zone.", "timezone")
    if len(cron.split()) != 5 or len(cron) > 200:
        raise Refusal(
            "Give five parts: minute, hour, day of the month, month and weekday, "
            "as in 0 7 * * 1-5.",
            "cron",
        )
    try:
        for local in CronSim(cron, moment.astimezone(ZoneInfo(zone))):
            due = local.astimezone(UTC)
            if due > moment:  # In a repeated hour, it may give a time of the first pass.
                moment = due
                yield due
    except CronSimError as error:
        raise Refusal(
            f"This is not a cron expression: {str(error).lower()}. Correct it.", "cron"
        ) from None
    raise Refusal("This expression never falls due. Correct it.", "cron")


def in_words(cron: str) -> str:
    return CronSim(cron, datetime.now(UTC)).explain()
