"""The `scanledger` command. Each subcommand is the `run` of the module that has its name.

A command finds or starts its database before it sets Django up, and models cannot be imported
until then. So it imports whatever needs them inside `joined` or `prepared`.
"""

import argparse
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from scanledger.accounts.roles import ROLES
from scanledger.cli import definition_options, erasure_options, exiting
from scanledger.cli.errors import Unanswered
from scanloop.errors import Refusal

REFUSED = 2
CRASHED = 3
INTERRUPTED = 130


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise argparse.ArgumentTypeError("a port is a number from 1 to 65535")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scanledger", description="Bounded scans, with a receipt for every ID."
    )
    parser.add_argument("--version", action="version", version=version("scanledger"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    up = commands.add_parser("up", help="migrate, then run the web server, a worker and beat")
    demo = commands.add_parser("demo", help="the same, with sample sources, contracts and users")
    serve = commands.add_parser(
        "serve", help="run one service, on the servers that the settings name"
    )
    alive = commands.add_parser(
        "alive", help="exit with 0 if a service is alive on this host, or else with 1"
    )
    for command in (serve, alive):
        command.add_argument("service", choices=("web", "scans", "deliveries", "assistant", "beat"))
    for command in (up, demo, serve, alive):
        command.add_argument(
            "--port", type=_port, default=8000, help="the web server's port (default: 8000)"
        )
    serve.add_argument(
        "--host", default="127.0.0.1", help="where the web server listens (default: 127.0.0.1)"
    )
    serve.add_argument(
        "--processes", type=int, choices=range(1, 65), metavar="N", help="how many to run"
    )

    backup = commands.add_parser("backup", help="write the database and the secret key to one file")
    restore = commands.add_parser(
        "restore", help="fill a new home or an empty database from a backup"
    )
    for command, stream in ((backup, "output"), (restore, "input")):
        command.add_argument("file", metavar="FILE", type=Path, help=f"or - for standard {stream}")

    restore.add_argument(
        "--erasures",
        dest="erasures_file",
        metavar="FILE",
        type=Path,
        help="erase again what was erased after the backup; `scanledger erasures` writes it",
    )
    erasure_options.add_to(commands)

    user = commands.add_parser("user", help="create or update a user")
    user.add_argument("name", metavar="NAME")
    user.add_argument(
        "--role",
        dest="roles",
        action="append",
        choices=ROLES,
        help="may be repeated; replaces theirs",
    )
    about = "may be repeated; replaces the user's groups, and '' leaves none"
    user.add_argument("--group", dest="groups", action="append", metavar="GROUP", help=about)
    user.add_argument(
        "--email", metavar="ADDRESS", help="where a reviewer is told that something waits"
    )
    user.add_argument(
        "--sso", dest="sso_identity", metavar="IDENTITY", help="who they are at the OIDC provider"
    )
    password = user.add_mutually_exclusive_group()
    password.add_argument(
        "--password-stdin", action="store_true", help="read a new password from standard input"
    )
    password.add_argument(
        "--invite", action="store_true", help="print a link at which they choose a password"
    )
    user.add_argument("--reset-totp", action="store_true", help="remove their authenticator app")
    user.add_argument(
        "--switch-on", action="store_true", help="let in again someone who was switched off"
    )

    token = commands.add_parser("token", help="print a new API token for a user")
    token.add_argument("name", metavar="NAME")
    token.add_argument(
        "--read-only", action="store_true", help="it cannot run a scan or make a proposal"
    )
    token.add_argument(
        "--metrics-only", action="store_true", help="it only reads, and has no tool or action"
    )
    for noun in ("tool", "action"):
        about = "may be repeated; it then has only the tools and actions that are named"
        token.add_argument(
            f"--{noun}",
            dest=f"{noun}s",
            action="append",
            default=[],
            metavar=noun.upper(),
            help=about,
        )

    scan = commands.add_parser(
        "scan",
        help="run one contract in this process, and print its receipt",
        epilog="Exit status: 0 clean, 1 matches in a complete scan, 2 refused, 3 anything else.",
    )
    scan.add_argument("contract_file", metavar="CONTRACT", type=Path, help="a contract, as JSON")
    scan.add_argument(
        "--tool",
        dest="tool_files",
        metavar="TOOL",
        type=Path,
        action="append",
        required=True,
        help="a tool, as JSON; repeat it for each tool that the contract names",
    )
    scan.add_argument(
        "--param",
        dest="parameters",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a value for one of the contract's parameters; may be repeated",
    )
    scan.add_argument(
        "--related",
        dest="related_file",
        metavar="FILE",
        type=Path,
        help="write the related records that were not read, or that no item relates to",
    )
    scan.add_argument(
        "--as-of",
        metavar="TIME",
        help="what the rule takes to be now, such as 2026-03-02T09:00:00Z",
    )
    scan.add_argument(
        "--items",
        dest="items_file",
        metavar="FILE",
        type=Path,
        help="write every item as JSON Lines",
    )

    definition_options.add_to(commands)

    preset = commands.add_parser("preset", help="print a tool for a well-known API, as JSON")
    preset.add_argument("name", metavar="NAME", nargs="?", help="with none, list the presets")
    preset.add_argument(
        "--set",
        dest="answers",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="something that the preset asks for, such as its host; may be repeated",
    )

    verify = commands.add_parser(
        "verify",
        help="check an audit bundle, with no server or network",
        epilog="Exit status: 0 verified, 1 not.",
    )
    verify.add_argument(
        "bundle",
        metavar="BUNDLE",
        type=Path,
        help="the zip file, or the folder it was unpacked into",
    )
    verify.add_argument(
        "--key",
        dest="key_file",
        metavar="FILE",
        type=Path,
        help="public keys that you trust, as PEM",
    )
    about = "the whole ledger, exported as JSON Lines"
    verify.add_argument("--ledger", dest="ledger_file", metavar="FILE", type=Path, help=about)
    about = "a checkpoint that you kept, to check against the ledger; may be repeated"
    verify.add_argument(
        "--checkpoint",
        dest="checkpoint_files",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help=about,
    )

    key = commands.add_parser("key", help="print the public signing keys, newest first")
    key.add_argument("--rotate", action="store_true", help="first replace the key that is in use")
    about = "vouch for these public keys, after the secret key was lost"
    key.add_argument("--confirm", dest="confirm_file", metavar="FILE", type=Path, help=about)

    commands.add_parser("manage", help="run one of Django's commands", add_help=False)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        return exiting.as_the_whole_process(lambda: _run(sys.argv[1:]))
    return _run(list(arguments))


def _run(words: list[str]) -> int:
    options = {"command": "manage", "arguments": words[1:]}
    if words[:1] != ["manage"]:
        options = vars(_parser().parse_args(words))
    try:
        # Loaded by name: importing every command would double the start of `scan`, from 0.5 s.
        command = import_module(f"scanledger.cli.{options.pop('command')}")
        status: int = command.run(**options)
        exiting.flush_output()  # An answer that could not be written is not a success.
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return REFUSED
    except Unanswered as error:
        print(error, file=sys.stderr)
        return CRASHED
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        traceback.print_exc()  # Python's own status, 1, would say that a scan found matches.
        return CRASHED
    return status
