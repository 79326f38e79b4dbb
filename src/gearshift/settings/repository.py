"""Whether a folder is the top of a git repository. This is asked at start-up, so it does not run git."""

import os
import re
from pathlib import Path

_HEAD = re.compile(rb"ref:\s*refs/|[0-9a-fA-F]{40}")


def is_repository(folder: Path) -> bool:
    """Whether git would take this folder's `.git` for a repository.

    It makes the test of `is_git_directory` in git's `setup.c`: a valid `HEAD`, `objects` and `refs`.
    """
    git = folder / ".git"
    try:
        if git.is_file():  # a linked worktree or a submodule
            pointer = _start(git)
            if not pointer.startswith(b"gitdir: "):
                return False
            git = folder / os.fsdecode(pointer.removeprefix(b"gitdir: "))
        head = git / "HEAD"
        if not (head.is_symlink() or _HEAD.match(_start(head))):
            return False
        shared = git / os.fsdecode(_start(git / "commondir"))
        return (shared / "objects").is_dir() and (shared / "refs").is_dir()
    except (OSError, ValueError):
        return False


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4096).rstrip(b"\r\n")
