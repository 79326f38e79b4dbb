"""Opening, decoding and replacing files without hanging on them or losing any part of them."""

import asyncio
import codecs
import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from gearshift.errors import ToolError
from gearshift.store.recovery import draft_of

Stamp = tuple[int, int] | None
MOST_EDITED = 32 << 20
_MOST_NEIGHBOURS = 1000
_WRITTEN_AT_ONCE = 4 << 20
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


class FileEdit(Struct, frozen=True):
    """A resolved path's contents before and after a change. None is a file that does not exist.

    `mode` is for a new file that should not have the usual one, such as a script that has been moved.
    """

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None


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
    """The error for a file that does not exist, with any neighbours that have a similar name."""
    from difflib import get_close_matches

    neighbours = (
        [p.name for p in islice(path.parent.iterdir(), _MOST_NEIGHBOURS)] if path.parent.is_dir() else []
    )
    near = [spelled_out(near) for near in get_close_matches(path.name, neighbours, cutoff=0.75)]
    return ToolError(f"{name} does not exist." + (f" Near it: {', '.join(near)}" if near else ""))


def spelled_out(line: str) -> str:
    """A name or a line with each character that cannot be seen written as an escape, such as `\\u202f`."""
    return "".join(c if c.isprintable() or c == "\t" else f"\\u{ord(c):04x}" for c in line)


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


def version(path: Path) -> str:
    """What tells the states of a file apart: its digest, or its size and time if it is too large to edit."""
    try:
        return digest(contents(path, path.name))
    except (ToolError, OSError):
        return str(stamp(path))


def encoding_of(start: bytes) -> tuple[bytes, str]:
    """The byte order mark that a file starts with, and the encoding that follows from it."""
    return next((pair for pair in _BOMS if start.startswith(pair[0])), (b"", "utf-8"))


def is_binary(start: bytes) -> bool:
    """Whether a file that starts like this is not text. Like git, this looks for an early zero byte."""
    return b"\0" in start[:8000] and encoding_of(start)[1] == "utf-8"


def is_notebook(name: str) -> bool:
    """Whether a file of this name is a Jupyter notebook."""
    return name.strip().lower().endswith(".ipynb")


def to_view(data: bytes) -> str:
    """A file's text as the model sees it: no byte order mark, and `\\n` line endings."""
    return utf8_view(data).decode(errors="replace")


def utf8_view(data: bytes) -> bytes:
    """The same in UTF-8, with any invalid bytes of a UTF-8 file left in. Most files need no copy for this."""
    bom, encoding = encoding_of(data)
    body = data[len(bom) :]
    return (body if encoding == "utf-8" else body.decode(encoding, "replace").encode()).replace(
        b"\r\n", b"\n"
    )


async def apply_edits(edits: Sequence[FileEdit]) -> None:
    """Write or delete each file: all of them or, after a failure or a cancellation, none.

    The new contents are first written beside their files, where a full disk does no harm. Then each takes
    its file's place in one step.
    """
    with ExitStack() as undo:
        drafts: dict[Path, Path] = {}
        for edit in edits:
            if edit.after is not None:
                with _draft(edit.path, edit.mode, undo) as (drafts[edit.path], file):
                    for start in range(0, len(edit.after), _WRITTEN_AT_ONCE):
                        if start:
                            await asyncio.sleep(0)
                        file.write(memoryview(edit.after)[start : start + _WRITTEN_AT_ONCE])
        deleted = []
        for edit in edits:
            if edit.after is not None:
                _swap(drafts[edit.path], edit.path)
                undo.callback(_put_back, edit)
            elif os.path.lexists(edit.path):
                deleted.append(edit.path.rename(draft_of(edit.path)))
                undo.callback(deleted[-1].rename, edit.path)
        undo.pop_all()
    for path in deleted:
        path.unlink()


def replace_file(path: Path, data: bytes) -> None:
    """Give a resolved path new contents in one step, so that no kill can leave a part of them.

    It keeps its mode, and its owner where the system allows. Its other hard links keep the old contents:
    they may lie anywhere, as in a package manager's store.
    """
    with ExitStack() as undo:
        with _draft(path, None, undo) as (draft, file):
            file.write(data)
        _swap(draft, path)
        undo.pop_all()


@contextmanager
def _draft(path: Path, mode: int | None, undo: ExitStack) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file that is to take the place of `path`. `undo` removes it and any folders made for it."""
    old = path.stat() if path.exists() else None
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    for folder in reversed(list(takewhile(lambda parent: not parent.exists(), path.parents))):
        folder.mkdir(exist_ok=True)
        undo.callback(_remove_if_empty, folder)
    draft = draft_of(path)
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old or mode else 0o666)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path.parent)) from None
    undo.callback(draft.unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as file:
        yield draft, file
        file.flush()
        if old:
            _copy_attributes(path, old, descriptor)
        elif mode:
            os.fchmod(descriptor, mode)


def _copy_attributes(path: Path, old: os.stat_result, descriptor: int) -> None:
    """Give a draft what it can have of its file's attributes. Only root can give it to another user."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(PermissionError):  # some mounted drives have no modes
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    with suppress(OSError):  # not every file system has extended attributes
        for name in os.listxattr(path) if hasattr(os, "listxattr") else ():
            os.setxattr(descriptor, name, os.getxattr(path, name))


def _swap(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except OSError as error:  # the file is mounted on its own, or is another's in a folder such as /tmp
        raise OSError(error.errno, f"Cannot be replaced in one step ({error.strerror})", str(path)) from None


def _put_back(edit: FileEdit) -> None:
    if edit.before is None:
        edit.path.unlink(missing_ok=True)
    else:
        replace_file(edit.path, edit.before)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
