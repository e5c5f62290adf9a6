"""A file, or a list that holds whole records, is read once for a run.

What it holds for the run's IDs is staged, by position, for the slices.
"""

import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

import msgspec
from django.conf import settings
from django.db import connection
from django.db.models import Max

from scanloop.engine.listing import Listing
from scanloop.engine.observed import Observed
from scanloop.readers.snapshots import About, Index
from scanloop.records.outcomes import Entry
from scanloop.records.paging import pages_of, pages_within
from scanloop.secrets import Vault
from scans import id_sets
from scans.id_sets import CHUNK
from scans.models import IdSet, Run, StagedChunk

# Up to this many IDs, the parser is told which rows are wanted. Above it, the list would cost more
# than it saves.
MAX_WANTED = 200_000
CHUNK_BYTES = 2**20
SLICE_BYTES = 16 * 2**20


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
    rows: Iterator[bytes]
    if in_order:
        rows = (b"[%b]" % row for _, row in islice(index.parts(), run.end))
    else:
        entries = islice(id_sets.every_entry(run.id_set), run.end)
        pages = pages_of((entry.item_id for entry in entries), CHUNK)
        rows = chain.from_iterable(map(index.each, pages))
    encrypted = _may_echo_secrets(run)
    start = 0
    for chunk in pages_within(rows, CHUNK, CHUNK_BYTES, len):
        lines = b"\n".join(chunk)
        packed = pack(lines, encrypted=encrypted)
        StagedChunk.objects.create(run=run, start=start, size=len(lines), lines=packed)
        start += len(chunk)


def stage_like(run: Run, model: Run) -> None:
    """`model` has the same IDs, and at least as many of them staged."""
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO scans_stagedchunk (run_id, start, size, lines) "
            "SELECT %s, start, size, lines FROM scans_stagedchunk WHERE run_id = %s AND start < %s",
            [run.pk, model.pk, run.end],
        )


def cut_to_bytes(run: Run, start: int, count: int) -> int:
    """How many of `count` IDs a slice that begins at `start` can hold in memory."""
    chunks = run.staged.filter(start__gte=start, start__lt=start + count).order_by("start")
    taken = 0
    for first, size in chunks.values_list("start", "size"):
        if taken >= SLICE_BYTES:
            return first - start
        taken += size
    return count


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
        first = run.staged.filter(start__lte=start).aggregate(last=Max("start", default=0))["last"]
        chunks = run.staged.filter(start__gte=first, start__lt=start + len(entries))
        packed = chunks.order_by("start").values_list("lines", flat=True)
        encrypted = _may_echo_secrets(run)
        lines = [line for one in packed for line in unpack(one, encrypted=encrypted).split(b"\n")]
        lines = lines[start - first :]
        self._rows = {entry.item_id: line for entry, line in zip(entries, lines, strict=False)}

    def rows(self, ids: Sequence[str]) -> list[bytes]:
        return [self._rows[item_id] for item_id in ids]
