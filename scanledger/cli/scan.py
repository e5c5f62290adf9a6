"""`scanledger scan`: one contract, in this process, with its caller's own rights."""

import asyncio
import json
import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from scanloop import commands
from scanloop.contract import Contract, read_as_of
from scanloop.documents import Document
from scanloop.errors import Refusal
from scanloop.guard import Guard
from scanloop.jsondata import encode
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.outcomes import item_document
from scanloop.scan import scan
from scanloop.tool import Tool

D = TypeVar("D", bound=Document)

CLEAN, MATCHES, REFUSED, OTHER = range(4)


def _load(model: type[D], path: Path) -> D:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_UPLOAD_BYTES + 1)
        if len(content) > MAX_UPLOAD_BYTES:
            raise Refusal(f"It is larger than the limit of {MAX_UPLOAD_BYTES >> 20} MB.")
        return model.load(content)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None
    except Refusal as refusal:
        raise Refusal("\n".join(f"{path}: {problem}" for problem in refusal.problems)) from None


def _as_of(text: str | None) -> datetime | None:
    try:
        return None if text is None else read_as_of(text)
    except ValueError as error:
        raise Refusal(str(error), "--as-of") from None


def run(contract_file: Path, tool_file: Path, as_of: str | None, items_file: Path | None) -> int:
    tool, contract, moment = _load(Tool, tool_file), _load(Contract, contract_file), _as_of(as_of)
    with ExitStack() as stack:
        try:
            # Opened first, so that a bad path wastes no scan, and emptied last, so that a refusal loses nothing.
            items = items_file and stack.enter_context(items_file.open("ab"))
        except OSError as error:
            raise Refusal(f"{items_file} cannot be written: {error.strerror}.", "--items") from None
        done = asyncio.run(
            scan(tool, contract, guard=Guard(unrestricted=True, commands=commands.from_environment()), as_of=moment)
        )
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
