import io
import os
import re
import tracemalloc

import pytest
from PIL import Image


def png(width):
    saved = io.BytesIO()
    Image.new("RGB", (width, 9)).save(saved, "PNG")
    return saved.getvalue()


async def test_a_whole_file_is_just_its_text(b):
    b.file("a.txt", "one\ntwo\n")
    assert await b.ok("read", path="a.txt") == "one\ntwo\n"


async def test_a_part_says_which_lines_it_is(b):
    b.file("a.txt", "1\n2\n3\n4")
    assert await b.ok("read", path="a.txt", offset=2, limit="2") == "[lines 2-3 of 4]\n2\n3\n"
    assert await b.ok("read", path="a.txt", offset=4, limit=None) == "[lines 4-4 of 4]\n4"
    assert "has 4 lines" in await b.fails("read", path="a.txt", offset=5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
async def test_a_file_reads_the_same_however_it_was_saved(b, encoding):
    b.file("a.txt", "ação\r\n日本\r\n".encode(encoding))
    assert await b.ok("read", path="a.txt") == "ação\n日本\n"


@pytest.mark.parametrize("source", ["big.txt", "output:1"])
async def test_following_the_offsets_of_a_cut_read_gives_every_line_once(b, source):
    text = "".join(f"line {n} é\n" for n in range(40_000))
    b.file("big.txt", text)
    first = await b.ok("read", path="big.txt")
    assert "output:1" in first
    assert f"{len(text.encode()):,} bytes" in first
    assert first.endswith("line 39999 é\n")
    seen, offset = "", 1
    while offset:
        page = re.sub(r"^\[lines.*\n", "", await b.ok("read", path=source, offset=offset))
        assert len(page.encode()) < 32_200
        note = re.search(r"\[… .*offset (\d+) …\]", page)
        seen += page[: note.start()] if note else page
        offset = note and int(note[1])
    assert seen == text


async def test_a_very_long_line_can_be_read_on_by_column(b):
    b.file("min.js", "a" * 30_000 + "middle" + "z" * 30_000)
    assert "offset 1, column 30000" in await b.ok("read", path="min.js")
    assert (await b.ok("read", path="min.js", column=30_000)).startswith("middlezz")


async def test_a_huge_file_is_read_in_flat_memory(b):
    with b.file("huge.txt").open("wb") as file:
        file.writelines([b"start", *[b"x" * 1_000_000] * 120, b"\nend"])
    tracemalloc.start()
    text = await b.ok("read", path="huge.txt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.startswith("start")
    assert text.endswith("end")
    assert "120,000,009 bytes" in text
    assert peak < 80_000_000
    assert await b.ok("read", path="huge.txt", offset=2, limit=1) == "[lines 2-2 of 2]\nend"


async def test_what_is_not_a_text_file_gets_an_answer_and_never_a_hang(toolbench):
    b = toolbench(yes=True)
    b.file("d/a.bin", b"\x7fELF\0\0")
    b.file("d/empty")
    os.mkfifo(b.root / "d/pipe")
    (b.root / "loop").symlink_to("loop")
    assert "binary (6 bytes)" in await b.fails("read", path="d/a.bin")
    assert await b.ok("read", path="d") == "a.bin\nempty\npipe"
    assert await b.ok("read", path="d/empty") == "(empty)"
    for path in ("d/pipe", "/dev/zero"):
        assert "not a file" in await b.fails("read", path=path)
        assert "not a file" in await b.fails("search", path=path, pattern="x")
        assert "not a file" in await b.fails("edit", path=path, old="a", new="b")
    assert "not a file" in await b.fails("write", path="d/pipe", content="x")
    for path in ("loop", "", "a\0b", "x" * 5000, "output:999", "d/empty/x", "\ud800"):
        await b.fails("read", path=path)


async def test_a_missing_file_names_its_near_neighbours(b):
    b.file("settings.py")
    assert await b.fails("read", path="setings.py") == "setings.py does not exist. Near it: settings.py"


async def test_an_image_is_checked_and_shrunk(b):
    b.file("shot", png(10))
    b.file("wide.png", png(9000))
    b.file("half.png", png(10)[:-20])
    (image,) = (await b.call("read", path="shot")).images
    assert (image.media_type, image.data) == ("image/png", png(10))
    (image,) = (await b.call("read", path="wide.png")).images
    assert Image.open(io.BytesIO(image.data)).width == 2000
    assert "damaged" in await b.fails("read", path="half.png")


@pytest.mark.parametrize(
    ("saved", "typed"),
    [
        ("9.15\u202fAM.txt", "9.15 AM.txt"),
        ("Ac\u0327a\u0303o/a", "Ação/a"),
        ("a.txt ", "a.txt"),
        ("\u200eb", "b"),
    ],
)
async def test_a_name_that_only_looks_the_same_finds_its_file(b, saved, typed):
    path = b.file(saved, "old")
    assert re.fullmatch(r"(\[Its exact name is .*\]\n)?old", await b.ok("read", path=typed))
    assert await b.ok("search", path=typed, pattern="old") == "1:old"
    await b.ok("edit", path=typed, old="old", new="new")
    assert path.read_text() == "new"


async def test_a_look_alike_is_never_guessed_and_obeys_the_rules_for_its_own_name(toolbench):
    b = toolbench(deny=["read(private.txt)"])
    for name in ("log\u00a0one", "log\u202fone", "private.txt"):
        b.file(name, "x")
    assert "log\\u202fone" in await b.fails("read", path="log one")
    assert "deny rule" in await b.fails("read", path="private\u200b.txt")


async def test_a_look_alike_is_replaced_only_once_it_has_been_read(b):
    path = b.file("a\u00a0b", "old")
    assert "a\\u00a0b" in await b.fails("write", path="a b", content="new")
    await b.ok("read", path="a b")
    await b.ok("write", path="a b", content="new")
    assert (path.read_text(), (b.root / "a b").exists()) == ("new", False)


async def test_an_old_copy_of_a_file_says_so(b):
    b.file("a.txt", "quince\n")
    await b.ok("read", path="a.txt")
    assert await b.ok("read", path="output:1") == "quince\n"
    b.file("a.txt", "medlar\n")
    assert "a.txt has changed" in await b.ok("read", path="output:1")
    (b.root / "a.txt").unlink()
    assert "a.txt has changed" in await b.ok("search", path="output:1", pattern="quince")


async def test_read_waits_for_a_background_command(toolbench):
    b = toolbench(yes=True)
    await b.ok("shell", command="until [ -e go ]; do sleep 0.02; done; echo built", background=True)
    assert await b.ok("read", path="output:1", wait=0.05) == "[still running]"
    b.file("go")
    assert await b.ok("read", path="output:1", wait=600) == "built\n[exit code 0]"


async def test_a_diff_gets_the_room_of_a_read(toolbench):
    b = toolbench(yes=True)
    b.file("a.txt", "".join(f"line {n}\n" for n in range(2000)))
    assert "cut from" in await b.ok("shell", command="cat a.txt")
    assert "+line 1000\n" in await b.ok("shell", command="git diff --no-index /dev/null a.txt; true")


@pytest.mark.parametrize("before", [29_990, 262_130, (8 << 20) - 74])
async def test_a_key_that_straddles_a_cut_is_masked(b, before):
    b.file("a.txt", "." * before + b.key + "." * (17 << 20 if before > 1e6 else 50_000))
    result = await b.call("read", path="a.txt")
    assert "sk-test" not in result.text
    assert b"sk-test" not in b.outputs.get(result.output)


async def test_a_value_too_short_to_be_a_key_is_not_masked(b):
    b.file("a.txt", f"none {b.key}")
    assert await b.ok("read", path="a.txt") == "none [masked ANTHROPIC_API_KEY]"
