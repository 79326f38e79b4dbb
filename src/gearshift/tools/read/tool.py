"""The `read` tool: text from a file of any size or a kept output, and pictures."""

import asyncio
import codecs
import io
import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta, Struct

from gearshift import images
from gearshift.errors import ToolError
from gearshift.messages import Image, Json
from gearshift.text import CHARS_PER_TOKEN, one_line
from gearshift.tools.arguments import UNLISTED, Args
from gearshift.tools.base import BuiltinTool, Effect
from gearshift.tools.outputs import Output, output_number
from gearshift.workspace import files
from gearshift.workspace.capture import Capture, Excerpt
from gearshift.workspace.permissions.access import Access, ReadAccess

_ROOM = 8000 * CHARS_PER_TOKEN
_END = _ROOM // 16
_CHUNK = 1 << 18
_MOST_LISTED = 1000


class _Args(Args, frozen=True):
    path: str
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=0)] = 0
    column: Annotated[int, Meta(ge=0), UNLISTED] = 0  # offered by the note on a line that is too long


class _Lines(Struct, frozen=True):
    """Some lines of a file. `total` and `digest` are None when the rest of a huge one was not read."""

    capture: Capture
    first: int
    last: int
    total: int | None
    digest: str | None


class Read(BuiltinTool[_Args]):
    """Reads a file, a folder's entries or a kept output."""

    name = "read"
    description = "Read a file, an image or a kept output:N. offset (from 1) and limit count lines."
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "read"

    def summary(self, args: Json) -> str:
        return one_line(f"{args.get('path', '')}" + (f":{args['offset']}" if args.get("offset") else ""))

    def access(self, args: _Args) -> list[Access]:
        is_file = output_number(args.path) is None
        return [ReadAccess(self.context.worktree.path(args.path))] if is_file else []

    async def run(self, wanted: _Args) -> Output:
        if (kept := self.context.outputs.named(wanted.path)) is not None:
            if kind := images.media_type(kept[:8000]):
                return _picture(kind, io.BytesIO(kept), len(kept), wanted.path)
            return self._shown(_lines(io.BytesIO(kept), len(kept), wanted), wanted)
        path = self.context.worktree.path(wanted.path)
        if path.is_dir():
            return self._folder(path)
        if not path.exists():
            raise files.missing(path, wanted.path)
        with files.open_file(path, wanted.path) as file:
            size, start = os.fstat(file.fileno()).st_size, file.read(8000)
            file.seek(0)
            if kind := images.media_type(start):
                return _picture(kind, file, size, wanted.path)
            if files.is_binary(start):
                raise ToolError(f"{wanted.path} is binary ({size:,} bytes). Inspect it with shell.")
            if size > _CHUNK:
                lines = await asyncio.to_thread(_lines, file, size, wanted)
            else:
                lines = _lines(file, size, wanted)
        output = self._shown(lines, wanted)
        if lines.digest:
            self.context.seen.saw(files.real_path(path), lines.digest)
        return output

    def _folder(self, path: Path) -> Output:
        with os.scandir(os.path.realpath(path)) as entries:
            visible = (entry for entry in entries if not self.context.permissions.hides(entry.path))
            names = sorted(f"{e.name}/" if e.is_dir() else e.name for e in islice(visible, _MOST_LISTED + 1))
        more = ["[and more; use search]"] if len(names) > _MOST_LISTED else []
        return Output("\n".join([*names[:_MOST_LISTED], *more]) or "(empty folder)")

    def _shown(self, lines: _Lines, wanted: _Args) -> Output:
        if lines.total == 0:
            return Output("(empty)")
        if lines.first > lines.last:
            raise ToolError(f"offset is past the end: {wanted.path} has {lines.total} lines.")
        masker = self.context.worktree.masker
        data = lines.capture.value(lambda part: masker.data(part.replace(b"\r\n", b"\n")), masker.longest)
        data = data[wanted.column :]
        partial = lines.first > 1 or lines.last != lines.total
        of_total = f" of {lines.total}" if lines.total else ""
        header = f"[lines {lines.first}-{lines.last}{of_total}]\n" if partial else ""
        if len(data) <= _ROOM:
            return Output(header + data.decode(errors="replace"), limit=None)
        number = output_number(wanted.path) or self.context.outputs.stored.keep(data)
        excerpt = Excerpt.of(data, _ROOM - _END, _END)
        offset = lines.first + excerpt.start.count(b"\n")
        resume = f"offset {offset}"
        if b"\n" not in excerpt.start:
            resume += f", column {wanted.column + len(excerpt.start)}"
        note = f"cut from {lines.capture.size:,} bytes, kept as output:{number}; read on at {resume}"
        return Output(header + excerpt.around(note), limit=None, kept=number)


def _picture(kind: str, file: BinaryIO, size: int, name: str) -> Output:
    start = file.read(8000)
    images.check(start, size, name)
    return Output(f"{kind}, {size:,} bytes", images=(Image(kind, start + file.read()),))


def _lines(file: BinaryIO, size: int, wanted: _Args) -> _Lines:
    """The wanted lines, in flat memory however long the file or any line is."""
    import hashlib

    first = wanted.offset or 1
    stop = first + wanted.limit if wanted.limit else None
    capture, fingerprint = Capture(), hashlib.sha256()
    editable = size <= files.MOST_EDITED
    line, unfinished = 1, False
    for chunk in _chunks(file, fingerprint.update if editable else None):
        breaks = chunk.count(b"\n")
        if line + breaks >= first and (stop is None or line < stop):
            end = len(chunk) if stop is None or stop > line + breaks else _after(chunk, stop - line)
            capture.add(chunk[_after(chunk, first - line) : end])
        line += breaks
        unfinished = not chunk.endswith(b"\n")
        if stop and line >= stop and not editable:
            return _Lines(capture, first, stop - 1, None, None)
    total = line - 1 + unfinished
    last = min(total, stop - 1) if stop else total
    return _Lines(capture, first, last, total, fingerprint.hexdigest() if editable else None)


def _chunks(file: BinaryIO, tap: Callable[[bytes], None] | None) -> Iterator[bytes]:
    """A file's text in pieces, as UTF-8 with no byte order mark. `tap` gets its own bytes."""
    raw = file.read(_CHUNK)
    bom, encoding = files.encoding_of(raw)
    decoder, skip = codecs.getincrementaldecoder(encoding)("replace"), len(bom)
    while raw:
        if tap:
            tap(raw)
        if chunk := raw[skip:] if encoding == "utf-8" else decoder.decode(raw[skip:]).encode():
            yield chunk
        raw, skip = file.read(_CHUNK), 0


def _after(chunk: bytes, breaks: int) -> int:
    """The position just past this many line breaks."""
    return len(chunk) - len(chunk.split(b"\n", breaks)[-1]) if breaks > 0 else 0
