"""Whether there is room to write.

A disk that this machine can see is measured. Any disk also counts as full for a short while after
it has refused a write. That is kept in Redis, since PostgreSQL may be unable to store it.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from django.conf import settings
from django.core.cache import cache
from psycopg.errors import DiskFull
from redis import RedisError

from scanbase.faults import causes
from scanloop.files.opening import is_lack_of_room

REMEMBERED_SECONDS = 20  # Longer than a lease, after which a worker tries again.


class Room(NamedTuple):
    free: int
    total: int

    @property
    def is_low(self) -> bool:
        return self.free < min(self.total // 10, 10 * 2**30)

    @property
    def is_used_up(self) -> bool:
        """The rest is kept for sign-ins, for sealing, and for PostgreSQL's own log."""
        return self.free < min(self.total // 20, 256 * 2**20)


@dataclass(frozen=True)
class Disk:
    name: str
    title: str
    folder: Callable[[], str]  # Blank if it is not known.

    @property
    def is_full(self) -> str:
        return f"{self.title} is full."

    @property
    def key(self) -> str:
        return f"disk_full:{self.name}"

    def room(self) -> Room | None:
        try:
            usage = shutil.disk_usage(self.folder())
        except OSError:
            return None
        return Room(usage.free, usage.total)

    def has_no_room(self) -> bool:
        room = self.room()
        return room is not None and room.is_used_up


DATABASE = Disk("database", "PostgreSQL's disk", lambda: settings.DATABASE_FOLDER)
TEMPORARY = Disk("temporary", "The disk for temporary files", tempfile.gettempdir)
ALL = (DATABASE, TEMPORARY)


def full() -> list[Disk]:
    refused = {}
    with suppress(RedisError):
        refused = cache.get_many([disk.key for disk in ALL])
    return [disk for disk in ALL if disk.key in refused or disk.has_no_room()]


def holding_up(waiter: object) -> Disk | None:
    """All work needs PostgreSQL's disk, but only some needs temporary files."""
    if DATABASE in full():
        return DATABASE
    with suppress(RedisError):
        if cache.get(f"{TEMPORARY.key}:{waiter}"):
            return TEMPORARY
    return None


def note_if_full(error: BaseException, waiter: object = None) -> Disk | None:
    """The disk whose being full caused this error, if one did. `waiter` is the key of the work."""
    disk = next(filter(None, map(_that_refused, causes(error))), None)
    if disk:
        with suppress(RedisError):
            keys = [disk.key, f"{disk.key}:{waiter}"]
            cache.set_many(dict.fromkeys(keys, True), REMEMBERED_SECONDS)
    return disk


@contextmanager
def noting_if_full() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note_if_full(error)
        raise


def _that_refused(error: BaseException) -> Disk | None:
    if isinstance(error, DiskFull):
        return DATABASE
    if is_lack_of_room(error):
        return TEMPORARY
    return TEMPORARY if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL else None
