"""The gate, as the database holds it. The services check the same, and give the reasons in words.

A migration holds each function's SQL, so a change to its text needs a new migration.
"""

from typing import Any

import pgtrigger

from scanbase.triggers import IN_AN_ERASURE, no_truncate

_APPROVAL = """
    IF NEW.kind = 'approved' AND NOT EXISTS (
        SELECT FROM approvals_request r
        WHERE r.id = NEW.request_id AND r.state = 'pending' AND r.hash = NEW.hash
          AND r.proposer_id <> NEW.person_id AND r.expires_at > now() FOR SHARE
    ) THEN
        RAISE EXCEPTION 'Cannot approve: it must be pending, unchanged, unexpired, and proposed by someone else';
    END IF;
    RETURN NEW;
"""

_REQUEST = """
    IF TG_OP = 'INSERT' THEN
        IF NEW.state <> 'pending' THEN RAISE EXCEPTION 'Cannot skip the review'; END IF;
        RETURN NEW;
    END IF;
    IF (NEW.proposer_id, NEW.route, NEW.action_id) <> (OLD.proposer_id, OLD.route, OLD.action_id) THEN
        RAISE EXCEPTION 'Cannot change who proposed what';
    END IF;
    IF (NEW.template_json, NEW.grouping_json, NEW.action_version_id, NEW.approvers_needed, NEW.reason)
        <> (OLD.template_json, OLD.grouping_json, OLD.action_version_id, OLD.approvers_needed, OLD.reason)
        AND NEW.hash = OLD.hash AND NOT (OLD.state NOT IN ('pending', 'returned') AND ERASING
            AND (NEW.grouping_json = '') = (OLD.grouping_json = '')
            AND (NEW.action_version_id, NEW.approvers_needed) = (OLD.action_version_id, OLD.approvers_needed)) THEN
        RAISE EXCEPTION 'Cannot edit without voiding the approvals';
    END IF;
    IF OLD.state NOT IN ('pending', 'returned') THEN
        IF NEW.hash <> OLD.hash OR NEW.covered_by_id IS DISTINCT FROM OLD.covered_by_id OR NOT (
            NEW.state = OLD.state OR (OLD.state = 'approved' AND NEW.state IN ('revoked', 'expired'))
        ) THEN
            RAISE EXCEPTION 'Cannot change or use again what has been decided';
        END IF;
    ELSIF NEW.state = 'approved' AND NOT (OLD.state = 'pending' AND OLD.expires_at > now() AND (
        (SELECT count(*) FROM approvals_decision d
         WHERE d.request_id = NEW.id AND d.kind = 'approved' AND d.hash = NEW.hash) >= NEW.approvers_needed
        OR (NEW.route IN ('page', 'schedule') AND EXISTS (
            SELECT FROM approvals_request s JOIN approvals_standing ON request_ptr_id = s.id
            WHERE s.id = NEW.covered_by_id AND s.state = 'approved' AND valid_until > now()
              AND s.proposer_id = NEW.proposer_id AND s.action_version_id = NEW.action_version_id
              AND s.template_json = NEW.template_json AND s.grouping_json = NEW.grouping_json))
    )) THEN
        RAISE EXCEPTION 'Cannot be approved without its approvers';
    END IF;
    RETURN NEW;
"""

_SEND = """
    IF TG_OP = 'UPDATE' THEN
        IF (NEW.id, NEW.proposal_id, NEW.action_id, NEW.lead_id, NEW.group_size)
            IS DISTINCT FROM (OLD.id, OLD.proposal_id, OLD.action_id, OLD.lead_id, OLD.group_size) THEN
            RAISE EXCEPTION 'Cannot change a payload';
        END IF;
        IF (NEW.item_id, NEW.item_key, NEW.payload, NEW.erased_at)
            IS DISTINCT FROM (OLD.item_id, OLD.item_key, OLD.payload, OLD.erased_at) THEN
            IF NOT (ERASING AND NEW.erased_at IS NOT NULL AND NEW.state = OLD.state
                AND NEW.item_id IN (OLD.item_id, '[erased ' || OLD.position + 1 || ']')
                AND coalesce(NEW.payload ~ '^[{]"erased":"Erased on [^"]*"[}]$', OLD.payload IS NULL)) THEN
                RAISE EXCEPTION 'Cannot change a payload';
            END IF;
        END IF;
        IF NEW.erased_at IS NOT NULL AND NEW.state <> OLD.state AND NEW.state IN ('proposed', 'queued') THEN
            RAISE EXCEPTION 'Cannot send what was erased';
        END IF;
        IF NEW.state <> OLD.state AND (OLD.state, NEW.state) NOT IN (MOVES) THEN
            RAISE EXCEPTION 'Cannot move a send from that state to this one';
        END IF;
        IF NEW.state = OLD.state OR NEW.state NOT IN ('proposed', 'struck', 'queued', 'sending') THEN
            RETURN NEW;
        END IF;
    ELSIF NEW.state NOT IN ('proposed', 'held') THEN
        RAISE EXCEPTION 'Cannot skip the review';
    END IF;
    PERFORM FROM approvals_request WHERE id = NEW.proposal_id
        AND state = CASE WHEN NEW.state IN ('queued', 'sending') THEN 'approved' ELSE 'pending' END;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'Cannot send what is not approved, or change what is';
    END IF;
    RETURN NEW;
"""
# One message has one fate. Its other items are read again before each try, as its lead is.
_FOLLOW = """
    UPDATE approvals_send
    SET state = NEW.state, note = NEW.note, attempts = NEW.attempts, sent_at = NEW.sent_at,
        maybe_arrived = NEW.maybe_arrived, reply = NEW.reply,
        looked_at = CASE WHEN NEW.looked_at IS NOT NULL THEN looked_at END,
        look_tries = least(look_tries, NEW.look_tries)
    WHERE lead_id = NEW.id;
    RETURN NULL;
"""

_MOVES = {
    "proposed": ("struck", "queued", "held", "dropped", "replaced"),
    "struck": ("proposed", "replaced"),
    "held": ("replaced",),
    "queued": ("sending", "held", "unknown"),
    "sending": ("sent", "failed", "queued", "unknown"),
    "unknown": ("sent", "failed", "queued"),
}


def _before(name: str, operation: Any, func: str) -> Any:
    return pgtrigger.Trigger(
        name=name,
        when=pgtrigger.Before,
        operation=operation,
        func=func.replace("ERASING", IN_AN_ERASURE),
    )


def _kept() -> list[Any]:
    return [pgtrigger.Protect(name="kept", operation=pgtrigger.Delete), no_truncate()]


def on_decisions() -> list[Any]:
    return [_before("gate", pgtrigger.Insert, _APPROVAL)]


def on_requests() -> list[Any]:
    return [_before("gate", pgtrigger.Insert | pgtrigger.Update, _REQUEST), *_kept()]


def on_sends() -> list[Any]:
    moves = ", ".join(
        f"('{old}', '{new}')" for old, following in _MOVES.items() for new in following
    )
    return [
        _before("gate", pgtrigger.Insert | pgtrigger.Update, _SEND.replace("MOVES", moves)),
        pgtrigger.Trigger(
            name="follow",
            when=pgtrigger.After,
            operation=pgtrigger.Update,
            condition=pgtrigger.Condition("NEW.group_size > 1 AND NEW.state <> OLD.state"),
            func=_FOLLOW,
        ),
        *_kept(),
    ]
