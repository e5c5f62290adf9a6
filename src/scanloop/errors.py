"""The two ways in which things go wrong: input is refused, or a read fails."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Literal, NamedTuple, Self

Code = Literal[
    "not_found",
    "denied",
    "rate_limited",
    "timeout",
    "unreachable",
    "source_error",
    "malformed",
    "too_large",
    "missing_field",
    "wrong_type",
    "undecidable",
    "bad_id",
]


class Problem(NamedTuple):
    key: str  # Dotted, such as "limits.max_items". Empty when the input as a whole is at fault.
    message: str

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class Refusal(Exception):
    """Input that is turned down before anything is read or stored."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.problems = [Problem(key, message)]

    @classmethod
    def of(cls, problems: list[Problem]) -> Self:
        refusal = cls(problems[0].message)
        refusal.problems = problems
        return refusal

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Problems:
    """Gathers the refusals of several checks, so that a form shows them together."""

    def __init__(self) -> None:
        self._found: list[Problem] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._found += refusal.problems

    def add(self, message: str, key: str = "") -> None:
        self._found.append(Problem(key, message))

    def refuse_if_any(self) -> None:
        if self._found:
            raise Refusal.of(list(dict.fromkeys(self._found)))


@contextmanager
def under(key: str) -> Iterator[None]:
    """A refusal from inside names its keys as parts of this one."""
    try:
        yield
    except Refusal as refusal:
        problems = [
            Problem(f"{key}.{one.key}".rstrip("."), one.message) for one in refusal.problems
        ]
        raise Refusal.of(problems) from None


class Fault(Exception):
    """Why one item has no answer. A `retryable` fault is worth another try.

    The reason ends up on a receipt, so it must hold no secret and nothing from outside the allowed
    fields.
    """

    def __init__(
        self,
        code: Code,
        reason: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        passing: bool = False,
    ) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
        self.retryable = retryable or passing
        self.retry_after = retry_after

    @property
    def is_throttled(self) -> bool:
        """Whether the source said when to come back. Such a call uses up no try."""
        return self.code == "rate_limited" and self.retryable and bool(self.retry_after)

    @property
    def passing(self) -> bool:
        """Another name for `retryable`, which plug-ins may use."""
        return self.retryable


class Halt(Fault):
    """A reader's reason to stop the whole scan. No item fails for it: the rest are not scanned."""

    def __init__(self, reason: str) -> None:
        super().__init__("source_error", reason)


def shown(name: str) -> str:
    """A name from a file or a request, on one line and of a length that fits in a sentence."""
    start = "".join(letter if letter.isprintable() else " " for letter in name[:80])
    return start + "…" if len(name) > 80 else start


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(map(shown, known))
    close = get_close_matches(shown(name), names, n=1)
    if close:
        return f"Did you mean {close[0]}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:20])}{' and others' if len(names) > 20 else ''}."
