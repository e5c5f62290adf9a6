"""The options of the commands that are about erasure."""

from pathlib import Path
from typing import Any


def add_to(commands: Any) -> None:
    erase = commands.add_parser(
        "erase", help="find a person on the server, or ask a reviewer to approve erasing them"
    )
    for flag, dest, about in (
        ("--id", "item_ids", "a record's ID; may be repeated"),
        ("--value", "values", "a name, a mail address or the like; may be repeated"),
    ):
        metavar = flag.removeprefix("--").upper()
        erase.add_argument(
            flag, dest=dest, metavar=metavar, action="append", default=[], help=about
        )
    erase.add_argument("--tool", help="whose IDs they are (default: every tool)")
    erase.add_argument("--erase-ids", action="store_true", help="erase the records' IDs too")
    erase.add_argument(
        "--end-findings", action="store_true", help="end the open findings that hold it"
    )
    step = erase.add_mutually_exclusive_group(required=True)
    step.add_argument("--search", action="store_true", help="only print each place, as JSON")
    step.add_argument("--reason", help="ask for the erasure, and print where to approve it")

    erasures = commands.add_parser(
        "erasures", help="write the file with which a restore applies later erasures"
    )
    erasures.add_argument("file", metavar="FILE", type=Path, help="or - for standard output")

    commands.add_parser(
        "compact", help="rewrite the database's files, so that no erased byte is left in them"
    )
