import time
from contextlib import AsyncExitStack, aclosing, closing
from decimal import Decimal

import pytest
from postgres import programs, running_postgres

from gearshift import load_settings
from gearshift.events import Call
from gearshift.metering.ledgers.base import Claim
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.opening import open_ledger
from gearshift.store.database import Store


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    if not programs():
        pytest.skip("PostgreSQL is not installed")
    with running_postgres("-c fsync=off") as server:
        yield server


@pytest.fixture
def team_env(postgres):
    """The environment of a member of a new team."""
    from gearshift.metering.team.admin import set_up

    postgres.start()
    env = {"GEARSHIFT_LEDGER_URL": postgres.new_database()}
    set_up(env)
    return env


class Books:
    """Opens ledgers as separate processes would, and makes the calls and claims to try on them."""

    def __init__(self, stack, folder, env):
        self._stack, self.folder, self.env = stack, folder, env
        self.team = "GEARSHIFT_LEDGER_URL" in env
        self.cap_name = "team_day_usd" if self.team else "day_usd"
        self._caps = {}

    def store(self, machine="home"):
        return self._stack.enter_context(closing(Store(self.folder / machine)))

    async def ledger(self, machine="home", user="ana"):
        env = self.env | {"GEARSHIFT_HOME": str(self.folder / machine), "GEARSHIFT_USER": user}
        ledger = open_ledger(load_settings(self.folder, env=env), self.store(machine))
        return await self._stack.enter_async_context(aclosing(ledger))

    def reports(self):
        if not self.team:
            return LocalReports(self.store())
        from gearshift.metering.team.reports import TeamReports

        return self._stack.enter_context(closing(TeamReports(self.env)))

    def cap_the_day(self, usd):
        if self.team:
            from gearshift.metering.team.admin import set_caps

            set_caps(self.env, {"day": Decimal(usd)})
        else:
            self._caps = {"day_usd": Decimal(usd)}

    def claim(self, least="0.1", most="1", estimate=None):
        estimate = estimate or self.call("0.1", outcome="interrupted", estimated=True)
        least = least and Decimal(least)
        return Claim(estimate=estimate, root=self.folder, caps=self._caps, least=least, most=Decimal(most))

    @staticmethod
    def call(cost, **fields):
        cost = None if cost is None else Decimal(cost)
        usual = {"session": "s", "task": 1, "time": time.time(), "model": "A:m", "requested": "A:m"}
        usual |= {"via": "session", "outcome": "end", "input": 10, "output": 1, "alone_usd": cost}
        return Call(cost_usd=cost, **usual | fields)


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_env(request):
    return request.getfixturevalue("team_env") if request.param == "postgresql" else {}


@pytest.fixture
async def books(ledger_env, tmp_path):
    """The same books, on each database."""
    async with AsyncExitStack() as stack:
        yield Books(stack, tmp_path, ledger_env)


@pytest.fixture
async def team(team_env, tmp_path):
    async with AsyncExitStack() as stack:
        yield Books(stack, tmp_path, team_env)
