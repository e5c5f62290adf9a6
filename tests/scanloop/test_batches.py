from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pytest

from scanloop.contracts.batches import BatchJudge
from scanloop.contracts.contract import Contract
from scanloop.contracts.judge import Judge
from scanloop.contracts.tool import Tool
from scanloop.errors import Fault
from scanloop.readers import Record
from scanloop.records.outcomes import Entry
from scanloop.records.values import hash_stored
from tests.support.scanning import AS_OF, contract

SECRET = "a-secret-of-some-length"
FIELDS = [
    {"name": "name", "type": "text", "nullable": True},
    {"name": "amount", "type": "number"},
    {"name": "euros", "type": "number", "decimal_mark": ",", "null_values": ["n/a"]},
    {"name": "due", "type": "date", "path": "terms.due", "optional": True},
    {"name": "seen", "type": "datetime"},
    {"name": "paid", "type": "boolean"},
]
# By key: the kinds of column that a source may give, and then what may turn up in any.
COLUMNS = {
    "name": ([["Ada", "e\u0301", "", "a\nb"], [1, 20]], [None, 1.5, SECRET, {}]),
    "amount": (
        [[5, 7, 0, 100], ["7.00", "-0.0", "12.50", "3"], [Decimal("7.0"), Decimal("1E+2"), 2]],
        [None, "", "ten", "$9", True, "1,000", Decimal("NaN"), "1e-9", 0.1],
    ),
    "euros": ([["1.000", "2,5"], [3]], ["n/a", "x"]),
    "terms": ([[{"due": "2026-01-31"}, {"due": "2030-01-01"}], [{"due": date.max}]], [None, {}, 4]),
    "seen": ([["2026-01-01T10:00:00+02:00"], [datetime(2026, 1, 1, 0, 0, 0, 5, UTC)]], ["soon"]),
    "paid": ([[True, False], ["yes", "No"], [0, 1]], ["maybe", None]),
}
RULES = [
    "amount > 7",
    "not paid and amount >= 7 or name = 'é'",
    "amount / (amount - 5) > 1 or euros < input.limit",
    "due + 30 days <= today and id() != '3'",
    "name is null or not (name in ('Ada', '1') or amount between 5 and 7)",
    "if(paid, amount, 0) > 6",
    "coalesce(name, 'x') starts with 'A' and seen < now",
]


def results_from(random, count):
    usual = {key: random.choice(kinds) for key, (kinds, _) in COLUMNS.items()}
    oddness = random.choice([0, 0, 0.02, 0.2])

    def result():
        if random.random() < oddness:
            return random.choice([Fault("not_found", "No."), Fault("denied", "No."), Record([])])
        choices = {
            key: COLUMNS[key][1] if random.random() < oddness else usual[key] for key in usual
        }
        record = {key: random.choice(some) for key, some in choices.items()}
        return Record(record, random.choice([None, "v1", f"v-{SECRET}"]))

    return [result() for _ in range(count)]


@pytest.mark.parametrize("rule", RULES)
def test_a_batch_gets_the_outcomes_that_each_record_would_alone(rule):
    config = {"url": "https://source.example/{id}", "headers": {"Key": "{secret.key}"}}
    tool = {"name": "accounts", "kind": "http", "config": config, "fields": FIELDS, "label": "name"}
    written = contract(
        [{"id": "1", "limit": 1}],
        rule,
        fields=[field["name"] for field in FIELDS],
        inputs=[{"name": "limit", "type": "number"}],
        not_found="no_match",
    )
    judge = Judge(Tool.parse(tool | {"secrets": {"key": SECRET}}), Contract.parse(written), AS_OF)
    random = Random(rule)
    seen = set()
    for _ in range(120):
        results = results_from(random, 12)
        entries = [Entry(str(n), f'{{"limit":"{n % 4}"}}') for n in range(12)]
        alone = [judge.judge(n, entries[n], results[n], AS_OF) for n in range(12)]
        assert list(BatchJudge(judge).judge(range(12), entries, results, AS_OF)) == alone
        read = [item for item in alone if item.values_hash]
        hashes = hash_stored([item.values for item in read], ["amount", "euros"])
        assert hashes == [item.values_hash for item in read]
        seen.update(item.outcome for item in alone)
    assert seen == {"matched", "not_matched", "failed"}
