"""A sample orders database of 100,000 rows."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

ROWS = 100_000


def _orders() -> Iterator[tuple[object, ...]]:
    random = Random(1)
    today = datetime.now(UTC).date()
    for number in range(1, ROWS + 1):
        placed = today - timedelta(days=(ROWS - number) * 365 // ROWS + 7)
        shipped = (
            None if random.random() < 0.02 else str(placed + timedelta(days=random.randint(1, 6)))
        )
        region = random.choices(("North", "South", "East", "West", "Export"), (5, 4, 3, 3, 1))[0]
        total = f"{random.lognormvariate(5.3, 1):.2f}"
        yield (
            number,
            f"Sample customer {random.randint(1, 4000)}",
            region,
            total,
            str(placed),
            shipped,
        )


def create(folder: Path) -> Path:
    file = folder / "orders.sqlite"
    draft = folder / "orders.draft"
    if not file.exists():
        folder.mkdir(exist_ok=True)
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as database, database:
            database.execute(
                "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer, region, total, placed_on, "
                "shipped_on)"
            )
            database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", _orders())
        draft.rename(file)
    return file
