"""What a feature gives the background, and what comes of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, NamedTuple, TypeVar

import msgspec

from scanbase.actors import Actor
from scanbase.jobs import LeaseLost
from scanbase.web.downloads import File

T = TypeVar("T")


class About(NamedTuple):
    title: str
    subject: str  # As the ledger has it.
    tool_names: Sequence[str]  # Those whose values the result may hold.
    url: str  # Of the page that it was asked for on.


class Fragment(NamedTuple):
    """A part of a page, drawn by a template. It takes the place of the job's progress."""

    html: str


class Made(NamedTuple):
    """Something that has a page of its own."""

    url: str
    id: str


Result = File | Fragment | Made


@dataclass
class Progress:
    """In items. Work that is done within a request gets one too, which nobody watches."""

    total: int = 0  # 0 while it is not known.
    done: int = 0
    is_stopped: bool = False

    def counting(self, things: Iterable[T]) -> Iterator[T]:
        for thing in things:
            if self.is_stopped:
                raise LeaseLost
            yield thing
            self.done += 1


class Work(msgspec.Struct):
    """Its fields are all that a worker is told, and are stored until the job expires."""

    kind: ClassVar[str]
    kept_for: ClassVar[timedelta] = timedelta(days=1)
    # Asking again gets the stored result, since nothing that it is made from can change.
    is_reusable: ClassVar[bool] = False
    # It runs in the transaction that ends its job, so it happens once, and never if cancelled.
    makes_changes: ClassVar[bool] = False

    def about(self, actor: Actor) -> About:
        """Raises ObjectDoesNotExist or PermissionDenied unless the actor may have the result."""
        raise NotImplementedError

    def run(self, actor: Actor, progress: Progress) -> Result:
        """Raises Refusal."""
        raise NotImplementedError


def restored(kind: str, arguments: str) -> Work:
    """A worker has imported every kind through `scanledger.job_process`."""
    kinds = {one.kind: one for one in Work.__subclasses__()}
    return msgspec.json.decode(arguments, type=kinds[kind])
