"""Searches the text of files where `rg` is missing, and prints what `rg --null --column` would.

Usage: grep.py NAMES PATTERN CONTEXT [--binary] [--fixed], where the file NAMES lists the files to search.
This runs as a process of its own, which can be ended however long a pattern takes. To start quickly it
imports nothing from Gearshift. `git grep` will not do: it knows nothing of UTF-16, byte order marks or CRLF.
"""

import codecs
import io
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

_BAD_PATTERN = 2
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
}


def main(names: str, pattern: str, context: str, *flags: str) -> int:
    """Print the matches, and return the exit status."""
    spelled = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], found[0]), pattern)
    try:
        regex = re.compile(re.escape(pattern) if "--fixed" in flags else spelled)
    except (re.error, OverflowError, RecursionError):
        return _BAD_PATTERN
    with open(names, "rb") as listing:  # noqa: PTH123
        paths = listing.read().split(b"\0")
    for path in paths:
        with suppress(OSError, UnicodeError):
            for record in _records(_lines(path, binary="--binary" in flags), regex, int(context)):
                sys.stdout.buffer.write(path + b"\0" + record.encode(errors="replace") + b"\n")
            sys.stdout.buffer.flush()
    return 0


def _lines(path: bytes, *, binary: bool) -> Iterator[str]:
    with open(path, "rb") as file:  # noqa: PTH123
        start = file.peek(8000)
        if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            encoding = "utf-32"
        elif start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-16"
        elif binary or b"\0" not in start:
            encoding = "utf-8-sig"
        else:
            return
        yield from io.TextIOWrapper(file, encoding, "replace", newline="\n")


def _records(lines: Iterator[str], regex: re.Pattern[str], context: int) -> Iterator[str]:
    before: deque[tuple[int, str]] = deque(maxlen=context)
    shown_until = 0
    for number, ended in enumerate(lines, 1):
        line = ended.rstrip("\r\n")
        if found := regex.search(line):
            yield from (f"{earlier}-{text}" for earlier, text in before)
            yield f"{number}:{len(line[: found.start()].encode()) + 1}:{line}"
            before.clear()
            shown_until = number + context
        elif number <= shown_until:
            yield f"{number}-{line}"
        elif context:
            before.append((number, line))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
