"""`scanledger serve`."""

import os
from importlib import import_module
from typing import NoReturn

from scanledger.environment import Environment
from scanledger.local import installation, services


def run(service: str, host: str, port: int, processes: int | None) -> NoReturn:
    Environment.read(for_a_service=True)
    with installation.joined(migrate=False, may_create=True):
        if service == "web":
            installation.migrate_database()
            import_module(
                "receipts.signing"
            ).current()  # From now on, a service with another secret key is refused.
    if service == "web":
        child = services.web(port, host, processes)
    else:
        child = services.beat() if service == "beat" else services.worker(service, processes)
    os.execv(child.command[0], list(child.command))
