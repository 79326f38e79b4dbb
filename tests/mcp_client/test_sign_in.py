"""OAuth from `gearshift login` to `gearshift logout`, with no terminal and no browser."""

import asyncio
import subprocess
from contextlib import suppress

import httpx2
import pytest
from mcp_client.support import statuses, use, use_once

from gearshift import load_settings
from gearshift.cli.login import mcp
from gearshift.errors import ProviderError, UsageError
from gearshift.store import logins


@pytest.fixture(autouse=True)
def _guarded_shop(bench, web):
    web.guarded = True
    bench.config(f'[mcp_servers.shop]\nurl = "{web.url}/mcp"')


@pytest.fixture
def sign_in(bench, capsys):
    """Signs in, and follows the address that is printed as a browser would."""

    async def run(*scopes):
        signing = asyncio.create_task(mcp.sign_in("shop", load_settings(bench.work, env=bench.env), scopes))
        while not signing.done():
            await asyncio.wait([signing], timeout=0.01)
            for address in (word for word in capsys.readouterr().out.split() if "/authorize?" in word):
                async with httpx2.AsyncClient(
                    follow_redirects=True, trust_env=False, verify=False
                ) as browser:
                    with suppress(httpx2.ReadError):
                        await browser.get(address)
        await signing

    return run


def files_with(bench, secret):
    return [path for path in bench.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def grants(web):
    return [form["grant_type"] for form in web.grants]


async def test_a_sign_in_from_another_machine_is_kept_privately_masked_and_ended(bench, web):
    with bench.start("login", "mcp:shop", stdin=subprocess.PIPE) as login:
        address = next(line for line in login.stdout if "/authorize?" in line).strip()
        landing = httpx2.get(address, trust_env=False).headers["location"]
        said, errors = login.communicate(f"{landing}\n", timeout=60)
    assert (login.returncode, errors, "Signed in" in said) == (0, "", True)
    [token], [refresh] = web.tokens, web.refresh_tokens
    bench.file("leak.txt", refresh)
    assert (await use_once(bench, "shop__whoami")).text.startswith("You are [masked mcp.")
    assert "[masked mcp." in (await use_once(bench, "read", path="leak.txt")).text
    [file] = files_with(bench, token)
    assert file.stat().st_mode & 0o077 == 0
    assert (await use_once(bench, "read", path=str(file))).is_error

    assert "Logged out of mcp:shop" in bench.cli("logout", "mcp:shop").stdout
    assert (files_with(bench, token), web.refresh_tokens) == ([], {})
    assert (await statuses(bench))["shop"].state == "needs_login"


@pytest.mark.parametrize("path", ["mcp", "sse"])
async def test_an_open_session_takes_up_a_sign_in_renews_it_and_says_when_it_ends(bench, web, sign_in, path):
    bench.config(f'[mcp_servers.shop]\nurl = "{web.url}/{path}"')
    async with bench.session() as session:
        await bench.follow(session.stream("Hi."))
        assert "Run `gearshift login mcp:shop`" in bench.notices()
        await sign_in()
        assert not (await use(bench, session, "shop__stock")).is_error

        web.tokens.clear()
        assert (await use(bench, session, "shop__whoami")).text.startswith("You are [masked mcp.")
        assert grants(web) == ["authorization_code", "refresh_token"]

        web.tokens.clear()
        web.refresh_tokens.clear()
        assert "gearshift login mcp:shop" in (await use(bench, session, "shop__stock")).text
        await sign_in()
        assert not (await use(bench, session, "shop__stock")).is_error
    assert web.calls == ["stock", "whoami", "stock"]


async def test_sessions_renew_an_expired_token_once_between_them(bench, web, sign_in):
    web.lifetime = 1
    await sign_in()
    web.lifetime, [expired] = 3600, web.tokens
    await asyncio.sleep(1)
    web.seen.clear()
    found = await asyncio.gather(statuses(bench), statuses(bench), statuses(bench))
    assert [each["shop"].state for each in found] == ["connected"] * 3
    assert grants(web) == ["authorization_code", "refresh_token"]
    assert not any(expired in str(headers) for _path, headers in web.seen)


async def test_a_refused_sign_in_leaves_the_earlier_one(bench, web, sign_in):
    await sign_in()
    web.refusing = True
    with pytest.raises(ProviderError, match="was refused"):
        await sign_in()
    assert (await statuses(bench))["shop"].state == "connected"


async def test_a_tool_that_needs_more_permission_names_the_command_that_gets_it(bench, web, sign_in):
    await sign_in()
    assert "gearshift login mcp:shop --scope=admin" in (await use_once(bench, "shop__admin")).text
    await sign_in("admin")
    assert (await use_once(bench, "shop__admin")).text == "admin {}"


async def test_a_server_that_takes_only_registered_programs(bench, web, sign_in):
    web.registers = False
    with pytest.raises(ProviderError, match="set oauth_client_id"):
        await sign_in()
    bench.config(f'[mcp_servers.shop]\nurl = "{web.url}/mcp"\noauth_client_id = "ours"')
    await sign_in()
    web.tokens.clear()
    assert (await statuses(bench))["shop"].state == "connected"
    assert [form["client_id"] for form in web.grants] == ["ours", "ours"]


async def test_a_token_goes_only_to_the_address_that_it_was_given_for(bench, web, sign_in):
    await sign_in()
    bench.config(f'[mcp_servers.shop]\nurl = "{web.url}/sse"')
    assert (await statuses(bench))["shop"].state == "needs_login"
    settings = load_settings(bench.work, env=bench.env)
    assert logins.stored_names(settings.paths) == []
    await mcp.sign_out_of_all(settings)
    assert (logins.stored_names(settings.paths, servers=True), web.refresh_tokens) == ([], {})
    with pytest.raises(UsageError, match="These do: shop"):
        await mcp.sign_in("shoe", settings)
