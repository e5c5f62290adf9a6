"""The trigger to which `scans.endings` listens."""

from typing import Any

import pgtrigger

CHANNEL = "scanledger_ended"


def announced_once_set(column: str) -> list[Any]:
    return [
        pgtrigger.Trigger(
            name="announce_end",
            when=pgtrigger.After,
            operation=pgtrigger.UpdateOf(column),  # type: ignore[no-untyped-call]
            condition=pgtrigger.Condition(f"OLD.{column} IS NULL AND NEW.{column} IS NOT NULL"),
            func=f"PERFORM pg_notify('{CHANNEL}', NEW.id::text); RETURN NULL;",
        )
    ]
