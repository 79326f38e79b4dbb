"""Describes a change to a file: line counts and a unified diff."""

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from itertools import zip_longest

from msgspec import Struct

from gearshift.workspace.files import is_binary, utf8_view
from gearshift.workspace.text.lines import after_lines, pieces, shared_ends

_CONTEXT = 3
# The most that is compared on each side, from the first change to the last.
_MOST_LINES = 50_000
_MOST_BYTES = 8 << 20


class Change(Struct, frozen=True):
    """What happened to one file."""

    path: str
    added: int
    removed: int
    diff: str


def describe(name: str, before: bytes | None, after: bytes | None) -> Change:
    """The change between two versions of a file, of which None is one that does not exist."""
    old_name, new_name = (
        "/dev/null" if data is None else f"{side}/{name.lstrip('/')}"
        for side, data in (("a", before), ("b", after))
    )
    header = f"--- {old_name}\n+++ {new_name}\n"
    if is_binary(before or b"") or is_binary(after or b""):
        return Change(name, 0, 0, header + "@@ binary @@\n")
    old, new = utf8_view(before or b""), utf8_view(after or b"")
    start, end = _untouched_ends(old, new)
    if any(_is_too_large(side, start, len(side) - end) for side in (old, new)):
        added, removed = _counted(pieces(old, start, len(old) - end), pieces(new, start, len(new) - end))
        return Change(name, added, removed, header + "@@ too large to show @@\n")
    old_lines, new_lines = (_lines(side[start : len(side) - end]) for side in (old, new))
    lines = list(_hunks(old_lines, new_lines, old.count(b"\n", 0, start)))
    signs = Counter(line[0] for line in lines)
    return Change(name, signs["+"], signs["-"], header + "".join(lines) if lines else "")


def _untouched_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """The bytes at the start and at the end of both texts that a diff need not show. They are whole lines."""
    start, end = shared_ends(old, new)
    for _ in range(_CONTEXT + 1):
        start = max(0, old.rfind(b"\n", 0, start))
    return start and start + 1, len(old) - after_lines(old, _CONTEXT + 1, len(old) - end)


def _is_too_large(text: bytes, start: int, end: int) -> bool:
    return end - start > _MOST_BYTES or text.count(b"\n", start, end) > _MOST_LINES


def _counted(old: Iterator[bytes], new: Iterator[bytes]) -> tuple[int, int]:
    """The lines added and removed, in flat memory. In a vast change, a line that moved far counts as both."""
    added = removed = 0
    surplus: Counter[bytes] = Counter()
    for was, now in zip_longest(old, new, fillvalue=b""):
        surplus.update(BytesIO(now))
        surplus.subtract(Counter(BytesIO(was)))
        surplus = Counter({line: count for line, count in surplus.items() if count})
        if len(surplus) > _MOST_LINES:
            added, removed = added + (+surplus).total(), removed + (-surplus).total()
            surplus.clear()
    return added + (+surplus).total(), removed + (-surplus).total()


def _lines(data: bytes) -> list[str]:
    *lines, last = data.decode(errors="replace").split("\n")
    return [*lines, last + "\n\\ No newline at end of file"] if last else lines


def _hunks(old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    from gearshift.workspace.text.line_matching import LineMatcher

    def span(start: int, end: int) -> str:
        return f"{skipped + start + (end > start)},{end - start}"

    for group in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        yield f"@@ -{span(group[0][1], group[-1][2])} +{span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}\n" for line in old[old_start:old_end])
            if tag != "equal":
                yield from (f"+{line}\n" for line in new[new_start:new_end])
