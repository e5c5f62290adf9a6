"""`scanledger up`."""

from contextlib import suppress

from scanledger.local import installation
from scanledger.local.home import Home

_GREETING = """Its state is in {home}. To add a user who can sign in:

  scanledger user NAME --role admin --role operator --invite"""


def run(port: int) -> int:
    home = Home(Home.default_path())
    with suppress(KeyboardInterrupt), installation.prepared(home, port) as processes:
        installation.serve(home, processes, port, _GREETING.format(home=home.path))
    return 0
