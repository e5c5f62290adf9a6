"""The options of the commands for definitions as files."""

import argparse
from pathlib import Path
from typing import Any

_ON_THE_SERVER = "It calls the server at SCANLEDGER_URL with SCANLEDGER_TOKEN."


def add_to(commands: Any) -> None:
    check = commands.add_parser(
        "check",
        help="check files of definitions and run their examples, with no server",
        epilog="Exit status: 0 sound, 2 not.",
    )
    apply = commands.add_parser(
        "apply",
        help="create or change definitions from files, all or nothing",
        epilog=_ON_THE_SERVER,
    )
    for command in (check, apply):
        about = "a YAML or JSON file, or a folder of them"
        command.add_argument("paths", metavar="PATH", type=Path, nargs="+", help=about)
    apply.add_argument("--dry-run", action="store_true", help="only print the difference")
    about = "archive what an earlier apply of these paths made, and is now gone"
    apply.add_argument("--prune", action="store_true", help=about)
    about = "what these files belong to (default: their git remote, or else their place on disk)"
    apply.add_argument("--set", dest="set_name", metavar="NAME", help=about)

    export = commands.add_parser(
        "export", help="write the server's definitions as files", epilog=_ON_THE_SERVER
    )
    export.add_argument("folder", metavar="FOLDER", type=Path)
    commands.add_parser("schema", help="print the JSON Schema of a file of definitions")
    _add_run(commands)


def _add_run(commands: Any) -> None:
    run: argparse.ArgumentParser = commands.add_parser(
        "run",
        help="run a saved contract or pack, wait, and print its result",
        epilog=f"{_ON_THE_SERVER} Exit status: as for scan, and the worst of a pack.",
    )
    run.add_argument("name", metavar="NAME")
    run.add_argument("--kind", choices=("contract", "pack"), help="if one of each has the name")
    about = "a value for a parameter; may be repeated"
    run.add_argument(
        "--param", dest="parameters", metavar="NAME=VALUE", action="append", default=[], help=about
    )
    files = {"junit": "JUnit XML", "report": "the evidence report", "bundle": "the audit bundle"}
    for flag, words in files.items():
        run.add_argument(
            f"--{flag}", dest=f"{flag}_file", metavar="FILE", type=Path, help=f"write {words}"
        )
    about = "exit with 0 if every match is an accepted risk"
    run.add_argument("--accept-dismissed", action="store_true", help=about)
