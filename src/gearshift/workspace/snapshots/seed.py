"""Starts a workspace's first snapshot from the user's index, so that committed files need not be read."""

import os
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from gearshift.workspace.snapshots.archive import Archive
from gearshift.workspace.snapshots.runner import GitError, SnapshotError, fields, output_of

SMALLEST_INDEX = 64 << 10
"""In bytes, which is about 700 files. Fewer are read in less time than it takes to check an index."""

# Line endings and `$Id$` change a file's size. These two conversions need not.
_UNCONVERTED = ":(attr:!filter !working-tree-encoding)"


class Seed:
    """The user's objects and a copy of the user's index, in the archive. Making one blocks.

    The copy is a claim about each file's bytes. It must be checked with `keep_exact` before it is used.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive, self._index = archive, archive.folder / "index"
        self._names: list[bytes] = []
        self._sizes: dict[bytes, bytes] = {}
        with suppress(SnapshotError, OSError):  # there is no repository, or git cannot read its index alone
            if archive.branch() and self._copy():
                self._read()

    def keep_exact(self, files: Mapping[bytes, os.stat_result], before: int) -> set[bytes]:
        """Leave in the index only those `files` whose exact bytes it has, and return their names.

        A file that has changed since the time `before` is not among them, whatever its status says.
        """
        exact = {
            name
            for name, size in self._sizes.items()
            if (status := files.get(name)) and size == b"%d" % status.st_size and status.st_ctime_ns < before
        }
        others = [name for name in reversed(self._names) if name not in exact]  # git is quickest from the end
        with suppress(GitError):
            if exact and others:
                self._archive.git.run("update-index", "--force-remove", "-z", "--stdin", names=others)
            if exact:
                return exact
        self._index.unlink(missing_ok=True)
        return set()

    def _copy(self) -> bool:
        """Link the objects, and copy the index if that is worth it."""
        archive = self._archive
        asked = ("rev-parse", "--show-object-format", "--git-path", "objects")
        hashing, _newline, objects = archive.users_git(archive.root).run(*asked).partition(b"\n")
        folder = Path(os.fsdecode(archive.root), os.fsdecode(objects.rstrip(b"\n")))
        if hashing != b"sha1" or not archive.objects.borrow(folder):
            return False
        with (archive.head_file().parent / "index").open("rb") as theirs:
            status = os.fstat(theirs.fileno())
            if status.st_size < SMALLEST_INDEX:
                return False
            self._index.touch(0o600)
            with self._index.open("wb") as ours:
                shutil.copyfileobj(theirs, ours)
        # Git doubts the entries that are no older than the index, so the copy must be no newer.
        os.utime(self._index, ns=(status.st_atime_ns, status.st_mtime_ns))
        return True

    def _read(self) -> None:
        """Find the size of each blob that git takes for the current contents of an unconverted file."""
        git, users_git = self._archive.git, self._archive.users_git(self._archive.root)
        with ThreadPoolExecutor() as pool:
            changed = pool.submit(git.run, "diff-files", "--name-only", "--ignore-submodules", "-z")
            unconverted = pool.submit(users_git.run, "ls-files", "-z", "--", _UNCONVERTED)
            # Each is `H 100644 BLOB 0\tNAME`. Another letter marks a conflict, or a file that git skips.
            entries = fields(git.run("ls-files", "--stage", "-v", "-z"))
            plain = [entry for entry in entries if entry.startswith((b"H 100", b"H 120"))]
            blobs = b"".join([entry[9:49] + b"\n" for entry in plain])
            sizes = output_of(git.start("cat-file", "--buffer", "--batch-check=%(objectsize)"), blobs)
            trusted = set(fields(unconverted.result())).difference(fields(changed.result()))
        self._names = [entry.partition(b"\t")[2] for entry in entries]
        pairs = zip((entry[52:] for entry in plain), sizes.splitlines(), strict=True)
        self._sizes = {name: size for name, size in pairs if name in trusted}
