"""Runs a saved query once, before the loop."""

import asyncio
import time
from contextlib import aclosing
from typing import Any, NamedTuple

from scanloop.contracts.plan import Plan
from scanloop.engine.stopping import StopReason
from scanloop.errors import Fault
from scanloop.net.pacing import OutOfTime, Pacer
from scanloop.readers import Reader
from scanloop.readers.lists.listed import Listed, ListingReader
from scanloop.records.ids import IdList
from scanloop.records.listed_ids import ListedIds


class Listing(NamedTuple):
    ids: IdList | ListedIds | Listed  # The last is gone once its reader is closed.
    gap: str | None = None  # Why the list may be short of the truth.
    interrupted: StopReason | None = None


async def list_ids(plan: Plan, reader: Reader[Any], pacer: Pacer, deadline: float) -> Listing:
    query = plan.contract.ids.query
    ids = reader.listed if isinstance(reader, ListingReader) else ListedIds(plan.secrets)
    assert query is not None

    def cut_short(cause: str, reason: StopReason) -> Listing:
        return Listing(
            ids, f"The saved query {query} stopped after {len(ids):,} IDs. {cause}", reason
        )

    try:
        async with (
            asyncio.timeout(deadline - time.monotonic()),
            aclosing(reader.list_ids(query, pacer.until(deadline))) as pages,
        ):
            async for page in pages:
                if isinstance(ids, ListedIds):
                    ids.extend(page)
        if isinstance(ids, ListedIds):
            ids.require_within_limit()
    except (TimeoutError, OutOfTime):
        return cut_short("It could not finish before the deadline. Raise the deadline.", "deadline")
    except Fault as fault:
        return cut_short(plan.secrets.mask(fault.reason), "error")
    except ValueError as error:
        return cut_short(f"The next ID {error}. Change the query or the source.", "error")
    if not ids and not plan.contract.allow_empty:
        return Listing(
            ids, f"The saved query {query} listed no IDs. If that is normal, set allow_empty."
        )
    return Listing(ids)
