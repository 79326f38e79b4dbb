"""Writes that a locked store made a process leave behind are applied once, in order, and block nothing."""

import sqlite3
from contextlib import closing

import pytest

from gearshift import load_settings
from gearshift.agent.runtime import Runtime
from gearshift.simulator import call
from gearshift.store.database import Store

GRANT = "INSERT INTO grants VALUES ('/project', ?)"


@pytest.fixture
def other(bench):
    """Another program's connection, to a store that exists."""
    Store(bench.home).close()
    with closing(
        sqlite3.connect(bench.home / "gearshift.db", isolation_level=None, check_same_thread=False)
    ) as db:
        yield db


def leave(bench, other, *statements):
    """Have a process end with these writes still waiting."""
    with closing(Store(bench.home)) as store:
        other.execute("BEGIN IMMEDIATE")
        for statement in statements:
            store.write(*statement)
    other.execute("COMMIT")


async def test_a_process_that_was_open_already_resumes_with_what_another_left(bench, other):
    async with Runtime(load_settings(bench.work, env=bench.env)) as runtime:
        await runtime.open_store()
        bench.script(lambda _: other.execute("BEGIN IMMEDIATE") and call("write", path="a", content="quince"))
        stopped = await bench.run(timeout=1)
        other.execute("COMMIT")
        assert list(bench.home.glob("unsaved/*"))
        async with bench.session(resume=stopped.session, runtime=runtime) as session:
            assert (await session.run("Go on.")).status == "done"
    assert bench.requests[-1].text.count("quince") == 1
    assert [row["estimated"] for row in bench.ledger()["calls"]] == [False, False]
    assert (await bench.run(resume=True)).status == "done"


def test_a_left_write_that_no_longer_fits_blocks_no_other(bench, other):
    leave(bench, other, (GRANT, ["a"]), (GRANT, ["b"]))
    other.execute(GRANT, ["a"])
    with closing(Store(bench.home)) as store:
        store.write(GRANT, ["c"])
        assert store.execute("SELECT rule FROM grants") == [("a",), ("b",), ("c",)]


def test_a_file_that_outlives_its_replay_is_not_applied_again(bench, other):
    other.execute(GRANT, ["a"])
    leave(bench, other, ("UPDATE grants SET rule = rule || 'b'",))
    [file] = bench.home.glob("unsaved/*")
    left = file.read_bytes()
    for _ in range(2):  # as after a kill between the commit and the removal
        file.write_bytes(left)
        Store(bench.home).close()
    assert (list(other.execute("SELECT rule FROM grants")), file.exists()) == ([("ab",)], False)


async def test_a_transcript_that_is_half_read_blocks_no_write(bench, other):
    async with bench.session() as session:
        await session.run("One.")
        transcript = session.transcript()
        next(transcript)
        other.execute(GRANT, ["a"])
        assert (await session.run("Two.", timeout=5)).status == "done"
