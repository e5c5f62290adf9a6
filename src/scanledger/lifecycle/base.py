"""What each kind of thing says about its own life cycle."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Generic, TypeVar

from django.urls import reverse

from scanbase.actors import Actor
from scanbase.archiving import Archivable
from scanbase.consequences import Consequence
from scanloop.errors import Refusal
from scans.models import SavedContract

A = TypeVar("A", bound=Archivable)
MAX_NAMED = 20


class Managed(ABC, Generic[A]):
    """One thing, and someone who has come to change it. `changes` calls these under its lock."""

    kind: ClassVar[str]  # In its address, and the first word of its actions in the ledger.
    noun: ClassVar[str]
    list_page: ClassVar[str]
    once_archived: ClassVar[str]  # What archiving it means.
    once_renamed: ClassVar[str] = ""
    can_be_renamed: ClassVar[bool] = True

    def __init__(self, actor: Actor, thing: A) -> None:
        self.actor = actor
        self.thing = thing

    @classmethod
    @abstractmethod
    def find(cls, person: Any, key: str) -> A | None:
        """Among those that the person may see."""

    @property
    def key(self) -> str:
        return str(self.thing.pk)

    @property
    def name(self) -> str:
        return str(self.thing.name)  # type: ignore[attr-defined]

    @property
    def subject(self) -> str:
        return f"{self.kind}:{self.key}"

    @property
    def url(self) -> str:
        return str(self.thing.get_absolute_url())  # type: ignore[attr-defined]

    @property
    def list_url(self) -> str:
        return reverse(self.list_page)

    @abstractmethod
    def require_rights(self) -> None:
        """Raises PermissionDenied."""

    @abstractmethod
    def dependents(self) -> Iterable[Consequence]:
        """What archiving it would affect."""

    @abstractmethod
    def why_kept(self) -> str | None:
        """Why it cannot be deleted."""

    def why_name_stays(self) -> str | None:
        return None

    def rename(self, name: str) -> None:
        """Raises Refusal."""
        raise NotImplementedError

    def after_archiving(self) -> None:
        """Whatever must stop with it."""

    def after_restoring(self) -> None:
        pass

    @abstractmethod
    def delete(self) -> None:
        """With all that is only its own."""

    def of_contracts(self, contracts: Any, effect: str) -> Iterator[Consequence]:
        """A line for each that is in use. Those that the person may not see are only counted."""
        affected = contracts.filter(listed=True).in_use().distinct()
        visible = SavedContract.objects.visible_to(self.actor.person).filter(pk__in=affected)
        named = list(visible.order_by("name")[:MAX_NAMED])
        for saved in named:
            yield Consequence(f"The contract {saved.name!r} {effect}.", saved.get_absolute_url())
        others = affected.count() - len(named)
        if others:
            yield Consequence(f"Each of {others:,} more contracts {effect}.")


def plain_name(name: str, length: int) -> str:
    name = name.strip()
    if not (0 < len(name) <= length and name.isprintable()):
        raise Refusal(f"Enter a name of up to {length} characters, on one line.", "name")
    return name


class HasVersions(Managed[A]):
    @abstractmethod
    def as_of_version(self, number: int) -> Any:
        """That version's definition, as it would be saved now."""

    @abstractmethod
    def save(self, definition: Any, based_on: int | None) -> None:
        """As an edit, with all of its checks."""
