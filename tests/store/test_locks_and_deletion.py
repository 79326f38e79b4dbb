"""A store that another program has locked, that cannot be locked, or that must forget."""

import asyncio
import errno
import fcntl
import json
import signal
import sqlite3
from contextlib import closing

import pytest

from gearshift.errors import StoreError
from gearshift.simulator import call


@pytest.fixture
def other(bench):
    """Another program's connection, to a store that exists."""
    bench.cli("sessions")
    with closing(
        sqlite3.connect(bench.home / "gearshift.db", isolation_level=None, check_same_thread=False)
    ) as db:
        yield db


def locking(other, reply):
    def step(request):
        other.execute("BEGIN IMMEDIATE")
        return reply

    return step


def stored_bytes(bench):
    return b"".join(path.read_bytes() for path in bench.home.glob("gearshift.db*"))


async def test_only_the_write_waits_for_a_lock(bench, other):
    bench.script(locking(other, call("write", path="a.txt", content="1")))
    async with bench.session() as session:
        async for event in session.stream("Work."):
            if event.type == "reply" and other.in_transaction:
                await asyncio.sleep(0.05)  # the event loop runs, and no tool does
                assert not (bench.work / "a.txt").exists()
                other.execute("COMMIT")
    assert (event.status, len(bench.ledger()["calls"])) == ("done", 2)


async def test_a_timeout_acts_while_the_store_is_locked_and_nothing_is_lost(bench, other):
    bench.script(locking(other, call("write", path="a.txt", content="quince")))
    result = await bench.run(timeout=1)
    assert (result.limit, other.in_transaction) == ("time", True)
    other.execute("COMMIT")
    [row] = bench.ledger()["calls"]
    assert (row["estimated"], row["cost_usd"]) == (False, bench.sim.bill)
    await bench.run(resume=True)
    assert bench.requests[-1].text.count("quince") == 1
    assert not list(bench.home.glob("unsaved/*"))


def test_ctrl_c_acts_on_a_store_that_was_locked_from_the_start(bench, other):
    other.execute("BEGIN IMMEDIATE")
    with bench.start("run", "Work.", "--json") as process:
        assert json.loads(process.stdout.readline())["type"] == "start"
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate(timeout=20)[0].splitlines()[-1])["status"] == "interrupted"
    assert bench.requests == []


async def test_a_file_system_without_locks_gets_a_message(bench, monkeypatch):
    def no_locks(*args):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(StoreError, match=r"No locks available.*GEARSHIFT_HOME"):
        await bench.run()


async def test_what_a_command_printed_in_a_session_with_no_task_is_gone(bench, other):
    bench.file("private.txt", "quince and medlar")
    other.execute("SELECT count(*) FROM sessions").fetchall()
    async with bench.session() as session:
        await session.shell("cat private.txt")
        assert b"quince and medlar" in stored_bytes(bench)
    assert b"quince and medlar" not in stored_bytes(bench)


async def test_a_deleted_session_is_gone_from_the_files_while_another_is_open(bench):
    result = await bench.run("quince and medlar " * 20_000)
    async with bench.session():
        size = len(stored_bytes(bench))
        await asyncio.to_thread(bench.cli, "sessions", "--delete", result.session)
        assert b"quince and medlar" not in stored_bytes(bench)
        assert len(stored_bytes(bench)) < size - 300_000


def test_accents_survive_an_ascii_locale_with_utf8_mode_off(bench):
    bench.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    bench.file("ação.txt", "quince")
    bench.script(call("shell", command="cat a*.txt"))
    bench.cli("run", "Olá", "--yes", "--deny", "read(ação.txt)", status=None)
    assert ("Olá" in bench.requests[0].text, "quince" in bench.requests[1].text) == (True, False)
