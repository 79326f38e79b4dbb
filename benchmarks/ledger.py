"""Time the dashboard's data and `gearshift cost` on a large ledger. Exits 1 if one takes over a second.

    python benchmarks/ledger.py [--rows 1000000] [--home FOLDER]

The rows are invented: two years of sessions in 40 projects on 12 models, the last of 20,000 calls. The
latest 30 days also have their activity. A `--home` that already holds a store is used as it is.
"""

import argparse
import http.client
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from gearshift import load_settings
from gearshift.dashboard.server import Dashboard
from gearshift.metering.totals import day_of
from gearshift.store.database import Store
from gearshift.store.locks import SessionLock

DAYS, KEPT_DAYS, LONGEST_SESSION, OPEN_SESSIONS = 730, 30, 20_000, 12
PROJECTS = [f"/home/user/projects/project-{n}" for n in range(40)]
MODELS = [f"{provider}:model-{n}" for provider in ("CLAUDEAI", "OPENAI", "GOOGLEAI") for n in range(4)]
VIAS = ["use", "skill", "refusal fallback", "outage fallback", "delegate", "task", "panel", "compaction"]
COLUMNS = """session, task, time, day, project, requested, via, seconds, model, outcome,
    input, cache_read, cache_write, output, cost, estimated, alone, reserved"""
LIMIT_SECONDS, RUNS, IDLE_SECONDS = 1, 5, 5


def fill(store, rows):
    """Calls are inserted open and then closed, so that the store's own trigger adds them up."""
    chance, now, made = random.Random(0), time.time(), 0
    longest = min(LONGEST_SESSION, rows)
    with closing(sqlite3.connect(store.path)) as db, db:
        while made < rows:
            size = min(int(chance.lognormvariate(3.5, 1.2)) + 1, rows - longest - made) or longest
            began = now - (1 - made / rows) * DAYS * 86400
            session, lead = chance.randbytes(6).hex(), chance.choice(MODELS)
            project = chance.choices(PROJECTS, [1 / rank for rank in range(1, len(PROJECTS) + 1)])[0]
            calls, activity = [], []
            for n in range(size):
                task, moment = n // 25 + 1, began + n * 60
                model, via = lead, "session"
                if chance.random() < 0.25:
                    model, via = chance.choice(MODELS), chance.choice(VIAS)
                cost = chance.randrange(10**9, 10**11)
                head = (session, task, moment, day_of(moment), project, model, via, 6.5, model, "tool_calls")
                calls.append((*head, 40, 60_000, 2_000, 500, cost, n % 199 == 198, cost * 5 // 4, cost))
                if moment > now - KEPT_DAYS * 86400:
                    activity += [(session, task, moment, *event) for event in events(n, lead)]
            db.execute(
                "INSERT INTO sessions (id, folder, model, title, tasks, created, updated) "
                "VALUES (?, ?, ?, '', ?, ?, ?)",
                (session, project, lead, task, began, moment),
            )
            db.executemany(f"INSERT INTO calls ({COLUMNS}) VALUES (?{', ?' * 17})", calls)
            db.executemany("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?)", activity)
            db.execute("UPDATE calls SET reserved = NULL WHERE reserved IS NOT NULL")
            made += size


def events(turn, model):
    if turn % 25 == 0:
        yield "start", f'{{"model":"{model}","budget":{{"task_usd":5,"day_usd":100}}}}'
    yield "reply", '{"context":62040,"window":1000000}'
    yield "tool_result", '{"name":"shell","is_error":false,"by":null}'
    if turn % 25 == 24:
        yield "result", '{"status":"done","cost_usd":1.25}'


def fetch(url):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("GET", f"{address.path}?{address.query}")
        response = connection.getresponse()
        if response.status != 200:
            sys.exit(f"The dashboard answered {response.status}.")
        return response.read()


def idle_share(url):
    """The share of one core that the server takes while a page waits for a change."""
    version = fetch(f"{url}data").split(b'"')[3].decode()
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("GET", f"{address.path}data?after={version}")
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        return (time.process_time() - before) / IDLE_SECONDS


def measure(name, action):
    """Print how long an action takes, and return its slowest run."""
    seconds = []
    for _run in range(RUNS):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    print(f"{name:<36}{statistics.median(seconds) * 1000:>7.0f} ms{max(seconds) * 1000:>7.0f} ms")
    return max(seconds)


def main(options):
    with ExitStack() as stack:
        home = options.home or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {"PATH": os.environ["PATH"], "GEARSHIFT_HOME": str(home)}
        paths = load_settings(env=env).paths
        store = stack.enter_context(closing(Store(paths.data)))
        if not store.execute("SELECT 1 FROM calls LIMIT 1"):
            fill(store, options.rows)
        tables = ("calls", "sessions", "daily", "activity")
        print(", ".join(f"{store.execute(f'SELECT count(*) FROM {name}')[0][0]:,} {name}" for name in tables))
        latest = store.execute("SELECT id FROM sessions ORDER BY updated DESC LIMIT ?", (OPEN_SESSIONS,))
        for (session,) in latest:
            stack.callback(SessionLock(store, session).release)
        url, longest = stack.enter_context(Dashboard(paths)).url, latest[0][0]

        actions = {f"page, {p}": partial(fetch, f"{url}data?period={p}") for p in ("today", "month", "all")}
        actions["page, the longest session"] = partial(fetch, f"{url}data?session={longest}")
        actions["page, routing only"] = partial(fetch, f"{url}data?topic=routing")
        groupings = [["--by", by] for by in ("model", "via", "day", "project")]
        for flags in (*groupings, ["--since", "30d"], ["--session", longest]):
            command = [sys.executable, "-m", "gearshift", "cost", *flags]
            run = partial(subprocess.run, command, env=env, check=True, stdout=subprocess.DEVNULL)
            actions[f"cost {' '.join(flags)}"] = run
        print(f"{'':<36}{'median':>10}{'slowest':>10}")
        slowest = max(measure(name, action) for name, action in actions.items())
        print(f"Idle, with a page waiting: {idle_share(url):.1%} of a core")
    return int(slowest > LIMIT_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path)
    sys.exit(main(parser.parse_args()))
