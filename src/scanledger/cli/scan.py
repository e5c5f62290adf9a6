"""`scanledger scan`: one contract, in this process, with its caller's own rights."""

import asyncio
import json
import sys
from contextlib import ExitStack, redirect_stdout
from datetime import datetime
from pathlib import Path

from scanledger.cli.files import read_file
from scanloop.contracts.contract import Contract, read_as_of
from scanloop.contracts.tool import Tool
from scanloop.engine.scan import scan
from scanloop.errors import Refusal
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.net import commands
from scanloop.net.guard import Guard
from scanloop.records.jsondata import encode
from scanloop.records.outcomes import item_document

CLEAN, MATCHES, REFUSED, OTHER = range(4)


def _as_of(text: str | None) -> datetime | None:
    try:
        return None if text is None else read_as_of(text)
    except ValueError as error:
        raise Refusal(str(error), "--as-of") from None


def run(contract_file: Path, tool_file: Path, as_of: str | None, items_file: Path | None) -> int:
    tool = read_file(tool_file, Tool.load, MAX_UPLOAD_BYTES)
    contract = read_file(contract_file, Contract.load, MAX_UPLOAD_BYTES)
    moment = _as_of(as_of)
    with ExitStack() as stack:
        try:
            # Opened first, so that a bad path wastes no scan, and emptied last, so that a refusal
            # loses nothing.
            items = items_file and stack.enter_context(items_file.open("ab"))
        except OSError as error:
            raise Refusal(f"{items_file} cannot be written: {error.strerror}.", "--items") from None
        stack.enter_context(redirect_stdout(sys.stderr))  # openpyxl prints some of its complaints.
        guard = Guard(unrestricted=True, commands=commands.from_environment())
        done = asyncio.run(scan(tool, contract, guard=guard, as_of=moment))
        if items and items_file:
            if items_file.is_file():
                items.truncate(0)
            items.writelines(encode(item_document(tool.name, item)) + b"\n" for item in done.items)
    json.dump(done.receipt(), sys.stdout, indent=2)
    print()
    counts = done.findings.counts
    if counts.next_safe_action == "none":
        return CLEAN
    return MATCHES if counts.matched and counts.complete else OTHER
