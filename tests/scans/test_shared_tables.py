"""The contracts of a pack parse a table once, and each gets the receipt that it would get alone."""

import pytest

from scanloop.readers.table import TableReader
from scans import runs
from tests.support.packs import pack_of, run_pack, write
from tests.support.scanning import AS_OF, register, worked

ALL = {"query": "all"}
FIELDS = [
    {"name": "amount", "type": "number"},
    {"name": "note", "type": "text", "nullable": True},
    {"name": "paid", "type": "date"},
    {"name": "lost", "type": "text"},
]
ROWS = "id,amount,note,paid\n" + "".join(
    f"{n},{n % 50},{'NULL' if n == 7 else 'ok'},{n % 28 + 1:02}/03/2026\n" for n in range(1, 2_101)
)


@pytest.fixture
def parses(monkeypatch):
    opened = []
    real = TableReader.opened
    monkeypatch.setattr(TableReader, "opened", lambda *given: opened.append(1) or real(*given))
    return opened


def table(admin, folder, *contents):
    for number, content in enumerate(contents):
        (folder / f"shared-{number}.csv").write_text(content)
    name = "shared-0.csv" if len(contents) == 1 else "shared-*.csv"
    config = {"path": str(folder / name), "id_column": "id"}
    register(admin, {"name": "accounts", "kind": "table", "config": config, "fields": FIELDS})


@pytest.fixture
def folder(processes, tmp_path):
    made = processes.home.path / tmp_path.name
    made.mkdir()
    return made


def facts(receipt):
    return receipt.digest, receipt.counts, receipt.notes, receipt.warnings, receipt.gaps


def assert_as_alone(operator, saved):
    together = run_pack(operator, pack_of(operator, *saved), as_of=AS_OF)
    for one, part in zip(saved, together.parts, strict=True):
        assert facts(part.receipt) == facts(worked(runs.start(operator, one, AS_OF))), one.name
    return together


def variety(operator):
    return [
        write(operator, "First few", ALL, limits={"max_items": 10}),
        write(operator, "Amounts", ALL),
        write(operator, "Notes", ALL, "note is null"),
        write(operator, "Dates", ALL, "paid > today and amount > 1"),
        write(operator, "Some", ["3", "2050", "9999"], "note is null"),
        write(operator, "Twins", ALL, "any(twins)", related={"twins": {"on": ["amount", "paid"]}}),
    ]


def test_a_table_is_parsed_once(admin, operator, folder, parses):
    table(admin, folder, ROWS)
    result = run_pack(operator, pack_of(operator, *variety(operator)))
    assert len(parses) == 1
    warned = {part.name for part in result.parts if part.receipt.warnings}
    assert warned == {"Notes"}


@pytest.mark.parametrize(
    "contents",
    [
        [ROWS],
        [ROWS + "5,1,ok,01/03/2026\n6,1,2,3,4\n"],
        [ROWS, "paid,id,amount\n30/03/2026,5000,9\n"],
        ["id,amount,note,paid\n"],
        ["nothing,like,it\n1,2,3\n"],
    ],
    ids=["sound", "repeats and damage", "two files", "empty", "no header"],
)
def test_each_receipt_is_as_it_would_be_alone(admin, operator, folder, contents):
    table(admin, folder, *contents)
    assert_as_alone(operator, variety(operator))


def test_a_missing_column_fails_only_the_contract_that_needs_it(admin, operator, folder):
    table(admin, folder, ROWS)
    saved = [write(operator, "Lost", ALL, "lost = 'x'"), write(operator, "Amounts", ALL)]
    assert str(assert_as_alone(operator, saved).verdict) == "1 with matches, 1 incomplete"
