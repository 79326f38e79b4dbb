"""Matches names and texts that look the same, and differ only in what a model cannot see or type.

That is the kind of a space, characters with no width, Unicode normalisation and blanks at the end of a line.
"""

import os
import re
from bisect import bisect_left
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gearshift.text import common_start
from gearshift.workspace.text.lines import after_lines, pieces

_SPACES = "\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
_WITHOUT_WIDTH = "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_MOST_NEIGHBOURS = 20_000


def plain(text: str) -> str:
    """The form that all texts which look like this one share. It has the same lines."""
    if not text.isascii():
        import unicodedata

        text = re.sub(f"[{_SPACES}]", " ", re.sub(f"[{_WITHOUT_WIDTH}]", "", text))
        text = unicodedata.normalize("NFC", text)
    if " \n" in text or "\t\n" in text:
        *lines, last = text.split("\n")
        text = "\n".join([*(line.rstrip(" \t") for line in lines), last])
    return text


def existing_path(path: Path) -> Path:
    """The path with each part that does not exist replaced by its look-alike, if it has exactly one."""
    missing: list[str] = []
    while not os.path.lexists(path) and path.name:
        path, missing = path.parent, [path.name, *missing]
    for name in missing:
        alike = []
        with suppress(OSError), os.scandir(path) as entries:
            wanted = _plain_name(name)
            alike = [e.name for e in islice(entries, _MOST_NEIGHBOURS) if _plain_name(e.name) == wanted]
        path /= alike[0] if len(alike) == 1 else name
    return path


def find_alike(data: bytes, wanted: str, start: int = 0, most: int = 2) -> list[tuple[int, int]]:
    """The first few spans of UTF-8 text that look like `wanted`, from `start` on."""
    needle = _encoded(plain(wanted))
    if not needle.strip():
        return []
    haystack = b"".join(_encoded(plain(_decoded(piece))) for piece in pieces(data, start))

    def original(at: int) -> int:
        """Where a position in the haystack is in `data`."""
        line_start = after_lines(data, haystack.count(b"\n", 0, at), start)
        line_end = data.find(b"\n", line_start)
        line = _decoded(data[line_start : len(data) if line_end < 0 else line_end])
        column = len(_decoded(haystack[haystack.rfind(b"\n", 0, at) + 1 : at]))
        return line_start + len(_encoded(line[: _column(line, column)]))

    spans: list[tuple[int, int]] = []
    at = -1
    while len(spans) < most and (at := haystack.find(needle, at + 1)) >= 0:
        spans.append((original(at), original(at + len(needle))))
    return spans


def carried_over(actual: str, old: str, new: str) -> str:
    """What `actual` becomes by the change from its look-alike `old` to `new`.

    Whatever the change leaves alone keeps the characters that it has in `actual`.
    """
    from gearshift.workspace.text.line_matching import LineMatcher

    actual_lines, old_lines, new_lines = (text.split("\n") for text in (actual, old, new))
    lines: list[str] = []
    for tag, start, end, new_start, new_end in LineMatcher(old_lines, new_lines).get_opcodes():
        if tag == "equal":
            lines += actual_lines[start:end]
        elif end - start == new_end - new_start:
            lines += map(_changed_line, actual_lines[start:end], old_lines[start:end], new_lines[new_start:])
        else:
            lines += new_lines[new_start:new_end]
    return "\n".join(lines)


def _plain_name(name: str) -> str:
    return plain(_decoded(os.fsencode(name))).strip()  # names are UTF-8, whatever the locale says


def _changed_line(actual: str, old: str, new: str) -> str:
    if plain(f"{old}\n") == plain(f"{new}\n"):  # the change is to the invisible characters themselves
        return new
    was, now = plain(old), plain(new)
    start = common_start(was, now)
    end = common_start(was[start:][::-1], now[start:][::-1])
    if start > len(plain(actual)):  # the file lacks blanks that the new text goes on from
        return new
    changed = new[_column(new, start) : _column(new, len(now) - end) if end else None]
    return (
        actual[: _column(actual, start)]
        + changed
        + (actual[_column(actual, len(was) - end) :] if end else "")
    )


def _column(line: str, plain_column: int) -> int:
    """The place in a line that matches a place in its plain form."""
    if line.isascii() or not plain_column:
        return min(plain_column, len(line))
    # It is the longest start of the line with that length, so that a letter keeps its accents.
    return bisect_left(range(len(line) + 1), plain_column + 1, key=lambda n: len(plain(line[:n]))) - 1


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
