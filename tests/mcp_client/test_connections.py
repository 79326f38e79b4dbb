"""Servers that fail to start, go away and come back, on each transport."""

import asyncio
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from mcp_client.support import statuses, stdio_calls, stdio_shop, tools, use, use_once
from mcp_client.web_shop import WebShop

from gearshift import load_settings
from gearshift.doctor.mcp import check_mcp_servers
from gearshift.simulator import call

SDK_SERVER = [sys.executable, str(Path(__file__).with_name("sdk_server.py"))]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def test_a_stdio_server_is_started_again_and_no_call_runs_twice(bench, capfd):
    stdio_shop(bench, tools=tools("stock", "quit", "leave", "where"))
    async with bench.session() as session:
        died = await use(bench, session, "shop__quit")
        assert (died.is_error, "out of plums" in died.text, "may or may not" in died.text) == (True,) * 3
        again = await use(bench, session, "shop__where")
        facts, note = again.text.split("\n")
        assert "reached again" in note
        assert not (await use(bench, session, "shop__leave")).is_error
        while is_running(json.loads(facts)["pid"]):
            await asyncio.sleep(0.01)
        assert (await use(bench, session, "shop__stock")).text.startswith("stock {}")
    assert stdio_calls(bench) == ["quit", "where", "leave", "stock"]
    assert capfd.readouterr() == ("", "")


async def test_a_server_that_is_stuck_is_replaced(bench):
    stdio_shop(bench, tools=tools("stock", "hang"), settings="timeout_seconds = 1")
    async with bench.session() as session:
        assert "did not answer in 1 s" in (await use(bench, session, "shop__hang")).text
        assert (await use(bench, session, "shop__stock")).text.startswith("stock {}")


async def test_asking_for_the_status_does_not_end_a_server_that_is_busy(bench, monkeypatch):
    monkeypatch.setattr("gearshift.tools.mcp.server._PROBE_SECONDS", 0.05)
    stdio_shop(bench, tools=tools("dawdle"))
    async with bench.session() as session:
        calling = asyncio.create_task(use(bench, session, "shop__dawdle"))
        while not (calling.done() or (bench.home / "shop.json.calls").exists()):
            await asyncio.sleep(0.01)
        assert (await session.mcp_servers())[0].state == "connected"
        assert (await calling).text == "dawdle {}"


@pytest.mark.parametrize(
    "answer",
    [
        {"error": {"code": -32602, "message": "Invalid params", "data": {"crate": "no plums"}}},
        {"error": {"message": "no plums"}},
        {"error": "no plums"},
        {"result": "no plums"},
    ],
)
async def test_the_model_hears_what_a_failed_or_malformed_answer_said(bench, answer):
    stdio_shop(bench, answer=answer)
    finished = await use_once(bench, "shop__stock")
    assert (finished.is_error, "no plums" in finished.text) == (True, True)


async def test_a_server_that_has_no_handshake(bench):
    stdio_shop(bench, modern=True)
    assert (await use_once(bench, "shop__stock", crate=1)).text == 'stock {"crate": 1}'


async def test_a_busy_server_ends_with_its_session(bench):
    stdio_shop(bench, tools=tools("where", "hang"))
    async with bench.session() as session:
        pid = json.loads((await use(bench, session, "shop__where")).text)["pid"]
        bench.script(call("shop__hang"))
        assert (await session.run("Wait.", timeout=0.5)).status != "done"
    assert not is_running(pid)


@pytest.mark.parametrize(("path", "status"), [("mcp", 404), ("mcp", 400), ("sse", 404)])
async def test_a_web_server_is_reached_again_and_no_call_runs_twice(bench, web, path, status):
    bench.config(f'[mcp_servers.shop]\nurl = "{web.url}/{path}"')
    web.lost_status = status
    async with bench.session() as session:
        assert (await use(bench, session, "shop__stock")).text == "stock {}"
        web.sessions, streams = {}, web.sessions
        assert (await use(bench, session, "shop__stock")).text.startswith("stock {}")
        web.sessions |= streams
        assert "may or may not" in (await use(bench, session, "shop__drop")).text
        assert (await use(bench, session, "shop__stock")).text.startswith("stock {}")
        web.stop()
        down = await use(bench, session, "shop__stock")
        assert (down.is_error, "may or may not" in down.text) == (True, False)
        assert (await session.mcp_servers())[0].state == "failed"
        restarted = WebShop(web.server_port)
        assert (await use(bench, session, "shop__stock")).text.startswith("stock {}")
        assert [(s.state, s.transport) for s in await session.mcp_servers()] == [
            ("connected", "sse" if path == "sse" else "http")
        ]
    restarted.stop()
    assert (web.calls, restarted.calls) == (["stock", "stock", "drop", "stock"], ["stock"])


async def test_a_web_server_that_comes_up_late_is_there_for_the_next_task(bench, web):
    bench.config(f'[mcp_servers.shop]\nurl = "{web.url}/mcp"')
    web.stop()
    async with bench.session() as session:
        await bench.follow(session.stream("Hi."))
        assert "shop did not start" in bench.notices()
        late = WebShop(web.server_port)
        assert (await use(bench, session, "shop__stock")).text == "stock {}"
    late.stop()


async def test_servers_built_on_the_sdk(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([*SDK_SERVER, str(fd)], pass_fds=[fd], stderr=subprocess.DEVNULL)
    bench.env["DOCS_TOKEN"] = "plum"
    servers = {"my docs": {"command": SDK_SERVER}, "web": {"url": url, "token_env": "DOCS_TOKEN"}}
    try:
        async with bench.session(flags={"mcp_servers": servers}) as session:
            assert (await use(bench, session, "my_docs__variable", name="ANTHROPIC_API_KEY")).text == "unset"
            assert (await use(bench, session, "my_docs__variable")).is_error
            assert (await use(bench, session, "web__variable", name="NOTHING_AT_ALL")).text == "unset"
            assert "may or may not" in (await use(bench, session, "web__die")).text
    finally:
        process.kill()
        process.wait()


async def test_doctor_names_each_failure_and_its_fix(bench, web, capfd):
    web.guarded = True
    cases = {
        "absent": ({"command": ["no-such-program"]}, "no-such-program was not found", "Install it"),
        "broken": ({"command": ["sh", "-c", "echo 'no licence' >&2"]}, "no licence", "Run its command"),
        "silent": ({"command": ["sleep", "60"], "timeout_seconds": 0.3}, "no answer in 0.3 s", "Run its"),
        "unset": ({"command": ["sh", "${NOWHERE}"]}, "NOWHERE is not set", "default"),
        "tokenless": ({"url": web.url, "token_env": "DOCS_TOKEN"}, "DOCS_TOKEN is not set", "Set it"),
        "wrong": ({"url": f"{web.url}/mcp", "token_env": "HOME"}, "HTTP 401", "Check HOME"),
        "anonymous": ({"url": f"{web.url}/mcp"}, "sign in", "`gearshift login mcp:anonymous`"),
        "lost": ({"url": f"{web.url}/nothing?key=hush"}, "HTTP 404", "its url"),
        "schemeless": ({"url": "localhost/mcp"}, "not an address", "https://"),
        "injected": ({"url": web.url, "headers": {"X-Team": "a\r\nb: c"}}, "x-team", "line breaks"),
        "off": ({"enabled": False}, "turned off", "enabled"),
    }
    servers = {name: case[0] for name, case in cases.items()}
    settings = load_settings(bench.work, env=bench.env, flags={"mcp_servers": servers})
    findings = {finding.name: finding for finding in await check_mcp_servers(settings, {})}
    for name, (_server, problem, fix) in cases.items():
        finding = findings[f"mcp:{name}"]
        assert (problem in finding.detail, fix in finding.fix) == (True, True), finding
    assert "hush" not in str(findings)
    assert capfd.readouterr() == ("", "")


async def test_loopback_is_never_proxied_and_other_hosts_follow_the_rules(bench, web):
    proxy = WebShop()  # it answers for whichever host it is asked about
    bench.env |= {"HTTP_PROXY": proxy.url, "NO_PROXY": "example.com"}
    bench.config(
        f'[mcp_servers.near]\nurl = "{web.url}/mcp"\n[mcp_servers.far]\nurl = "http://shop.invalid/mcp"'
    )
    found = await statuses(bench)
    proxy.stop()
    assert [status.state for status in found.values()] == ["connected", "connected"]
    assert {path for path, _headers in proxy.seen} == {"http://shop.invalid/mcp"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
async def test_a_private_authority_is_trusted_only_when_it_is_named(bench):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=Shop"
    line = f"{new} -keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(line.split(), cwd=bench.home, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(bench.home / "cert.pem", bench.home / "key.pem")
    secure = WebShop(tls=context)
    bench.config(f'[mcp_servers.shop]\nurl = "{secure.url}/mcp"')
    assert "SSL_CERT_FILE" in (await statuses(bench))["shop"].fix
    bench.env["REQUESTS_CA_BUNDLE"] = str(bench.home / "cert.pem")
    assert (await use_once(bench, "shop__stock")).text == "stock {}"
    secure.stop()
