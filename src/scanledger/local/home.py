"""The folder that holds an installation's state."""

import os
import secrets
import tempfile
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, FileLock

from scanloop.errors import Refusal


def is_root() -> bool:
    return os.geteuid() == 0


def make_folder(folder: Path, mode: int) -> None:
    """Folders that exist keep their permissions."""
    if not folder.is_dir():
        make_folder(folder.parent, 0o755)
        folder.mkdir(exist_ok=True)
        folder.chmod(mode)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        try:
            # Under root, PostgreSQL runs as another user and must pass through.
            make_folder(self.path, 0o711)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise Refusal(
                f"{self.path} cannot be written: {error.strerror}. Choose another.",
                "SCANLEDGER_HOME",
            ) from None
        self.lock: BaseFileLock = FileLock(self.path / "lock", mode=0o600)

    @staticmethod
    def default_path() -> Path:
        given = os.environ.get("SCANLEDGER_HOME")
        if given:
            return Path(given)
        return (
            Path("/var/lib/scanledger") if is_root() else platformdirs.user_data_path("scanledger")
        )

    def write(self, name: str, text: str) -> Path:
        """Whole or not at all, and readable only by its owner."""
        os.replace(self._draft(text), self.path / name)
        return self.path / name

    def secret(self, name: str, size: int = 32, initial: str = "") -> str:
        """Made on first use, at random unless `initial` is given, and the same ever after."""
        file = self.path / name
        if not file.exists():
            draft = self._draft(initial or secrets.token_hex(size))
            try:
                os.link(draft, file)
            except FileExistsError:
                pass  # Another command made it first.
            finally:
                os.unlink(draft)
        return file.read_text().strip()

    def _draft(self, text: str) -> str:
        with tempfile.NamedTemporaryFile("w", dir=self.path, delete=False) as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
        return draft.name
