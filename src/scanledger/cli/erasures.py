"""`scanledger erasures`."""

from pathlib import Path

from scanbase.actors import COMMAND
from scanledger.cli.files import new_file
from scanledger.local.installation import joined


def run(file: Path) -> int:
    """It replaces an earlier file, since a newer one holds all that did."""
    with new_file(file, may_replace=True) as out, joined(migrate=True):
        from scanledger.erasure import restoring  # Needs Django to be set up.

        out.writelines(restoring.export(COMMAND))
    return 0
