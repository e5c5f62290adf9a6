"""`scanledger check`."""

from collections.abc import Sequence
from pathlib import Path

from scanledger.cli import offline
from scanledger.definitions.files import Files
from scanloop.records.ids import counted


def run(paths: Sequence[Path]) -> int:
    files = Files(paths)
    offline.set_up()
    from scanledger.definitions import checking, documents  # These need Django to be set up.

    with files.naming_lines():
        entries = documents.entries_in(files.documents)
        checking.check(entries)
    examples = sum(len(one.definition.examples) for one in entries if one.kind == "contract")
    print(f"No fault in {counted(len(entries), 'definition')} and {counted(examples, 'example')}.")
    return 0
