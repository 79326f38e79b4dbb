"""The drafts through which files are replaced, and how those of a killed process are cleared away."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from gearshift.store.database import Store


def draft_of(path: Path) -> Path:
    """Where to write a file's new contents, before they take its place in one step."""
    return path.with_name(f"{_draft_prefix(path)}{os.urandom(4).hex()}.tmp")


def remove_drafts(store: Store, session: str) -> None:
    """Remove the drafts of a killed session. A snapshot comes before each write, and so names its file."""
    last_task = "SELECT max(task) FROM snapshots WHERE session = ?1"
    sql = f"SELECT path FROM snapshots WHERE session = ?1 AND task = ({last_task})"
    paths = [Path(os.fsdecode(path)) for (path,) in store.execute(sql, (session,))]
    prefixes = tuple(map(_draft_prefix, paths))
    for folder in {path.parent for path in paths}:
        with suppress(OSError, ValueError):  # the folder may have gone, or its name be damaged
            for draft in folder.glob(".gearshift-*.tmp"):
                if draft.name.startswith(prefixes):
                    draft.unlink()


def _draft_prefix(path: Path) -> str:
    return f".gearshift-{zlib.crc32(os.fsencode(path.name)):08x}-"
