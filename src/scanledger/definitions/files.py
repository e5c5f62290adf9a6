"""The documents in some files and folders, and the file and line of each of their keys."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from scanledger.definitions.yaml_values import Misread, Node, documents_in
from scanloop.errors import Problem, Problems, Refusal
from scanloop.records.jsondata import decode_file

ENDINGS = (".yaml", ".yml", ".json")
MAX_FILE_BYTES = 5 * 2**20
MAX_DOCUMENTS = 2_000
MAX_EXPANDED = 50 * 2**20

_NOT_TEXT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_UNKNOWN_KEY = re.compile(r"Unknown key '([^']*)'")


class Found(NamedTuple):
    path: Path
    node: Node


def files_in(path: Path) -> list[Path]:
    """It passes over schemas, and whatever has a name that starts with a point."""
    if not path.is_dir():
        return [path]
    found = []
    for folder, inner, names in os.walk(path, onerror=_refuse_folder):
        inner[:] = [name for name in inner if not name.startswith((".", "__MACOSX"))]
        found += [Path(folder, name) for name in names if _is_of_definitions(name.lower())]
    return sorted(found)


def _refuse_folder(error: OSError) -> None:
    raise Refusal(f"{error.filename}: It cannot be read: {error.strerror}.")


def _is_of_definitions(name: str) -> bool:
    return name.endswith(ENDINGS) and not (name.startswith(".") or name.endswith(".schema.json"))


class Files:
    """Raises Refusal, with a problem for each file that cannot be read."""

    def __init__(self, paths: Sequence[Path]) -> None:
        distinct = {file.resolve(): file for path in paths for file in files_in(path)}
        self.found: list[Found] = []
        problems = Problems()
        size = 0
        for file in distinct.values():
            with problems.noting():
                nodes = _documents(file)
                self.found += [Found(file, node) for node in nodes]
                size += sum(node.size for node in nodes)
            if len(self.found) > MAX_DOCUMENTS or size > MAX_EXPANDED:
                limit = f"{MAX_DOCUMENTS:,} definitions, or {MAX_EXPANDED >> 20} MB"
                raise Refusal(f"{file}: This passes the limit of {limit}. Apply fewer at once.")
        problems.refuse_if_any()
        if not self.found:
            named = ", ".join(map(str, paths))
            raise Refusal(f"{named}: No definition is there. Files end in {' or '.join(ENDINGS)}.")

    @property
    def documents(self) -> list[Any]:
        return [one.node.value for one in self.found]

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """A key such as documents.3.contract.rule becomes a file and a line."""
        try:
            yield
        except Refusal as refusal:
            raise Refusal.of([Problem("", self.located(one)) for one in refusal.problems]) from None

    def located(self, problem: Problem) -> str:
        found = re.fullmatch(r"documents\.(\d+)\.?(.*)", problem.key, re.DOTALL)
        if not found:
            return str(problem)
        path, node = self.found[int(found[1])]
        unknown = _UNKNOWN_KEY.match(problem.message)
        for step in [*filter(None, found[2].split(".")), *(unknown.groups() if unknown else ())]:
            node = node.parts.get(step, node)
        return f"{path}:{node.line}: {Problem(found[2], problem.message)}"


def _documents(file: Path) -> list[Node]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise Misread(1, f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
        if file.suffix.lower() == ".json":
            content = _json_as_yaml(content)
        nodes = documents_in(content)
    except OSError as error:
        raise Refusal(f"{file}: It cannot be read: {error.strerror}.") from None
    except Misread as error:
        raise Refusal(f"{file}:{error.line}: {error}") from None
    each = (one.parts.values() if isinstance(one.value, list) else [one] for one in nodes)
    return [node for some in each for node in some if node.value is not None]


def _json_as_yaml(content: bytes) -> bytes:
    """YAML reads all JSON, but would also read a mistake in it, as something else."""
    try:
        decode_file(content)
    except ValueError as error:
        line = re.search(r"on line ([\d,]+)", str(error))
        number = int(line[1].replace(",", "")) if line else 1
        raise Misread(number, f"It is not JSON: {error}.") from None
    text = content.decode(json.detect_encoding(content))
    return _NOT_TEXT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()
