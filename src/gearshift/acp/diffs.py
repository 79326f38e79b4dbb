"""Turns a unified diff into the old and new texts that an editor shows."""

import re
from collections.abc import Iterator

from msgspec import Struct

_HUNK_HEADER = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@")


class ChangedRegion(Struct, frozen=True):
    """One changed region of a file, with its context. `old` is None in a new file. `line` counts from 1."""

    name: str
    line: int
    old: str | None
    new: str


def hunks(diff: str) -> list[ChangedRegion]:
    """The hunks of a diff of any number of files. A file that is binary or too large to compare has none."""
    found: list[ChangedRegion] = []
    old_name = new_name = ""
    lines = iter(diff.replace("\n\\ No newline at end of file\n", "\0\n").split("\n"))
    for line in lines:
        if line.startswith("--- "):
            old_name = _file_name(line)
        elif line.startswith("+++ "):
            new_name = _file_name(line)
        elif header := _HUNK_HEADER.fullmatch(line):
            old_count, start, new_count = map(int, header.groups())
            old, new = _sides(lines, old_count, new_count)
            found.append(ChangedRegion(new_name or old_name, max(1, start), old if old_name else None, new))
    return found


def _file_name(header: str) -> str:
    """The name after `--- a/` or `+++ b/`, which is empty for a file that does not exist."""
    return "" if header[4:] == "/dev/null" else header[6:]


def _sides(lines: Iterator[str], old_count: int, new_count: int) -> tuple[str, str]:
    """Read the body of one hunk. A NUL, which no text file holds, marks a last line with no line break."""
    old: list[str] = []
    new: list[str] = []
    while (len(old) < old_count or len(new) < new_count) and (line := next(lines, "")):
        text = line[1:-1] if line.endswith("\0") else line[1:] + "\n"
        if line[0] != "+":
            old.append(text)
        if line[0] != "-":
            new.append(text)
    return "".join(old), "".join(new)
