"""Tells a model whose text is not in a file what the file has instead."""

import re
from collections import Counter
from itertools import islice

from gearshift.text import common_start
from gearshift.workspace.files import spelled_out
from gearshift.workspace.text.document import occurrences
from gearshift.workspace.text.lines import after_lines, line_number

_MOST_SHOWN = 12
_WIDTH = 200
# Each fragment costs one pass over the file, so their number bounds the time.
_MOST_FRAGMENTS = 24
_MOST_HITS = 200
_SHORTEST_FRAGMENT = 3


def nearest_text(view: bytes, wanted: str) -> str:
    """A sentence or two with the lines of a masked text that are most like `wanted`."""
    lines = wanted.strip("\n").split("\n")
    start = _likeliest_start(view, lines)
    if start is None:
        return "Nothing in it is like that text. Read the file."
    near = view[start : after_lines(view, len(lines), start)].decode(errors="replace")
    near_lines = near.removesuffix("\n").split("\n")
    skipped = max(0, min(common_start(near_lines, lines) - 2, len(near_lines) - _MOST_SHOWN))
    shown = "\n".join(spelled_out(line[:_WIDTH]) for line in near_lines[skipped : skipped + _MOST_SHOWN])
    return f"The nearest text, from line {line_number(view, start) + skipped}:\n{shown}"


def _likeliest_start(view: bytes, lines: list[str]) -> int | None:
    """Each fragment of the lines votes for the places where it occurs. Long and rare ones count most."""
    votes: Counter[int] = Counter()
    for fragment, lines_before in _fragments(lines):
        hits = list(islice(occurrences(view, fragment), _MOST_HITS))
        for at in hits:
            for _ in range(lines_before + 1):
                at = max(0, view.rfind(b"\n", 0, at))
            votes[at and at + 1] += len(fragment) * _MOST_HITS // len(hits)
    return votes.most_common(1)[0][0] if votes else None


def _fragments(lines: list[str]) -> list[tuple[bytes, int]]:
    """Whole lines, then their halves, words and quarters, each with the index of its line."""
    texts = {line.strip().encode(): index for index, line in enumerate(lines[: _MOST_HITS * 5])}
    longest = sorted(texts, key=len, reverse=True)[: _MOST_FRAGMENTS // 2]
    fragments = {text: texts[text] for text in longest}
    for split in (lambda text: _parts(text, 2), re.compile(rb"\w+").findall, lambda text: _parts(text, 4)):
        fragments = fragments | {part: texts[text] for text in longest for part in split(text)[:8]}
    return [item for item in fragments.items() if len(item[0]) >= _SHORTEST_FRAGMENT][:_MOST_FRAGMENTS]


def _parts(text: bytes, count: int) -> list[bytes]:
    return [text[len(text) * n // count : len(text) * (n + 1) // count] for n in range(count)]
