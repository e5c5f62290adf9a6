"""The one change that the database allows to stored items: an erasure that the ledger records.

A migration holds each function's SQL, so a change to its text needs a new migration.
"""

from typing import Any

import pgtrigger

_ERASING_ITS_RECEIPT = """EXISTS (
    SELECT FROM receipts_erasurestep WHERE began_at = now() AND receipt_id = OLD.receipt_id
)"""

# A check constraint sees to it that an erased row holds no value.
_ROW = """
    (NEW.receipt_id, NEW.position, NEW.outcome, NEW.code, NEW.read_at, NEW.missing, NEW.borderline)
    IS NOT DISTINCT FROM
    (OLD.receipt_id, OLD.position, OLD.outcome, OLD.code, OLD.read_at, OLD.missing, OLD.borderline)
    AND NEW.erased_at = coalesce(OLD.erased_at, NEW.erased_at)
    AND NEW.item_id IN (OLD.item_id, '[erased ' || OLD.position + 1 || ']')
"""

_CHUNK = """
    (NEW.receipt_id, NEW.block, NEW.start, NEW.outcome, NEW.marks, NEW.number_fields)
        = (OLD.receipt_id, OLD.block, OLD.start, OLD.outcome, OLD.marks, OLD.number_fields)
    AND NEW.read_times = OLD.read_times AND NEW.seed = '' AND NOT EXISTS (
        SELECT FROM ROWS FROM (
            json_array_elements_text(OLD.erased_times::json),
            json_array_elements_text(NEW.erased_times::json),
            json_array_elements_text(OLD.ids::json),
            json_array_elements_text(NEW.ids::json),
            string_to_table(OLD.inputs, chr(10), ''),
            string_to_table(NEW.inputs, chr(10), ''),
            string_to_table(OLD."values", chr(10), ''),
            string_to_table(NEW."values", chr(10), ''),
            json_array_elements_text(OLD.labels::json),
            json_array_elements_text(NEW.labels::json),
            json_array_elements_text(OLD.source_versions::json),
            json_array_elements_text(NEW.source_versions::json)
        ) WITH ORDINALITY AS item (at1, at2, id1, id2, in1, in2, v1, v2, l1, l2, s1, s2, place)
        WHERE CASE WHEN at2 IS NULL
            THEN (at1, id1, in1, v1, l1, s1) IS DISTINCT FROM (at2, id2, in2, v2, l2, s2)
            ELSE at2 <> coalesce(at1, at2) OR num_nonnulls(in2, v2, l2, s2) > 0
                OR coalesce(id2, '') NOT IN (id1, '[erased ' || OLD.start + place || ']')
        END
    )
"""

_RECORDED = """
    IF NOT EXISTS (
        SELECT FROM receipts_ledgerentry
        WHERE subject = NEW.subject AND action = 'erasure.applied'
            AND strpos(body, NEW.id::text) > 0
    ) THEN
        RAISE EXCEPTION 'Cannot erase without an entry in the ledger';
    END IF;
    RETURN NULL;
"""


def _only_erased(shape: str) -> Any:
    """Unlike `changed_only_by_erasure`, it makes no JSON of a row, which may hold 5 MB."""
    return pgtrigger.Trigger(
        name="only_erased",
        when=pgtrigger.Before,
        operation=pgtrigger.Update,
        func=f"IF {_ERASING_ITS_RECEIPT} AND ({shape}) THEN RETURN NEW; END IF; "
        "RAISE EXCEPTION 'Cannot update rows from % table', TG_TABLE_NAME;",
    )


def on_rows() -> Any:
    return _only_erased(_ROW)


def on_chunks() -> Any:
    return _only_erased(_CHUNK)


def on_steps() -> Any:
    return pgtrigger.Trigger(
        name="recorded",
        when=pgtrigger.After,
        timing=pgtrigger.Deferred,
        operation=pgtrigger.Insert,
        func=_RECORDED,
    )
