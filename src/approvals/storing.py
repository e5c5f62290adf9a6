"""Writing a proposal's sends past the ORM, since its action's deliveries wait meanwhile."""

from collections.abc import Sequence
from operator import attrgetter

from django.db import connection

from approvals.models import Proposal, Send
from scanloop.records.paging import pages_of

_BATCH = 5_000
_COLUMNS = (
    "id",
    "action_id",
    "position",
    "item_id",
    "item_key",
    "label",
    "payload",
    "lead_id",
    "group_value",
    "group_size",
    "state",
    "note",
    "look_tries",
    "attempts",
    "maybe_arrived",
)


def store_sends(proposal: Proposal, sends: Sequence[Send]) -> None:
    statement = f"COPY approvals_send (proposal_id, {', '.join(_COLUMNS)}) FROM STDIN"
    row_of = attrgetter(*_COLUMNS)
    with connection.wrap_database_errors, connection.cursor() as cursor:
        for batch in pages_of(sends, _BATCH):
            with cursor.copy(statement) as copy:
                for send in batch:
                    copy.write_row((proposal.pk, *row_of(send)))
