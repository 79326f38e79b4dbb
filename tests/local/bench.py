"""The installed command, with each server set up once for every protocol that it speaks."""

import json
import os
import subprocess
import sys
from pathlib import Path

from workbench import SONNET, Workbench

COMMAND = os.environ.get("GEARSHIFT_BIN") or str(Path(sys.executable).with_name("gearshift"))
SCRIPTED = f"CLAUDEAI:{SONNET}"
PATHS = {
    "OLLAMA": "/api/chat",
    "OLLAMA_CHAT": "/v1/chat/completions",
    "OLLAMA_RESPONSES": "/v1/responses",
    "OLLAMA_MESSAGES": "/v1/messages",
    "LLAMA_CHAT": "/v1/chat/completions",
    "LLAMA_RESPONSES": "/v1/responses",
    "LLAMA_MESSAGES": "/v1/messages",
}
_PROTOCOLS = {"CHAT": "openai_chat", "RESPONSES": "openai_responses", "MESSAGES": "anthropic"}


class Run(list):
    """The events of one `gearshift run --json`."""

    def of(self, kind):
        return [event for event in self if event["type"] == kind]

    @property
    def result(self):
        return self[-1]

    @property
    def notices(self):
        return "\n".join(event["text"] for event in self.of("notice"))


class LocalBench(Workbench):
    def __init__(self, root, sim, ollama, llama):
        self.ollama, self.llama = ollama, llama
        self.calls = ollama.calls = llama.calls
        self.prefix = []
        super().__init__(root, sim)
        self.env |= {"OLLAMA_HOST": ollama.url, "AWS_EC2_METADATA_DISABLED": "true"}
        self.env.pop("OLLAMA_BASE_URL", None)

    def config(self, text=""):
        """The user's settings: this text, and the servers' other protocols as providers."""
        for name in list(PATHS)[1:]:
            server, dialect = name.split("_")
            url = getattr(self, server.lower()).url + ("" if dialect == "MESSAGES" else "/v1")
            text += f'\n[providers.{name}]\nprotocol = "{_PROTOCOLS[dialect]}"\nbase_url = "{url}"\nlocal = true\n'
        (self.home / "config.toml").write_text(f"retries = 1\n{text}")

    def cli(self, *args, status=0, stdin=""):
        done = subprocess.run(
            [*self.prefix, COMMAND, *args],
            cwd=self.work,
            env=self.env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        print(done.stdout, done.stderr)
        assert "Traceback" not in done.stderr
        assert done.returncode == status
        return done

    def task(self, text, model, *flags, **options):
        """Run a task, and return its events."""
        args = ["run", "--json", "--yes", "--max-turns", "6", "--model", model, *flags, text]
        return Run(map(json.loads, self.cli(*args, **options).stdout.splitlines()))

    def check_ledger(self):
        """Assert that the stored rows of real calls are the servers' own counts, free and not estimated."""
        rows = [row for row in self.ledger()["calls"] if row["model"] != SCRIPTED]
        booked = [
            (row["input"] + row["cache_read"] + row["cache_write"], row["cache_read"], row["output"])
            for row in rows
        ]
        assert booked == [call.counts() for call in self.calls] != []
        assert [row["model"].partition(":")[2] for row in rows] == [c.request["model"] for c in self.calls]
        assert all(row["cost_usd"] == 0 and not row["estimated"] for row in rows)
        return rows
