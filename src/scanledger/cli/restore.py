"""`scanledger restore`."""

import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from scanbase.actors import COMMAND
from scanledger.cli.files import read_file
from scanledger.erasure import journal
from scanledger.local import archives, installation
from scanledger.local.home import Home
from scanloop.errors import Refusal
from scanloop.records.times import instant


def _adopt(secret_key: str) -> None:
    in_use = os.environ.get("SCANLEDGER_SECRET_KEY")
    if not in_use:
        in_use = Home(Home.default_path()).secret(archives.KEY, initial=secret_key)
    if in_use != secret_key:
        advice = (
            "Restore into a new home, or set the backup's key, which this prints: "
            f"tar -xOf FILE {archives.KEY}"
        )
        raise Refusal(f"This installation has another secret key than the backup. {advice}")


def run(file: Path, erasures_file: Path | None = None) -> int:
    with TemporaryDirectory() as scratch:
        try:
            with sys.stdin.buffer if str(file) == "-" else file.open("rb") as given:
                manifest, secret_key = archives.unpack(given, Path(scratch))
        except OSError as error:
            raise Refusal(f"{file} cannot be unpacked: {error.strerror}.") from None
        later = None
        if erasures_file:
            later = read_file(erasures_file, partial(journal.read, backup=manifest.ledger), 2**30)
        _adopt(secret_key)
        with installation.joined(migrate=False, checked=False, may_create=True):
            # These need Django to be set up.
            from approvals import interventions
            from receipts import ledger
            from scanledger.erasure import restoring

            archives.load(Path(scratch), manifest, os.environ["DATABASE_URL"])
            installation.migrate_database()
            made_at = instant(manifest.made_at)
            stopped, revoked = interventions.stop_all_after_a_restore(COMMAND)
            applied = later and restoring.reapply(later)
            ledger.note(COMMAND, "backup.restored", "installation:backup", made_at=made_at)
            archives.finish(os.environ["DATABASE_URL"])
    print(
        f"Restored the backup of {made_at}, which reaches ledger entry {manifest.ledger.number:,}."
    )
    print(
        f"So that nothing is sent twice, deliveries were stopped: {stopped}. "
        f"Standing approvals revoked: {revoked}."
    )
    if later and applied:
        print(
            f"Applied the erasures up to {instant(later.at)}. Places erased: {applied.erased:,}. "
            f"Places that wait for a run to end: {applied.waiting:,}."
        )
    else:
        print("No file was given with --erasures, so whatever was erased since then is back.")
    print("Start Scanledger, and have an auditor run an integrity check.")
    return 0
