"""Which set some files belong to, so that `--prune` touches no other."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class FileSet(NamedTuple):
    name: str
    root: Path | None  # With none, a file goes by its whole path.

    def place_of(self, path: Path) -> str:
        whole = Path(os.path.abspath(path))
        whole = whole.resolve() if whole.is_dir() else whole.parent.resolve() / whole.name
        return (whole.relative_to(self.root) if self.root else whole).as_posix()


def set_of(paths: Sequence[Path], name: str | None) -> FileSet:
    """In a git repository it is named for the remote, so that each clone is the same set."""
    folders = [path.resolve() if path.is_dir() else path.parent.resolve() for path in paths]
    common = Path(os.path.commonpath(folders))
    top = _git(common, "rev-parse", "--show-toplevel")
    root = Path(top).resolve() if top else None
    if name:
        return FileSet(name, root)
    remote = _git(common, "config", "--get", "remote.origin.url")
    return FileSet(_repository(remote), root) if top and remote else FileSet("", None)


def _repository(remote: str) -> str:
    """The same for SSH and HTTPS, and without the password that a CI service may put in it."""
    address = re.sub(r"^([a-z+]+://)?(.*@)?", "", remote.rstrip("/")).removesuffix(".git")
    return re.sub(r":(\d+/)?", "/", address, count=1)


def _git(folder: Path, *words: str) -> str:
    try:
        done = subprocess.run(["git", "-C", folder, *words], capture_output=True, text=True)
    except OSError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""
