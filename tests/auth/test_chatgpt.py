"""Sign in with ChatGPT, from the browser to a task, against a sign-in server and the simulator."""

import asyncio
import time
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, build_opener

import pexpect
import pytest
from auth.issuer import CLIENT, Issuer, serving
from msgspec.structs import replace
from workbench import COMMAND

from gearshift import load_settings
from gearshift.cli.login import browser
from gearshift.errors import ProviderError
from gearshift.providers.client import Providers
from gearshift.simulator import call
from gearshift.store import logins

MODEL = "CHATGPT:gpt-6.2-sol"
visit = build_opener(ProxyHandler({})).open


class Plan:
    def __init__(self, bench, issuer, capsys):
        self.bench, self.issuer, self._capsys = bench, issuer, capsys
        bench.env |= bench.sim.env_for("CHATGPT") | {"CHATGPT_AUTH_URL": issuer.url}
        self.settings = load_settings(bench.work, env=bench.env)

    @property
    def stored(self):
        return logins.read(self.settings.paths, "CHATGPT")

    async def sign_in(self, first=lambda address: None):
        """Run the sign-in, and play the browser."""
        self._capsys.readouterr()
        flow = asyncio.create_task(browser.sign_in(Providers(self.settings).all["CHATGPT"], self.settings))
        while not (printed := self._capsys.readouterr().out):
            await asyncio.sleep(0.005)
        await asyncio.to_thread(first, printed.split()[-1])
        await asyncio.to_thread(lambda: visit(printed.split()[-1]).close())
        await flow

    def expire(self):
        logins.save(self.settings.paths, "CHATGPT", replace(self.stored, expires_at=time.time()))


@pytest.fixture
def plan(keyless, capsys):
    issuer = Issuer(keyless.sim)
    with serving(issuer) as issuer.url:
        yield Plan(keyless, issuer, capsys)


async def test_a_sign_in_under_our_own_name_serves_tasks_and_is_never_shown(plan):
    await plan.sign_in()
    (asked,) = plan.issuer.asked
    assert (asked["client_id"], asked["agent_name_hint"]) == ("dynamic_agent_client", "Gearshift")
    assert asked["redirect_uri"].startswith("http://127.0.0.1:")
    plan.bench.file("copy.txt", "access-token-1 refresh-token-1")
    plan.bench.script(call("read", path="copy.txt"), "Done.")
    result = await plan.bench.run()
    last = plan.bench.requests[-1]
    assert (result.status, last.provider, plan.issuer.refreshes) == ("done", "CHATGPT", [])
    assert ("read" in last.tools, "masked" in last.text, "-token-1" in last.text) == (True, True, False)


async def test_a_second_sign_in_keeps_the_registration_and_the_account(plan):
    await plan.sign_in()
    await plan.sign_in()
    first, second = plan.issuer.asked
    assert (second["client_id"], second["ext_agent_host_id"]) == (CLIENT, first["ext_agent_host_id"])
    plan.issuer.claims = {"sub": "another"}
    with pytest.raises(ProviderError, match="another account"):
        await plan.sign_in()
    assert plan.stored.key == "access-token-2"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"declines": True}, "declined"),
        ({"scope": "openid email"}, "Plus or Pro"),
        ({"claims": {"nonce": "of another attempt"}}, "not be verified"),
        ({"claims": {"aud": "another app"}}, "not be verified"),
        ({"claims": {"exp": 1}}, "clock"),
        ({"signer": "unpublished"}, "not be verified"),
    ],
)
async def test_a_refused_or_unsound_sign_in_keeps_nothing(plan, change, says):
    vars(plan.issuer).update(change)
    with pytest.raises(ProviderError, match=says):
        await plan.sign_in()
    assert plan.stored is None


async def test_an_account_on_the_free_plan_is_told_which_plans_work(plan):
    plan.issuer.is_free = True
    with pytest.raises(ProviderError, match="Plus or Pro"):
        await plan.sign_in()


async def test_the_answer_of_an_earlier_attempt_does_not_end_this_one(plan):
    def stale_tab(address):
        redirect = dict(parse_qsl(urlsplit(address).query))["redirect_uri"]
        with pytest.raises(HTTPError, match="404") as refused:
            visit(f"{redirect}?error=access_denied&state=earlier")
        refused.value.close()

    await plan.sign_in(stale_tab)
    assert plan.stored.key == "access-token-1"


@pytest.mark.parametrize("how", ["expired", "turned down"])
async def test_an_old_token_is_renewed_once(plan, how):
    await plan.sign_in()
    if how == "expired":
        plan.expire()
    else:
        plan.bench.sim.keys["CHATGPT"] = "another"
    async with plan.bench.session(MODEL) as session:
        assert (await session.run("Go.")).status == "done"
    assert (plan.issuer.refreshes, plan.stored.refresh_token) == (["refresh-token-1"], "refresh-token-2")


async def test_two_processes_spend_a_refresh_token_once(plan):
    await plan.sign_in()
    plan.expire()
    plan.issuer.on_refresh = lambda: time.sleep(1)  # so that the other finds the token still expired
    runs = [plan.bench.start("run", "--model", MODEL, "Go.") for _ in range(2)]
    assert [(run.communicate()[0].strip(), run.returncode) for run in runs] == [("Done.", 0)] * 2
    assert plan.issuer.refreshes == ["refresh-token-1"]


async def test_a_revoked_sign_in_stops_tasks_and_does_not_move_them_to_a_paid_key(plan):
    await plan.sign_in()
    plan.expire()
    plan.issuer.refresh_token = None
    plan.bench.env |= plan.bench.sim.env_for("OPENAI")
    for _ in range(2):
        done = plan.bench.cli("run", "Go.", status=1)
        assert "gearshift login chatgpt" in done.stderr
    assert (plan.bench.requests, len(plan.issuer.refreshes), plan.stored.key) == ([], 1, "")


async def test_an_outage_of_the_sign_in_server_keeps_the_sign_in(plan):
    await plan.sign_in()
    plan.expire()
    plan.issuer.is_down = True
    assert (await plan.bench.run(model=MODEL)).status == "failed"
    plan.issuer.is_down = False
    assert (await plan.bench.run(model=MODEL)).status == "done"


def test_the_address_can_be_pasted_and_logout_revokes(plan):
    bench = plan.bench
    with pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "login", "chatgpt"], cwd=bench.work, env=bench.env
    ) as login:
        login.expect(r"http\S+authorize\?(\S+)\s")
        _status, address = plan.issuer(
            "/api/accounts/authorize", dict(parse_qsl(login.match[1].decode())), {}
        )
        login.expect("paste")
        login.sendline(address)
        login.expect("Signed in as someone@example.com")
        login.expect("start on CHATGPT:")
    bench.cli("logout")
    assert (plan.issuer.revoked, plan.stored) == (["refresh-token-1"], None)
