"""`scanledger scan`: one contract, in this process, with its caller's own rights."""

import asyncio
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scanledger.cli.files import Output, read_file
from scanledger.cli.pairs import pairs_in
from scanloop.contracts.contract import OWN, Contract, read_as_of
from scanloop.contracts.tool import Tool
from scanloop.engine.scan import Scan, scan
from scanloop.errors import Refusal
from scanloop.limits import MAX_UPLOAD_BYTES
from scanloop.net import commands, proxies
from scanloop.net.guard import Guard
from scanloop.records.erased import without_values
from scanloop.records.jsondata import encode
from scanloop.records.outcomes import Item, NotMatched, item_document, record_document

CLEAN, MATCHES, REFUSED, OTHER = range(4)


def _as_of(text: str | None) -> datetime | None:
    try:
        return None if text is None else read_as_of(text)
    except ValueError as error:
        raise Refusal(str(error), "--as-of") from None


def _tools(files: Sequence[Path]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for file in dict.fromkeys(files):
        tool = read_file(file, Tool.load, MAX_UPLOAD_BYTES)
        if tool.name in tools:
            raise Refusal(f"Two of the tools are called {tool.name}. Keep one.", "--tool")
        tools[tool.name] = tool
    return tools


def _as_lines(documents: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    return (encode(document) + b"\n" for document in documents)


def _kept(contract: Contract, done: Scan) -> Iterator[Item]:
    now = datetime.now(UTC).replace(microsecond=0)
    for item in done.items:
        is_kept = contract.keep_non_matches or not isinstance(item, NotMatched)
        yield item if is_kept else without_values(item, now)


def _related_records(done: Scan) -> Iterator[dict[str, Any]]:
    for name, joined in done.joined.items():
        side = done.sides.get(name, done.sides[OWN])
        unrelated = set(joined.unrelated)
        for item in side.items:
            if item.position in unrelated or not isinstance(item, NotMatched):
                document = record_document(side.tool, item, unrelated=item.position in unrelated)
                yield {"list": name} | document


def run(
    contract_file: Path,
    tool_files: Sequence[Path],
    parameters: Sequence[str],
    as_of: str | None,
    items_file: Path | None,
    related_file: Path | None,
) -> int:
    tools = _tools(tool_files)
    contract = read_file(contract_file, Contract.load, MAX_UPLOAD_BYTES)
    # If the contract's tool is not among them, the plan refuses the first by name.
    tool = tools.pop(contract.tool if contract.tool in tools else next(iter(tools)))
    moment = _as_of(as_of)
    given = pairs_in(parameters, "--param")
    with ExitStack() as stack:
        items = Output(items_file, "--items", stack) if items_file else None
        related = Output(related_file, "--related", stack) if related_file else None
        stack.enter_context(redirect_stdout(sys.stderr))  # openpyxl prints some of its complaints.
        guard = Guard(
            unrestricted=True,
            commands=commands.from_environment(),
            proxy=proxies.from_environment(),
        )
        others = list(tools.values())
        done = asyncio.run(
            scan(tool, contract, guard=guard, as_of=moment, others=others, parameters=given)
        )
        if items:
            items.write(_as_lines(item_document(tool.name, item) for item in _kept(contract, done)))
        if related:
            related.write(_as_lines(_related_records(done)))
    json.dump(done.receipt(), sys.stdout, indent=2)
    print()
    counts = done.findings.counts
    if counts.next_safe_action == "none":
        return CLEAN
    return MATCHES if counts.matched and counts.complete else OTHER
