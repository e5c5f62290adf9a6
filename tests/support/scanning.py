"""Short ways to run a scan: with the library alone, or through the services."""

import asyncio
from datetime import UTC, datetime

from scanloop.contracts.contract import Contract
from scanloop.contracts.tool import Tool
from scanloop.engine.scan import scan as scan_in_process
from scanloop.net.guard import Guard
from scans import runs, tools
from scans.progress import wait_for
from scans.work.worker import take_turn

AS_OF = datetime(2026, 3, 2, 9, tzinfo=UTC)
ANYWHERE = Guard(unrestricted=True)


def contract(ids=10, rule="amount > 7", **changes):
    """`ids` is a count, a list, or a source as a contract writes it."""
    ids = (
        {"range": [1, ids]}
        if isinstance(ids, int)
        else {"list": ids}
        if isinstance(ids, list)
        else ids
    )
    return {"name": "Large accounts", "tool": "accounts", "ids": ids, "rule": rule, **changes}


def scan(tool, *arguments, guard=ANYWHERE, as_of=AS_OF, **changes):
    written = Contract.parse(contract(*arguments, **changes))
    return asyncio.run(scan_in_process(Tool.parse(tool), written, guard=guard, as_of=as_of))


def outcomes(done):
    """Each ID's failure code, or else its outcome."""
    return {item.item_id: getattr(item, "code", item.outcome) for item in done.items}


def register(admin, tool):
    return tools.register(admin, Tool.parse(tool))


def start(operator, *arguments, as_of=AS_OF, **changes):
    return runs.start(operator, Contract.parse(contract(*arguments, **changes)), as_of)


def receipt_of(run):
    """Waits for the workers."""
    run = wait_for(run, 90)
    assert run.finished_at, "The run did not end."
    return run.receipt


def worked(run):
    """Takes the workers' turns in this process."""
    while take_turn():
        pass
    return receipt_of(run)


def counts(receipt):
    return receipt.matched, receipt.not_matched, receipt.failed, receipt.not_scanned
