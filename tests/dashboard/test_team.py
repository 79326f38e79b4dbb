"""`gearshift dash --team`, on a real PostgreSQL and in Chromium."""

import time
from contextlib import aclosing, closing
from decimal import Decimal

import pytest
from playwright.async_api import expect
from postgres import programs, running_postgres

from gearshift import load_settings
from gearshift.events import Call
from gearshift.metering.ledgers.base import Claim
from gearshift.metering.opening import open_ledger
from gearshift.store.database import Store

pytest.importorskip("psycopg")
pytestmark = pytest.mark.asyncio(loop_scope="module")


async def book(bench, user, cost, via="session", **fields):
    """Book a call from a machine of this user's own."""
    env = bench.env | {"GEARSHIFT_USER": user, "GEARSHIFT_HOME": str(bench.home / user)}
    settings = load_settings(bench.work, env=env)
    fields |= {"session": "abc", "model": "WORK:big", "requested": "WORK:big", "outcome": "end"}
    call = Call(time=time.time(), via=via, cost_usd=Decimal(cost), **fields)
    with closing(Store(settings.paths.data)) as store:
        async with aclosing(open_ledger(settings, store)) as ledger:
            reservation, _standings = await ledger.reserve(Claim(estimate=call, root=bench.work))
            ledger.book(reservation, call)


@pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")
async def test_the_teams_spend_is_shown_by_user_and_outlives_an_outage(bench, page):
    from gearshift.metering.team.admin import set_up

    with running_postgres("-c fsync=off") as server:
        bench.env["GEARSHIFT_LEDGER_URL"] = server.url().replace("owner@", "owner:PRIVATE@")
        assert "gearshift team init" in bench.cli("dash", "--team", "--no-open", status=1).stderr
        set_up(bench.env)
        await book(bench, "<u>first", "2", task=1, effort="high")
        await book(bench, "second", "1", task=2, effort="high")
        await book(bench, "second", "4", task=2, effort="max", via="shift")

        with bench.start("dash", "--team", "--no-open") as process:
            try:
                await page.set_viewport_size({"width": 390, "height": 800})
                await page.goto(process.stdout.readline().strip())
                await expect(page.locator("#total .figure")).to_have_text("$7.00")
                await expect(page.locator("#byUser li")).to_contain_text(["second$5.00", "<u>first$2.00"])
                await expect(page.locator("#byGear li")).to_contain_text(["@max$4.00", "@high$3.00"])
                await expect(page.locator("#shifts")).to_contain_text("1 of 2 tasks shifted up")
                assert await page.evaluate("document.documentElement.scrollWidth") == 390

                server.stop()
                await page.get_by_role("button", name="Today").click()
                await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
                assert "PRIVATE" not in await page.content()
                server.start()
                await expect(page.get_by_role("status")).to_have_text("Live")
                await expect(page.locator(".columns li")).to_have_count(1)
            finally:
                process.terminate()
            assert process.wait(20) == 0


async def test_without_the_url_the_command_names_the_variable(bench):
    done = bench.cli("dash", "--team", "--no-open", status=2)
    assert (done.stdout, "GEARSHIFT_LEDGER_URL" in done.stderr) == ("", True)
