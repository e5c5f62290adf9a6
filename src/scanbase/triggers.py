"""Triggers with which the database itself refuses to change history."""

from typing import Any

import pgtrigger

from scanloop.records.erased import ERASED_ON

# This transaction has begun a step of an erasure, and cannot commit unless the ledger records it.
IN_AN_ERASURE = "EXISTS (SELECT FROM receipts_erasurestep WHERE began_at = now())"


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


def no_update() -> Any:
    return pgtrigger.Protect(name="no_update", operation=pgtrigger.Update)


def changed_only_by_erasure(*columns: str, shape: str = "true", when: str | None = None) -> Any:
    """It may change these columns and no other, and `shape` must then hold of NEW and OLD."""
    others = f"- '{{{','.join(columns)}}}'::text[]"
    return pgtrigger.Trigger(
        name="only_erased",
        when=pgtrigger.Before,
        operation=pgtrigger.Update,
        condition=pgtrigger.Condition(when) if when else None,
        func=f"IF {IN_AN_ERASURE} AND to_jsonb(NEW) {others} = to_jsonb(OLD) {others} "
        f"AND ({shape}) THEN RETURN NEW; END IF; "
        "RAISE EXCEPTION 'Cannot update rows from % table', TG_TABLE_NAME;",
    )


def same_or_erased(column: str) -> str:
    """A shape, for a column of text."""
    return f"(NEW.{column} IS NOT DISTINCT FROM OLD.{column} OR NEW.{column} LIKE '{ERASED_ON}%')"


def append_only_but_for_erasure(*columns: str, shape: str = "true") -> list[Any]:
    kept = pgtrigger.Protect(name="kept", operation=pgtrigger.Delete)
    return [changed_only_by_erasure(*columns, shape=shape), kept, no_truncate()]


def deleted_only_by_erasure() -> list[Any]:
    guard = pgtrigger.Trigger(
        name="only_erased",
        when=pgtrigger.Before,
        operation=pgtrigger.Delete,
        func=f"IF {IN_AN_ERASURE} THEN RETURN OLD; END IF; "
        "RAISE EXCEPTION 'Cannot delete rows from % table', TG_TABLE_NAME;",
    )
    return [no_update(), guard, no_truncate()]


def goes_with_owner(table: str, column: str, *, or_by_erasure: bool = False) -> Any:
    """A row goes only in the transaction that deletes what it belongs to."""
    unless = f"AND NOT {IN_AN_ERASURE} " if or_by_erasure else ""
    return pgtrigger.Trigger(
        name="goes_with_owner",
        when=pgtrigger.After,
        timing=pgtrigger.Deferred,
        operation=pgtrigger.Delete,
        func=f"IF EXISTS (SELECT FROM {table} WHERE id = OLD.{column}) {unless}"
        "THEN RAISE EXCEPTION 'Cannot delete a part of history'; END IF; RETURN NULL;",
    )


def kept_while_owner_exists(table: str, column: str) -> list[Any]:
    return [no_update(), goes_with_owner(table, column), no_truncate()]


def fixed_until_deleted(but_for: list[str]) -> list[Any]:
    return [pgtrigger.ReadOnly(name="fixed", exclude=but_for), no_truncate()]


def fixed_columns(*fields: str) -> list[Any]:
    return [pgtrigger.ReadOnly(name="fixed_scope", fields=list(fields))]


def fixed_but_for(*fields: str) -> list[Any]:
    kept = pgtrigger.Protect(name="kept", operation=pgtrigger.Delete)
    return [pgtrigger.ReadOnly(name="fixed", exclude=list(fields)), kept, no_truncate()]


def final_once_sealed(*erasable: str) -> list[Any]:
    sealed = "OLD.sealed_at IS NOT NULL"
    return [
        changed_only_by_erasure(*erasable, when=sealed),
        pgtrigger.Protect(
            name="sealed", operation=pgtrigger.Delete, condition=pgtrigger.Condition(sealed)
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


def only_while_receipt_is_open(on_update: Any) -> list[Any]:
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
        on_update,
        no_truncate(),
    ]
