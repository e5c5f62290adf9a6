"""`scanledger serve`."""

import os
from typing import NoReturn

from scanledger.environment import Environment
from scanledger.local import installation, services


def run(service: str, host: str, port: int, processes: int | None) -> NoReturn:
    Environment.read(for_a_service=True)
    if service == "web":
        with installation.joined(migrate=False):
            installation.migrate_database()
        child = services.web(port, host, processes)
    else:
        child = services.beat() if service == "beat" else services.worker(service, processes)
    os.execv(child.command[0], list(child.command))
