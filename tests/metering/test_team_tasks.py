"""Whole tasks and commands, with a team's ledger on a real PostgreSQL."""

import json
import socket
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal

import pytest
from postgres import sql

from gearshift import load_settings
from gearshift.doctor.examine import examine
from gearshift.doctor.finding import Finding
from gearshift.metering.team import ledger as team_ledger
from gearshift.metering.team import link
from gearshift.simulator import call


async def test_no_prompt_reply_file_or_path_reaches_the_database(bench, team_env, postgres):
    bench.env |= team_env | {"GEARSHIFT_USER": "ana"}
    bench.file("quince.txt", "medlar")
    bench.script(call("read", path="quince.txt"), "Sloes.")
    assert (await bench.run("Plums?")).status == "done"
    dump = postgres.run("pg_dump", "--data-only", team_env["GEARSHIFT_LEDGER_URL"])
    assert "\tana\t" in dump
    assert not [
        word for word in ("quince", "medlar", "Sloes", "Plums", bench.work.parent.name) if word in dump
    ]
    assert sql(team_env["GEARSHIFT_LEDGER_URL"], "SELECT sum(cost) / 1e12 FROM gearshift.calls") == [
        (bench.sim.bill,)
    ]


async def test_a_server_that_never_answers_delays_neither_a_timeout_nor_the_end(bench, monkeypatch):
    pytest.importorskip("psycopg")
    with closing(socket.create_server(("127.0.0.1", 0))) as deaf:
        bench.env["GEARSHIFT_LEDGER_URL"] = f"postgresql://ana@127.0.0.1:{deaf.getsockname()[1]}/team"
        began = time.monotonic()
        assert (await bench.run(timeout=0.3)).limit == "time"
        assert time.monotonic() - began < 4  # connecting gives up after 5 seconds
        monkeypatch.setattr(team_ledger, "FIRST_PATIENCE_SECONDS", 0.1)
        monkeypatch.setattr(link, "ANSWER_SECONDS", 0.2)
        assert "no answer" in (await bench.run()).error
    assert bench.requests == []


def test_the_commands_set_up_cap_and_report(bench, postgres):
    assert "GEARSHIFT_LEDGER_URL is not set" in bench.cli("cost", "--team", status=2).stderr
    postgres.start()
    bench.env |= {
        "GEARSHIFT_LEDGER_URL": postgres.new_database(),
        "GEARSHIFT_USER": "ana",
        "TZ": "Asia/Tokyo",
    }
    assert "Asia/Tokyo" in bench.cli("team", "init").stdout
    assert "--day is 'nan'" in bench.cli("team", "cap", "--day", "nan", status=2).stderr
    assert "team month" in bench.cli("team", "cap", "--day", "$5", "--month", "100").stdout
    bench.script("Done.")
    bench.cli("run", "Work.")
    caps = json.loads(bench.cli("team", "cap", "--month", "off", "--json").stdout, parse_float=Decimal)
    assert caps == {"team_day_usd": {"cap": 5, "spent": bench.sim.bill, "reserved": 0}}
    report = bench.cli("cost", "--team", "--by", "user", "--since", "month", "--json").stdout
    [total] = json.loads(report, parse_float=Decimal)["totals"]
    assert (total["user"], total["cost_usd"]) == ("ana", bench.sim.bill)


def test_without_the_url_psycopg_is_never_imported(bench):
    bench.script("Done.")
    command = [sys.executable, "-X", "importtime", "-m", "gearshift", "run", "Work."]
    done = subprocess.run(command, cwd=bench.work, env=bench.env, input="", capture_output=True, text=True)
    assert "gearshift.metering.gateway" in done.stderr
    assert "psycopg" not in done.stderr
    assert "metering.team" not in done.stderr


async def test_doctor_says_whether_the_ledger_can_be_booked_to(bench, team_env, postgres):
    async def finding(url, **options):
        settings = load_settings(bench.work, env=bench.env | {"GEARSHIFT_LEDGER_URL": url})
        return (await examine(settings, **options))["setup"][-1]

    assert await finding(team_env["GEARSHIFT_LEDGER_URL"]) == Finding("team", "ok", "connected; no cap")
    assert "gearshift team init" in (await finding(postgres.url())).detail
    for_a_bug = await finding(postgres.url(user="quince"), live=True)
    assert for_a_bug.status == "broken"
    assert "quince" not in for_a_bug.detail
