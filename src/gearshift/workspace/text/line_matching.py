"""Matches the lines of two texts in about linear time. difflib alone is quadratic in scattered changes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import pairwise

from gearshift.text import common_start

_PIECE = 50  # lines that difflib is given at once


class LineMatcher(SequenceMatcher[str]):
    """Pairs the lines that each side has once, as patience diff does, and leaves the rest to difflib."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        """The longest runs of paired lines, and an empty one at the end."""
        blocks = [Match(0, 0, 0)]
        for a, b, size in self._runs():
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (a, b):
                blocks[-1] = Match(last.a, last.b, last.size + size)
            else:
                blocks.append(Match(a, b, size))
        return [*blocks, Match(len(self._old), len(self._new), 0)]

    def _runs(self) -> Iterator[tuple[int, int, int]]:
        old, new = self._old, self._new
        for (a, b), (next_a, next_b) in pairwise([(-1, -1), *_anchors(old, new), (len(old), len(new))]):
            if a >= 0:
                yield a, b, 1
            for at, other, size in _between(old[a + 1 : next_a], new[b + 1 : next_b]):
                yield a + 1 + at, b + 1 + other, size


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of the most lines that occur once on each side, and in the same order."""
    was, now = Counter(old), Counter(new)
    places = {line: b for b, line in enumerate(new) if was[line] == now[line] == 1}
    ends: list[int] = []  # at index n, the earliest place in `new` at which a chain of n + 1 lines ends
    links = []
    for a, line in enumerate(old):
        if (b := places.get(line)) is not None:
            length = bisect_left(ends, b)
            ends[length : length + 1] = [b]
            links.append((length, a, b))
    chain: list[tuple[int, int]] = []
    for length, a, b in reversed(links):
        if length == len(ends) - len(chain) - 1:
            chain.append((a, b))
    return chain[::-1]


def _between(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Equal runs in a stretch without anchors. A long one is compared piece by piece, past its equal ends."""
    start = common_start(old, new)
    end = common_start(old[start:][::-1], new[start:][::-1])
    if start:
        yield 0, 0, start
    left, right = len(old) - start - end, len(new) - start - end
    pieces = -(-min(left, right) // _PIECE)
    for n in range(pieces):
        a, a_end, b, b_end = (start + size * at // pieces for size in (left, right) for at in (n, n + 1))
        for block in SequenceMatcher(None, old[a:a_end], new[b:b_end]).get_matching_blocks()[:-1]:
            yield a + block.a, b + block.b, block.size
    if end:
        yield len(old) - end, len(new) - end, end
