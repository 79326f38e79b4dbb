"""Makes tests/store/fixtures/vN.db, a small store from this version, and vN.json, what it reads there.

Run it once for each format before a release. Later versions must open every such file whole. The
`snapshots` folder beside a store is not copied, since it names the files by their absolute paths.
"""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from gearshift import Answer, Question, Session, events, load_settings, result_of
from gearshift.metering.team.outbox import Outbox
from gearshift.simulator import Reply, Simulator, call, error, refusal
from gearshift.store.database import Store
from gearshift.store.migrations import FORMAT
from gearshift.store.trials import Trial, TuneRecords

FIXTURES = Path(__file__).parent.parent / "tests/store/fixtures"
PROJECT = "/project"
SONNET, HAIKU = "CLAUDEAI:claude-sonnet-5", "CLAUDEAI:claude-haiku-4-5-20251001"
GEARS = f'[gears]\nfirst = "CLAUDEAI:claude-opus-5-5@high"\ntop = "{SONNET}@max"\ncheap = "{HAIKU}"\n'


async def always(_question: Question) -> Answer:
    return "always"


async def converse(sim: Simulator, folder: Path, env: dict[str, str]) -> dict[str, str]:
    """Sessions that between them hold every kind of entry. Returns their ids by name."""
    settings = load_settings(folder, env=env)
    stale = error(400, "Invalid `signature` in `thinking` block")
    reads = [call("read", path="long.txt"), *(call("read", path=f"missing{n}") for n in range(14))]
    async with Session(SONNET, settings=settings, approve=always) as long:
        sim.script(*reads, "Read.", "Pruned.", "Plums were counted.", "Compacted.")
        await long.run("Count the plums.", skills=["tidy"])
        await long.run("Go on, elsewhere.", model=HAIKU)  # a cold model makes the pruning free
        await result_of(long.compact())
        await long.run("And then?")
    async with Session(SONNET, settings=settings, approve=always) as routed:
        sim.script(
            Reply("Ação 日本 🙂", [("read", {"path": "a.png"})], thinking="Look first."),
            stale,
            refusal("cyber", "Flagged."),
            call("model", cmd="delegate", model="WORK:big", prompt="Name a fruit."),
            "Quince.",
            call("model", cmd="use", model="OPENAI:gpt-5.6-terra"),
            Reply(calls=[("edit", {"path": "a.txt", "old": "plum", "new": "pear"})], thinking="Edit it."),
            call("model", cmd="use", model="GOOGLEAI:gemini-3.5-flash-lite"),
            Reply(calls=[("write", {"path": "b.txt", "content": "new\n"})], thinking="Write it."),
            call("model", cmd="reset"),
        )
        async for event in routed.stream("Swap the fruit."):
            if isinstance(event, events.ToolStarted) and event.name == "read":
                routed.steer("Be brief.")
    return {"long": long.id, "routed": routed.id} | await shift_and_retry(sim, folder, env)


async def shift_and_retry(sim: Simulator, folder: Path, env: dict[str, str]) -> dict[str, str]:
    """A session with a change of effort, a rejected image and a shift, and the branch that a retry leaves."""
    stuck = [call("read", path="missing")] * 3
    async with Session(settings=load_settings(folder, env=env), approve=always) as shifted:
        sim.script(
            call("model", cmd="use", model="CLAUDEAI:claude-opus-5-5@low"),
            call("read", path="a.png"),
            error(400, "Could not process image"),
            "Seen.",
            *stuck,
            "Sloes were found.",
            call("write", path="c.txt", content="1"),
            "A poor answer.",
            "A better answer.",
        )
        for task in ("Look.", "Find the sloes.", "Count them."):
            await shifted.run(task)
        await result_of(shifted.retry())
    with closing(Store(shifted.settings.paths.data)) as store:
        [(branch,)] = store.execute("SELECT id FROM sessions WHERE parent = ?", (shifted.id,))
    return {"shifted": shifted.id, "branch": branch}


def add_other_records(home: Path, folder: Path) -> None:
    """What `tune`, a team's ledger and a locked store leave, written by the code that they use."""
    with closing(Store(home)) as store, closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        outbox, records = Outbox(store, "team"), TuneRecords(store, folder)
        outbox.add("0" * 32, 1, "project")
        outbox.remember(capped=False)
        records.keep_trial("task", "candidate", Trial(True, Decimal("0.25"), 12.5))
        records.keep_checked("task", flaky=False)
        other.execute("BEGIN IMMEDIATE")
        records.keep_brief("commit", "Swap the fruit.")
        asyncio.run(store.hand_over())


def main() -> None:
    with TemporaryDirectory() as temporary, Simulator() as sim:
        folder, home = Path(temporary).resolve() / "project", Path(temporary) / "home"
        (folder / ".agents/skills/tidy").mkdir(parents=True)
        (folder / ".agents/skills/tidy/SKILL.md").write_text("Keep things tidy.")
        (folder / "long.txt").write_text("".join(f"plum {n}\n" for n in range(2500)))
        (folder / "a.txt").write_text("plum\n")
        Image.new("RGB", (8, 8)).save(folder / "a.png")
        home.mkdir()
        (home / "config.toml").write_text(
            f'{GEARS}[providers.WORK]\nprotocol = "openai_chat"\nbase_url = "{sim.base_url("WORK")}"\n'
            'api_key_env = "OPENAI_API_KEY"\n'
        )
        env = {"PATH": os.environ["PATH"], "GEARSHIFT_HOME": str(home), **sim.env, **sim.env_for("OLLAMA")}
        ids = asyncio.run(converse(sim, folder, env))

        def command(*args: str) -> subprocess.Popen[bytes]:
            line = [sys.executable, "-m", "gearshift", *args]
            return subprocess.Popen(
                line, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
            )

        add_other_records(home, folder)
        sim.script(lambda _request: killed.kill() or "Never read.")  # so that one ledger row stays open
        killed = command("run", "Begin.", "--model", SONNET)
        killed.communicate()
        calls = json.loads(command("cost", "--calls", "--json").communicate()[0], parse_float=str)

        target = FIXTURES / f"v{FORMAT}.db"
        FIXTURES.mkdir(exist_ok=True)
        target.unlink(missing_ok=True)
        with closing(sqlite3.connect(home / "gearshift.db", isolation_level=None)) as store:
            tables = [
                name for (name,) in store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            ]
            for table in tables:
                for _n, column, kind, *_rest in store.execute(f"PRAGMA table_info({table})").fetchall():
                    moved = f"CAST(replace({column}, ?1, ?2) AS {kind or 'TEXT'})"
                    sql = f"UPDATE {table} SET {column} = {moved} WHERE instr(CAST({column} AS TEXT), ?1)"
                    store.execute(sql, (str(folder), PROJECT))
            rows = {table: store.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables}
            store.execute("VACUUM INTO ?", (str(target),))
        with closing(sqlite3.connect(target)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")
        if Path(temporary).name.encode() in target.read_bytes():
            sys.exit(f"{target} still names the folder that it was made in.")
        booked = [[row[key] for key in ("model", "via", "outcome", "cost_usd")] for row in calls["calls"]]
        facts = {"sessions": ids, "rows": rows, "total_usd": calls["total_usd"], "calls": booked}
        target.with_suffix(".json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main()
