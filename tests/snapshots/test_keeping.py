"""What snapshots cost, who can read them, how they survive trouble, and when they go."""

import asyncio
import shutil
import sqlite3
import time
import zlib
from contextlib import closing

import pytest

from gearshift.errors import ToolError
from gearshift.simulator import call
from gearshift.workspace.files import FileEdit
from gearshift.workspace.snapshots import follower, recorder
from gearshift.workspace.snapshots.undoing import restore


def kept(bench):
    """All the contents that the snapshots hold outside the user's own packs."""
    return b"".join(
        zlib.decompress(path.read_bytes()) for path in bench.home.glob("snapshots/*/objects/??/*")
    )


def watched_git(bench, script):
    """Put a `git` on the PATH that runs this script first."""
    program = bench.home / "bin/git"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n')
    program.chmod(0o755)
    bench.env["PATH"] = f"{program.parent}:{bench.env['PATH']}"


async def test_reading_takes_no_snapshot_and_commands_with_no_pause_take_no_more(bench, sit, monkeypatch):
    monkeypatch.setattr(follower, "_PAUSE_SECONDS", 60)
    watched_git(bench, f'[ "$1" = diff-files ] && echo >> {bench.home}/snapshots-taken')
    bench.file("a", "old")
    async with bench.session() as session:
        desk = sit(bench, session)
        await desk.task(call("read", path="a"))
        assert not (bench.home / "snapshots").exists()
        await desk.task(call("edit", path="a", old="old", new="new"))
        assert not (bench.home / "snapshots-taken").exists()
        await desk.task(*(f"touch {n}" for n in range(5)))
    assert (bench.home / "snapshots-taken").read_text() == "\n\n"


async def test_a_hurried_end_does_not_wait_for_git_and_loses_nothing(bench):
    stall = bench.home / "stall"
    watched_git(bench, f"while [ -e {stall} ]; do sleep 0.02; done")
    bench.file("a", "old")
    async with bench.session() as session:
        snapshots = session._open.worktree.snapshots
        await session.run("Begin.")
        async with snapshots.running():
            bench.file("a", "new")
        stall.touch()
        assert await snapshots.end_task(0.05) == []
        assert "may have changed more files" in snapshots.caveat
        bench.file("mine", "x")
        stall.unlink()
        assert session.undo().restored == ["a"]


@pytest.mark.parametrize("command", ["echo new > a; touch $HOME/stall; sleep 60", None])
async def test_ctrl_c_does_not_wait_for_a_stalled_git(bench, command):
    stall, stalled = bench.home / "stall", bench.home / "stalled"
    watched_git(bench, f"while [ -e {stall} ]; do touch {stalled}; sleep 0.02; done")
    bench.file("a", "old")
    bench.script(call("shell", command=command or "echo new > a"))
    async with bench.session() as session:
        if not command:  # it is the first snapshot that stalls
            stall.touch()
        running = asyncio.create_task(session.run("Work."))
        while not (stall if command else stalled).exists():
            await asyncio.sleep(0.01)
        session.interrupt()
        try:
            assert (await asyncio.wait_for(running, 20)).status == "interrupted"
        finally:
            stall.unlink()
        assert session.undo().restored == (["a"] if command else [])
    assert (bench.work / "a").read_text() == "old"


async def test_a_background_command_counts_until_it_ends(bench, desk):
    snapshots, alive = desk.session._open.worktree.snapshots, [True]
    async with snapshots.running(still=lambda: bool(alive)):
        pass
    await asyncio.sleep(0.03)
    bench.file("theirs", "x")
    alive.clear()
    await asyncio.sleep(0.25)
    bench.file("mine", "x")
    assert await snapshots.end_task() == ["theirs"]


async def test_edits_since_a_mark_hold_no_huge_file_and_never_write_a_stand_in(bench, desk):
    worktree = desk.session._open.worktree
    bench.file("a", "1")
    await worktree.run("echo 2 > a; echo x > earlier", 10)
    mark = await worktree.snapshots.mark()
    await worktree.run("echo 3 > a; yes | head -c 5000000 > huge", 10)
    small, huge = await worktree.snapshots.edits(mark)
    assert small == FileEdit(bench.work / "a", b"2\n", b"3\n")
    assert len(huge.after) < 100
    with pytest.raises(ToolError, match="too large"):
        await worktree.write([FileEdit(huge.path, None, huge.after)])
    assert [edit.before for edit in await worktree.snapshots.edits()] == [b"1", None, None]


@pytest.mark.parametrize("killed", [False, True])
async def test_an_undo_that_stops_halfway_is_taken_back(bench, desk, monkeypatch, killed):
    for name in "abc":
        bench.file(name, "old")
    await desk.task("echo new | tee a b c d")
    after, change_file = desk.tree(), restore._change_file

    def fail_at_c(archive, step):
        if step.path.endswith(b"/c"):
            if killed:
                patch.setattr(restore, "recover", lambda _archive: None)
            raise OSError(28, "No space left on device")
        change_file(archive, step)

    with monkeypatch.context() as patch:
        patch.setattr(restore, "_change_file", fail_at_c)
        undone = desk.session.undo()
    assert (undone.refused, undone.cause, desk.tree() == after) == (
        True,
        "No space left on device",
        not killed,
    )
    assert ((await desk.session.rewinder.redo()).outcome, desk.tree()) == ("nothing", after)
    assert desk.session.undo().restored == ["a", "b", "c", "d"]


async def test_only_the_user_can_read_the_snapshots(bench, desk):
    bench.file(".env", "PASSWORD=hunter2\n")
    await desk.task("rm .env", call("write", path="a", content="x"))
    desk.session.undo()
    paths = [bench.home / "snapshots", *(bench.home / "snapshots").rglob("*")]
    assert b"hunter2" in kept(bench)
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


async def test_deleting_a_session_removes_what_only_it_kept(bench):
    sessions = []
    for word in ("quince", "medlar"):
        bench.file(word, f"the secret of {word}")
        bench.script(call("shell", command=f"rm {word}"))
        sessions.append((await bench.run()).session)
    bench.cli("sessions", "--delete", sessions[0])
    assert b"quince" not in kept(bench)
    assert "Restored medlar" in bench.cli("undo").stdout
    assert "Removed medlar" in bench.cli("redo").stdout
    bench.cli("sessions", "--delete", sessions[1])
    assert list((bench.home / "snapshots").iterdir()) == []


async def test_a_session_can_be_deleted_after_its_folder(bench, tmp_path):
    sessions = []
    for name in "ab":
        bench.script(call("shell", command=f"echo quince > {name}"))
        sessions.append((await bench.run()).session)
    shutil.rmtree(bench.work)
    bench.work = tmp_path
    bench.cli("sessions", "--delete", sessions[0], "--delete", sessions[1])
    assert kept(bench) == b""


async def test_old_snapshots_expire(bench):
    for word in ("quince", "medlar"):
        bench.file(word, f"the secret of {word}")
        bench.script(call("shell", command=f"rm {word}"))
        await bench.run()
        with closing(sqlite3.connect(bench.home / "gearshift.db")) as store, store:
            store.execute("UPDATE task_snapshots SET time = time - 20 * 86400")
    assert b"quince" in kept(bench)
    async with bench.session(resume=True) as session:
        pass
    assert b"quince" not in kept(bench)
    async with bench.session(resume=session.id) as session:
        assert session.undo().restored == ["medlar"]


async def test_a_throw_away_worktree_leaves_nothing_in_the_users_data(bench, desk, tmp_path):
    desk.session._open.worktree.snapshots.use_scratch(tmp_path / "scratch")
    assert (await desk.task("touch a")).files_changed == ("a",)
    assert desk.session.undo().outcome == "nothing"
    assert not (bench.home / "snapshots").exists()


def test_a_killed_task_is_undone_and_what_the_user_did_afterwards_is_kept(bench):
    bench.file("a", "old")
    bench.file("deep/b", "old")
    waiting = "while [ -e running ]; do sleep 0.02; done"
    bench.script(
        call("edit", path="a", old="old", new="new"),
        call("shell", command=f"sleep 0.4; rm deep/b; touch running; {waiting}"),
    )
    with bench.start("run", "Work.", "--yes") as process:
        while not (bench.work / "running").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    time.sleep(0.3)
    bench.file("mine", "x")
    bench.cli("undo")
    assert sorted(path.name for path in bench.work.iterdir()) == [".git", "a", "deep", "mine"]
    assert [(bench.work / name).read_text() for name in ("a", "deep/b")] == ["old", "old"]


async def test_a_background_command_counts_until_the_last_snapshot_is_taken(bench, desk, monkeypatch):
    snapshots, take = desk.session._open.worktree.snapshots, recorder.take_snapshot
    async with snapshots.running(still=lambda: True):
        bench.file("log", "first")

    def write_and_take(archive):
        time.sleep(0.03)
        bench.file("log", "more")
        return take(archive)

    monkeypatch.setattr(recorder, "take_snapshot", write_and_take)
    assert await snapshots.end_task() == ["log"]


def test_undo_covers_what_a_background_command_writes_as_the_run_ends(bench):
    server = "trap 'echo stopped > log; exit' TERM; echo started > log; sleep 60 & wait"
    wait = call("shell", command="until [ -s log ]; do sleep 0.01; done")
    bench.script(call("shell", command=server, background=True), wait, "Done.")
    bench.cli("run", "Start it.", "--yes")
    assert (bench.work / "log").read_text() == "stopped\n"
    assert "Removed log" in bench.cli("undo").stdout
