"""A file, or a list that holds whole records, is read once for a run.

What it holds for the run's IDs is staged, by position, for the slices.
"""

import zlib
from collections.abc import Collection, Sequence
from itertools import islice

import msgspec
from django.conf import settings
from django.db import connection

from scanloop.engine.listing import Listing
from scanloop.engine.observed import Observed
from scanloop.readers.snapshots import About, Index
from scanloop.records.outcomes import Entry
from scanloop.records.paging import pages_of
from scanloop.secrets import Vault
from scans import id_sets
from scans.id_sets import CHUNK
from scans.models import IdSet, Run, StagedChunk

# Up to this many IDs, the parser is told which rows are wanted. Above it, the list would cost more
# than it saves.
MAX_WANTED = 200_000


def pack(content: bytes, *, encrypted: bool) -> bytes:
    packed = zlib.compress(content, 1)  # Several times quicker than PostgreSQL would.
    return _vault().encrypt_bytes(packed) if encrypted else packed


def unpack(packed: bytes | memoryview, *, encrypted: bool) -> bytes:
    return zlib.decompress(_vault().decrypt_bytes(bytes(packed)) if encrypted else packed)


def _vault() -> Vault:
    return Vault(settings.SECRET_KEY, "staging")


def _may_echo_secrets(run: Run) -> bool:
    """They are masked only when a record is judged."""
    return bool(run.tool_version.definition.secret_names())


def wanted_by(run: Run) -> Collection[str] | None:
    if run.id_set is None or run.end > MAX_WANTED:
        return None
    return {entry.item_id for entry in id_sets.entries(run.id_set, 0, run.end)}


def freeze(run: Run, listing: Listing) -> IdSet:
    return id_sets.freeze(run.tool, listing.ids, gaps=[listing.gap] if listing.gap else [])


def give_ids(run: Run, id_set: IdSet, listing: Listing) -> None:
    """`mark_prepared` saves them."""
    run.id_set = id_set
    run.end = min(id_set.count, run.receipt.contract.limits.max_items)
    run.listing_stop = listing.interrupted


def stage(run: Run, index: Index, *, in_order: bool) -> None:
    """`in_order` says that the IDs are the file's own, each with one row.

    Nothing need then be looked up.
    """
    assert run.id_set
    if in_order:
        chunks = pages_of((b"[%b]" % row for _, row in islice(index.parts(), run.end)), CHUNK)
    else:
        entries = islice(id_sets.every_entry(run.id_set), run.end)
        chunks = map(index.rows, pages_of((entry.item_id for entry in entries), CHUNK))
    encrypted = _may_echo_secrets(run)
    for number, rows in enumerate(chunks):
        lines = pack(b"\n".join(rows), encrypted=encrypted)
        StagedChunk.objects.create(run=run, number=number, lines=lines)


def stage_like(run: Run, model: Run) -> None:
    """`model` has the same IDs, and at least as many of them staged."""
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO scans_stagedchunk (run_id, number, lines) "
            "SELECT %s, number, lines FROM scans_stagedchunk "
            "WHERE run_id = %s AND number * %s < %s",
            [run.pk, model.pk, CHUNK, run.end],
        )


def mark_prepared(run: Run, about: About | None, observed: Observed) -> None:
    Run.with_sides.filter(pk=run.pk).update(
        id_set=run.id_set,
        end=run.end,
        listing_stop=run.listing_stop,
        needs_snapshot=False,
        about_file=about and msgspec.json.encode(about).decode(),
        observed=(Observed.restore(run.observed) + observed).stored(),
    )
    run.slices.all().delete()


def about_file(run: Run) -> About:
    return msgspec.json.decode(run.about_file or "{}", type=About)


class Staged:
    """The snapshot for the entries of one slice, which begins at `start`."""

    def __init__(self, run: Run, start: int, entries: Sequence[Entry]) -> None:
        self.about = about_file(run)
        last = start + len(entries) - 1
        chunks = run.staged.filter(number__range=(start // CHUNK, last // CHUNK))
        packed = chunks.order_by("number").values_list("lines", flat=True)
        encrypted = _may_echo_secrets(run)
        lines = [line for one in packed for line in unpack(one, encrypted=encrypted).split(b"\n")]
        lines = lines[start % CHUNK :]
        self._rows = {entry.item_id: line for entry, line in zip(entries, lines, strict=False)}

    def rows(self, ids: Sequence[str]) -> list[bytes]:
        return [self._rows[item_id] for item_id in ids]
