"""Opening, decoding and replacing files without hanging on them or losing any part of them."""

import codecs
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.store.recovery import draft_of

Stamp = tuple[int, int] | None
MOST_EDITED = 32 << 20
_MOST_NEIGHBOURS = 1000
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


class FileEdit(Struct, frozen=True):
    """A resolved path's contents before and after a change. None is a file that does not exist."""

    path: Path
    before: bytes | None
    after: bytes | None


def real_path(path: Path) -> Path:
    """A path with its links resolved."""
    return Path(os.path.realpath(path))


def open_file(path: Path, name: str) -> BinaryIO:
    """Open a regular file. Anything else is declined: a pipe or a device could block for ever."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        kind = "folder" if stat.S_ISDIR(mode) else "pipe, socket or device"
        raise ToolError(f"{name} is a {kind}, not a file.")
    return path.open("rb")


def missing(path: Path, name: str) -> ToolError:
    """The error for a file that does not exist, with its neighbours of a like name."""
    from difflib import get_close_matches

    neighbours = (
        [p.name for p in islice(path.parent.iterdir(), _MOST_NEIGHBOURS)] if path.parent.is_dir() else []
    )
    near = get_close_matches(path.name, neighbours, cutoff=0.75)
    return ToolError(f"{name} does not exist." + (f" Near it: {', '.join(near)}" if near else ""))


def contents(path: Path, name: str) -> bytes | None:
    """All of a file that is small enough to edit, or None when it does not exist."""
    try:
        with open_file(path, name) as file:
            if (size := os.fstat(file.fileno()).st_size) > MOST_EDITED:
                raise ToolError(f"{name} has {size:,} bytes, and the limit is 32 MiB. Use shell.")
            return file.read()
    except FileNotFoundError:
        return None


def digest(data: bytes | None) -> str:
    """A fingerprint of a file's contents; empty for a file that does not exist."""
    import hashlib

    return "" if data is None else hashlib.sha256(data).hexdigest()


def stamp(path: Path) -> Stamp:
    """What changes whenever a file does, without reading it. None for one that does not exist."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns


def encoding_of(start: bytes) -> tuple[bytes, str]:
    """The byte order mark that a file starts with, and the encoding that follows from it."""
    return next((pair for pair in _BOMS if start.startswith(pair[0])), (b"", "utf-8"))


def is_binary(start: bytes) -> bool:
    """Whether a file that starts like this is not text. Like git, this looks for an early zero byte."""
    return b"\0" in start[:8000] and encoding_of(start)[1] == "utf-8"


def to_view(data: bytes) -> str:
    """A file's text as the model sees it: no byte order mark, and `\\n` line endings."""
    bom, encoding = encoding_of(data)
    return data[len(bom) :].decode(encoding, "replace").replace("\r\n", "\n")


async def apply_edits(edits: Sequence[FileEdit]) -> None:
    """Write or delete each file."""
    for edit in edits:
        if edit.after is None:
            edit.path.unlink(missing_ok=True)
        else:
            replace_file(edit.path, edit.after)


def replace_file(path: Path, data: bytes) -> None:
    """Give a resolved path new contents, keeping its mode, owner and hard links.

    The file is swapped in one step, unless that would lose its links or its owner.
    """
    try:
        old = path.stat()
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        _swap(path, data, None)
        return
    if old.st_nlink == 1 and os.access(path, os.W_OK):
        with suppress(PermissionError):
            _swap(path, data, old)
            return
    _overwrite(path, data, old.st_size)


def _swap(path: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = draft_of(path)
    try:
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666), "wb"
        ) as file:
            file.write(data)
            file.flush()
            if old:
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                with suppress(OSError):  # not every file system has extended attributes
                    for name in os.listxattr(path) if hasattr(os, "listxattr") else ():
                        os.setxattr(file.fileno(), name, os.getxattr(path, name))
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _overwrite(path: Path, data: bytes, size: int) -> None:
    """Write in place. The file is grown first, so that a full disk leaves the old contents whole."""
    try:
        with path.open("r+b") as file:
            file.seek(size)
            file.write(data[size:])
    except PermissionError:
        raise
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data[:size])
        file.truncate(len(data))
