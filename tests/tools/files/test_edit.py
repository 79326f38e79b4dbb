import asyncio
import os
import random
import resource
import signal
import threading
import tracemalloc
from contextlib import contextmanager

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\n" + b"-\n" * 7 + b"caf\xe9\n", "a\n", "b\n", b"b\n" + b"-\n" * 7 + b"caf\xe9\n"),
        (b"\xef\xbb\xbfa\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        ("a\r\né".encode("utf-16"), "a\n", "日\n\n", "日\r\n\r\né".encode("utf-16")),
        (b"\xfe\xff\0a", "a", "b", b"\xfe\xff\0b"),
        (b"x\r\ny\r\n", "x", "p\nq", b"p\r\nq\r\ny\r\n"),
        (b"x\r\ny", "y", "p\nq", b"x\r\np\r\nq"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\nc\r\n", "b\n", "b\nb2\n", b"a\r\nb\nb2\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a\r\nb", "c\r\nd", b"c\nd\n"),
        (b"a\r\nb\r\nc", "b\n", "", b"a\r\nc"),
    ],
)
async def test_an_edit_keeps_every_other_byte(b, before, old, new, after):
    path = b.file("a", before)
    assert await b.ok("edit", path="a", old=old, new=new) == "Edited."
    assert path.read_bytes() == after


LINES = st.lists(
    st.tuples(st.sampled_from([b"", b"ab", b" a", b"\xc3\xa9", b"\xe9"]), st.sampled_from([b"\n", b"\r\n"])),
    max_size=5,
).map(lambda lines: b"".join(text + end for text, end in lines))


@given(st.sampled_from([b"", b"\xef\xbb\xbf"]), LINES, LINES, st.text("ab\n", max_size=6), st.data())
async def test_any_edit_changes_only_its_own_span(b, bom, head, tail, new, data):
    span = data.draw(st.lists(st.sampled_from([b"a", b"b", b"\n", b"\r\n"]), max_size=5).map(b"".join))
    span = b"<" + span + b">"
    name = os.urandom(8).hex()
    path = b.file(name, bom + head + span + tail)
    old = span.replace(b"\r\n", b"\n").decode()
    assume(f"<{new}>" != old)
    await b.ok("edit", path=name, old=old, new=f"<{new}>")
    start, rest = path.read_bytes().split(b"<")
    middle, end = rest.split(b">")
    assert (start, middle.replace(b"\r\n", b"\n"), end) == (bom + head, new.encode(), tail)
    whole = head + span + tail
    if whole.count(b"\r\n") in (0, whole.count(b"\n")):
        assert middle.count(b"\r") == (middle.count(b"\n") if b"\r" in whole else 0)


async def test_the_mode_and_a_symbolic_link_survive(b):
    script = b.file("run.sh", "a")
    script.chmod(0o751)
    (b.root / "link").symlink_to("run.sh")
    await b.ok("edit", path="link", old="a", new="b")
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("b", 0o751)
    assert (b.root / "link").is_symlink()


async def test_a_hard_link_outside_keeps_its_contents(b):
    stored, path = b.file("../store/index.js", "old"), b.root / "index.js"
    path.hardlink_to(stored)
    await b.ok("edit", path="index.js", old="old", new="new")
    assert (path.read_text(), stored.read_text()) == ("new", "old")


async def test_a_file_whose_owner_cannot_be_kept_is_still_replaced_in_one_step(b, monkeypatch):
    def refuse(*args):
        raise PermissionError

    path = b.file("a", "old")
    path.chmod(0o664)
    monkeypatch.setattr(os, "fchown", refuse)
    with path.open() as reader:
        await b.ok("edit", path="a", old="old", new="new")
        assert (reader.read(), path.read_text(), path.stat().st_mode & 0o777) == ("old", "new", 0o664)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("Prix\u00a0: 10\u202f€\n", "Prix : 10 €", "Prix : 12 €", "Prix\u00a0: 12\u202f€\n"),
        ("e\u0301 cafe\u0301 a\n", "café a", "café b", "e\u0301 cafe\u0301 b\n"),
        ("un café!", "cafe\u0301", "thé", "un thé!"),
        ("a\u200bb = 1", "ab = 1", "ab = 2", "a\u200bb = 2"),
        ("a  \r\nb\t\r\nc \r\n", "a\nb\nc", "a\nx\nb\nC", "a  \r\nx\r\nb\t\r\nC \r\n"),
        ("a\nb\n", "a \nb ", "a \nc", "a\nc\n"),
        ("a \nb\n", "a  \n", "a\n", "a\nb\n"),
        ("a b a\u00a0b", "a b", "x", "x a\u00a0b"),
    ],
)
async def test_text_that_only_looks_the_same_is_edited_and_keeps_what_is_unseen(b, before, old, new, after):
    path = b.file("a", before)
    await b.ok("edit", path="a", old=old, new=new)
    assert path.read_bytes() == after.encode()


async def test_of_two_texts_that_look_the_same_neither_is_guessed(b):
    b.file("a", "one\u00a0two\none\u2009two\n")
    told = await b.fails("edit", path="a", old="one two", new="x")
    assert "lines 1 and 2" in told
    assert "one\\u00a0two" in told


async def test_a_failed_edit_in_a_large_table_finds_the_row_that_was_meant(b):
    dice = random.Random(1)
    rows = [",".join(f"{dice.getrandbits(96):096b}") for _ in range(20_000)]
    b.file("d.csv", "\n".join(rows))
    told = await b.fails("edit", path="d.csv", old=rows[15_000].replace("1", "2", 1), new="x")
    assert told.endswith(f"from line 15001:\n{rows[15_000]}")


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
async def test_an_edit_among_many_short_lines_takes_under_eight_times_the_file(b, ending):
    half = (b"1" + ending) * 1_000_000
    path = b.file("a", half + "🙂 old".encode() + ending + half)
    tracemalloc.start()
    await b.ok("edit", path="a", old="old", new="new")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * path.stat().st_size
    assert "@@ -999998,7 +999998,7 @@" in b.events[-1].diff


async def test_edits_in_one_batch_all_land(b):
    path = b.file("a", "".join(f"{n}\n" for n in range(1, 10)))
    await b.batch(("read", {"path": "a"}), *(("edit", {"path": "a", "old": n, "new": "x"}) for n in "28"))
    assert path.read_text() == "1\nx\n3\n4\n5\n6\n7\nx\n9\n"


async def test_after_a_formatter_text_that_still_matches_once_is_edited(b):
    path = b.file("a", "one\ntwo\n")
    await b.ok("read", path="a", limit=1)
    times = path.stat()
    path.write_text("one\nTWW\n")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "changed since" in await b.fails("edit", path="a", old="two", new="2")
    assert "changed since" in await b.fails("edit", path="a", old="W", new="2", all=True)
    assert "other changes" in await b.ok("edit", path="a", old="one", new="1")
    assert "changed since" in await b.fails("write", path="./a", content="1")
    assert await b.ok("read", path="a") == "1\nTWW\n"
    path.touch()
    await b.ok("write", path="a", content="1")


async def test_a_file_that_the_user_saves_during_the_question_is_declined(toolbench):
    b = toolbench(mode="agent", answers=[lambda: b.file("a", "one, by the user") and "once"])
    path = b.file("a", "one")
    assert "changed while" in await b.fails("edit", path="a", old="one", new="two")
    assert path.read_text() == "one, by the user"
    assert "-one\n" in b.questions[0].detail


async def test_a_failed_edit_says_how_to_make_it_right(b):
    b.file("a.py", "import os\n\ndef f():\n\treturn 1\n\nx = 0\nx = 0\naaa\n")
    near = await b.fails("edit", path="a.py", old="def f():\n    return 1", new="")
    assert near.endswith("from line 3:\ndef f():\n\treturn 1")
    assert "from line 1:\nimport os" in await b.fails("edit", path="a.py", old="imprt os", new="")
    assert "2 times, at lines 6, 7" in await b.fails("edit", path="a.py", old="x = 0", new="")
    assert "2 times" in await b.fails("edit", path="a.py", old="aa", new="b")
    assert "use write" in await b.fails("edit", path="a.py", old="", new="x")
    assert "path, old, new, all?" in await b.fails("edit", path="a.py", old_string="a", new_string="b")
    assert await b.ok("edit", path="a.py", old="x = 0", new="y", all=True) == "Edited 2 places."


async def test_the_mask_is_never_written_over_a_key(b):
    path = b.file("conf.py", f"KEY = '{b.key}'\nDEBUG = 0\n")
    seen = await b.ok("read", path="conf.py")
    assert "real key" in await b.fails("write", path="conf.py", content=seen.replace("0", "1"))
    assert "masked key" in await b.fails("edit", path="conf.py", old=seen, new=seen + "x")
    await b.ok("edit", path="conf.py", old="DEBUG = 0", new="DEBUG = 1")
    assert path.read_text() == f"KEY = '{b.key}'\nDEBUG = 1\n"
    assert b.key not in b.events[-1].diff


async def test_write_makes_folders_and_keeps_the_form_of_a_file_that_it_replaces(b):
    assert await b.ok("write", path="a/b/c.txt", content="x\n") == "Created."
    windows = b.file("w.txt", b"\xef\xbb\xbfa\r\n")
    assert await b.ok("write", path="w.txt", content="b\nc\n") == "Replaced."
    assert ((b.root / "a/b/c.txt").read_bytes(), windows.read_bytes()) == (b"x\n", b"\xef\xbb\xbfb\r\nc\r\n")


async def test_legacy_bytes_are_not_traded_for_what_read_showed(b):
    path = b.file("a", b"caf\xe9\n")
    seen = await b.ok("read", path="a")
    assert "not UTF-8" in await b.fails("write", path="a", content=seen + "more")
    assert "not UTF-8" in await b.fails("edit", path="a", old=seen, new="x")
    assert "not UTF-8" in await b.fails("edit", path="a", old="caf", new="thé")
    assert path.read_bytes() == b"caf\xe9\n"


async def test_the_limit_of_32_mib(b):
    path = b.file("a", b"x" + b"." * ((32 << 20) - 1))
    assert "32 MiB" in await b.fails("edit", path="a", old="x", new="yy")
    with path.open("ab") as file:
        file.write(b".")
    assert "32 MiB" in await b.fails("edit", path="a", old="x", new="")


@contextmanager
def files_no_larger_than(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("linked", [False, True])
async def test_a_write_that_runs_out_of_room_leaves_the_file_whole(b, linked):
    path = b.file("d/a", "precious")
    if linked:
        (b.root / "other").hardlink_to(path)
    with files_no_larger_than(2 << 20):
        await b.fails("write", path="d/a", content="x" * (3 << 20))
    assert (path.read_text(), list(path.parent.iterdir())) == ("precious", [path])


async def test_replacing_a_secret_file_does_not_put_its_contents_in_an_event(toolbench):
    b = toolbench(answers=["once"])
    b.file(".env", "PASSWORD=hunter2\n")
    await b.ok("write", path=".env", content="A=1\n")
    assert "hunter2" not in repr(b.events + b.questions)


async def test_a_cancelled_edit_changes_nothing_and_stops_its_work(b):
    data = b"1\r\n" * 5_000_000 + b"\n"  # with mixed endings, replacing all would take most of a minute
    path, threads = b.file("a", data), set(threading.enumerate())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(b.call("edit", path="a", old="1", new="2", all=True), 0.2)
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
        assert not thread.is_alive()
    assert path.read_bytes() == data
