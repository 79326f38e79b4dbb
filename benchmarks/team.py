"""Time the team's ledger on a PostgreSQL server of its own. Exits 1 if a target is missed.

    python -m benchmarks.team [--rows 10000000]

The server is on loopback, with its default settings, so every commit is flushed to disk. Each client is a
process with its own store, and reserves and books calls through the real ledger, but calls no provider. The
report's rows are invented: 30 days of 200 users, each with 3 of 40 projects, on 12 gears.
"""

import argparse
import asyncio
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing, asynccontextmanager, closing
from decimal import Decimal
from pathlib import Path

from benchmarks.timing import GEARSHIFT, machine, table
from gearshift import load_settings
from gearshift.events import Call
from gearshift.metering.ledgers.base import Claim
from gearshift.metering.opening import open_ledger
from gearshift.metering.team.admin import set_caps, set_up
from gearshift.store.database import Store
from tests.postgres import running_postgres, sql

MOST_ADDED_MS, LEAST_CALLS_A_SECOND, MOST_REPORT_SECONDS = 5, 500, 1
CLIENTS, SECONDS, TIMED_CALLS, RUNS = 32, 10, 300, 3
COST = Decimal("0.01")

FILL = """
INSERT INTO gearshift.calls SELECT
    lpad(to_hex(n), 32, '0')::uuid, began, began::date, 'user-' || member,
    'example.com/project-' || (member + session % 3) % 40, 's' || session, n % 100 / 25, 'lead', model, model,
    (ARRAY['', 'high'])[1 + session / 1200 % 2], CASE WHEN n % 4 = 0 THEN 'delegate' ELSE 'session' END,
    'tool_calls', NULL, NULL, 6.5, 40, 60000, 2000, 500, 10000000000, n % 199 = 0, 12000000000, false
FROM generate_series(1, {rows}) n, LATERAL (SELECT n / 100 AS session) s, LATERAL (SELECT
    now() - (1 - n::float8 / {rows}) * interval '29 days' AS began, session % 200 AS member,
    'CLAUDEAI:model-' || (session / 200 + n % 2) % 6 AS model) c;
INSERT INTO gearshift.daily SELECT day, member, project, model, effort, via, count(*), sum(input),
    sum(cache_read), sum(cache_write), sum(output), sum(cost), 0, sum(estimated::int), sum(alone), 0
FROM gearshift.calls GROUP BY 1, 2, 3, 4, 5, 6;
ANALYZE
"""


@asynccontextmanager
async def client(env):
    """A function that reserves and books one call, as a new machine would."""
    with tempfile.TemporaryDirectory() as home, closing(Store(Path(home))) as store:
        settings = load_settings(home, env=env | {"GEARSHIFT_HOME": home, "GEARSHIFT_USER": Path(home).name})
        route = {"model": "A:m", "requested": "A:m", "via": "session", "outcome": "end"}

        async def one_call(seconds=0):
            call = Call(session=Path(home).name, task=1, time=time.time(), cost_usd=COST, **route)
            began = time.perf_counter()
            reservation, _ = await ledger.reserve(
                Claim(estimate=call, root=Path(home), least=COST, most=COST)
            )
            reserving = time.perf_counter() - began
            await asyncio.sleep(seconds)
            began = time.perf_counter()
            ledger.book(reservation, call)
            return reserving + time.perf_counter() - began

        async with aclosing(open_ledger(settings, store)) as ledger:
            await one_call()  # this loads psycopg and connects
            yield one_call


async def milliseconds_a_call(env):
    """The median time that a call waits for its ledger, with moments for the provider and a tool between."""
    times = []
    async with client(env) as one_call:
        for _call in range(TIMED_CALLS):
            times.append(await one_call(0.002))
            await asyncio.sleep(0.01)
    return statistics.median(times) * 1000


def race(env, ready, counts):
    async def work():
        async with client(env) as one_call:
            ready.wait()
            made, end = 0, time.monotonic() + SECONDS
            while time.monotonic() < end:
                await one_call()
                made += 1
        counts.put(made)

    asyncio.run(work())


def calls_a_second(env):
    context = multiprocessing.get_context("spawn")
    ready, counts = context.Barrier(CLIENTS), context.Queue()
    clients = [context.Process(target=race, args=(env, ready, counts), daemon=True) for _ in range(CLIENTS)]
    for process in clients:
        process.start()
    made = sum(counts.get(timeout=300) for _process in clients)
    [(booked,)] = sql(env["GEARSHIFT_LEDGER_URL"], "SELECT count(*) FROM gearshift.calls")
    if booked != made + CLIENTS:
        sys.exit(f"{made + CLIENTS} calls were made, and {booked} were booked.")
    return made / SECONDS


def report_seconds(env, rows):
    """The slowest grouping's median time for the whole command."""
    sql(env["GEARSHIFT_LEDGER_URL"], FILL.format(rows=rows))
    with tempfile.TemporaryDirectory() as home:

        def once(by):
            began, command = time.perf_counter(), [GEARSHIFT, "cost", "--team", "--since", "30d", "--by", by]
            printed = subprocess.check_output(command, env=env | {"GEARSHIFT_HOME": home}, text=True)
            if f" {rows} " not in printed:
                sys.exit(f"The report does not count {rows} calls.\n{printed}")
            return time.perf_counter() - began

        groupings = ("user", "gear", "project", "day")
        return max(statistics.median(once(by) for _run in range(RUNS)) for by in groupings)


def main(rows):
    with running_postgres() as server:

        def new_team():
            env = {"PATH": os.environ["PATH"], "GEARSHIFT_LEDGER_URL": server.new_database()}
            set_up(env, "UTC")
            set_caps(env, dict.fromkeys(("day", "month", "user_day"), Decimal(10**6)))
            return env

        added = asyncio.run(milliseconds_a_call(new_team())) - asyncio.run(milliseconds_a_call({}))
        rate = calls_a_second(new_team())
        seconds = report_seconds(new_team(), rows)
    results = [
        ["Added to a call", f"{added:.1f} ms", f"at most {MOST_ADDED_MS} ms"],
        [f"Calls a second from {CLIENTS} clients", f"{rate:.0f}", f"at least {LEAST_CALLS_A_SECOND}"],
        [f"A month's report on {rows:,} rows", f"{seconds:.2f} s", f"under {MOST_REPORT_SECONDS} s"],
    ]
    print(table(["", "Measured", "Target"], results), machine(), sep="\n\n")
    return int(added > MOST_ADDED_MS or rate < LEAST_CALLS_A_SECOND or seconds >= MOST_REPORT_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    sys.exit(main(parser.parse_args().rows))
