"""A zip file that is sent as it is written."""

import io
import time
import zipfile
from collections.abc import Collection, Iterable, Iterator

Member = tuple[str, Iterable[bytes]]
_CHUNK = 2**16


def gathered(pieces: Iterable[bytes], size: int = _CHUNK) -> Iterator[bytes]:
    """In chunks that are worth a call each."""
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= size:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


class _Spout(io.RawIOBase):
    def __init__(self) -> None:
        self.written: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.written.append(bytes(data))
        return len(data)

    def drained(self) -> bytes:
        data = b"".join(self.written)
        self.written = []
        return data


def zipped(members: Iterable[Member], large: Collection[str] = ()) -> Iterator[bytes]:
    """Only the members named in `large` may pass 2 GB."""
    spout = _Spout()
    with zipfile.ZipFile(spout, "w") as archive:
        for name, pieces in members:
            info = zipfile.ZipInfo(name, time.gmtime()[:6])
            info.compress_type = zipfile.ZIP_DEFLATED
            info.external_attr = 0o644 << 16
            with archive.open(info, "w", force_zip64=name in large) as member:
                for chunk in gathered(pieces):
                    member.write(chunk)
                    yield spout.drained()
    yield spout.drained()
