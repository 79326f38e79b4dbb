"""The contents of files, kept as git objects. All but packed ones are handled without git itself."""

import io
import os
import stat
import subprocess
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from gearshift.i18n import _
from gearshift.workspace.files import MOST_EDITED
from gearshift.workspace.snapshots.records import Version, is_behind_link, status_of
from gearshift.workspace.snapshots.runner import GitRunner, SnapshotError

LARGEST_FILE = MOST_EDITED
_ID_LENGTH = 40


class Objects:
    """The `objects` folder of Gearshift's own repository."""

    def __init__(self, folder: Path, git: GitRunner) -> None:
        self._folder, self._git = folder, git
        self._reader: subprocess.Popen[bytes] | None = None

    def put(self, data: bytes) -> str:
        """Keep some contents, and return their id."""
        import hashlib  # it loads OpenSSL, which a task that changes nothing can do without

        header = b"blob %d\0" % len(data)
        digest = hashlib.sha1(header, usedforsecurity=False)
        digest.update(data)
        blob = digest.hexdigest()
        path = self._path(blob)
        if not path.exists() or not path.stat().st_size:  # a power cut can leave an empty file
            path.parent.mkdir(mode=0o700, exist_ok=True)
            packer = zlib.compressobj(1)
            write_private(path, packer.compress(header), packer.compress(data), packer.flush())
        return blob

    def read(self, blob: str) -> bytes:
        """The contents with this id."""
        with suppress(FileNotFoundError, zlib.error):
            return zlib.decompress(self._path(blob).read_bytes()).partition(b"\0")[2]
        self._reader = self._reader or self._git.start("cat-file", "--batch")
        requests, replies = cast(IO[bytes], self._reader.stdin), cast(io.BytesIO, self._reader.stdout)
        os.write(requests.fileno(), f"{blob}\n".encode())
        size = replies.readline().rpartition(b" ")[2].strip()
        if size.isdigit() and len(data := replies.read(int(size) + 1)) > int(size):
            return data[:-1]
        message = _("The snapshots in {path} are damaged. Delete that folder to start afresh.")
        raise SnapshotError(message.format(path=self._folder.parent))

    def capture(self, path: bytes) -> Version | None:
        """Keep what is at a path now, and return its version. A path that leads through a link is absent."""
        status, file = status_of(path), Path(os.fsdecode(path))
        if status is None or is_behind_link(path):
            return None
        data = None
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                data = os.readlink(path)  # noqa: PTH115 (a Path would tidy the target's spelling)
            elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                data = file.read_bytes()
        mode = stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else status.st_mode
        return Version("" if data is None else self.put(data), mode)

    def borrow(self, theirs: Path) -> bool:
        """Hard-link the objects of the user's repository, so that committed files take no more room or time.

        Unlike git's alternates, the links outlast the user's `git gc`. Across disks, nothing is linked.
        This says whether all of the repository's objects are now here.
        """
        packs = sorted(theirs.glob("pack/pack-" + "?" * _ID_LENGTH + ".idx"))
        names = [f"pack/{pack.stem}{ending}" for pack in packs for ending in (".pack", ".idx")]
        with suppress(OSError):
            for folder in theirs.glob("[0-9a-f][0-9a-f]"):
                loose = (entry.name for entry in os.scandir(folder))
                names += [f"{folder.name}/{name}" for name in loose if len(name) == _ID_LENGTH - 2]
            for folder_name in {name.partition("/")[0] for name in names}:
                (self._folder / folder_name).mkdir(mode=0o700, exist_ok=True)
            for name in names:
                with suppress(FileExistsError):
                    os.link(f"{theirs}/{name}", f"{self._folder}/{name}")
            return not (theirs / "info/alternates").exists()
        return False

    def prune(self, needed: Collection[str]) -> None:
        """Delete every other object. Packs stay: they are the user's own commits."""
        for folder in self._folder.glob("[0-9a-f][0-9a-f]"):
            for entry in list(os.scandir(folder)):
                if folder.name + entry.name not in needed:
                    Path(entry.path).unlink()

    def close(self) -> None:
        """End the git process that reads packs, if one was needed."""
        if reader := self._reader:
            self._reader = None
            reader.communicate()

    def _path(self, blob: str) -> Path:
        return self._folder / blob[:2] / blob[2:]


def write_private(path: Path, *parts: bytes) -> None:
    """Replace a file in one step, with one that only the user can read."""
    draft = path.with_name("draft")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.writelines(parts)
    draft.replace(path)
