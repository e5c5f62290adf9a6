"""`scanledger backup`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import IO

from receipts.proofs.chain import Mark
from scanbase.actors import COMMAND
from scanledger.local import archives
from scanledger.local.installation import joined
from scanloop.errors import Refusal


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Whole or not at all, and readable only by its owner."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    if path.exists():
        raise Refusal(f"{path} exists. Choose another name.")
    try:
        with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            try:
                yield draft
                draft.flush()
                os.fsync(draft.fileno())
                os.replace(draft.name, path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}.") from None


def run(file: Path) -> int:
    with _new_file(file) as out, joined(migrate=False), TemporaryDirectory() as scratch:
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
