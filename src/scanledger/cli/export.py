"""`scanledger export`."""

import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from scanledger.cli.client import Client
from scanledger.definitions.files import files_in
from scanledger.definitions.yaml_text import as_yaml
from scanloop.errors import Refusal
from scanloop.records.ids import counted
from scanloop.records.values import one_line


def run(folder: Path) -> int:
    client = Client()
    exported = client.json("/definitions")
    files = _by_file(folder, exported["documents"])
    others = [path for path in files_in(folder) if path not in files] if folder.is_dir() else []
    if others:
        raise Refusal(
            f"{folder} holds other files of definitions, such as {others[0]}, "
            "and an apply would take those in too. Remove them, or export to another folder."
        )
    head = f"# yaml-language-server: $schema={client.url}/api/v1/definitions.schema.json\n"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, document in files.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(head + as_yaml(document), "utf-8")
    except OSError as error:
        raise Refusal(f"{error.filename} cannot be written: {error.strerror}.") from None
    for name in exported["hidden_packs"]:
        left_out = f"The pack {one_line(name, 200)} is left out: a part of it is hidden from you."
        print(left_out, file=sys.stderr)
    for said in _archived_parts(exported["documents"]):
        print(one_line(said, 600), file=sys.stderr)
    print(f"Wrote {counted(len(files), 'file')} to {folder}.")
    return 0


def _archived_parts(documents: Sequence[dict[str, Any]]) -> list[str]:
    in_use = {one["contract"]["name"] for one in documents if "contract" in one}
    packs = [one["pack"] for one in documents if "pack" in one]
    return [
        f"The pack {pack['name']!r} names {name!r}, which is archived and has no file. "
        "Take it out of the pack, or check will refuse it."
        for pack in packs
        for name in pack["contracts"]
        if name not in in_use
    ]


def _by_file(folder: Path, documents: Sequence[dict[str, Any]]) -> dict[Path, dict[str, Any]]:
    files: dict[Path, dict[str, Any]] = {}
    for document in documents:
        [(kind, body)] = document.items()
        within = folder / f"{slugify(kind)}s"
        stem = slugify(body["name"], allow_unicode=True)[:50] or slugify(kind)
        paths = (within / (f"{stem}-{n}.yaml" if n > 1 else f"{stem}.yaml") for n in count(1))
        files[next(path for path in paths if path not in files)] = document
    return files
