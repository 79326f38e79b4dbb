"""The folder in which one sandbox keeps its private `/tmp` and the files that it mounts."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from zlib import crc32

_YOUNG_SECONDS = 60  # a folder this new may not be locked yet


class Scratch:
    """A new folder under `parent`. Making one also removes those that killed processes left. This blocks.

    `tmp` is writable in the sandbox, and `shared` only readable. `empty` stands in for each hidden file.
    """

    def __init__(self, parent: Path) -> None:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for other in parent.iterdir():
            _remove_if_abandoned(other)
        self._folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
        self._lock = os.open(self._folder, os.O_RDONLY)
        with suppress(OSError):  # without locks, nothing is ever taken for abandoned either
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self.tmp, self.shared = self._folder / "tmp", self._folder / "shared"
        self.tmp.mkdir()
        self.tmp.chmod(0o1777)
        self.shared.mkdir()
        self.empty = self.shared / "empty"
        self.empty.touch()

    def keep(self, data: bytes) -> Path:
        """A file in `shared` with these contents."""
        file = self.shared / f"{crc32(data):08x}"
        if not file.exists():
            file.write_bytes(data)
        return file

    def remove(self) -> None:
        """Delete the folder."""
        _remove(self._folder)
        os.close(self._lock)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):
        lock = os.open(folder, os.O_RDONLY)
        try:
            if time.time() - os.fstat(lock).st_mtime > _YOUNG_SECONDS:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(folder)
        finally:
            os.close(lock)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Go, for one, leaves folders that cannot be written to
        for parent, names, _ in os.walk(folder):
            for inner in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
