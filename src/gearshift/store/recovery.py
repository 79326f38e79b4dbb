"""The drafts through which files are replaced, and how those of a killed process are cleared away."""

import os
from binascii import crc32
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from gearshift.store.database import Store
from gearshift.store.snapshots import UNFINISHED, snapshots_folder

_START, _END = ".gearshift-", ".tmp"


class _JournalLine(msgspec.Struct):
    path: bytes


def draft_of(path: Path) -> Path:
    """Where to write a file's new contents, before they take its place in one step."""
    return path.with_name(f"{_draft_prefix(path)}{os.urandom(4).hex()}{_END}")


def is_draft(path: str) -> bool:
    """Whether a path is that of a draft."""
    return path.endswith(_END) and path.rpartition("/")[2].startswith(_START)


def remove_drafts(store: Store, session: str) -> None:
    """Remove the drafts of a killed session. Its journal names each file before it is written."""
    paths = []
    for journal in snapshots_folder(store).glob(f"*/{UNFINISHED}/{session}-*"):
        with suppress(OSError):  # another process has just finished it
            for line in journal.read_bytes().split(b"\n"):
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    paths.append(Path(os.fsdecode(msgspec.json.decode(line, type=_JournalLine).path)))
    remove_drafts_of(paths)


def remove_drafts_of(paths: Sequence[Path]) -> None:
    """Remove any drafts of these files."""
    prefixes = tuple(map(_draft_prefix, paths))
    for folder in {path.parent for path in paths}:
        with suppress(OSError, ValueError):  # the folder may have gone, or its name be damaged
            for draft in folder.glob(f"{_START}*{_END}"):
                if draft.name.startswith(prefixes):
                    draft.unlink()


def _draft_prefix(path: Path) -> str:
    return f"{_START}{crc32(os.fsencode(path.name)):08x}-"
