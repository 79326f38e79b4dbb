import os
import random

import pytest

from gearshift.errors import ToolError
from gearshift.tools.apply_patch.hunks import patched
from gearshift.tools.apply_patch.parser import parse_patch
from gearshift.workspace.diff import describe
from gearshift.workspace.mask import Masker


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def tree(b):
    found = (path for path in b.root.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(b.root)): path.is_file() and path.read_bytes() for path in found}


EVERY_KIND = patch(
    *("*** Add File: new/a.txt", "+one", "", "+two"),
    *("*** Delete File: gone.txt",),
    *("*** Update File: run.sh", "*** Move to: bin/run.sh", "@@", "-old", "+new"),
    *("*** Update File: last.txt", "@@", " a", "+b"),
)


@pytest.fixture
def b(toolbench):
    b = toolbench()
    b.file("gone.txt", "x\n")
    b.file("last.txt", "a\n")
    b.file("run.sh", "old\n").chmod(0o750)
    return b


async def test_one_patch_adds_deletes_moves_and_updates(b):
    assert await b.ok("apply_patch", input=EVERY_KIND) == "Done."
    written = {name: data for name, data in tree(b).items() if data}
    assert written == {"new/a.txt": b"one\n\ntwo\n", "bin/run.sh": b"new\n", "last.txt": b"a\nb\n"}
    assert (b.root / "bin/run.sh").stat().st_mode & 0o777 == 0o750
    assert b.events[0].summary == "new/a.txt, gone.txt, run.sh, bin/run.sh, last.txt"
    assert b.events[-1].diff.count("+++ ") == 5
    assert len(b.snapshots.written()) == 5


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        (b"def f():\n  x\ndef g():\n  x\n", "@@ def g():\n-  x\n+  y", b"def f():\n  x\ndef g():\n  y\n"),
        (b"A\n f\n  x\nB\n f\n  x\n", "@@ B\n@@ f\n-  x\n+  y", b"A\n f\n  x\nB\n f\n  y\n"),
        (b"f\nx\nz\n", "@@ f\n-x\n+y\n@@ f\n-z\n+w", b"f\ny\nw\n"),
        (b"f\nx\n", "@@ f\n f\n-x\n+y", b"f\ny\n"),
        (b"f\nx\n", "@@ f\n+new", b"f\nnew\nx\n"),
        (b"f\nx\n", "@@\n+new", b"f\nx\nnew\n"),
        (b"", "@@\n+new", b"new\n"),
        (b"x\nx\n", "@@\n-x\n+y\n*** End of File", b"x\ny\n"),
        (b"ax\nx\n", "-x\n+y", b"ax\ny\n"),
        (b"a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n", b"a\n\nc\n"),
        (b"a\r\nb", "@@\n-b\n+c\n+d", b"a\r\nc\r\nd"),
        (b"a\r\nb\nc\r\n", "@@\n-a\n b\n c\n+d", b"b\nc\r\nd\r\n"),
        ("é\r\nb\r\n".encode("utf-16"), "@@\n é\n-b\n+c", "é\r\nc\r\n".encode("utf-16")),
        (b"\xef\xbb\xbfa\n", "@@\n-a\n+b", b"\xef\xbb\xbfb\n"),
        (b"z \na\xc2\xa0b  \nc \n", "@@\n a b\n-c\n+d", b"z \na\xc2\xa0b  \nd\n"),
    ],
)
async def test_a_hunk_finds_its_place_and_keeps_every_other_byte(b, before, hunks, after):
    path = b.file("a", before)
    await b.ok("apply_patch", input=f"apply_patch <<'EOF'\n{patch('*** Update File: a', hunks)}EOF")
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    ("last", "told"),
    [
        ("*** Update File: last.txt\n@@\n-nothing like it\n+x", "Hunk 1 of last.txt does not match"),
        ("*** Update File: last.txt\n@@ def missing():\n-a\n+x", "not in the file: def missing"),
        ("*** Update File: absent.txt\n@@\n-a\n+x", "does not exist"),
        ("*** Delete File: gone.txt", "does not exist"),
        ("*** Delete File: link", "is a link"),
        ("*** Update File: last.txt\n*** Move to: new/a.txt", "exists"),
        ("*** Add File: ../outside\n+x", "approval"),
        ("*** Add File: .git/hooks/pre-commit\n+x", "approval"),
        ("*** Update File: .env\n*** Move to: plain.txt", "approval"),
        ("*** Add File: new/a.txt/b\n+x", ""),
        ("*** Add File: b\nno sign", "Line 17"),
    ],
)
async def test_if_one_file_fails_none_is_changed(b, last, told):
    b.file(".env", "A=1\n")
    (b.root / "link").symlink_to("last.txt")
    before = tree(b)
    assert told in await b.fails("apply_patch", input=EVERY_KIND.replace("*** End", f"{last}\n*** End"))
    assert tree(b) == before


async def test_a_failure_of_the_last_swap_puts_back_the_files_before_it(b, monkeypatch):
    before, swap = tree(b), type(b.root).replace

    def busy(draft, path):
        if path.name == "last.txt":
            raise OSError(16, os.strerror(16))
        return swap(draft, path)

    monkeypatch.setattr(type(b.root), "replace", busy)
    assert "last.txt" in await b.fails("apply_patch", input=EVERY_KIND)
    assert (tree(b), (b.root / "run.sh").stat().st_mode & 0o777) == (before, 0o750)


async def test_after_a_formatter_only_a_hunk_that_matches_once_goes_through(b):
    path = b.file("a", "x\ny\n")
    await b.ok("read", path="a")
    path.write_text("x\nx\ny\n")
    for section in ("*** Update File: a\n-x\n+z", "*** Delete File: a", "*** Add File: a\n+z"):
        assert "changed since" in await b.fails("apply_patch", input=patch(section))
    assert "other changes" in await b.ok("apply_patch", input=patch("*** Update File: a\n-y\n+z"))
    assert path.read_text() == "x\nx\nz\n"


async def test_read_only_mode_patches_nothing(toolbench):
    assert "read-only" in await toolbench(mode="ask").fails("apply_patch", input=patch("*** Add File: a\n+x"))


def test_the_patch_between_any_two_texts_leads_from_one_to_the_other():
    dice = random.Random(1)
    odd = ["", "*** End Patch", "*** Add File: x", "@@", "+", "- a", " é", "\t", "\x0c\u2028"]
    for _ in range(500):
        old = [line for n in range(dice.randint(1, 20)) for line in (f"line {n}", dice.choice(odd))]
        new = list(old)
        for _ in range(dice.randint(1, 4)):
            at = dice.randint(0, len(new))
            new[at : at + dice.randint(0, 3)] = dice.choices(odd, k=dice.randint(0, 3))
        ending = dice.choice(["\n", "\r\n"])
        before, after = ("".join(line + ending for line in side).encode() for side in (old, new))
        if hunks := describe("a", before, after).diff.split("\n")[2:-1]:
            [section] = parse_patch(patch("*** Update File: a", *hunks).replace("\n", ending))
            assert patched(before, "a", section.hunks, Masker({}), stale=False) == after


def test_any_damaged_patch_is_applied_or_declined_with_a_message():
    dice, outcomes = random.Random(2), set()
    rows = [*EVERY_KIND.split("\n"), "*** End of File", "@@ a", "@@ @@", "-a", " ", "***", "*** Move to:"]
    for _ in range(3000):
        text = patch("*** Update File: a", *dice.choices(rows, k=dice.randint(0, 6)))
        try:
            for section in parse_patch(text[: dice.choice([None, None, None, 30])]):
                patched(dice.choice([b"", b"a", b"a\nold\n"]), "a", section.hunks, Masker({}), stale=False)
            outcomes.add("applied")
        except ToolError:
            outcomes.add("declined")
    assert outcomes == {"applied", "declined"}


async def test_an_anchor_that_fills_a_minified_file_gets_an_answer(b):
    b.file("a.json", "[" + "0,1," * 2_000_000 + "\n0,1\nx\n")
    await b.ok("apply_patch", input="*** Begin Patch\n*** Update File: a.json\n@@ 0,1\n-x\n+y\n*** End Patch")
    assert (b.root / "a.json").read_text().endswith(",\n0,1\ny\n")
