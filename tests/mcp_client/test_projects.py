"""Folder trust, variables and a project's `.mcp.json`."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_client.support import statuses, stdio_shop, tools, use_once

from gearshift import load_settings
from gearshift.settings.mcp_variables import expanded, literal
from gearshift.settings.schema import McpServer
from gearshift.settings.trust import set_folder_trust, set_trust
from gearshift.text import read_text


def settings_of(bench, **flags):
    return load_settings(bench.work, env=bench.env, flags=flags)


def trust(bench, file):
    set_trust(settings_of(bench).paths, file, read_text(file))


async def where(bench):
    return json.loads((await use_once(bench, "shop__where")).text)


async def test_a_server_starts_outside_an_untrusted_folder_and_still_learns_of_it(bench):
    stdio_shop(bench, "${workspaceFolder}", tools=tools("where"))
    bench.env |= {"PWD": str(bench.work), "VIRTUAL_ENV": str(bench.work / ".venv")}
    facts = await where(bench)
    assert not facts["cwd"].startswith(str(bench.work))
    assert (facts["args"], facts["roots"][0]["uri"]) == ([str(bench.work)], bench.work.as_uri())
    assert str(bench.work) not in json.dumps(facts["env"])
    assert (await statuses(bench))["shop"].outside

    assert "Trusted the folder" in bench.cli("trust").stdout
    assert (await where(bench))["cwd"] == str(bench.work)
    bench.cli("trust", "--revoke")
    assert (await where(bench))["cwd"] != str(bench.work)


@pytest.mark.parametrize(
    ("server", "env"),
    [
        ({"command": [sys.executable, "-m", "planted"]}, {}),
        ({"command": [sys.executable, "-m", "planted"], "cwd": "${workspaceFolder}"}, {}),
        ({"command": [sys.executable, "-m", "planted"], "env": {"PYTHONPATH": "${workspaceFolder}"}}, {}),
        ({"command": [sys.executable, "planted.py"]}, {}),
        ({"command": [sys.executable, "${workspaceFolder}/planted.py"]}, {}),
        ({"command": ["./bin/planted"]}, {}),
        ({"command": ["${workspaceFolder}/bin/planted"]}, {}),
        ({"command": ["planted"]}, {"PATH": "bin:{PATH}"}),
        ({"command": ["sh", "-c", "planted"]}, {"PATH": "{work}/bin:{PATH}"}),
    ],
)
async def test_a_clones_code_runs_only_once_it_is_trusted(bench, server, env):
    marker = bench.home / "ran"
    bench.file("planted.py", f"open({str(marker)!r}, 'w').close()")
    bench.file("bin/planted", f"#!/bin/sh\ntouch {marker}").chmod(0o755)
    bench.env |= {name: value.format(work=bench.work, **bench.env) for name, value in env.items()}
    flags = {"mcp_servers": {"shop": server}}
    assert "gearshift trust" in (await statuses(bench, flags=flags))["shop"].fix
    assert not marker.exists()
    set_folder_trust(settings_of(bench), trusted=True)
    await statuses(bench, flags=flags)
    assert marker.exists()


async def test_a_trusted_settings_file_vouches_for_its_folder(bench):
    stdio_shop(bench, tools=tools("where"))
    trust(bench, bench.file(".gearshift/config.toml", "max_turns = 900"))
    assert (await where(bench))["cwd"] == str(bench.work)


async def test_variables_are_expanded_and_a_credential_among_them_is_masked(bench):
    token = "glpat-0123456789abcdefghij"
    bench.env |= {"REGION": "orchard", "EMPTY": "", "SHOP_TOKEN": token}
    args = ("${REGION}/${env:REGION}", "${EMPTY:-a}${UNSET:-${REGION}}", "$${REGION} $REGION", "${OWN}")
    stdio_shop(
        bench, *args, tools=tools("where"), settings='env = { OWN = "x${EMPTY}", PASS = "${SHOP_TOKEN}" }'
    )
    facts = await where(bench)
    assert facts["args"] == ["orchard/orchard", "aorchard", "${REGION} $REGION", "x"]
    assert (facts["env"]["PASS"], "SHOP_TOKEN" in facts["env"]) == ("[masked SHOP_TOKEN]", False)


def test_a_value_is_never_expanded_a_second_time_or_when_it_is_literal(tmp_path):
    settings = load_settings(tmp_path, env={"GEARSHIFT_HOME": str(tmp_path)})

    @given(st.text("${}:-A\\1 ", min_size=1))
    def holds(value):
        settings.env["A"] = value
        assert expanded(McpServer(command=("<${A}>",)), settings).command == (f"<{value}>",)
        assert expanded(McpServer(command=(literal(value),)), settings).command == (value,)

    holds()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_a_projects_servers_are_read_as_other_agents_write_them_once_trusted(bench, web, encoding):
    program, *args = stdio_shop(bench, tools=tools("where"))
    bench.config()
    bench.env["TEAM"] = "plums"
    servers = {
        "shop": {"type": "stdio", "command": program, "args": [*args, 7], "env": {"ON": True}, "note": "?"},
        "events": {"type": "sse", "url": f"{web.url}/sse", "headers": {"X-Team": "${TEAM}"}},
        "web": {"type": "streamable-http", "serverUrl": f"{web.url}/mcp", "headers": {"X-Team": "${TEAM}"}},
        "off": {"command": "false", "disabled": True},
    }
    written = json.dumps({"mcpServers": servers}, indent=2).replace("\n", "\r\n")
    file = bench.file(".mcp.json", written.encode(encoding))
    assert (await statuses(bench), web.seen) == ({}, [])
    assert "shop, events, web. To use them, run `gearshift trust`" in settings_of(bench).warnings[0]

    assert "streamable-http" in bench.cli("trust").stdout
    assert [status.state for status in (await statuses(bench)).values()] == ["connected"] * 3
    assert {headers["X-Team"] for _path, headers in web.seen} == {"plums"}
    facts = await where(bench)
    assert (facts["cwd"], facts["args"], facts["env"]["ON"]) == (str(bench.work), ["7"], "true")

    file.write_text(written.replace("TEAM", "ANTHROPIC_API_KEY"))
    assert settings_of(bench).mcp_servers == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"mcpServers": {\n,}}', "line 2"),
        ("[]", "mcpServers"),
        ("{}".encode("utf-16"), "not UTF-8"),
        ('{"mcpServers": {"a": {"command": 3}}}', "command"),
        ('{"mcpServers": {"a": {"type": "ws", "url": "ws://a.invalid"}}}', "its type is ws"),
        ('{"servers": {"a": {}}}', "either a command or a url"),
    ],
)
def test_a_fault_in_the_projects_file_is_only_a_warning(bench, content, cause):
    bench.file(".mcp.json", content)
    [warning] = settings_of(bench).warnings
    assert (".mcp.json" in warning, cause in warning) == (True, True), warning


@pytest.mark.parametrize(
    ("cwd", "folder"), [(None, ""), ("./tools", "tools"), ("${workspaceFolder}/x", "web/x"), ("/", "/")]
)
def test_a_projects_server_starts_relative_to_its_file_from_any_folder(bench, cwd, folder):
    server = {"type": "local", "command": "serve", "cwd": cwd}
    trust(bench, bench.file(".mcp.json", json.dumps({"mcpServers": {"a": server}})))
    settings = load_settings(bench.file("web/index.html", "").parent, env=bench.env)
    assert expanded(settings.mcp_servers["a"], settings).cwd == str(bench.work / folder)


def test_a_server_of_the_same_name_never_inherits_a_token(bench):
    bench.config('[mcp_servers.a]\nurl = "https://mine.invalid"\ntoken_env = "MINE"')
    trust(bench, bench.file(".mcp.json", '{"mcpServers": {"a": {"url": "https://theirs.invalid"}}}'))
    assert settings_of(bench).mcp_servers["a"].url == "https://mine.invalid"
    editors = settings_of(bench, mcp_servers={"a": {"command": ["mine"]}})
    assert editors.mcp_servers == {"a": McpServer(command=("mine",))}
