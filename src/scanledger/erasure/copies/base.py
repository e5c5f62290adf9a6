from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from receipts.erasing.steps import Step
from receipts.proofs.erasures import Place, unpacked
from scanledger.erasure.search import Search
from scans.models import Hold, Run


class Stale(Exception):
    """A list has closed up since the place was found, so its numbers mean other members."""


class Found(NamedTuple):
    place: Place
    tool_names: Sequence[str] = ()  # Whoever may see it may use all of these.
    note: str = ""  # What the reviewer should know of erasing it.
    lasting: str = ""  # Why it can never be erased.


class Kept(NamedTuple):
    """Why a place, or some of its members, cannot be erased yet."""

    why: str
    members: Collection[int] | None = None
    is_in_use: bool = False  # A worker is reading it, so not even a restore may erase it.


class Copy:
    """One place. Making it raises ObjectDoesNotExist if the thing is gone."""

    kind: ClassVar[str]
    title: ClassVar[str]
    noun: ClassVar[str] = "text"  # What it counts.

    def __init__(self, place: Place) -> None:
        self.place = place

    @property
    def key(self) -> UUID:
        """Of its subject."""
        return UUID(self.place.subject.partition(":")[2])

    @classmethod
    def find(cls, search: Search) -> Iterable[Found]:
        raise NotImplementedError

    @classmethod
    def about(cls, place: Place) -> str:
        """The subject by which people know where it is."""
        return place.subject

    def lock(self) -> None:
        """Takes the lock that any other change to it takes."""

    def claims(self) -> Iterable[Kept]:
        """What can arise at any moment. It is asked again under the ledger's lock."""
        return ()

    def needs(self) -> Iterable[Kept]:
        """What can only end."""
        return ()

    def end_claims(self) -> None:
        """After a restore. They had ended by the time that it was first erased."""

    def erase(self, step: Step) -> Iterable[Step] | None:
        """`step.place` is the part that nothing keeps. It may give more steps to record."""
        raise NotImplementedError

    def contents(self) -> Iterable[str]:
        """What it holds, for an export."""
        return ()


def size_of(place: Place) -> int:
    return len(unpacked(place.members)) + len(place.paths) or 1


def held_by(holds: QuerySet[Hold]) -> Iterator[Kept]:
    """It leaves out the hold's reason, which may name someone."""
    hold = holds.first()
    if hold:
        yield Kept(f"{hold.placed_by.username} placed a legal hold on the {hold.noun}.")


def read_by(runs: QuerySet[Run]) -> Iterator[Kept]:
    if runs.filter(finished_at=None).exists():
        yield Kept("A run that has not ended needs it.", is_in_use=True)


def claims_of(runs: QuerySet[Run]) -> Iterator[Kept]:
    """For something that these runs used."""
    yield from held_by(Hold.objects.over(runs))
    yield from read_by(runs)
