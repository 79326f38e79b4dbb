"""Describes a change to a file: line counts and a unified diff."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from gearshift.text import common_start
from gearshift.workspace.files import is_binary, to_view

_CONTEXT = 3
_MOST_COMPARED = 50_000  # lines on each side, from the first change to the last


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
    old, new = _lines(before), _lines(after)
    start = common_start(old, new)
    end = max(0, common_start(old[start:][::-1], new[start:][::-1]) - _CONTEXT)
    start = max(0, start - _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if min(len(old), len(new)) > _MOST_COMPARED:
        was, now = Counter(old), Counter(new)
        return Change(name, (now - was).total(), (was - now).total(), header + "@@ too large to show @@\n")
    lines = list(_hunks(old, new, start))
    signs = Counter(line[0] for line in lines)
    return Change(name, signs["+"], signs["-"], header + "".join(lines) if lines else "")


def _lines(data: bytes | None) -> list[str]:
    *lines, last = to_view(data or b"").split("\n")
    return [*lines, last + "\n\\ No newline at end of file"] if last else lines


def _hunks(old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    from gearshift.workspace.line_matching import LineMatcher

    def span(start: int, end: int) -> str:
        return f"{skipped + start + (end > start)},{end - start}"

    for group in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        yield f"@@ -{span(group[0][1], group[-1][2])} +{span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}\n" for line in old[old_start:old_end])
            if tag != "equal":
                yield from (f"+{line}\n" for line in new[new_start:new_end])
