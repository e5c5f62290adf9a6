"""What can be told of a tool's files without reading them."""

import os
from typing import NamedTuple

from scanloop.readers.files import FileConfig
from scans import uploads


class FileState(NamedTuple):
    name: str
    size: int
    device: int = 0
    inode: int = 0
    modified_ns: int = 0
    changed_ns: int = 0  # Every write moves this, and no program can set it.


def states_of(config: FileConfig) -> list[FileState]:
    """Raises Fault."""
    if not config.path:
        found = filter(None, map(uploads.find, config.upload_ids()))
        return [FileState(upload.sha256, upload.size) for upload in found]
    states = []
    for file in config.files(uploads.guard()):
        with file.open() as source:  # Opening it makes a network share ask its server again.
            status = os.fstat(source.stream.fileno())
        place = (status.st_dev, status.st_ino)
        times = (status.st_mtime_ns, status.st_ctime_ns)
        states.append(FileState(file.name, status.st_size, *place, *times))
    return states


def size_of(config: FileConfig) -> int:
    return sum(state.size for state in states_of(config))
