"""A fresh home, repository and simulator, and ways to run Gearshift in them as a user would."""

import json
import os
import subprocess
import sys
from decimal import Decimal

from gearshift import Session, load_settings
from gearshift.events import Notice
from gearshift.simulator import call

SONNET, HAIKU = "claude-sonnet-5", "claude-haiku-4-5-20251001"
FABLE, OPUS_5_5, OPUS = "claude-fable-5-1", "claude-opus-5-5", "claude-opus-5"
GPT, GEMINI = "gpt-5.6-terra", "gemini-3.5-flash-lite"
TIERS = f'[tiers]\nfast-cheap = "CLAUDEAI:{HAIKU}"\nbalanced = "CLAUDEAI:{SONNET}"\n'
COMMAND = [sys.executable, "-m", "gearshift"]


def use(model):
    return call("model", cmd="use", model=model)


def words(size, tag="w"):
    """Text of about this size in which no line repeats."""
    return "".join(f"{tag} line {n:06} of plain words that fill it\n" for n in range(size // (len(tag) + 40)))


class Workbench:
    def __init__(self, root, sim):
        self.sim, self.script, self.requests = sim, sim.script, sim.requests
        self.home, self.work = root / "home", root / "work"
        self.home.mkdir()
        self.work.mkdir()
        subprocess.run(["git", "init", "-q"], cwd=self.work, check=True, capture_output=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "GEARSHIFT_HOME": str(self.home),
            "GEARSHIFT_MODEL": f"CLAUDEAI:{SONNET}",
            "GEARSHIFT_SANDBOX": "off",  # so that the tests ask the same questions on every machine
            **sim.env,
            **sim.env_for("OLLAMA"),
        }
        self.events = []
        self.config()

    def config(self, text=""):
        """The user's settings: this text, quick retries, and a custom provider named WORK."""
        url = self.sim.base_url("WORK", protocol="openai_chat")
        work = f'[providers.WORK]\nprotocol = "openai_chat"\nbase_url = "{url}"\napi_key_env = "OPENAI_API_KEY"\n'
        (self.home / "config.toml").write_text(f"retry_seconds = 0.001\n{text}\n{work}")

    def file(self, name, content):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def git(self, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        line = ["git", *identity, *args]
        return subprocess.run(
            line, cwd=self.work, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def commit(self, message="Start"):
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def session(self, model=None, *, flags=None, yes=True, **options):
        return Session(
            model, settings=load_settings(self.work, env=self.env, flags=flags), yes=yes, **options
        )

    async def follow(self, stream):
        """Collect a stream in `events`, and return its result."""
        self.events = [event async for event in stream]
        assert self.sim.rejections == []
        return self.events[-1]

    async def run(
        self, task="Do the work.", model=None, *, flags=None, yes=True, resume=None, approve=None, **options
    ):
        async with self.session(model, flags=flags, yes=yes, resume=resume, approve=approve) as session:
            return await self.follow(session.stream(task, **options))

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def notices(self):
        return "\n".join(notice.text for notice in self.seen(Notice))

    def models(self):
        return [request.model for request in self.requests]

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen([*COMMAND, *args], cwd=self.work, env=self.env, encoding="utf-8", **pipes)

    def cli(self, *args, status=0, stdin=""):
        done = subprocess.run(
            [*COMMAND, *args],
            cwd=self.work,
            env=self.env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), done.stderr
        return done

    def ledger(self):
        return json.loads(self.cli("cost", "--calls", "--json").stdout, parse_float=Decimal)
