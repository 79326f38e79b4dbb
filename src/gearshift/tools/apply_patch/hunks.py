"""Finds the place of each hunk in a file, and works out the file's new contents. This blocks."""

from itertools import groupby

from gearshift.errors import ToolError
from gearshift.tools.apply_patch.parser import Hunk
from gearshift.tools.edit.nearest import nearest_text
from gearshift.workspace.mask import Masker
from gearshift.workspace.text.document import Document, Replacement
from gearshift.workspace.text.lookalikes import find_alike


def patched(data: bytes, name: str, hunks: list[Hunk], masker: Masker, *, stale: bool) -> bytes:
    """A file after these hunks, with every other byte as it was.

    Each hunk applies at its first match after the one before it. In a file that is `stale`, because it has
    changed since the model read it, that must be its only match.
    """
    document = Document(data, name)
    # Here a line is a line break and the text after it, so that the first and the last are like any other.
    unended = document.view[-1:] not in (b"", b"\n")
    text = b"".join((b"\n", document.view, b"\n" * unended))
    changes: list[Replacement] = []
    at = 0
    for number, hunk in enumerate(hunks, 1):
        for anchor in hunk.anchors:
            at = _anchor(text, anchor, at)
        starts = _matches(text, hunk, at)
        if not starts or (stale and len(starts) > 1):
            problem = f"{name} changed since you read it. " if stale else ""
            problem += f"Hunk {number} of {name} {_failure(text, hunk, starts, masker)}"
            raise ToolError(problem)
        at = starts[0]
        for is_context, run in groupby(hunk.lines, lambda line: line[0] == " "):
            lines, start = list(run), at
            for _ in range(sum(line[0] != "+" for line in lines)):
                at = text.index(b"\n", at + 1)
            if not is_context:  # a line break's place in the text is the next line's place in the view
                changes.append(
                    (start, at, "".join(f"{line[1:]}\n" for line in lines if line[0] == "+").encode())
                )
    if not unended:
        return document.edited(changes)
    ended = Document(document.edited([(len(document.view), len(document.view), b"\n")]), name)
    result = Document(ended.edited(changes), name)
    return result.edited([(max(0, len(result.view) - 1), len(result.view), b"")])


def _anchor(text: bytes, anchor: str, at: int) -> int:
    """The line break before the next line that is, or else starts with, the text after `@@`.

    Models often repeat one anchor for several hunks, so one that has been passed already changes nothing.
    """
    wanted, partial = anchor.encode(), None
    end = at
    while (found := text.find(wanted, end)) >= 0:  # only a line's first occurrence can start it
        start, end = text.rfind(b"\n", 0, found), text.index(b"\n", found)
        if not text[start:found].strip():
            if not text[found + len(wanted) : end].strip():
                return start
            partial = start if partial is None else partial
    if partial is None and wanted not in text and not find_alike(text, anchor, most=1):
        raise ToolError(f"The line after @@ is not in the file: {anchor}")
    if partial is None and wanted not in text[: at + 1]:
        alike = find_alike(text, anchor, at, most=1)
        partial = text.rfind(b"\n", 0, alike[0][0]) if alike else None
    return at if partial is None else partial


def _matches(text: bytes, hunk: Hunk, at: int) -> list[int]:
    """The line breaks before the first two places, from `at` on, that have the hunk's old lines."""
    if not hunk.old:  # lines that are only added go after their anchor, or else at the end
        follows_anchor = hunk.anchors and not hunk.at_end and at < len(text) - 1
        return [text.index(b"\n", at + 1) if follows_anchor else len(text) - 1]
    wanted = "\n".join(["", *hunk.old, ""])
    if hunk.at_end:
        last = len(text)
        for _ in range(len(hunk.old) + 1):
            last = max(0, text.rfind(b"\n", 0, last))
        at = max(at, last)
    if (first := text.find(wanted.encode(), at)) >= 0:
        second = text.find(wanted.encode(), first + 1)
        return [first] if second < 0 else [first, second]
    return [text.index(b"\n", start) for start, _end in find_alike(text, wanted, at)]


def _failure(text: bytes, hunk: Hunk, starts: list[int], masker: Masker) -> str:
    if starts:
        return "matches more than once. Read it again first."
    if hunk.old and _matches(text, Hunk(lines=hunk.lines), 0):
        return "is out of place. Put hunks in the file's order, after their @@ lines and without overlaps."
    return "does not match. " + nearest_text(masker.data(text[1:]), "\n".join(hunk.old))
