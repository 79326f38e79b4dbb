"""Picks lines out of a text of any size, in flat memory however long the text or any line is."""

import codecs
from collections.abc import Callable, Iterator
from typing import BinaryIO

from msgspec import Struct

from gearshift.workspace import files
from gearshift.workspace.capture import Capture
from gearshift.workspace.text.lines import after_lines

CHUNK = 1 << 18


class Page(Struct, frozen=True):
    """Some lines of a file. `total` and `digest` are None when the rest of a huge one was not read."""

    capture: Capture
    first: int
    last: int
    total: int | None
    digest: str | None


def read_page(file: BinaryIO, size: int, offset: int, limit: int) -> Page:
    """`limit` lines from line `offset` on, or all the rest if `limit` is 0. This blocks."""
    import hashlib

    first = offset or 1
    stop = first + limit if limit else None
    capture, fingerprint = Capture(), hashlib.sha256()
    editable = size <= files.MOST_EDITED
    line, unfinished = 1, False
    for chunk in _chunks(file, fingerprint.update if editable else None):
        breaks = chunk.count(b"\n")
        if line + breaks >= first and (stop is None or line < stop):
            end = len(chunk) if stop is None else after_lines(chunk, stop - line)
            capture.add(chunk[after_lines(chunk, first - line) : end])
        line += breaks
        unfinished = not chunk.endswith(b"\n")
        if stop and line >= stop and not editable:
            return Page(capture, first, stop - 1, None, None)
    total = line - 1 + unfinished
    last = min(total, stop - 1) if stop else total
    return Page(capture, first, last, total, fingerprint.hexdigest() if editable else None)


def _chunks(file: BinaryIO, tap: Callable[[bytes], None] | None) -> Iterator[bytes]:
    """A file's text in pieces, as UTF-8 with no byte order mark. `tap` gets the file's own bytes."""
    raw = file.read(CHUNK)
    bom, encoding = files.encoding_of(raw)
    decoder, skip = codecs.getincrementaldecoder(encoding)("replace"), len(bom)
    while raw:
        if tap:
            tap(raw)
        if chunk := raw[skip:] if encoding == "utf-8" else decoder.decode(raw[skip:]).encode():
            yield chunk
        raw, skip = file.read(CHUNK), 0
