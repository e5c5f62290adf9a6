"""Short ways to get, change and verify a bundle."""

import io
import zipfile

import pytest

from scanledger.audit.bundles.writing import bundle
from scanledger.cli import main


def content(reply):
    return b"".join(reply.streaming_content)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def files_of(actor, receipt):
    return unzipped(b"".join(bundle(actor, receipt)))


def zip_up(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


@pytest.fixture
def verify(tmp_path, capsys):
    """Gives the exit status and all that was printed. Each keyword is a flag, with the content of its file."""

    def verify(files, **given):
        words = ["verify", zip_up(tmp_path / "bundle.zip", files) if isinstance(files, dict) else files]
        for flag, data in given.items():
            (tmp_path / flag).write_bytes(data.encode() if isinstance(data, str) else data)
            words += [f"--{flag}", tmp_path / flag]
        return main(list(map(str, words))), "".join(capsys.readouterr())

    return verify
