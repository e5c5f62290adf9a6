"""The IDs that a source lists, in a tenth of the memory that an `IdList` would take."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from scanloop.limits import MAX_ID_LENGTH, MAX_IDS
from scanloop.records.ids import TOO_MANY, read_listed_id
from scanloop.records.outcomes import Entry
from scanloop.records.paging import pages_of
from scanloop.secrets import Secrets

_BINS = 64
_BETWEEN_COUNTS = 500_000  # IDs, while repeats keep a list just under the limit.
_decode = msgspec.json.Decoder(list[str]).decode


class ListedIds:
    """Each is kept once, in its first place. Repeats are looked for when they are counted."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._duplicates = 0
        self._count_at = MAX_IDS
        self._clear()

    def _clear(self) -> None:
        self._pages: list[bytes] = []
        self._hashes = [array("q") for _ in range(_BINS)]
        self._count = 0
        self._may_repeat = False

    def __len__(self) -> int:
        self._drop_repeats()
        return min(self._count, MAX_IDS)

    def __iter__(self) -> Iterator[Entry]:
        count = len(self)
        return map(Entry, islice(chain.from_iterable(map(_decode, self._pages)), count))

    @property
    def duplicates(self) -> int:
        self._drop_repeats()
        return self._duplicates

    def extend(self, page: Sequence[Any]) -> None:
        """Raises ValueError, as `read_listed_id` does, once it has taken those before."""
        if self._are_plain(page):
            self._keep(page)
        else:
            sound = []
            try:
                for raw in page:
                    sound.append(read_listed_id(raw, self._secrets))
            finally:
                self._keep(sound)
        if self._count > self._count_at:
            self.require_within_limit()
            self._count_at = max(MAX_IDS, self._count + _BETWEEN_COUNTS)

    def require_within_limit(self) -> None:
        self._drop_repeats()
        if self._count > MAX_IDS:
            raise ValueError(TOO_MANY)

    def _are_plain(self, page: Sequence[Any]) -> bool:
        if set(map(type, page)) != {str} or not all(page) or max(map(len, page)) > MAX_ID_LENGTH:
            return False
        text = "\n".join(page)
        return "\0" not in text and self._secrets.mask(text) == text

    def _keep(self, ids: Sequence[str]) -> None:
        self._pages.append(msgspec.json.encode(ids))
        bins = self._hashes
        for hashed in map(hash, ids):
            bins[hashed % _BINS].append(hashed)
        self._count += len(ids)
        self._may_repeat = True

    def _drop_repeats(self) -> None:
        if not self._may_repeat:
            return
        mixed = (one for one in self._hashes if len(set(one)) < len(one))
        suspect = {hashed for one in mixed for hashed, times in Counter(one).items() if times > 1}
        if suspect:
            every = chain.from_iterable(map(_decode, self._pages))
            before = self._count
            self._clear()
            for page in pages_of(_first_of_each(every, suspect)):
                self._keep(page)
            self._duplicates += before - self._count
        self._may_repeat = False


def _first_of_each(ids: Iterator[str], suspect: set[int]) -> Iterator[str]:
    seen = set()
    for item_id in ids:
        if item_id not in seen:
            if hash(item_id) in suspect:
                seen.add(item_id)
            yield item_id
