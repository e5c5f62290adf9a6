"""Whether row-level security hides rows from a query.

The catalog cannot say: that depends on the owner of each view and function on the way to a table.
So the server is asked. A transaction keeps a lock on each table that it has read, even inside a
function. If one of those has row-level security, the query is run once more with `row_security`
off, under which it fails exactly when a policy would apply. Rows never come from that second run.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from scanloop.errors import Fault, shown
from scanloop.readers.databases.postgres_session import Connection, Session, declare, fetch
from scanloop.records.warnings import ScanWarning

_TABLES_READ = """
    SELECT DISTINCT c.oid, c.relname, row_security_active(c.oid)
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND c.relrowsecurity
    ORDER BY c.relname
"""
# For a role that may not see locks. Every table is then a suspect, once, and functions are missed.
_TABLES = "SELECT oid, relname, row_security_active(oid) FROM pg_class WHERE relrowsecurity"


class Table(NamedTuple):
    oid: int
    name: str
    limits_the_role: bool  # Were the role to read it directly.


class RowSecurity:
    def __init__(self, session: Session, warn: Callable[[ScanWarning], None]) -> None:
        self._session = session
        self._warn = warn
        self._warned: set[str] = set()  # Sources.
        self._cleared: defaultdict[str, set[Table]] = defaultdict(set)  # By source.

    async def suspects(self, connection: Connection, source: str) -> list[Table]:
        """Ask this after a query, in its transaction."""
        if source in self._warned or not self._session.has_row_security:
            return []
        tables = await self._tables_read(connection)
        return [table for table in tables if table not in self._cleared[source]]

    async def settle(
        self,
        suspects: list[Table],
        source: str,
        query: str,
        parameters: Sequence[Any],
    ) -> None:
        if not suspects:
            return
        hiding = await self._hiding(suspects, query, parameters)
        if hiding:
            self._warned.add(source)
            self._warn(_warning(hiding))
        else:
            self._cleared[source].update(suspects)

    async def _hiding(
        self,
        suspects: list[Table],
        query: str,
        parameters: Sequence[Any],
    ) -> Table | None:
        try:
            async with (
                self._session.transaction("SET LOCAL row_security = off;") as connection,
                declare(connection) as cursor,
            ):
                await cursor.execute(query.encode(), parameters)
                await connection.execute("MOVE ALL IN scan")
                still_read = await self._tables_read(connection)
        except Fault as fault:
            if fault.retryable:
                raise
            # The server names the table, in whatever language it speaks.
            named = [table for table in suspects if table.name in fault.reason]
            return max(named or suspects, key=lambda table: len(table.name))
        # A function that catches the error loses its lock on the table.
        caught = [table for table in suspects if table.limits_the_role and table not in still_read]
        return caught[0] if caught else None

    async def _tables_read(self, connection: Connection) -> list[Table]:
        query = _TABLES_READ if self._session.sees_locks else _TABLES
        return [Table(*row) for row in await fetch(connection, query)]


def _warning(table: Table) -> ScanWarning:
    return ScanWarning(
        "hidden_rows",
        f"Row-level security applies to the table {shown(table.name)}, so the tool may not see "
        "every row. Give BYPASSRLS to the tool's role, or to the owner of the view that reads the "
        "table. If the rows that it sees are the ones to scan, add hidden_rows to the contract's "
        "expected_warnings.",
    )
