"""Finds the files that a task names: with `@`, or a picture by its path alone, as when it is dropped."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from gearshift.agent.instructions.markdown import at_names, readings, split_fences
from gearshift.settings.schema import Settings
from gearshift.workspace.permissions.rules import absolute

PICTURE_ENDS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff")
_MOST_NAMES = 200  # that are looked up on disk, however long the task is
_MOST_SEARCHED = 100_000  # characters at the start of a task
_LINES = r"(.+?)(?:#L?|:)(\d{1,9})(?:-L?(\d{1,9}))?"
_APOSTROPHE = r"""'\\''|'"'"\'"""  # as shells write one between single quotes
_QUOTED = rf"""(?<!\w)(["'`])((?:{_APOSTROPHE}|(?!\1)[^\n]){{1,1024}})\1"""
# Only ASCII spaces end a word: macOS puts a narrow one in the name of each screenshot.
_WORD = r"(?:\\.|[^ \t\r\n])+"


class Mention(Struct, frozen=True):
    """A file or folder that a task names, and the lines that it asks for, if any."""

    path: Path
    first: int | None = None
    last: int | None = None

    @property
    def is_picture(self) -> bool:
        """Whether it is named as a picture is."""
        return self.path.name.lower().endswith(PICTURE_ENDS) and not os.path.isdir(self.path)  # noqa: PTH112


def own_words(text: str) -> str:
    """A task's text without what was attached to it, which is there when a stored task is run again."""
    return text.partition("\n\n<input>\n")[0].partition('\n\n<file path="')[0]


def _searched(text: str) -> str:
    """The part of a task that may name files. Half of a surrogate pair is in no name, and would raise."""
    text = own_words(text)[:_MOST_SEARCHED]
    return text if text.isascii() else re.sub(r"[\ud800-\udc7f\udd00-\udfff]", " ", text)


def at_mentions(text: str, settings: Settings) -> list[Mention]:
    """What the text names with `@`. A name that is not on disk is only text, such as `@property`."""
    found = (next(_meanings(name, settings), None) for name in at_names(_searched(text))[:_MOST_NAMES])
    return list(dict.fromkeys(filter(None, found)))


def named_pictures(text: str, settings: Settings) -> list[Path]:
    """The pictures on disk that the text names, with or without `@`.

    A front end passes these as `images` when a person typed the text, so that a screenshot from outside the
    workspace needs no question.
    """
    text = _searched(text)
    if not any(end in text.lower() for end in PICTURE_ENDS):
        return []
    names = dict.fromkeys(name for name in _possible_names(text) if name.lower().endswith(PICTURE_ENDS))
    paths = (absolute(_local(name), settings.folder, settings) for name in islice(names, _MOST_NAMES))
    return list(dict.fromkeys(filter(os.path.isfile, paths)))


def _meanings(name: str, settings: Settings) -> Iterator[Mention]:
    for text in readings(name):
        if os.path.exists(path := absolute(text, settings.folder, settings)) and text.strip("./"):  # noqa: PTH110
            yield Mention(path)
        elif lines := re.fullmatch(_LINES, text):
            first = max(1, int(lines[2]))
            if os.path.isfile(path := absolute(lines[1], settings.folder, settings)):  # noqa: PTH113
                yield Mention(path, first, max(first, int(lines[3])) if lines[3] else None)


def _possible_names(text: str) -> Iterator[str]:
    """Every way in which a terminal or a person writes a path: quoted, escaped, or on a line of its own."""
    lines = (line for piece, is_code in split_fences(text) if not is_code for line in piece.split("\n"))
    for line in lines:
        if not any(end in line.lower() for end in PICTURE_ENDS):
            continue
        yield line.strip()
        unquoted = line
        for match in islice(re.finditer(_QUOTED, line), _MOST_NAMES):
            if match[2].lower().endswith(PICTURE_ENDS):
                yield re.sub(_APOSTROPHE, "'", match[2])
                unquoted = unquoted.replace(match[0], " ")  # the last word of the name is not a name too
        for word in re.findall(_WORD, unquoted):
            plain = re.sub(r"\\(.)", r"\1", word)
            yield from readings(plain)
            yield from readings(plain.rpartition("](")[2].lstrip("@(<\"'").rstrip(">"))


def _local(name: str) -> str:
    if not name.startswith("file://"):
        return name
    from urllib.parse import unquote

    return unquote(name.removeprefix("file://").removeprefix("localhost"), errors="surrogateescape")
