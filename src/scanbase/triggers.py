"""Triggers with which the database itself refuses to change history."""

from typing import Any

import pgtrigger


def no_truncate() -> Any:
    return pgtrigger.Trigger(
        name="no_truncate",
        level=pgtrigger.Statement,
        when=pgtrigger.Before,
        operation=pgtrigger.Truncate,
        func="RAISE EXCEPTION 'Cannot truncate history';",
    )


def append_only() -> list[Any]:
    return [
        pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete),
        no_truncate(),
    ]


def kept_while_owner_exists(table: str, column: str) -> list[Any]:
    """A row never changes, and goes only in the transaction that deletes what it belongs to."""
    return [
        pgtrigger.Protect(name="no_update", operation=pgtrigger.Update),
        pgtrigger.Trigger(
            name="goes_with_owner",
            when=pgtrigger.After,
            timing=pgtrigger.Deferred,
            operation=pgtrigger.Delete,
            func=f"IF EXISTS (SELECT FROM {table} WHERE id = OLD.{column}) "
            "THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;",
        ),
        no_truncate(),
    ]


def fixed_until_deleted(but_for: list[str] | None = None) -> list[Any]:
    if but_for:
        return [pgtrigger.ReadOnly(name="fixed", exclude=but_for), no_truncate()]
    return [pgtrigger.Protect(name="no_update", operation=pgtrigger.Update), no_truncate()]


def fixed_columns(*fields: str) -> list[Any]:
    return [pgtrigger.ReadOnly(name="fixed_scope", fields=list(fields))]


def fixed_but_for(*fields: str) -> list[Any]:
    kept = pgtrigger.Protect(name="kept", operation=pgtrigger.Delete)
    return [pgtrigger.ReadOnly(name="fixed", exclude=list(fields)), kept, no_truncate()]


def final_once_sealed() -> list[Any]:
    sealed = pgtrigger.Condition("OLD.sealed_at IS NOT NULL")
    return [
        pgtrigger.Protect(
            name="sealed", operation=pgtrigger.Update | pgtrigger.Delete, condition=sealed
        ),
        no_truncate(),
    ]


# Once for each statement, so that COPY stays fast. The share lock makes a write wait for a seal
# that is under way. The text must stay as the migrations have it, hence the backslash.
_RECEIPT_MUST_BE_OPEN = """
    IF EXISTS (
        WITH touched AS MATERIALIZED (SELECT DISTINCT receipt_id FROM changed)
        SELECT FROM touched WHERE NOT EXISTS (
            SELECT FROM receipts_receipt WHERE id = touched.receipt_id \
AND sealed_at IS NULL FOR SHARE)
    ) THEN
        RAISE EXCEPTION 'Cannot change the items of a sealed receipt';
    END IF;
    RETURN NULL;
"""


def only_while_receipt_is_open() -> list[Any]:
    def guard(name: str, operation: Any, **table: str) -> Any:
        return pgtrigger.Trigger(
            name=name,
            level=pgtrigger.Statement,
            when=pgtrigger.After,
            operation=operation,
            referencing=pgtrigger.Referencing(**table),  # type: ignore[no-untyped-call]
            func=_RECEIPT_MUST_BE_OPEN,
        )

    return [
        guard("sealed_insert", pgtrigger.Insert, new="changed"),
        guard("sealed_delete", pgtrigger.Delete, old="changed"),
        pgtrigger.Protect(name="no_update", operation=pgtrigger.Update),
        no_truncate(),
    ]
