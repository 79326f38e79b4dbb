"""Machines race on one team cap, while some are killed and the database crashes."""

import os
import subprocess
import time
from collections import Counter
from contextlib import closing
from decimal import Decimal
from itertools import count

from postgres import sql
from workbench import COMMAND

from gearshift import load_settings
from gearshift.metering.opening import catch_up_with_team
from gearshift.metering.totals import Scope
from gearshift.simulator import Reply
from gearshift.store.database import Store

LONG = bool(os.environ.get("GEARSHIFT_ENDURANCE"))
MACHINES, KILLS, CAP = (64, 12, Decimal(12)) if LONG else (4, 1, Decimal("0.4"))


async def test_racing_machines_stay_within_one_cap_and_its_total_is_the_bill(bench, team_env, postgres):
    from gearshift.metering.team.admin import set_caps
    from gearshift.metering.team.reports import TeamReports

    set_caps(team_env, {"day": CAP})
    bench.file("a.txt", "line\n" * 5000)
    lines, racers, killed = count(1), [], set()

    def reply(request):
        machine = int(request.text.partition("Machine ")[2].partition(".")[0])
        if len(killed) < KILLS and len(bench.requests) % 20 == 6:
            racers[machine].kill()
            killed.add(machine)
        calls = [("read", {"path": "a.txt", "offset": next(lines), "limit": 1})]
        return Reply(calls=calls, unseen=400, delay=0.05)

    bench.script(then=reply)
    envs = [
        bench.env | team_env | {"GEARSHIFT_HOME": str(bench.home / str(n)), "GEARSHIFT_USER": f"runner-{n}"}
        for n in range(MACHINES)
    ]
    sql(team_env["GEARSHIFT_LEDGER_URL"], "UPDATE gearshift.settings SET lease = %s", "30s" if LONG else "3s")
    pipes = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    try:
        for n, env in enumerate(envs):
            racers.append(
                subprocess.Popen([*COMMAND, "run", f"Machine {n}."], cwd=bench.work, env=env, **pipes)
            )
        deadline = time.monotonic() + (600 if LONG else 90)
        while bench.sim.bill < CAP / 3 and time.monotonic() < deadline:
            time.sleep(0.05)
        postgres.stop("immediate")
        postgres.start()
        complaints = [racer.communicate(timeout=deadline - time.monotonic())[1] for racer in racers]
    finally:
        for racer in racers:
            racer.kill()
            racer.wait()

    assert len(killed) == KILLS
    for n, racer in enumerate(racers):
        # A machine that had never reached the database does not wait long for it.
        gave_up = racer.returncode == 1 and "cannot be reached" in complaints[n]
        assert n in killed or racer.returncode == 4 or gave_up, complaints[n]
    assert CAP * Decimal("0.8") < bench.sim.bill <= CAP

    for env in envs:
        settings = load_settings(bench.work, env=env)
        with closing(Store(settings.paths.data)) as store:
            standings = await catch_up_with_team(settings, store)
    with closing(TeamReports(team_env)) as reports:
        rows = list(reports.calls(Scope()))
    billed = Counter(request.cost for request in bench.requests)
    exact = Counter(row.cost_usd for row in rows if not row.estimated)
    assert exact <= billed
    assert (billed - exact).total() == sum(row.estimated for row in rows) == len(killed)
    assert standings["team_day_usd"].spent == sum(row.cost_usd for row in rows) <= CAP
    assert standings["team_day_usd"].reserved == 0
