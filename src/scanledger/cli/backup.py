"""`scanledger backup`."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from receipts.proofs.chain import Mark
from scanbase.actors import COMMAND
from scanledger.cli.files import new_file
from scanledger.local import archives
from scanledger.local.installation import joined


def run(file: Path) -> int:
    with new_file(file) as out, joined(migrate=False), TemporaryDirectory() as scratch:
        from receipts import ledger  # Needs Django to be set up.

        key = os.environ["SCANLEDGER_SECRET_KEY"]
        entry = ledger.note(COMMAND, "backup.made", "installation:backup")
        manifest = archives.Manifest(archives.VERSION, entry.at, Mark(entry.number, entry.hash))
        archives.write(out, Path(scratch), manifest, key, os.environ["DATABASE_URL"])
    print(
        f"Backed up to ledger entry {entry.number:,}. The file holds the secret key: guard it.",
        file=sys.stderr,
    )
    return 0
