"""`kill -9` at any moment loses no finished work and leaves no part of a file."""

import itertools
import json
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest
from workbench import words

from gearshift.simulator import Reply, call

FILLING = words(2_000_000)


def versioned(number):
    return f"<version {number}>\n{FILLING}<version {number}>\n"


def version_of(path):
    return int(path.read_text().partition(">")[0].split()[1])


def drafts(folder):
    return list(folder.glob(".gearshift-*"))


def kill_when(process, due):
    """Kill the process once `due()` holds, and return the events that it had printed."""
    deadline = time.monotonic() + 60
    while not due():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.0002)
    process.kill()
    printed, complaints = process.communicate()
    assert "Traceback" not in complaints, complaints
    return [json.loads(line) for line in printed.split("\n")[:-1]]


@pytest.fixture
def big(bench):
    """A large file, which each reply takes to its next version before it logs a new number."""
    path, numbers = bench.file("big.txt", versioned(0)), itertools.count(1)

    def step(request):
        if "Read it again" in "".join(request.results[-2:]):  # a kill came just after a write
            return Reply(calls=[("read", {"path": "big.txt", "limit": 1})] * 2)
        number = next(numbers)
        edit = {
            "path": "big.txt",
            "old": f"<version {version_of(path)}>",
            "new": f"<version {number}>",
            "all": True,
        }
        log = {"command": f"echo {number} >> log; echo logged {number}"}
        return Reply("Next.", [("edit", edit), ("shell", log)], chunk=20, pace=0.001)

    bench.config("max_turns = 100000\n[routing]\nprune = false")
    bench.script(then=step)
    return path


def test_a_killed_session_resumes_with_all_its_finished_work(bench, big, size, dice, report):
    began = time.monotonic()
    kill_when(bench.start("run", "Work.", "--yes", "--json"), lambda: len(bench.requests) > 2)
    span, sessions, each, moments = time.monotonic() - began, size(1, 40), size(3, 5), Counter()
    for _ in range(sessions):
        first = len(bench.requests)
        seen = kill_when(
            bench.start("run", "Work.", "--yes", "--json"), lambda n=first: len(bench.requests) > n
        )
        session = bench.cli("sessions", "--json").stdout
        resume = ("run", "Go on.", "--yes", "--json", "--resume", json.loads(session)[0]["id"])
        for _ in range(each):
            moment, aimed = time.monotonic() + dice.uniform(0, span * 2.5), dice.random() < 1 / 4
            old = drafts(bench.work)

            def due(moment=moment, aimed=aimed, old=old):
                return set(drafts(bench.work)) - set(old) if aimed else time.monotonic() > moment

            printed = kill_when(bench.start(*resume), due)
            moments[
                "with a draft on disk"
                if set(drafts(bench.work)) - set(old)
                else printed[-1]["type"]
                if printed
                else "start-up"
            ] += 1
            seen += printed
            assert big.read_text() == versioned(version_of(big))

        last = len(bench.requests)
        seen += kill_when(bench.start(*resume), lambda n=last: len(bench.requests) > n)
        requests = bench.requests[first:]
        assert all(later.extends(earlier) for earlier, later in itertools.pairwise(requests))
        finished = Counter(event["text"] for event in seen if event["type"] == "tool_result")
        assert not finished - Counter(requests[-1].results)

    bench.script("Done.")
    bench.cli("run", "Something else.")
    assert bench.sim.rejections == []
    assert {path.name for path in bench.work.iterdir()} <= {".git", "big.txt", "log"}
    assert list((bench.home / "locks").iterdir()) == []
    logged = (bench.work / "log").read_text().split()
    assert len(logged) == len(set(logged))
    ledger = bench.ledger()
    exact = Counter(row["cost_usd"] for row in ledger["calls"] if not row["estimated"])
    assert not exact - Counter(request.cost for request in bench.requests)
    assert len(ledger["calls"]) >= len(bench.requests)
    with closing(sqlite3.connect(bench.home / "gearshift.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert store.execute("SELECT count(reserved) FROM calls").fetchall() == [(0,)]
    report(
        f"{1 + sessions * (each + 2)} kills; the random ones by last event {dict(moments)}; "
        f"{len(bench.requests)} calls, {len(logged)} commands; "
        f"ledger ${ledger['total_usd']:.4f}, bill ${bench.sim.bill:.4f}"
    )


@pytest.mark.parametrize("command", [("run", "Other work."), ("undo",)], ids=["a new session", "undo"])
def test_a_draft_that_a_kill_left_goes_at_the_next_start(bench, big, command):
    for _ in range(50):  # the kill may come an instant too late
        kill_when(bench.start("run", "Work.", "--yes", "--json"), lambda: drafts(bench.work))
        if drafts(bench.work):
            break
    assert drafts(bench.work)
    mine = bench.file(".gearshift-notes.tmp", "The user's own.")
    bench.script("Done.")
    bench.cli(*command)
    assert drafts(bench.work) == [mine]
    assert big.read_text() == versioned(version_of(big))


def test_a_killed_process_gives_its_share_of_the_day_budget_back(bench):
    bench.config("[budget]\nday_usd = 0.10")
    bench.script(Reply("Late.", delay=60), call("read", path="a"))
    holder = bench.start("run", "Work.", "--json")
    while not bench.requests:
        assert holder.poll() is None
        time.sleep(0.01)
    with bench.start("run", "Work.", "--json") as waiter:
        notice = next(event for event in map(json.loads, waiter.stdout) if event["type"] == "notice")
        assert len(bench.requests) == 1
        kill_when(holder, lambda: True)
        waiter.communicate(timeout=60)
    assert "day budget" in notice["text"]
    assert waiter.returncode == 0
    assert [row["estimated"] for row in bench.ledger()["calls"]] == [True, False, False]
