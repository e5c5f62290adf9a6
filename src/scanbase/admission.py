"""A web process works on only a few requests at once, and gives no person more than a share.

The rest wait in a queue, where they hold no thread and no database connection.
"""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from django.db import connection

MAX_UNFINISHED = 500  # Of one person, whether they are served, queued or standing aside.
_MAX_KNOWN = 10_000
_STRANGERS = "strangers"


@dataclass(eq=False)
class Ticket:
    """One request. Its credential stands for its token, its session, or else its address."""

    queue: "Queue"
    credential: str
    turn: Future[None] | None = None
    is_closed: bool = False
    slow: "Ticket | None" = None  # Its place among those that wait on a source.


current: ContextVar[Ticket | None] = ContextVar("ticket", default=None)


class Queue:
    """Whose a credential is becomes known only when a request with it has been let in.

    Until then it shares with all other strangers, so making up credentials gains nothing.
    """

    def __init__(self, *, places: int, share: int) -> None:
        self._places = places
        self._share = share
        self._lock = threading.RLock()
        self._owners: dict[str, str] = {}  # By credential.
        self._served: set[Ticket] = set()
        # By credential. The one that was served longest ago comes first.
        self._waiting: dict[str, deque[Ticket]] = {}
        self._unfinished: Counter[str] = Counter()  # By credential.

    def open(self, credential: str) -> Ticket | None:
        """None if its owner has too many requests under way."""
        with self._lock:
            if self._unfinished_beside(credential) >= MAX_UNFINISHED:
                return None
            self._unfinished[credential] += 1
        return Ticket(self, credential)

    def join(self, ticket: Ticket) -> Future[None]:
        """The future is done once the ticket has a place."""
        turn: Future[None] = Future()
        turn.set_running_or_notify_cancel()  # So that only `leave` takes it out of the queue.
        with self._lock:
            if ticket.is_closed:  # Its client has gone, and its thread has yet to end.
                turn.set_result(None)
                return turn
            ticket.turn = turn
            self._waiting.setdefault(ticket.credential, deque()).append(ticket)
            self._let_in()
        return turn

    def leave(self, ticket: Ticket) -> None:
        """Gives up its place, or its wait for one."""
        with self._lock:
            self._served.discard(ticket)
            if ticket.turn and not ticket.turn.done():
                self._stop_waiting(ticket)
            self._let_in()

    def close(self, ticket: Ticket) -> None:
        with self._lock:
            ticket.is_closed = True
            if ticket.slow:
                ticket.slow.queue.close(ticket.slow)
            self.leave(ticket)
            self._unfinished[ticket.credential] -= 1
            if not self._unfinished[ticket.credential]:
                del self._unfinished[ticket.credential]

    def recognise(self, credential: str, owner: str) -> None:
        with self._lock:
            self._owners.pop(credential, None)
            self._owners[credential] = owner
            if len(self._owners) > _MAX_KNOWN:
                del self._owners[next(iter(self._owners))]
            self._let_in()

    def pass_on(self, ticket: Ticket, other: "Queue") -> Future[None] | None:
        """It gives up its place here, and keeps one in the other queue until it is closed."""
        with self._lock:
            if ticket.slow or ticket.is_closed:
                return None
            owner = self._owner(ticket.credential)
            other.recognise(owner, owner)
            ticket.slow = other.open(owner)
            if ticket.slow is None:
                return None
            self.leave(ticket)
            return other.join(ticket.slow)

    def is_past_its_share(self, ticket: Ticket) -> bool:
        with self._lock:
            return self._held()[self._owner(ticket.credential)] > self._share

    def _held(self) -> Counter[str]:
        """Places, by owner."""
        return Counter(self._owner(ticket.credential) for ticket in self._served)

    def _owner(self, credential: str) -> str:
        return self._owners.get(credential, _STRANGERS)

    def _unfinished_beside(self, credential: str) -> int:
        owner = self._owners.get(credential)
        if owner is None:
            return self._unfinished[credential]
        return sum(count for one, count in self._unfinished.items() if self._owner(one) == owner)

    def _let_in(self) -> None:
        """Whoever has the fewest places goes next."""
        while self._waiting and len(self._served) < self._places:
            held = self._held()
            places = {one: held[self._owner(one)] for one in self._waiting}
            credential = min(places, key=places.__getitem__)
            if places[credential] >= self._share:
                return
            ticket = self._waiting[credential][0]
            self._served.add(ticket)
            self._stop_waiting(ticket)

    def _stop_waiting(self, ticket: Ticket) -> None:
        line = self._waiting.pop(ticket.credential)
        line.remove(ticket)
        if line:
            self._waiting[ticket.credential] = line
        assert ticket.turn
        ticket.turn.set_result(None)


_SLOW = Queue(places=4, share=2)


def may_wait_on_a_source() -> None:
    """From here on, the request is in a queue of its kind. So a source that hangs stops no page."""
    ticket = current.get()
    turn = ticket and ticket.queue.pass_on(ticket, _SLOW)
    if turn and not turn.done():
        if not connection.in_atomic_block:
            connection.close()  # Back to the pool.
        turn.result()


def recognise(user_id: object) -> None:
    """Says whose this request is. If it came in as a stranger's, it may have to queue again."""
    ticket = current.get()
    if ticket is None:
        return
    ticket.queue.recognise(ticket.credential, f"user:{user_id}")
    if ticket.queue.is_past_its_share(ticket):
        with standing_aside():
            pass


@contextmanager
def standing_aside() -> Iterator[None]:
    """For a request that only waits. It queues again afterwards, and is not turned away."""
    connection.close()  # Back to the pool.
    ticket = current.get()
    if ticket:
        ticket.queue.leave(ticket)
    try:
        yield
    finally:
        if ticket:
            ticket.queue.join(ticket).result()
