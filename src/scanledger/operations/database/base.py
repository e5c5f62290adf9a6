"""Left alone, the pool tries its dead connections one by one, and pauses twice as long after each.

Its tries to connect again slow down in the same way.
"""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool

_TRIES = 3


def _go_on_connecting(pool: ConnectionPool[Any]) -> None:
    if pool.get_stats().get("requests_waiting"):
        pool.check()  # An empty pool then starts to connect.


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, settings_dict: dict[str, Any], *args: Any, **options: Any) -> None:
        pool = settings_dict["OPTIONS"].get("pool")
        if isinstance(pool, dict):
            pool.update(reconnect_timeout=1, reconnect_failed=_go_on_connecting)
        super().__init__(settings_dict, *args, **options)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: ConnectionPool[Any] | None = self.pool
        if pool is None:
            return super().get_new_connection(conn_params)
        for _ in range(_TRIES):
            connection = super().get_new_connection(conn_params)
            try:
                pool.check_connection(connection)
            except psycopg.Error:
                pool.drain()  # What ended this one has most likely ended the others.
                pool.putconn(connection)
            else:
                return connection
        raise psycopg.OperationalError("PostgreSQL ends each new connection.")
