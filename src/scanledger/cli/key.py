"""`scanledger key`."""

import sys
from pathlib import Path

from receipts.proofs.keys import keys_in
from scanbase.actors import COMMAND
from scanledger.cli.files import read_file
from scanledger.local.installation import joined


def run(rotate: bool, confirm_file: Path | None) -> int:
    confirmed = read_file(confirm_file, keys_in) if confirm_file else {}
    with joined(migrate=True, checked=not (rotate or confirm_file)):
        from receipts import signing  # Needs Django to be set up.

        for fingerprint in signing.confirm(COMMAND, confirmed):
            print(f"Confirmed {fingerprint}.", file=sys.stderr)
        if rotate:
            print(f"The new key is {signing.rotate(COMMAND)}.", file=sys.stderr)
        print(signing.public_keys(), end="")
    return 0
