"""Real servers from npm and PyPI, listed and run on every protocol of the simulator.

This runs only when GEARSHIFT_MCP_SERVERS names a folder. The servers are installed there if they are missing.
Those that call a service are pointed at a stand-in on loopback.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from workbench import GEMINI, GPT, SONNET

from gearshift.events import ToolFinished
from gearshift.simulator import call
from gearshift.tools.mcp import servers as mcp_servers

FOLDER = os.environ.get("GEARSHIFT_MCP_SERVERS")
NPM = (
    "@zereight/mcp-gitlab@3.5.3",
    "@notionhq/notion-mcp-server@2.5.2",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
)
PYPI = ("mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19")
BEDROCK = "BEDROCK:global.anthropic.claude-sonnet-5"
MODELS = (SONNET, GPT, "WORK:big", GEMINI, BEDROCK, "OLLAMA:qwen2.5:14b", "STACKSPOT:agent")

pytestmark = [
    pytest.mark.skipif(not FOLDER, reason="GEARSHIFT_MCP_SERVERS is not set"),
    pytest.mark.timeout(900),
]


class Service(BaseHTTPRequestHandler):
    """Answers as GitLab does for a project's labels, and as Notion does for the user."""

    def log_message(self, *args):
        pass

    def do_GET(self):
        label = {"id": 1, "name": "quince", "color": "#ffcc00", "text_color": "#000000", "description": None}
        data = json.dumps(
            [label] if "/labels" in self.path else {"object": "user", "name": "medlar"}
        ).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture(scope="module")
def servers():
    folder = Path(FOLDER).absolute()
    node, python = folder / "npm/node_modules/.bin", folder / "py/bin"
    if not (node / "mcp-gitlab").exists():
        subprocess.run(["npm", "install", "--prefix", folder / "npm", "--ignore-scripts", *NPM], check=True)
    if not (python / "mcp-server-git").exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "py"], check=True)
        subprocess.run([python / "pip", "install", *PYPI], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{service.server_port}"
        gitlab = {
            "GITLAB_API_URL": f"{url}/api/v4",
            "GITLAB_PERSONAL_ACCESS_TOKEN": "glpat-0123456789abcdefghij",
            "GITLAB_TOOLSETS": "all",
            "GITLAB_DISABLE_VERSION_CHECK": "true",
        }
        notion = {"BASE_URL": url, "NOTION_TOKEN": "ntn_0123456789abcdefghij"}
        yield {
            "gitlab": {"command": [f"{node}/mcp-gitlab"], "env": gitlab},
            "notion": {"command": [f"{node}/notion-mcp-server"], "env": notion},
            "everything": {"command": [f"{node}/mcp-server-everything"]},
            "files": {"command": [f"{node}/mcp-server-filesystem"]},  # it learns the folder from the roots
            "git": {"command": [f"{python}/mcp-server-git"]},
            "time": {"command": [f"{python}/mcp-server-time", "--local-timezone=UTC"]},
        }
        service.shutdown()


@pytest.fixture(autouse=True)
def _every_provider(bench):
    bench.env |= bench.sim.env_for("BEDROCK", "STACKSPOT")


def step(model, tool, args):
    """A call, which is written out as text where the protocol has no tools."""
    if model.startswith("STACKSPOT"):
        return f"""<tool_call name="{tool}" args='{json.dumps(args)}' />"""
    return call(tool, **args)


async def test_each_server_is_found_and_run_on_every_protocol(bench, servers):
    note = bench.file("note.txt", "12 plums")
    jobs = [
        ("list the labels of a project", "gitlab__list_labels", {"project_id": "1"}, "quince"),
        ("notion bot user", "notion__API-get-self", {}, "medlar"),
        (
            "weather with structured content",
            "everything__get-structured-content",
            {"location": "Chicago"},
            "humidity",
        ),
        ("read a text file", "files__read_text_file", {"path": str(note)}, "12 plums"),
        ("git status", "git__git_status", {"repo_path": str(bench.work)}, "note.txt"),
        ("current time", "time__get_current_time", {"timezone": "Asia/Tokyo"}, "+09:00"),
    ]
    for model in MODELS:
        async with bench.session(model, flags={"mcp_servers": servers}) as session:
            found = await session.mcp_servers()
            assert [status.problem for status in found] == [""] * len(servers)
            first = len(bench.requests)
            for query, name, args, expected in jobs:
                steps = {"mcp_find": {"query": query}, "mcp_call": {"name": name, "arguments": args}}
                bench.script(*(step(model, *pair) for pair in steps.items()))
                result = await bench.follow(session.stream("Do the work."))
                assert result.status == "done", result.error
                finding, called = bench.seen(ToolFinished)
                assert f"{name}: " in finding.text
                assert (called.is_error, expected in called.text) == (False, True), called.text
        opening, after_finding = bench.requests[first : first + 2]
        counts = {status.name: len(status.tools) for status in found}
        print(f"{opening.protocol}: {counts}, a prompt of {len(opening.text)} characters")
        assert counts["gitlab"] >= 250
        assert len(opening.text) < 12_000
        # StackSpot takes the whole conversation as one text, and has no cache.
        assert after_finding.extends(opening) or opening.protocol == "stackspot"


async def test_every_real_schema_is_accepted_on_every_protocol(bench, servers, monkeypatch):
    """Any of these tools is sent in full once deny rules leave few enough, so all are tried, in batches."""
    async with bench.session(flags={"mcp_servers": servers}) as session:
        names = [tool.name for status in await session.mcp_servers() for tool in status.tools]
    monkeypatch.setattr(mcp_servers, "_MOST_LISTED_CHARS", 10**7)
    monkeypatch.setattr(mcp_servers, "_MOST_LISTED_TOOLS", 100)
    bench.config(
        '[models."OLLAMA:qwen2.5:14b"]\ncontext_window = 128000\n[models."WORK:big"]\ncontext_window = 128000'
    )
    for start in range(0, len(names), 64):
        batch = names[start : start + 64]
        deny = [f"mcp({name})" for name in names if name not in batch]
        needed = {
            name: server for name, server in servers.items() if any(n.startswith(f"{name}__") for n in batch)
        }
        async with bench.session(flags={"mcp_servers": needed, "permissions": {"deny": deny}}) as session:
            for model in MODELS:
                result = await bench.follow(session.stream("Hi.", model=model))
                assert result.status == "done", (model, result.error)
                assert [name for name in batch if name not in bench.requests[-1].text] == [], model
    print(f"{len(names)} schemas were accepted by {len(MODELS)} protocols")
