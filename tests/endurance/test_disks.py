"""A store that is full, read-only, damaged or too new gives a clear error, and nothing is lost."""

import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from workbench import COMMAND, words

from gearshift import GearshiftError
from gearshift.simulator import Reply, call

REPORTS = [("cost",), ("sessions",), ("undo",)]


def fails_clearly(done, *advice, place="gearshift.db"):
    result = json.loads(done.stdout.splitlines()[-1])
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode, result["type"], result["status"]) == (1, "result", "failed"), done.stderr
    assert all(word in result["error"] and word in done.stderr for word in (place, *advice)), done.stderr


@pytest.fixture
def store(bench):
    """The store's file, after a task that wrote a file."""
    bench.script(call("write", path="a.txt", content=words(9000)), "Plums written.")
    bench.cli("run", "Write about plums.")
    return bench.home / "gearshift.db"


@pytest.fixture
def private_mounts():
    """Runs commands in a mount namespace that ends with the test. Also gives its root, as seen from here."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*unshare, "sh", "-c", "echo; read end"], **pipes) as holder:
        holder.stdout.readline()
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]

        def inside(bench, *command):
            return subprocess.run(
                [*enter, "env", f"--chdir={bench.work}", *map(str, command)],
                env=bench.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=120,
            )

        if subprocess.run([*enter, "mount", "-t", "tmpfs", "none", "/mnt"], capture_output=True).returncode:
            pytest.skip("needs the right to mount")
        yield inside, Path(f"/proc/{holder.pid}/root")


def test_a_disk_that_fills_at_any_point_loses_nothing(bench, private_mounts, size, dice, report):
    (inside, root), numbers = private_mounts, itertools.count()
    assert inside(bench, "mount", "-t", "tmpfs", "-o", "size=40m", "none", bench.home).returncode == 0
    filler = root / bench.home.relative_to("/") / "filler"
    filler.with_name("config.toml").write_text("[routing]\nprune = false\n[budget]\nday_usd = 1000")

    def step(_request):
        n = next(numbers)
        write = {"path": "a.txt", "content": f"{n}\n" * 300}
        return Reply(calls=[("write", write), ("shell", {"command": f"echo {n} | tee -a log"})])

    rooms = [0, *(dice.randrange(400_000) for _ in range(size(2, 39)))]
    for room in rooms:
        first = len(bench.requests)
        bench.script(step, "Done.", then=step)
        assert inside(bench, *COMMAND, "run", "Begin.", "--yes").returncode == 0
        disk = os.statvfs(filler.parent)
        filler.write_bytes(bytes(disk.f_bavail * disk.f_frsize - room))
        done = inside(bench, *COMMAND, "run", "Fill.", "--yes", "--json", "--continue")
        fails_clearly(done, "free space", place=str(bench.home))  # the store, or the snapshots beside it
        assert len(set((bench.work / "a.txt").read_text().split())) == 1
        filler.unlink()
        bench.script("Done.")
        assert inside(bench, *COMMAND, "run", "Go on.", "--continue").returncode == 0
        assert all(b.extends(a) for a, b in itertools.pairwise(bench.requests[first:]))
    logged = (bench.work / "log").read_text().split()
    assert len(logged) == len(set(logged))
    assert bench.sim.rejections == []
    assert len(json.loads(inside(bench, *COMMAND, "cost", "--calls", "--json").stdout)["calls"]) == len(
        bench.requests
    )
    report(f"{len(rooms)} full disks; {len(bench.requests)} calls, all in the ledger")


async def test_an_open_session_goes_on_once_there_is_room_again(bench):
    """The call that could not be closed must not keep the session's own budget reserved."""
    bench.config("[budget]\nsession_usd = 0.10")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN

    def fill(_request):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
        return "Lost."

    bench.script(fill, "Kept.")
    async with bench.session() as session:
        try:
            full = await session.run("One.")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert (full.status, "free space" in full.error, full.cost_usd > 0) == ("failed", True, True)
        assert (await session.run("Two.", timeout=20)).text == "Kept."


@pytest.mark.parametrize("how", ["mount", "mode"])
def test_a_read_only_home_is_an_error_before_any_money_is_spent(bench, store, private_mounts, how):
    (inside, _root), before = private_mounts, store.read_bytes()
    command = COMMAND
    if how == "mount":
        assert inside(bench, "mount", "--bind", "-o", "ro", bench.home, bench.home).returncode == 0
    else:
        bench.home.chmod(0o500)
        command = ["unshare", "--user", *COMMAND]  # with no user mapped, not even root passes over a mode
    fails_clearly(inside(bench, *command, "run", "Hi", "--json"), "GEARSHIFT_HOME")
    bench.env["GEARSHIFT_HOME"] += "/new"
    fails_clearly(inside(bench, *command, "run", "Hi", "--json"), "GEARSHIFT_HOME")
    assert (len(bench.requests), store.read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        pytest.param(lambda data: b"Not a database.\n" + data[16:], "damaged", id="header"),
        pytest.param(lambda data: data[: len(data) // 2], "damaged", id="half lost"),
        pytest.param(lambda data: data[:60] + (99).to_bytes(4) + data[64:], "Upgrade", id="newer"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_as_it_is(bench, store, spoil, advice, size):
    store.write_bytes(spoilt := spoil(store.read_bytes()))
    fails_clearly(bench.cli("run", "Hi", "--json", "--continue", status=1), advice)
    for command in REPORTS[: size(1, None)]:
        assert advice in bench.cli(*command, status=1).stderr
    assert (len(bench.requests), store.read_bytes()) == (2, spoilt)
    assert (bench.work / "a.txt").exists()


async def test_damage_anywhere_in_the_store_is_survived_or_named(bench, store, size, dice, report):
    sound, outcomes = store.read_bytes(), Counter()
    used = [at for at, byte in enumerate(sound) if byte and chr(byte) not in words(90) + "0123456789"]
    for _ in range(size(40, 3000)):
        at, length = dice.choice(used), dice.choice([1, 1, 8, 512])
        for leftover in bench.home.glob("gearshift.db-*"):
            leftover.unlink()
        store.write_bytes((sound[:at] + dice.randbytes(length) + sound[at + length :])[: len(sound)])
        bench.script(call("read", path="output:1"))
        try:
            async with bench.session(resume=True) as session:
                problem = (await session.run("Go on.")).error
                session.totals("day")
                session.diff()
        except GearshiftError as error:
            problem = str(error)
        assert "free space" not in (problem or ""), problem
        outcomes[
            "ran" if not problem else "named as damage" if "is damaged" in problem else "another error"
        ] += 1
    assert outcomes["ran"]
    assert outcomes["named as damage"]
    report(f"{outcomes.total()} damaged stores {dict(outcomes)}")


def test_another_programs_database_is_left_as_it_is(bench):
    with closing(sqlite3.connect(bench.home / "gearshift.db")) as other:
        other.execute("CREATE TABLE sessions (theirs)")
    fails_clearly(bench.cli("run", "Hi", "--json", status=1), "move it aside")
    with closing(sqlite3.connect(bench.home / "gearshift.db")) as other:
        assert list(other.execute("SELECT sql FROM sqlite_schema")) == [("CREATE TABLE sessions (theirs)",)]
