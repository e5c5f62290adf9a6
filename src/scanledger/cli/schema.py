"""`scanledger schema`."""

import json

from scanledger.cli import offline


def run() -> int:
    offline.set_up()
    from scanledger.definitions.schemas import file_schema  # Needs Django to be set up.

    print(json.dumps(file_schema(), indent=2))
    return 0
