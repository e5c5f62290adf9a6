"""Holds every test to two promises.

No change goes without an entry in the ledger, and honest history verifies.
"""

from django.db import connection

from receipts.models import LedgerEntry
from scanbase.actors import COMMAND, Actor
from scanledger.accounts.users import save_user
from scanledger.audit import integrity
from scanledger.audit.sentences import wording

EVERYTHING = None
# What may change with no entry in the same transaction, by table.
# A new table or column is watched until it is here.
WORKING_STATE = {
    "django_migrations": EVERYTHING,
    "django_session": EVERYTHING,
    "accounts_user": {"last_login"},
    "mfa_authenticator": {"last_used_at"},
    # A run in progress. Its receipt accounts for all of this.
    "receipts_item": EVERYTHING,
    "receipts_chunk": EVERYTHING,
    "receipts_idbucket": EVERYTHING,
    "receipts_stretch": EVERYTHING,
    "receipts_join": EVERYTHING,
    "scans_run": {
        "id_set_id",
        "claimed_at",
        "deadline",
        "served_at",
        "sliced_to",
        "end",
        "interrupted",
        "listing_stop",
    }
    | {"note", "needs_snapshot", "needs_join", "about_file", "observed", "listed", "held"},
    "scans_slice": EVERYTHING,
    "scans_stagedchunk": EVERYTHING,
    "scans_listingcheckpoint": EVERYTHING,
    "scans_idset": EVERYTHING,
    "scans_idchunk": EVERYTHING,
    "scans_gate": {"booked_until", "paused_until"},
    "scans_loan": EVERYTHING,
    "scans_tally": EVERYTHING,
    "approvals_proposernotice": EVERYTHING,
    "followups_dailymail": {"due_at", "tries", "trouble", "covered_to", "timezone"},
    # A delivery in progress. Each batch gets its entry when it ends.
    "approvals_proposal": {"next_turn_at", "troubles", "waiting_because", "stopped_because"},
    "approvals_send": {
        "state",
        "note",
        "reply",
        "looked_at",
        "look_tries",
        "attempts",
        "maybe_arrived",
        "lease_until",
        "sent_at",
    },
    # A conversation in progress. When it comes to rest, an entry holds the hash of its transcript.
    "assistant_message": EVERYTHING,
    "assistant_conversation": {
        "winding_up",
        "due_at",
        "tries",
        "turns",
        "context_tokens",
        "input_tokens",
    }
    | {"output_tokens", "cache_write_tokens", "cache_read_tokens"},
    # Jobs and their results, which expire. The work itself writes any entry that it needs.
    "background_job": EVERYTHING,
    "background_part": EVERYTHING,
    # Erasing that is still to do, or its account. Each step that erases has its own entry.
    "erasure_task": EVERYTHING,
    "erasure_planned": EVERYTHING,
    "erasure_sweeper": EVERYTHING,
    "erasure_erasure": {"due_at", "needs_search", "problem", "sought", "learnt", "unwiped"},
    # Clocks and outboxes.
    "scans_schedule": {"due_at"},
    "scans_tick": {"followed_up", "note"},
    "scans_packschedule": {"due_at"},
    "scans_packtick": {"followed_up"},
    "scans_packnews": EVERYTHING,
    "scans_finding": {"announced"},
    "approvals_notice": EVERYTHING,
    "followups_notice": EVERYTHING,
    "followups_channel": {"trouble"},
    "audit_subscription": {"due_at", "tries", "trouble"},
    "audit_check": {
        "lease_until",
        "entries_done",
        "last_hash",
        "items_done",
        "items_in_hand",
        "signed",
    }
    | {"unsigned", "erased", "not_replayed", "faults", "more_faults"},
}

_WATCH = """
CREATE SCHEMA watch;
CREATE TABLE watch.unrecorded (change text);
CREATE FUNCTION watch.entry() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM set_config('watch.recorded', 'yes', true);
    RETURN NULL;
END $$;
CREATE FUNCTION watch.change() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE columns text; BEGIN
    IF current_setting('watch.recorded', true) = 'yes' THEN RETURN NULL; END IF;
    IF TG_OP = 'UPDATE' THEN
        SELECT string_agg(key, ', ') INTO columns FROM json_each_text(to_json(NEW)) AS after
        WHERE value IS DISTINCT FROM to_json(OLD) ->> key AND key <> ALL (coalesce(TG_ARGV, '{}'));
        IF columns IS NULL THEN RETURN NULL; END IF;
    END IF;
    INSERT INTO watch.unrecorded VALUES (concat_ws(' ', TG_OP, TG_TABLE_NAME, columns));
    RETURN NULL;
END $$;
CREATE TRIGGER watched AFTER INSERT ON receipts_ledgerentry \
FOR EACH STATEMENT EXECUTE FUNCTION watch.entry();
"""


def watch():
    """In the database, so that it sees the workers and the web server too."""
    with connection.cursor() as cursor:
        cursor.execute(_WATCH)
        for table in set(connection.introspection.table_names()) - {"receipts_ledgerentry"}:
            free = WORKING_STATE.get(table, ())
            if free is not EVERYTHING:
                cursor.execute(
                    f"CREATE CONSTRAINT TRIGGER watched AFTER INSERT OR UPDATE OR DELETE "
                    f"ON {table} INITIALLY DEFERRED "
                    f"FOR EACH ROW EXECUTE FUNCTION watch.change({', '.join(map(repr, free))})"
                )


def unrecorded():
    """The changes since the last call that were committed with no entry."""
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM watch.unrecorded RETURNING change")
        return {change for (change,) in cursor.fetchall()}


def checked(actor=None, checkpoint=None):
    """An integrity check, run in this process."""
    actor = actor or Actor(save_user(COMMAND, "last-auditor", ["auditor"]), "page")
    check = integrity.start(actor, checkpoint)
    while not check.finished_at:
        integrity.take_turn()
        check.refresh_from_db()
    return check


def faults(*arguments):
    return [fault["text"] for fault in checked(*arguments).faults]


def assert_history_holds():
    assert unrecorded() == set(), "This was changed with no entry in the ledger."
    assert faults() == []
    assert all(map(wording, LedgerEntry.objects.all()))
