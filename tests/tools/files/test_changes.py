"""A diff leads from one version of a file to the other, and shows only what changed."""

import json

from hypothesis import given
from hypothesis import strategies as st

from gearshift.workspace.diff import describe

LINES = st.lists(st.one_of(st.sampled_from(["", "{", "}"]), st.integers(0, 60).map(str)), max_size=20)


def change(old, new):
    return describe("a.txt", *("".join(f"{line}\n" for line in side).encode() for side in (old, new)))


def patched(old, diff):
    lines, at = [], 0
    for row in diff.splitlines()[2:]:
        if row.startswith("@@"):
            first, size = map(int, row.split()[1][1:].split(","))
            lines += old[at : (at := first - bool(size))]
            continue
        if row[0] != "+":
            assert old[at] == row[1:]
            at += 1
        if row[0] != "-":
            lines.append(row[1:])
    return lines + old[at:]


@given(st.lists(st.tuples(LINES, LINES, LINES, st.sampled_from([1, 1, 9])), max_size=4))
def test_a_diff_applies(parts):
    old = [line for same, gone, _added, times in parts for line in (same + gone) * times]
    new = [line for same, _gone, added, times in parts for line in (same + added) * times]
    made = change(old, new)
    assert patched(old, made.diff) == new
    assert made.added - made.removed == len(new) - len(old)


def test_two_edits_far_apart_are_two_small_hunks():
    old = [f"line {n}" for n in range(20_000)]
    made = change(old, ["first", *old[1:9000], *["block"] * 300, *old[9000:-1], "last"])
    assert (made.added, made.removed, made.diff.count("@@ -")) == (302, 2, 3)


def test_a_rename_among_lines_that_repeat_changes_only_its_own_lines():
    text = json.dumps([{"id": n, "kind": "plain"} for n in range(1000)], indent=1)
    made = change(text.splitlines(), text.replace('"id"', '"key"').splitlines())
    assert (made.added, made.removed) == (1000, 1000)


def test_a_change_too_large_to_compare_is_counted():
    made = change(range(60_000), range(7, 60_005))
    assert (made.added, made.removed) == (5, 7)
    assert made.diff.endswith("@@ too large to show @@\n")
