import json
from random import Random

import pytest
from django.db import transaction
from msgspec.structs import replace

from receipts import items, storing
from receipts.browsing.selections import Selection
from receipts.models import Chunk
from receipts.results import Results
from scanledger.audit.timeline import Timeline
from scanloop.records.outcomes import NotScanned
from tests.support.api import Api
from tests.support.recording import faults
from tests.support.scanning import AS_OF, register, scan, start, worked

COUNT = 2_600
ODD_IDS = ['quo"te', "back\\slash", "two\nlines", "Überfällig", "x" * 1_000]
IDS = [*ODD_IDS, *(f"A-{n}" for n in range(len(ODD_IDS), COUNT))]
FIELDS = [
    {"name": "name", "type": "text"},
    {"name": "amount", "type": "number"},
    {"name": "lines", "type": "list", "fields": [{"name": "price", "type": "number"}]},
]
ASKED = {
    "fields": ["name", "amount", "lines"],
    "not_found": "no_match",
    "limits": {"max_items": COUNT - 300},
}
RULE = "amount > 96"


def row(number, item_id):
    name = {7: "", 8: "a\u0000b", 9: "long " * 600}.get(number % 500, f"Name {number}")
    amount = "ten" if number % 700 == 50 else f"{number % 100}.00"
    return {"id": item_id, "name": name, "amount": amount, "lines": [{"price": "1.50"}]}


@pytest.fixture
def tool(admin, processes):
    file = processes.home.path / "chunks.jsonl"
    rows = [row(number, one) for number, one in enumerate(IDS) if number % 400 != 20]
    file.write_text("".join(f"{json.dumps(one)}\n" for one in rows))
    config = {"path": str(file), "id_column": "id"}
    tool = {
        "name": "accounts",
        "kind": "table",
        "config": config,
        "fields": FIELDS,
        "label": "name",
    }
    register(admin, tool)
    return tool


def timeless(found):
    return [one if type(one) is NotScanned else replace(one, read_at=AS_OF) for one in found]


def test_what_is_read_back_is_what_was_judged(tool, operator, auditor):
    receipt = worked(start(operator, IDS, RULE, **ASKED))
    alone = scan(tool, IDS, RULE, **ASKED)
    assert (receipt.digest, receipt.counts) == (alone.findings.digest, alone.findings.counts)
    assert timeless(items.every(receipt)) == timeless(alone.items)
    assert receipt.rows.count() == receipt.matched + receipt.failed + 5  # The long ones.
    assert not faults(auditor)

    columns = ("position", "item_id", "outcome", "values", "label", "missing", "borderline")
    plain = {"missing": False, "borderline": False}
    assert list(receipt.items.order_by("position").values_list(*columns)) == [
        tuple(getattr(item, name, plain.get(name)) for name in columns) for item in alone.items
    ]


def test_an_id_is_found_whatever_became_of_it(tool, operator, auditor):
    receipt = worked(start(operator, IDS, RULE, **ASKED))
    every = list(items.every(receipt))
    always = (AS_OF.min.replace(tzinfo=AS_OF.tzinfo), AS_OF.max.replace(tzinfo=AS_OF.tzinfo))
    for item in [*every[:10], *every[::97], every[-1]]:
        assert items.with_id(item.item_id, [receipt.pk]) == {receipt.pk: item}
        assert Timeline(auditor.person, item.item_id, "", always).counts == {item.outcome: 1}
        assert Selection(Results(receipt), search=item.item_id).slice(0, 1).numbers == [
            item.position
        ]
    assert items.with_id("a-10", [receipt.pk]) == {}


@pytest.mark.parametrize("outcome", [None, "not_matched", "not_scanned", "matched", "borderline"])
def test_pages_follow_each_other_across_blocks(tool, operator, outcome):
    receipt = worked(start(operator, IDS, RULE, **ASKED))
    wanted = [
        item.position
        for item in items.every(receipt)
        if outcome in (None, item.outcome) or getattr(item, str(outcome), False)
    ]
    selection = Selection(Results(receipt), outcome)
    pages = [selection.slice(start, start + 700) for start in range(0, COUNT, 700)]
    assert wanted
    assert [number for page in pages for number in page.numbers] == wanted
    assert pages[0].total == len(wanted)


def test_items_that_came_a_few_at_a_time_end_in_one_chunk(tool, operator):
    receipt = start(operator, IDS, RULE, **ASKED).receipt
    judged = scan(tool, IDS, RULE, **ASKED).items[:1_500]
    shuffled = Random(1).sample(judged, len(judged))
    with transaction.atomic():
        for first in range(0, len(shuffled), 100):
            storing.write(receipt, shuffled[first : first + 100])
        assert list(items.at(receipt.pk, range(COUNT))) == judged
        storing.drop_from(receipt, 1_234)
        storing.merge_small_chunks(receipt)
    assert Chunk.objects.count() == 2
    assert list(items.at(receipt.pk, range(COUNT))) == judged[:1_234]


def test_a_page_of_large_records_ends_early_and_loses_none(source, admin, operator):
    source.replies |= {str(n): {"name": "x" * 3_000_000, "amount": n} for n in range(1, 9)}
    register(admin, source.tool())
    receipt = worked(start(operator, 10, fields=["name", "amount"]))
    for order in ("", "&sort=-amount"):
        pages = [{"next_cursor": 0}]
        while pages[-1]["next_cursor"] is not None:
            query = f"cursor={pages[-1]['next_cursor']}{order}"
            pages.append(Api(operator).get(f"/receipts/{receipt.public_id}/items?{query}").json())
        ids = [int(item["item_id"]) for page in pages[1:] for item in page["items"]]
        assert ids == sorted(range(1, 11), reverse=bool(order))
        assert len(pages[1:]) == 3
