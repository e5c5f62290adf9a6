"""The compact list of IDs gives what a plain one would."""

from random import Random

import pytest

from scanloop.records import listed_ids
from scanloop.records.listed_ids import ListedIds
from scanloop.records.paging import pages_of
from scanloop.secrets import Secrets


def ids_in(listed):
    return [entry.item_id for entry in listed]


@pytest.mark.parametrize("seed", range(5))
def test_each_id_is_kept_once_in_its_first_place(seed):
    random = Random(seed)
    given = [random.choice([str, int])(random.randrange(3000)) for _ in range(4000)]
    listed = ListedIds(Secrets())
    for page in pages_of(given, 300):
        listed.extend(page)
        if random.random() < 0.3:
            assert len(listed) <= 3000
    expected = list(dict.fromkeys(map(str, given)))
    assert (ids_in(listed), listed.duplicates) == (expected, len(given) - len(expected))


@pytest.mark.parametrize("bad", ["", "a\0b", "x" * 5000, None, "key-hunter2hunter2"])
def test_a_bad_id_keeps_those_before_it(bad):
    listed = ListedIds(Secrets({"key": "hunter2hunter2"}))
    with pytest.raises(ValueError, match=r"\w"):
        listed.extend(["a", "b", bad, "c"])
    assert ids_in(listed) == ["a", "b"]


def test_repeats_do_not_count_toward_the_limit(monkeypatch):
    monkeypatch.setattr(listed_ids, "MAX_IDS", 3)
    listed = ListedIds(Secrets())
    listed.extend(["a", "b", "a", "c", "b"])
    listed.require_within_limit()
    listed.extend(["d"])
    with pytest.raises(ValueError, match="limit"):
        listed.require_within_limit()
    assert ids_in(listed) == ["a", "b", "c"]
