"""A toolbox with no model: tests make the calls that a model would."""

import os
import subprocess

from gearshift.messages import ToolCall
from gearshift.settings.load import load_settings
from gearshift.store.database import Store
from gearshift.store.log import SessionLog
from gearshift.store.outputs import Outputs
from gearshift.store.seen import StoredSeenFiles
from gearshift.tools.base import ToolContext
from gearshift.tools.builtin import BUILTIN_TOOLS
from gearshift.tools.outputs import OutputKeeper
from gearshift.tools.toolbox import Toolbox
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rulebook import Rulebook
from gearshift.workspace.worktree import Worktree


class ToolBench:
    """A repository with real tools and a real store. `answers` are what the user says, in order."""

    key = "sk-test-0123456789abcdefghij"

    def __init__(
        self, top, *, yes=False, mode="coder", answers=None, env=(), tools=(), config=(), at="", **rules
    ):
        self.top, self.root = top, top / "work"
        self.folder = self.root / at
        self.folder.mkdir(parents=True, exist_ok=True)
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(top / "home"),
            "GEARSHIFT_HOME": str(top / "gearshift"),
            "ANTHROPIC_API_KEY": self.key,
            "GEARSHIFT_SANDBOX": "off",
            **dict(env),
        }
        self.settings = load_settings(self.folder, env=env, flags={"permissions": rules, **dict(config)})
        self.store = Store(self.settings.paths.data)
        self.log = SessionLog.create(self.store, self.folder)
        self.questions, self.events = [], []

        async def approve(question):
            self.questions.append(question)
            answer = answers.pop(0)
            return answer() if callable(answer) else answer

        approver = None if answers is None else approve
        self.permissions = Permissions(
            Rulebook(self.settings, self.store), approve=approver, yes=yes, mode=mode
        )
        self.outputs = Outputs(self.store, self.log.id)
        secrets = {"ANTHROPIC_API_KEY": self.key, "SHORT_KEY": "none"}
        self.worktree = Worktree(self.settings, self.store, self.outputs, secrets)
        self.snapshots = self.worktree.snapshots
        self.snapshots.begin_task(1)
        keeper = OutputKeeper(self.outputs, self.worktree)
        self.context = ToolContext(
            self.worktree, self.permissions, keeper, StoredSeenFiles(self.store, self.log.id)
        )
        self.offer(tools)

    def offer(self, tools):
        builtin = [make(self.context) for make in BUILTIN_TOOLS]
        self.toolbox = Toolbox([*builtin, *tools], self.context, self.events.append)

    def file(self, name, content=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def git(self, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        env = self.settings.env
        subprocess.run(["git", *identity, *args], cwd=self.root, env=env, check=True, capture_output=True)

    async def batch(self, *calls):
        results = []
        await self.toolbox.run([ToolCall(str(n), *call) for n, call in enumerate(calls)], results.append)
        return sorted(results, key=lambda result: int(result.call_id))

    async def call(self, tool, /, **args):
        return (await self.batch((tool, args)))[0]

    async def ok(self, tool, /, **args):
        result = await self.call(tool, **args)
        assert not result.is_error, result.text
        return result.text

    async def fails(self, tool, /, **args):
        result = await self.call(tool, **args)
        assert result.is_error, result.text
        return result.text
