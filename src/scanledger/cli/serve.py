"""`scanledger serve`."""

import os
from typing import NoReturn

from scanledger.environment import Environment
from scanledger.local import installation, services


def run(service: str, host: str, port: int, processes: int | None) -> NoReturn:
    Environment.read(for_a_service=True)
    with installation.joined(migrate=False, may_create=True):
        if service == "web":
            from receipts import signing  # Needs Django to be set up.

            installation.migrate_database()
            signing.current()  # From now on, a service with another secret key is refused.
    if service == "web":
        child = services.web(port, host, processes)
    elif service == "beat":
        child = services.beat()
    else:
        child = services.worker(service, processes)
    os.execv(child.command[0], list(child.command))
