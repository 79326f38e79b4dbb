"""Decides whether a call may go ahead: by rule, by default, or by asking."""

import asyncio
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import SettingsError, ToolError
from gearshift.events import Approve, Denial, Question, decision
from gearshift.i18n import _
from gearshift.text import one_line
from gearshift.workspace.permissions.access import (
    Access,
    McpAccess,
    ModelAccess,
    ReadAccess,
    ShellAccess,
    WebAccess,
    WriteAccess,
)
from gearshift.workspace.permissions.plan import CommandPlan, Confiner
from gearshift.workspace.permissions.rulebook import FORBIDDEN, PRIVATE, Rulebook
from gearshift.workspace.permissions.rules import RuleSet, escape
from gearshift.workspace.places import is_secret, shown, within

if TYPE_CHECKING:
    from gearshift.workspace.permissions.commands import CommandJudge

Mode = Literal["coder", "agent", "ask"]
"""The defaults; the defaults with a question before each edit; read-only."""

READ_ONLY = "This task is read-only."
_DECLINED = "The user declined this."
_MOST_ATTEMPTS = 3


class Permissions:
    """The permissions of one task, shared with its workers.

    `denied` collects the calls that needed an answer when there was nobody to ask. `check` is the command
    that the user gave as the task's check, which the model may therefore run as it is. A command that
    the `sandbox` can confine needs no answer.
    """

    def __init__(
        self,
        rulebook: Rulebook,
        *,
        approve: Approve | None,
        yes: bool = False,
        mode: Mode = "coder",
        check: str | None = None,
        sandbox: Confiner | None = None,
    ) -> None:
        self.mode = mode
        self.approve = approve
        self.denied: list[Denial] = []
        self._rulebook = rulebook
        self._settings, self._boundary, self._deny = rulebook.settings, rulebook.boundary, rulebook.deny
        self._yes = yes
        self._check = check
        self._sandbox = sandbox
        self._plans: dict[ShellAccess, CommandPlan] = {}
        self._asking = asyncio.Lock()

    def read_only(self) -> "Permissions":
        """The same permissions in `ask` mode, for an agent of this task that must change nothing."""
        narrowed = Permissions(
            self._rulebook, approve=self.approve, yes=self._yes, mode="ask", sandbox=self._sandbox
        )
        narrowed.denied, narrowed._asking = self.denied, self._asking
        return narrowed

    async def require(self, access: Access) -> None:
        """Get a permission, or raise `ToolError` with what the model should be told."""
        match access:
            case ReadAccess():
                await self._require_read(access.path)
            case WriteAccess():
                await self._require_write(access.path, access.diff, reading=access.reading)
            case ShellAccess():
                await self._require_shell(access)
            case WebAccess():
                await self._require_web(access.url)
            case ModelAccess():
                await self._require_model(access.handle, free=access.free, detail=access.detail)
            case McpAccess():
                await self._require_tool(access.name, access.detail)

    def may_read(self, path: Path) -> bool:
        """Whether this path can be read without a question."""
        named, real = _forms(path)
        if self._deny.has_path("read", named) or self._deny.has_path("read", real):
            return False
        if self._boundary.is_private(real):
            return False
        opened = any(within(real, folder) for folder in self._rulebook.readable_folders) or self._in_tmp(real)
        plain = (opened or self._boundary.readable(real)) and not is_secret(named) and not is_secret(real)
        return plain or self._allow.has_path("read", real)

    def hides(self, real: str) -> bool:
        """Whether a search must skip this file, which it found without following a link."""
        if self._boundary.is_private(real):
            return True
        private = is_secret(real) or (self._boundary.personal(real) and not self._boundary.readable(real))
        return self._deny.has_path("read", real) or (private and not self._allow.has_path("read", real))

    async def _require_read(self, path: Path) -> None:
        """Get permission to read a file or folder."""
        if self.may_read(path):
            return
        self._check_deny("read", path)
        real = Path(os.path.realpath(path))
        name = shown(real, self._settings.folder)
        secret = is_secret(str(path)) or is_secret(str(real)) or self._boundary.personal(str(real))
        title = (
            _("Read {path}, which may hold secrets?") if secret else _("Read {path}, outside the workspace?")
        )
        question = Question("path", title.format(path=name), str(real), (self._rule("read", real),))
        await self._ask(f"read {name}", question, lambda: self.may_read(path))

    async def _require_write(self, path: Path, diff: str = "", *, reading: bool = False) -> None:
        """Get permission to change a file. With `reading`, the one answer also covers reading it."""
        if self.mode == "ask":
            raise ToolError(READ_ONLY)
        self._check_deny("write", path)
        if reading:
            self._check_deny("read", path)
        named, real = _forms(path)
        if self._in_tmp(real):
            raise ToolError("That file is in the sandbox's private /tmp. Change it with a command.")
        own = self._boundary.is_own(real)
        if own:
            title = _("Change {path}, one of Gearshift's own files?")
        elif not within(real, self._boundary.top):
            title = _("Change {path}, outside the workspace?")
        elif await in_daemon_thread(lambda: any(map(self._rulebook.steering.steers, {named, real}))):
            title = _("Change {path}, which steers git or the agent?")
        elif self.mode == "agent" or (reading and not self.may_read(path)):
            title = _("Change {path}?")
        else:
            return
        name = shown(Path(real), self._settings.folder)
        rules = () if own else (self._rule("write", Path(real)),)
        question = Question("diff" if diff else "path", title.format(path=name), diff or real, rules)
        await self._ask(f"write {name}", question, lambda: not own and self._allow.has_path("write", real))

    async def plan(self, access: ShellAccess) -> CommandPlan:
        """How to run a command line for which `require` has passed, or which the user gave as a check."""
        if access not in self._plans:
            self._plans[access] = (await self._judge.verdict(access, users_own=True)).plan
        return self._plans[access]

    async def _require_shell(self, access: ShellAccess) -> None:
        """Get permission to run a command line, and settle whether it is confined."""
        verdict = await self._judge.verdict(access)
        if rules := verdict.rules:
            question = Question("command", verdict.title, access.command, rules)
            call = f"shell {one_line(access.command, 200)}"
            await self._ask(
                call, question, lambda: all(map(self._allow.has_rule, rules)), doubtful=verdict.doubtful
            )
        self._plans[access] = verdict.plan

    @cached_property
    def _judge(self) -> "CommandJudge":
        from gearshift.workspace.permissions.commands import CommandJudge

        return CommandJudge(
            self._rulebook, self._sandbox, self.may_read, mode=self.mode, yes=self._yes, check=self._check
        )

    async def _require_web(self, url: str) -> None:
        """Get permission to fetch from a URL's host."""
        from urllib.parse import urlsplit

        try:
            host = (urlsplit(url).hostname or "").rstrip(".")
        except ValueError:
            host = ""
        if not host:
            raise ToolError(f"{one_line(url)} is not a URL with a host.")
        if self._deny.has_name("web", host):
            raise ToolError(FORBIDDEN.format(what=host))
        question = Question("web", _("Fetch from {host}?").format(host=host), url, (f"web({escape(host)})",))
        await self._ask(f"web {host}", question, lambda: self._allow.has_name("web", host))

    def check_model(self, handle: str) -> None:
        """Raise `ToolError` if a rule denies this model, which holds even for one that the user picked."""
        if self._deny.has_name("model", handle):
            raise ToolError(FORBIDDEN.format(what=handle))

    async def _require_model(self, handle: str, *, free: bool, detail: str) -> None:
        """Get permission to call a model. One that is `free` needs none, unless a rule denies it."""
        self.check_model(handle)
        if not free:
            title = _("Use {model}?").format(model=handle)
            question = Question("model", title, detail, (f"model({escape(handle)})",))
            await self._ask(f"model {handle}", question, lambda: self._allow.has_name("model", handle))

    async def _require_tool(self, name: str, detail: str) -> None:
        """Get permission to call an MCP tool."""
        if self._deny.has_name("mcp", name):
            raise ToolError(FORBIDDEN.format(what=name))
        if self.mode == "ask":
            raise ToolError(READ_ONLY)
        question = Question("tool", _("Call {tool}?").format(tool=name), detail, (f"mcp({escape(name)})",))
        await self._ask(name, question, lambda: self._allow.has_name("mcp", name))

    @property
    def _allow(self) -> RuleSet:
        return self._rulebook.allow

    def _in_tmp(self, real: str) -> bool:
        return self._sandbox is not None and self._sandbox.in_tmp(real)

    def _check_deny(self, kind: str, path: Path) -> None:
        if self._boundary.is_private(os.path.realpath(path)):
            raise ToolError(PRIVATE.format(what=shown(path, self._settings.folder)))
        if any(self._deny.has_path(kind, form) for form in _forms(path)):
            raise ToolError(FORBIDDEN.format(what=f"{kind} of {shown(path, self._settings.folder)}"))

    def _rule(self, kind: str, real: Path) -> str:
        name = shown(real, self._settings.root)
        if name.startswith("~"):  # a rule would read it as the home folder
            name = f"./{name}"
        return f"{kind}({escape(name)})"

    async def _ask(
        self, call: str, question: Question, allowed: Callable[[], bool], *, doubtful: bool = False
    ) -> None:
        """Ask, unless a rule allows the call. `yes` cannot answer for one that may break a deny rule."""
        if (self._yes and not doubtful) or allowed():
            return
        if self.approve is None:
            if (denial := Denial(call, question.rules)) not in self.denied:
                self.denied.append(denial)
            if doubtful:
                raise ToolError(
                    "Not run: it cannot be checked against the deny rules. "
                    "Spell out commands and paths plainly, or use the search tool."
                )
            raise ToolError("Not done: this needs approval, and nobody is here to give it. Go on without it.")
        async with self._asking:
            if allowed():  # by the answer to the question before this one
                return
            await self._put(question, self.approve)

    async def _put(self, question: Question, approve: Approve) -> None:
        """Put a question to the user, and keep the rules of a lasting answer. A faulty rule asks again."""
        asked = question
        for _attempt in range(_MOST_ATTEMPTS):
            decided = decision(await approve(asked))
            if decided.answer not in ("once", "session", "always"):
                instead = decided.instead.strip()
                raise ToolError(f"The user declined this, and said: {instead}" if instead else _DECLINED)
            if decided.answer == "once" or not question.rules:
                return
            rules = question.rules if decided.rules is None else decided.rules
            try:
                RuleSet(rules, self._settings, deny=False)
            except SettingsError as error:
                asked = replace(question, title=f"{error} {question.title}")
                continue
            for rule in rules:
                self._rulebook.add(rule.strip(), always=decided.answer == "always")
            return
        raise ToolError("Not done: the rule that the user gave with the approval cannot be read.")


def _forms(path: Path) -> tuple[str, str]:
    """A path as it was named, and with its links resolved."""
    return os.path.normpath(path), os.path.realpath(path)
