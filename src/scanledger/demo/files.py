"""A sample log, a sample folder, and a sample spreadsheet to try uploading."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

LOG = "gateway.log"
FOLDER = "exports"
SHEET = "suppliers.csv"


def _log(random: Random) -> str:
    """Some lines have no code, and some hold the digits of one elsewhere."""
    moment = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    lines = []
    for _ in range(200):
        moment += timedelta(seconds=random.randint(1, 30))
        request = (
            f"POST /payments/{random.choice((4012, random.randint(1000, 9999)))} "
            f"ms={random.randint(20, 900)}"
        )
        events = (
            f"INFO {request}",
            f"WARN {request} code=E2001 slow",
            f"ERROR {request} code=E4012 card declined",
        )
        lines.append(f"{moment:%Y-%m-%dT%H:%M:%SZ} {random.choices(events, (85, 11, 4))[0]}\n")
    return "".join(lines)


def _sheet(random: Random) -> str:
    """As a German spreadsheet saves it, title and all."""
    rows = ["Suppliers (sample data);;;", ";;;", "Supplier No;Name;Owed;Due"]
    for number in range(1, 61):
        owed = f"{random.randint(50, 20_000):,}".replace(",", ".") + random.choice(
            ("", ",50", ",95")
        )
        due = datetime.now(UTC) + timedelta(days=random.randint(-60, 30))
        rows.append(f"{number:04};Sample supplier {number};{owed};{due:%d.%m.%Y}")
    return "\r\n".join(rows) + "\r\n"


def create(folder: Path) -> None:
    if (folder / LOG).exists():
        return
    random = Random(2)
    for team in ("finance", "sales", "support"):
        (folder / FOLDER / team).mkdir(parents=True, exist_ok=True)
        for week in range(1, 17):
            rows = ["sample data"] * int(random.lognormvariate(7.5, 1.1))
            (folder / FOLDER / team / f"week-{week:02}.json").write_text(json.dumps({"rows": rows}))
    (folder / SHEET).write_text(_sheet(random), "utf-8-sig")
    (folder / LOG).write_text(_log(random))
