"""Undo takes back all that a task did, keeps what the user did, and can itself be taken back."""

import os
import shutil
import time

import pytest

from gearshift.display.undone import undo_text
from gearshift.errors import UsageError
from gearshift.simulator import call
from gearshift.workspace.snapshots import coverage

LINES = "".join(f"line {n}\n" for n in range(30))


def edit(path, old, new):
    return call("edit", path=path, old=old, new=new)


def write(path, content):
    return call("write", path=path, content=content)


def append(path, text="mine\n"):
    return lambda: path.write_text(path.read_text() + text)


@pytest.mark.parametrize(
    "command",
    [
        "git mv src lib && sed -i 's/^/ /' lib/*.py",
        "rm -r src private link empty; mkdir -p new/deep/er; echo x > new/deep/file",
        "chmod 640 src/a.py; chmod 644 private/run.sh",
        "rm -r src; echo now a file > src; rm link; mkdir link; echo x > link/x",
        "mv src elsewhere; ln -s elsewhere src; ln -sfn nowhere/ link",
        "printf 'same size' > notes.txt; touch -r src/a.py notes.txt",
        "cp -a src copy; ln notes.txt hard; echo more >> src/a.py; mv src/a.py moved.py",
        "rm ./*odd* :colon caf*; echo x > $'new\\nline'",
    ],
)
async def test_bytes_modes_links_and_folders_come_back_exactly(bench, desk, command):
    bench.file(".gitattributes", "* text=auto eol=lf ident\n")
    bench.git("config", "core.safecrlf", "false")
    for name in ("src/a.py", "src/b.py", "-odd *\n[name]", ":colon", os.fsdecode(b"caf\xe9")):
        bench.file(name, b"$Id$ caf\xe9\r\n")
    bench.commit()
    bench.file("notes.txt", "some text")
    bench.file("private/run.sh", "#!/bin/sh\r\n").chmod(0o700)
    (bench.work / "private").chmod(0o700)
    (bench.work / "empty").mkdir()
    (bench.work / "link").symlink_to("src/a.py")
    before = desk.tree()
    result = await desk.task(command)
    after = desk.tree()
    assert before != after
    assert desk.session.undo().restored == list(result.files_changed)
    assert desk.tree() == before
    await desk.session.rewinder.redo()
    assert desk.tree() == after


async def test_undo_goes_back_task_by_task_and_stops_at_one_that_changed_nothing(bench, desk):
    bench.file("a", b"caf\xe9 one\r\n")
    first = desk.tree()
    await desk.task(edit("a", "one", "two"), edit("a", "two", "three"))
    second = desk.tree()
    await desk.task(edit("a", "three", "four"), write("new/b", "x\n"))
    await desk.task(call("read", path="a"))
    assert desk.session.diff() == (
        "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-caf\ufffd three\n+caf\ufffd four\n"
        "--- /dev/null\n+++ b/new/b\n@@ -0,0 +1,1 @@\n+x\n"
    )
    assert "changed no files" in undo_text(desk.session.undo())
    assert (desk.session.undo().restored, desk.tree()) == (["a", "new/b"], second)
    assert "undid your changes to: a, new/b" in desk.session.messages[-1].text
    assert (desk.session.undo().restored, desk.tree()) == (["a"], first)
    assert desk.session.undo().outcome == "nothing"


async def test_a_conflict_changes_nothing_and_skip_undoes_the_rest(bench, desk):
    for name in "abc":
        bench.file(name, "old")
    await desk.task("for name in a b c d; do echo new > $name; done")
    bench.file("a", "mine")
    bench.file("d", "mine")
    before = desk.tree()
    undone = desk.session.undo()
    assert (undone.refused, undone.restored, undone.declined, desk.tree()) == (True, [], ["a", "d"], before)
    undone = desk.session.undo(skip=True)
    assert (undone.restored, undone.declined) == (["b", "c"], ["a", "d"])
    assert [desk.text(name) for name in "abcd"] == ["mine", "old", "old", "mine"]
    await desk.session.rewinder.redo()
    assert desk.tree() == before


@pytest.mark.parametrize("command", ["touch other", "sed -i 's/line 15/LINE/' a"])
async def test_what_the_user_wrote_between_two_edits_is_kept(bench, desk, command):
    path = bench.file("a", LINES)
    await desk.task(
        edit("a", "line 1\n", "one\n"),
        append(path),
        command,
        call("read", path="a"),
        edit("a", "line 7\n", "seven\n"),
        append(path, "mine too\n"),
    )
    assert "mine" not in desk.session.diff()
    assert not desk.session.undo().declined
    assert desk.text("a") == LINES + "mine\nmine too\n"


@pytest.mark.parametrize("folder", ["", "deep/"])
async def test_what_the_user_does_while_the_model_thinks_is_not_the_tasks(bench, desk, folder):
    edited, removed = bench.file(f"{folder}edited", LINES), bench.file(f"{folder}sub/removed", "x")
    bench.file(f"{folder}victim", "x")
    result = await desk.task(
        f"rm {folder}victim",
        append(edited),
        removed.unlink,
        lambda: bench.file(f"{folder}made", "mine"),
        "touch theirs",
    )
    assert result.files_changed == tuple(sorted([f"{folder}victim", "theirs"]))
    undone = desk.session.undo()
    assert undone.kept == [f"{folder}{name}" for name in ("edited", "made", "sub/removed")]
    files = {name for name, (_mode, content) in desk.tree().items() if content}
    assert files == {f"{folder}{name}" for name in ("edited", "made", "victim")}


async def test_a_tools_write_and_a_commands_move_are_undone_together(bench, desk):
    bench.file("src/a", "old")
    bench.file("lib/b", "old")
    before = desk.tree()
    await desk.task(
        edit("src/a", "old", "new"),
        lambda: None,
        "mv src moved; rm lib/b; mkdir lib/made",
        write("lib/made/deep/c", "x"),
        write("lib/b", "again"),
    )
    desk.session.undo()
    assert desk.tree() == before


async def test_the_users_own_command_is_not_undone(desk):
    await desk.task("echo x > theirs")
    await desk.session.shell("echo x > mine")
    await desk.task("echo y > theirs")
    desk.session.undo()
    desk.session.undo()
    assert list(desk.tree()) == ["mine"]


async def test_another_sessions_writes_are_not_this_tasks(bench, desk):
    async with bench.session() as other:
        worktree = desk.session._open.worktree
        worktree.snapshots.begin_task(1)
        async with worktree.snapshots.running():
            bench.file("ours", "x")
            bench.script(write("theirs", "x"))
            await other.run("Work.")
            with pytest.raises(UsageError, match="A task is changing files"):
                other.undo()
        assert await worktree.snapshots.end_task() == ["ours"]


async def test_on_another_branch_nothing_is_changed(bench, desk):
    bench.file("a", "old")
    bench.commit()
    await desk.task("git switch -qc feature && echo new > a")
    bench.commit("The task's work")
    bench.git("switch", "-qc", "other")
    undone = desk.session.undo()
    assert (undone.refused, desk.text("a")) == (True, "new\n")
    assert "feature" in undo_text(undone)
    bench.git("switch", "-q", "feature")
    assert "Commits and git's index" in undo_text(desk.session.undo())
    assert (desk.text("a"), bench.git("show", "HEAD:a")) == ("old", "new\n")
    bench.git("switch", "-qfc", "empty", "HEAD~")
    await desk.task("git switch -q feature")
    assert (desk.session.undo().branch, desk.text("a")) == ("empty", "new\n")


async def test_ignored_data_comes_back_but_what_tools_rebuild_is_left_out(bench, desk):
    bench.file(".gitignore", "data/\ndist/\n.env\n")
    kept = ["data/deep/rows.db", ".env", "build/source.py", "dist/tracked.js", "node_modules/patched.js"]
    for name in [*kept, "dist/bundle.js", "node_modules/left/index.js", "build/__pycache__/a.pyc"]:
        bench.file(name, "old")
    bench.git("add", "-f", "dist/tracked.js", "node_modules/patched.js")
    await desk.task("touch dist/another.js")
    result = await desk.task("find . -name .git -prune -o -type f -name '[!.]*' -print | xargs rm .env")
    assert result.files_changed == tuple(sorted(kept))
    desk.session.undo()
    assert [desk.text(name) for name in kept] == ["old"] * 5


@pytest.mark.parametrize("command", ["echo > .gitignore", "mv dist moved", "mkdir moved; mv dist/* moved"])
async def test_a_file_that_no_snapshot_had_is_never_deleted(bench, desk, command):
    bench.file(".gitignore", "dist/\n")
    bench.file("dist/only-copy", "rows")
    await desk.task(lambda: None, command)
    desk.session.undo()
    assert [path.read_text() for path in bench.work.glob("*/only-copy")] == ["rows"]


async def test_what_is_too_large_is_named_and_never_overwritten(bench, desk, monkeypatch):
    monkeypatch.setattr(coverage, "MOST_IGNORED_FILES", 3)
    bench.file(".gitignore", "images/\n")
    for name in ("grows", *(f"images/{n}" for n in range(9))):
        bench.file(name, "small")
    os.truncate(bench.file("large", ""), 33 << 20)
    result = await desk.task("truncate -s 40M grows large")
    snapshots = desk.session._open.worktree.snapshots
    assert snapshots.unprotected == (bench.work / "images", bench.work / "large")
    assert result.files_changed == ("grows", "large")
    assert "undo does not cover: grows, large" in bench.notices()
    assert desk.session.undo().declined == ["grows"]
    (bench.work / "grows").unlink()
    assert "large alone: it is too large" in undo_text(desk.session.undo())
    assert desk.text("grows") == "small"


async def test_undo_never_writes_through_a_link_that_the_user_made(bench, desk, tmp_path):
    bench.file("src/a", "old")
    await desk.task("rm src/a")
    (bench.work / "src").rmdir()
    (bench.work / "src").symlink_to(outside := tmp_path / "outside")
    outside.mkdir()
    assert (desk.session.undo().declined, list(outside.iterdir())) == (["src/a"], [])


async def test_a_submodule_and_a_nested_repository_are_covered(bench, desk, tmp_path):
    bench.file("nested/a", "old")
    for step in (("init", "-q"), ("add", "a"), ("commit", "-qm", "Start")):
        bench.git("-C", "nested", *step)
    bench.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "./nested", "module")
    await desk.task("touch first")
    before = desk.tree()
    result = await desk.task("echo new | tee nested/a module/a module/b")
    assert result.files_changed == ("module/a", "module/b", "nested/a")
    desk.session.undo()
    assert desk.tree() == before


async def test_a_linked_worktree_is_undone_from_a_subfolder(bench, sit, tmp_path):
    bench.file("top", "old")
    bench.file("src/a", "old")
    bench.commit()
    bench.git("worktree", "add", "-qb", "linked", str(tmp_path / "linked"))
    top = tmp_path.resolve() / "linked"
    bench.work = top / "src"
    async with bench.session() as session:
        result = await sit(bench, session).task("rm a ../top")
        assert result.files_changed == ("a", str(top / "top"))
        assert session.undo().branch == "linked"
    assert bench.git("status", "--porcelain") == ""


async def test_snapshots_outlive_the_users_own_objects(bench, desk):
    bench.file("a", LINES)
    bench.commit()
    bench.git("gc", "-q")
    await desk.task("rm a")
    shutil.rmtree(bench.work / ".git")
    bench.git("init", "-q")
    desk.session.undo()
    assert desk.text("a") == LINES


async def test_without_git_the_tools_writes_are_undone_and_the_rest_is_admitted(bench, sit, tmp_path):
    (tmp_path / "bin").mkdir()
    bench.env["PATH"] = str(tmp_path / "bin")
    bench.file("a", "old")
    async with bench.session() as session:
        await sit(bench, session).task(edit("a", "old", "new"), "echo x > b")
        assert session._open.worktree.snapshots.unprotected == (bench.work,)
        text = undo_text(session.undo())
    assert "What commands did is not undone: git is not on the PATH" in text
    assert (bench.work / "a").read_text() == "old"


@pytest.mark.parametrize("command", ["mv src lib", "mv src lib; ln -s lib src"])
async def test_a_file_saved_just_before_the_snapshot_moves_back_with_its_folder(bench, desk, command):
    def save_and_move(_request):
        bench.file("src/a.py", "saved at the last moment\n")
        return call("shell", command=command)

    await desk.task("true")  # so that the next snapshot starts at once
    bench.script(save_and_move, "Done.")
    await bench.follow(desk.session.stream("Move it."))
    desk.session.undo()
    assert desk.text("src/a.py") == "saved at the last moment\n"
    assert not (bench.work / "lib").exists()


@pytest.mark.parametrize("first", ["echo x > other", write("deep/er/other", "x")])
@pytest.mark.parametrize("command", ["rm a new", "echo over | tee a new", "git checkout -q a; git clean -qf"])
async def test_what_the_user_saves_in_a_pause_outlives_a_later_command(bench, desk, first, command):
    bench.file("a", "committed\n")
    bench.commit()

    def save():
        bench.file("a", "the user's\n")
        bench.file("new", "the user's too\n")
        time.sleep(0.25)

    await desk.task("true > /dev/null", first, save, command)
    desk.session.undo()
    assert {name: content for name, (_mode, content) in desk.tree().items()} == {
        "a": b"the user's\n",
        "new": b"the user's too\n",
    }


async def test_a_formatter_is_undone_without_the_users_edit_before_it(bench, desk):
    bench.file("a", LINES)

    def save():
        bench.file("a", LINES.replace("line 3\n", "line three\n"))
        time.sleep(0.25)

    await desk.task("touch made", save, "sed -i 's/^line/LINE/' a")
    desk.session.undo()
    assert desk.text("a") == LINES.replace("line 3\n", "line three\n")
    assert not (bench.work / "made").exists()
