"""A loopback server of model listings, and registries that point at it."""

import json
import threading
from collections import Counter
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gearshift.models.registry import Registry
from gearshift.providers.client import Providers
from gearshift.settings.load import load_settings

HAIKU = "claude-haiku-4-5-20251001"
CLAUDES = [
    "claude-fable-5-1",
    "claude-opus-5-5",
    "claude-opus-5",
    "claude-sonnet-5-5",
    "claude-sonnet-5",
    HAIKU,
]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        host = self.path.split("/")[1].partition("?")[0].replace("api", "ollama")
        self.server.asked[host] += 1
        served = self.server.served.get(host, 404)
        if callable(served):
            served = served()
        if isinstance(served, int):
            return self.answer(served, {"error": {"message": "The door is shut."}})
        rows = [row if isinstance(row, dict) else {"id": row} for row in served]
        if host == "ollama":
            return self.answer(200, {"models": [{"name": r["id"], "model": r["id"], **r} for r in rows]})
        if host == "google":
            methods = {"supportedGenerationMethods": ["generateContent"]}
            return self.answer(200, {"models": [{"name": f"models/{r['id']}", **methods} for r in rows]})
        return self.answer(200, {"data": rows, "has_more": False})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        info = {"general.architecture": "qwen2", "qwen2.context_length": 32768}
        self.answer(200, {"capabilities": ["completion", "tools"], "model_info": info})


class World(ThreadingHTTPServer):
    """`served` maps a host to its ids, its rows, an HTTP status or a function that gives one of those."""

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.home, self.url, self.asked = home, f"http://127.0.0.1:{self.server_port}", Counter()
        self.now = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()
        self.opened = []
        self.served = {
            "anthropic": list(CLAUDES),
            "openai": [
                "gpt-5.6-sol",
                "gpt-5.6-terra",
                "gpt-4o-mini",
                "o3",
                "whisper-1",
                "text-embedding-3-small",
            ],
            "google": ["gemini-2.5-flash", "gemini-2.5-pro", "gemini-3.5-flash-lite"],
            "work": ["big", "small"],
            "ollama": ["qwen2.5:14b", "llama3.2:latest"],
        }
        self.env = {
            "GEARSHIFT_HOME": str(home),
            "HOME": str(home),
            "ANTHROPIC_API_KEY": "key-of-anthropic",
            "ANTHROPIC_BASE_URL": f"{self.url}/anthropic",
            "OPENAI_API_KEY": "key-of-openai",
            "OPENAI_BASE_URL": f"{self.url}/openai/v1",
            "GEMINI_API_KEY": "key-of-google",
            "GOOGLE_GEMINI_BASE_URL": f"{self.url}/google",
            "OLLAMA_HOST": self.url,
            "OPENROUTER_BASE_URL": f"{self.url}/openrouter/v1",
            "DEEPSEEK_BASE_URL": f"{self.url}/deepseek",
            "COPILOT_BASE_URL": f"{self.url}/copilot",
            "BEDROCK_BASE_URL": f"{self.url}/bedrock",
        }

    def handle_error(self, *args):
        pass

    def clock(self):
        self.now += 0.001
        return self.now

    def configure(self, config="", work='protocol = "openai_chat"'):
        text = f'{config}\n[providers.WORK]\nbase_url = "{self.url}/work/v1"\n{work}\n'
        (self.home / "config.toml").write_text(text if work else config)

    def registry(self, *config, **work):
        """A registry as a new process would have it."""
        self.configure(*config, **work)
        settings = load_settings(self.home, env=self.env)
        self.opened.append(Providers(settings))
        return Registry(settings, self.opened[-1], clock=self.clock)


@pytest.fixture(name="world")
async def world_fixture(tmp_path):
    with World(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        for providers in server.opened:
            await providers.aclose()
        server.shutdown()


def routed(id, prompt="0.000002", completion="0.00001"):
    """A row of OpenRouter's listing."""
    pricing = {"prompt": prompt, "completion": completion}
    return {"id": id, "context_length": 123_000, "pricing": pricing, "supported_parameters": ["tools"]}
