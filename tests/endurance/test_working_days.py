"""Everything at once: shifts and relays, the sandbox, undo and a team's ledger, under faults and kills."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest
from msgspec.structs import replace
from postgres import programs, running_postgres
from workbench import HAIKU, OPUS, SONNET

from gearshift import load_settings
from gearshift.metering.opening import catch_up_with_team
from gearshift.metering.totals import Scope
from gearshift.simulator import Reply, call, error
from gearshift.store.database import Store

GEARS = f'[gears]\nfirst = "{SONNET}@medium"\ntop = "{OPUS}@high"\ncheap = "{HAIKU}"\n'
# The models that may serve a task, in order, with what the ledger books each to.
ROUTES = {
    "auto": [(SONNET, "session"), (OPUS, "shift")],
    "relay": [(SONNET, "session"), (HAIKU, "relay"), (SONNET, "shift")],
}
ENDINGS = ("finished", "finished", "killed", "interrupted", "database crashed")
LINGERER = f"sleep 86399.{os.getpid()}"


class Programmer:
    """Edits with tools and commands, gets stuck, and has a sixth of its replies spoilt on the way."""

    def __init__(self, dice, outside):
        self.dice, self.outside, self.numbers = dice, outside, itertools.count()
        self.faults, self.steps = 0, []

    def plan(self, *, stuck, trouble):
        """The next task. `trouble` is called when one of its later replies is asked for."""
        before, after = ([self.change() for _ in range(self.dice.randint(1, 3))] for _ in range(2))
        loop = [call("read", path="missing.txt")] * 3 if stuck else []
        edit = call("write", path=f"src/new{next(self.numbers)}.txt", content="new\n")
        escape = call("shell", command=f"echo out > {self.outside}; echo {next(self.numbers)} >> log.txt")
        lingerer = call("shell", command=LINGERER, background=True)
        self.steps = [edit, escape, lingerer, *before, *loop, *after]
        self.steps.insert(self.dice.randrange(2, len(self.steps)), trouble)

    def change(self):
        n, name = next(self.numbers), f"src/{self.dice.randrange(8)}.txt"
        commands = (
            f"echo {n} >> {name}",
            f"rm -f {name}; echo {n}",
            f"mv {name} src/moved{n}.txt",
            f"chmod +x {name}; echo {n}",
            f"mkdir -p made/{n} && for i in $(seq 30); do echo {n} > made/{n}/$i; done",
        )
        patch = call("write", path=f"notes/{n}.txt", content=f"Ação {n}\r\n")
        return self.dice.choice([patch, *(call("shell", command=command) for command in commands)])

    def __call__(self, _request):
        if self.steps and callable(self.steps[0]):
            self.steps.pop(0)()
        reply = self.steps[0] if self.steps else Reply("Done.")
        if self.dice.random() < 1 / 6:
            self.faults += 1
            overloaded = error(529, "Overloaded")
            return self.dice.choice([overloaded, replace(reply, drop=200), replace(reply, error=overloaded)])
        del self.steps[:1]
        return reply


def files_in(folder):
    """Each file's bytes, and whether it can be run."""
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(p.relative_to(folder)): (p.read_bytes(), p.stat().st_mode & 0o100) for p in paths}


def lingerers():
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path] if path.read_bytes().split(b"\0")[:-1] == LINGERER.encode().split() else []
    return found


@pytest.fixture
def team(bench):
    """The team's server. The bench is a member, and its commands run in the sandbox."""
    pytest.importorskip("psycopg")
    from gearshift.metering.team.admin import set_up

    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if not programs() or not shutil.which("bwrap") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs PostgreSQL, bwrap, and permission to make namespaces")
    with running_postgres("-c fsync=off") as server:
        bench.env |= {"GEARSHIFT_LEDGER_URL": server.new_database(), "GEARSHIFT_SANDBOX": "auto"}
        set_up(bench.env)
        yield server


def run_task(bench, programmer, team, policy, ending, *, stuck, resume):
    """Run one task to its ending, which comes at a random moment. Returns the events that were printed."""
    upsets = {
        "finished": lambda: None,
        "killed": lambda: process.kill(),
        "interrupted": lambda: process.send_signal(signal.SIGINT),
        "database crashed": lambda: (team.stop("immediate"), team.start()),
    }
    timer = threading.Timer(programmer.dice.uniform(0, 0.08), upsets[ending])
    programmer.plan(stuck=stuck, trouble=timer.start)
    process = bench.start("run", "Work.", "--json", "--policy", policy, *["--continue"] * resume)
    printed, complaints = process.communicate(timeout=120)
    assert "Traceback" not in complaints, complaints
    assert timer.ident, complaints
    timer.join()
    allowed = {"killed": (0, -signal.SIGKILL), "interrupted": (0, 130, -signal.SIGINT)}.get(ending, (0,))
    assert process.returncode in allowed, complaints
    return [json.loads(line) for line in printed.split("\n")[:-1]]


async def test_days_of_work_leave_the_files_the_routes_and_the_books_right(bench, team, size, dice, report):
    from gearshift.metering.team.reports import TeamReports

    del bench.env["GEARSHIFT_MODEL"]
    bench.config(f"retries = 12\n{GEARS}")
    for n in range(8):
        bench.file(f"src/{n}.txt", f"file {n}\n")
    bench.commit()
    outside = bench.work.with_name("outside.txt")
    bench.script(then=(programmer := Programmer(dice, outside)))
    tasks = [("relay", "database crashed", True), ("auto", "finished", True), ("relay", "killed", False)]
    tasks += [(dice.choice([*ROUTES]), dice.choice(ENDINGS), dice.random() < 0.6) for _ in range(size(0, 77))]
    counts = Counter()

    for number, (policy, ending, stuck) in enumerate(tasks):
        before = files_in(bench.work)
        printed = run_task(bench, programmer, team, policy, ending, stuck=stuck, resume=number % 10 > 0)
        calls = [(e["model"].partition(":")[2], e["via"]) for e in printed if e["type"] == "call"]
        route, whole = [gear for gear, _calls in itertools.groupby(calls)], ROUTES[policy]
        if printed[-1].get("status") == "done":
            assert route == (whole if stuck else whole[:-1])
        assert route == whole[: len(route)]
        counts.update([ending, *(via for _model, via in route[1:])])

        bench.cli("undo")
        assert files_in(bench.work) == before, (number, ending)
        if size(False, dice.random() < 0.5):
            bench.cli("redo")
            assert files_in(bench.work) != before
            counts["redone"] += 1
        assert (outside.exists(), lingerers(), bench.sim.rejections) == (False, [], [])

    settings = load_settings(bench.work, env=bench.env)
    with closing(Store(settings.paths.data)) as store:
        await catch_up_with_team(settings, store)
        assert store.execute("PRAGMA integrity_check") == [("ok",)]
    with closing(TeamReports(bench.env)) as reports:
        rows = list(reports.calls(Scope()))
    ledger = bench.ledger()
    own = Counter((row["cost_usd"], row["via"], row["effort"]) for row in ledger["calls"])
    assert Counter((row.cost_usd, row.via, row.effort) for row in rows) == own
    billed = Counter(request.cost for request in bench.requests if request.cost)
    exact = Counter(row.cost_usd for row in rows if row.cost_usd and not row.estimated)
    assert exact <= billed
    assert (billed - exact).total() <= sum(row.estimated for row in rows), "a billed call reads as free"
    report(
        f"{len(tasks)} tasks in the sandbox, each undone exactly: {dict(counts)}; {len(bench.requests)} calls, "
        f"{programmer.faults} faulty; the team's {len(rows)} rows equal the machine's, {exact.total()} exact; "
        f"ledger ${ledger['total_usd']:.4f}, bill ${bench.sim.bill:.4f}"
    )
