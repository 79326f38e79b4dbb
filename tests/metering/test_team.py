"""The team's ledger, on a real PostgreSQL: caps, outages, leases and rights."""

import asyncio
import subprocess
from contextlib import closing
from decimal import Decimal

import pytest
from postgres import sql

from gearshift.errors import GearshiftError, StoreError
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.team import ledger as team_ledger
from gearshift.metering.team.project import project_name
from gearshift.metering.totals import Scope, grand_total


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(team_ledger, "FIRST_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(team_ledger, "RENEWAL_SECONDS", 0.05)


def costs(books):
    return [call.cost_usd for call in books.reports().calls(Scope())]


def on(books, statement, *values):
    return sql(books.env["GEARSHIFT_LEDGER_URL"], statement, *values)


async def spend(books, ledger, usd, **fields):
    reservation, _ = await ledger.reserve(books.claim(estimate=books.call(usd, **fields)))
    ledger.book(reservation, books.call(usd, **fields))
    return reservation


async def test_each_cap_counts_the_right_calls_from_every_machine(team):
    from gearshift.metering.team.admin import set_caps

    set_caps(team.env, {"day": Decimal(5), "month": Decimal(50), "user_day": Decimal(1)})
    ana, bo = await team.ledger("one", "ana"), await team.ledger("two", "bo")
    await spend(team, ana, "0.95")
    assert (await ana.reserve(team.claim()))[0] is None
    granted, standings = await bo.reserve(team.claim())
    assert granted
    spent = {key: standing.spent for key, standing in standings.items()}
    assert spent == {
        "team_day_usd": Decimal("0.95"),
        "team_month_usd": Decimal("0.95"),
        "team_user_day_usd": 0,
    }


async def test_the_day_is_the_databases_in_the_teams_zone_whatever_a_machines_clock_says(team):
    from gearshift.metering.team.admin import set_up

    ledger = await team.ledger()
    for zone in ("Pacific/Pago_Pago", "Pacific/Kiritimati"):  # 25 hours apart
        assert set_up(team.env, zone.lower()) == set_up(team.env) == zone
        await spend(team, ledger, 1, time=86400.0)
        days = [total.key for total in team.reports().totals(Scope(), "day")]
        assert days[-1] == on(team, "SELECT (now() AT TIME ZONE %s)::date::text", zone)[0][0]
    assert len(days) == 2


async def test_a_lease_lapses_only_when_its_machine_falls_silent_and_a_late_row_corrects_it(team):
    team.cap_the_day(2)
    on(team, "UPDATE gearshift.settings SET lease = '0.5 seconds'")
    living, silent, other = [await team.ledger(name) for name in ("living", "silent", "other")]
    await living.reserve(team.claim())
    reservation, _ = await silent.reserve(team.claim())
    silent._sender.cancel()  # as if its machine slept
    for _ in range(100):
        standing = (await other.reserve(team.claim("5", "5")))[1]["team_day_usd"]
        if standing.spent:
            break
        await asyncio.sleep(0.1)
    assert (standing.spent, standing.reserved) == (Decimal("0.1"), 1)
    silent.book(reservation, team.call("0.7"))
    await silent.aclose()
    standing = (await other.reserve(team.claim("5", "5")))[1]["team_day_usd"]
    assert (standing.spent, standing.reserved) == (Decimal("0.7"), 1)
    total = grand_total(team.reports().totals(Scope(), "model"))
    assert (total.calls, total.cost_usd, total.estimated) == (2, Decimal("0.8"), 1)


async def test_with_no_cap_work_goes_on_through_an_outage_and_each_row_arrives_once(team, postgres):
    first = await team.ledger()
    await spend(team, first, 1)
    postgres.stop()
    assert "sent later" in (await spend(team, first, 2)).warning
    await first.aclose()
    second = await team.ledger()
    for _ in range(250):  # more than one batch
        await spend(team, second, 3)
    await second.aclose()
    store = team.store()
    owed = store.execute("SELECT * FROM outbox")
    postgres.start()
    for _ in range(2):  # the second time is as if a kill had come before the rows were ticked off
        await (await team.ledger()).catch_up()
        assert store.execute("SELECT * FROM outbox") == []
        assert costs(team) == [1, 2, *[3] * 250]
        for row in owed:
            store.execute("INSERT INTO outbox VALUES (?, ?, ?, ?)", row)


async def test_under_a_cap_or_with_none_seen_no_call_is_made_while_the_database_is_down(team, postgres):
    await spend(team, known := await team.ledger("known"), 1)
    team.cap_the_day(100)
    await spend(team, known, 2)
    await known.aclose()
    postgres.stop()
    for machine in ("known", "new"):
        with pytest.raises(StoreError, match=r"cannot be reached.*No call is made"):
            await (await team.ledger(machine)).reserve(team.claim())
    assert list(LocalReports(team.store("new")).calls(Scope())) == []


async def test_a_call_under_a_cap_waits_out_a_restart(team, postgres):
    team.cap_the_day(100)
    ledger = await team.ledger()
    reservation, _ = await ledger.reserve(team.claim())
    postgres.stop()
    ledger.book(reservation, team.call(1))
    waiting = asyncio.create_task(spend(team, ledger, 2))
    await asyncio.to_thread(postgres.start)
    await waiting
    await ledger.aclose()
    assert costs(team) == [1, 2]


async def test_a_reservation_that_is_cancelled_on_its_way_is_taken_back(team):
    import psycopg

    ledger = await team.ledger()
    await ledger.catch_up()
    with psycopg.connect(team.env["GEARSHIFT_LEDGER_URL"]) as other:
        other.execute("SELECT pg_advisory_xact_lock(hashtext('gearshift'))")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ledger.reserve(team.claim()), 0.3)
    await ledger.catch_up()
    assert costs(team) == list(LocalReports(team.store()).calls(Scope())) == []


async def test_rows_go_only_to_the_team_that_they_were_made_for(team, postgres):
    from gearshift.metering.team.admin import set_up

    ledger = await team.ledger()
    await ledger.reserve(team.claim())
    await ledger.aclose()
    team.env = {"GEARSHIFT_LEDGER_URL": postgres.new_database()}
    set_up(team.env)
    await (await team.ledger()).catch_up()
    assert costs(team) == []


async def test_a_member_needs_two_grants_and_can_change_neither_caps_nor_rows(team, postgres):
    import psycopg

    from gearshift.metering.team.admin import set_caps

    owner = team.env["GEARSHIFT_LEDGER_URL"]
    team.cap_the_day(100)
    sql(owner, "CREATE ROLE member LOGIN; GRANT USAGE ON SCHEMA gearshift TO member")
    team.env = {"GEARSHIFT_LEDGER_URL": owner.replace("owner@", "member@")}
    with pytest.raises(StoreError, match="permission denied for function"):
        await (await team.ledger()).reserve(team.claim())
    sql(owner, "GRANT EXECUTE ON FUNCTION gearshift.exchange TO member")
    await spend(team, ledger := await team.ledger(), 1)
    await ledger.aclose()
    with pytest.raises(StoreError, match="permission denied"):
        costs(team)
    sql(owner, "GRANT SELECT ON ALL TABLES IN SCHEMA gearshift TO member")
    assert costs(team) == [1]
    with pytest.raises(StoreError, match="permission denied"):
        set_caps(team.env, {"day": None})
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        on(team, "DELETE FROM gearshift.calls")


async def test_odd_names_are_stored_as_text_and_a_models_folders_stay_here(team):
    ledger = await team.ledger(user="o'hara\x00%s" + "é" * 9000)
    await spend(team, ledger, 1, model="LOCAL:/home/ana/models/q.gguf", requested="OR:meta/llama")
    await ledger.aclose()
    [row] = team.reports().calls(Scope())
    assert (row.model, row.requested) == ("LOCAL:q.gguf", "OR:meta/llama")
    assert team.reports().totals(Scope(), "user")[0].key.startswith("o'hara\ufffd%séé")


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ana:s3cret@{place}/team",
        "postgresql://ana:x@s3cret@{place}/team",
        "postgresql://ana:s3cret/x@{place}/team",
        "postgresql://ana:s3cret%zz@{place}/team",
        "postgresql://ana:s3cret@{place}/team?nonsense",
        "postgresql://nobody:s3cret@{place}/postgres",
        "postgresql://owner:s3cret@{place}/postgres",
    ],
)
def test_a_url_that_does_not_work_gets_a_message_without_its_password(postgres, url):
    from gearshift.metering.team.reports import TeamReports

    postgres.start()
    env = {"GEARSHIFT_LEDGER_URL": url.format(place=f"127.0.0.1:{postgres.port}")}
    with pytest.raises(GearshiftError, match=r"GEARSHIFT_LEDGER_URL|team init") as raised:  # noqa: SIM117
        with closing(TeamReports(env)) as reports:
            reports.today()
    assert "s3cret" not in str(raised.value)


async def test_every_clone_of_a_project_has_the_same_name(bench, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=bench.work, check=True, capture_output=True)

    async def names():
        return {await project_name(folder, bench.env) for folder in (bench.work, tmp_path / "clone")}

    assert await names() == {"unnamed"}
    git("commit", "--allow-empty", "-m", "First")
    git("clone", ".", tmp_path / "clone")
    [name] = await names()
    assert name.startswith("commit ")
    for url in (
        "git@example.com:Acme/Shop.git",
        "ssh://git@example.com:2222/acme/shop",
        "https://ci:t0k/en@example.com/acme/shop.git/?token=x",
    ):
        git("config", "remote.origin.url", url)
        assert await names() == {"example.com/acme/shop"}
    assert await project_name(bench.work, {"GEARSHIFT_PROJECT": "shop"}) == "shop"
