"""Reads a patch in OpenAI's format (platform.openai.com/docs/guides/tools-apply-patch)."""

import re
from typing import Literal

from msgspec import Struct

from gearshift.errors import ToolError

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADING = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to): *(\S.*)")
# Models that know the tool as a shell command wrap the patch in a here-document, and others in a fence.
_OPENING = re.compile(r"(apply_patch\s*)?<<\s*['\"]?\w+['\"]?|```\w*")

Action = Literal["add", "delete", "update"]
_ACTIONS: dict[str, Action] = {"Add File": "add", "Delete File": "delete", "Update File": "update"}


class Hunk(Struct):
    """One change within a file.

    `anchors` are the lines after `@@`, which come somewhere before it. Each of its `lines` starts with a
    space, `-` or `+`. With `at_end`, it reaches the end of the file.
    """

    anchors: list[str] = []
    lines: list[str] = []
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        """The lines that the file must have."""
        return [line[1:] for line in self.lines if line[0] != "+"]


class FilePatch(Struct):
    """What a patch does to one file. A file to add has one hunk, with all its lines."""

    action: Action
    path: str
    hunks: list[Hunk] = []
    move_to: str | None = None


def parse_patch(text: str) -> list[FilePatch]:
    """The sections of a patch, in order. Raises `ToolError`, naming the first line that is wrong."""
    lines = text.replace("\r\n", "\n").strip().split("\n")
    if len(lines) > 2 and _OPENING.fullmatch(lines[0].strip()):
        lines = lines[1:-1]
    if lines[0].strip() != _BEGIN or lines[-1].strip() != _END:
        raise ToolError(f"A patch starts with the line {_BEGIN} and ends with the line {_END}.")
    patches: list[FilePatch] = []
    blanks = 0  # an empty line is context or content that has lost its sign, unless a heading follows it
    for number, line in enumerate(lines[1:-1], 2):
        if not line:
            blanks += 1
            continue
        if problem := _take(patches, line, blanks):
            raise ToolError(f"Line {number} of the patch, {line[:80]!r}: {problem}")
        blanks = 0
    if not patches:
        raise ToolError("The patch is empty.")
    for patch in patches:
        patch.hunks = [hunk for hunk in patch.hunks if hunk.lines]
        if patch.action == "update" and not patch.hunks and not patch.move_to:
            raise ToolError(f"The patch has no changes for {patch.path}.")
    return patches


def named_paths(text: str) -> list[str]:
    """The paths in the headings of a patch, even one that cannot be read."""
    return re.findall(r"^\*\*\* (?:\w+ File|Move to): *(.*\S)", text, re.MULTILINE)


def _take(patches: list[FilePatch], line: str, blanks: int) -> str | None:
    """Add a line, and the empty ones before it, to the sections so far. Returns what is wrong with it."""
    heading = _HEADING.fullmatch(line.rstrip())
    if heading and heading[1] in _ACTIONS:
        patches.append(FilePatch(_ACTIONS[heading[1]], heading[2], [Hunk()]))
        return None
    if not patches or patches[-1].action == "delete":
        return "expected *** Add File:, *** Update File: or *** Delete File: and a path."
    patch = patches[-1]
    hunk = patch.hunks[-1]
    if patch.action == "add":
        hunk.lines += [*["+"] * blanks, line]
        return None if line[0] == "+" else "each line of a new file starts with +."
    if heading:
        if patch.move_to or patch.hunks != [Hunk()]:
            return "*** Move to: comes straight after *** Update File:."
        patch.move_to = heading[2]
    elif line.startswith("@@"):
        if hunk.lines:
            patch.hunks.append(hunk := Hunk())
        # The line numbers of a unified diff are not needed, and often wrong.
        if anchor := re.sub(r"^@@( -\d+(,\d+)? \+\d+(,\d+)? @@.*)?", "", line).removesuffix(" @@").strip():
            hunk.anchors.append(anchor)
    elif line.rstrip() == _END_OF_FILE:
        hunk.at_end = True
    elif line[0] in " +-" and not hunk.at_end:
        hunk.lines += [*[" "] * (blanks if hunk.lines else 0), line]
    elif not line.startswith("\\ No newline"):
        return "each line of a hunk starts with a space, - or +, and a new hunk with @@."
    return None
