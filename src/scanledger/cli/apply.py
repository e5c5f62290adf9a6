"""`scanledger apply`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from pathlib import Path
from typing import Any

from scanledger.cli.client import Client
from scanledger.cli.origins import set_of
from scanledger.definitions.files import Files
from scanledger.definitions.yaml_text import as_yaml
from scanloop.records.values import one_line

_SIGNS = {"created": "+", "changed": "~", "restored": "+", "archived": "-", "unchanged": "="}


def run(paths: Sequence[Path], dry_run: bool, prune: bool, set_name: str | None) -> int:
    client = Client()
    files = Files(paths)
    its_set = set_of(paths, set_name)
    request = {
        "documents": files.documents,
        "files": [its_set.place_of(one.path) for one in files.found],
        "set": its_set.name,
        "covers": [its_set.place_of(path) for path in paths],
        "environment": {name: os.environ[name] for name in _variables(files) if name in os.environ},
        "prune": prune,
        "dry_run": dry_run,
    }
    with files.naming_lines():
        changes = client.json("/definitions", request)["changes"]
    for change in changes:
        for line in _lines(change):
            print(line)
    counts = Counter(change["status"] for change in changes)
    summary = ", ".join(f"{counts[status]:,} {status}" for status in _SIGNS if counts[status])
    print(f"Nothing was applied. It would give: {summary}." if dry_run else f"Applied: {summary}.")
    return 0


def _variables(files: Files) -> Iterator[str]:
    """Only those that the files name are sent."""
    for one in files.found:
        for body in one.node.parts.values():
            secrets = body.parts["secrets"].parts.values() if "secrets" in body.parts else ()
            yield from (
                str(secret.parts["env"].value) for secret in secrets if "env" in secret.parts
            )


def _lines(change: dict[str, Any]) -> Iterator[str]:
    status = change["status"]
    if status != "unchanged" or change["notes"]:
        name = one_line(change["name"], 200)
        yield f"{_SIGNS[status]} {change['kind']} {name}: {status}, version {change['version']}"
    if change["before"]:
        before, after = (as_yaml(change[key]).splitlines() for key in ("before", "after"))
        difference = list(unified_diff(before, after, lineterm="", n=2))[3:]
        yield from (f"    {' ...' if line.startswith('@@') else line}" for line in difference)
    yield from (f"    {one_line(note, 1000)}" for note in change["notes"])
