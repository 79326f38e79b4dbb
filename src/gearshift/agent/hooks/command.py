"""Runs the commands of the `[[hooks]]` setting, which get what Claude Code gives its hooks."""

import json
import os
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gearshift.agent.hooks.base import Hook
from gearshift.errors import LimitError
from gearshift.events import LEAD, Emit, Notice
from gearshift.i18n import _
from gearshift.messages import Json, ToolCall, ToolResult
from gearshift.settings.schema import HookSettings
from gearshift.text import one_line, tool_name
from gearshift.tools.base import ToolContext
from gearshift.tools.outputs import Output
from gearshift.workspace.capture import Capture
from gearshift.workspace.process import Process, find_program
from gearshift.workspace.text.lookalikes import existing_path

STOP_VETOES = 3
"""How often the stop hooks may send one agent back to work."""
_VETO = 2
_MOST_JSON = 1 << 20
_CLAUDE_TOOLS = {"bash": "shell", "grep": "search", "glob": "search", "multiedit": "edit"}
_FILE_TOOLS = ("write", "edit")
_CLAUDE_ARGUMENTS = {"old": "old_string", "new": "new_string"}


class _Verdict(Struct, frozen=True):
    """What a hook has to say to the model, and whether that is a veto."""

    text: str = ""
    is_veto: bool = False


class CommandHooks(Hook):
    """Runs the hooks for each event one after another, unconfined, in the repository's root."""

    def __init__(self, session: str, agent: str, context: ToolContext, emit: Emit) -> None:
        self._session, self._agent, self._context, self._emit = session, agent, context, emit
        self._worktree = context.worktree
        self._stop_vetoes = 0
        self._written: dict[str, list[Path]] = {}  # by the id of a patch's or a delegate's call

    async def before_tool(self, call: ToolCall) -> str | None:
        self._written.pop(call.id, None)  # some models use an id again
        return await self._veto(self._for_call("before_tool", call))

    async def before_write(self, call: ToolCall, path: Path) -> str | None:
        """Run the hooks for `write` and `edit`, so that the model's choice of tool cannot get round them."""
        if tool_name(call.name) in _FILE_TOOLS:
            return None
        self._written.setdefault(call.id, []).append(path)
        return await self._veto(self._for_call("before_tool", call, path))

    async def after_tool(self, call: ToolCall, result: ToolResult) -> str | None:
        response = {"output": result.text, "is_error": result.is_error}
        said, runs = [], self._for_call("after_tool", call)
        for path in self._written.pop(call.id, ()):
            runs += self._for_call("after_tool", call, path)
        for hook, payload in runs:
            verdict = await self._run(
                hook, payload | {"hook_event_name": "PostToolUse", "tool_response": response}
            )
            if verdict.is_veto or verdict.text:
                said.append(
                    f"[The call ran. The user's hook says:]\n{verdict.text or 'It is not acceptable.'}"
                )
        return "\n".join(said) or None

    async def stop(self, answer: str) -> str | None:
        is_lead = self._agent == LEAD
        if not is_lead and self._context.permissions.mode == "ask":
            return None  # it has changed nothing, and could mend nothing
        payload = {
            "hook_event_name": "Stop" if is_lead else "SubagentStop",
            "stop_hook_active": self._stop_vetoes > 0,
            "last_assistant_message": answer,
        }
        for hook in self._worktree.settings.hooks:
            if hook.on == "stop" and (verdict := await self._run(hook, payload)).is_veto:
                self._stop_vetoes += 1
                names = {
                    "command": self._shown(hook),
                    "count": self._stop_vetoes,
                    "reason": one_line(verdict.text, 300),
                }
                if self._stop_vetoes > STOP_VETOES:
                    message = _("The stop hook `{command}` has vetoed {count} answers. {reason}")
                    raise LimitError(message.format(**names).strip(), "loop")
                self._emit(Notice(_("The stop hook `{command}` vetoed the answer. {reason}").format(**names)))
                return f"The user's stop hook does not accept this as finished.\n{verdict.text}".strip()
        return None

    async def _veto(self, runs: list[tuple[HookSettings, Json]]) -> str | None:
        for hook, payload in runs:
            verdict = await self._run(hook, payload | {"hook_event_name": "PreToolUse"})
            if verdict.is_veto:
                return f"Not run: the user's hook vetoed this call.\n{verdict.text}".strip()
        return None

    def _for_call(
        self, on: Literal["before_tool", "after_tool"], call: ToolCall, written: Path | None = None
    ) -> list[tuple[HookSettings, Json]]:
        """Each hook for this call, or for one file that it writes, with what the hook is told."""
        name, args = tool_name(call.name), call.args
        if name == "apply_patch":  # a patch is nothing but its files
            names = [name, *_FILE_TOOLS] if written else []
        else:
            names = list(_FILE_TOOLS) if written else [name]
        if written:
            args = args | {"path": str(written)}
        return [
            (hook, {"tool_name": name, "tool_input": self._with_claude_names(args), "tool_use_id": call.id})
            for hook in self._worktree.settings.hooks
            if hook.on == on and _matches(hook, names)
        ]

    def _with_claude_names(self, args: Json) -> Json:
        """The arguments, also under the names that a script written for Claude Code looks for."""
        path = args.get("path")
        if not isinstance(path, str) or not path or "\0" in path or "://" in path:
            return args
        more = {theirs: args[ours] for ours, theirs in _CLAUDE_ARGUMENTS.items() if ours in args}
        return args | more | {"file_path": os.path.normpath(existing_path(self._worktree.path(path)))}

    async def _run(self, hook: HookSettings, payload: Json) -> _Verdict:
        """Run one hook. One that hangs or fails without a veto draws a warning, and vetoes nothing."""
        common = {"session_id": self._session, "agent_id": self._agent, "cwd": str(self._worktree.folder)}
        try:
            code, stdout, stderr = await self._execute(hook, json.dumps(common | payload).encode())
        except (OSError, ValueError) as error:
            code, stdout, stderr = 126, b"", str(error)
        if code in (0, _VETO):
            verdict = _Verdict(stderr.strip(), is_veto=True) if code else _printed_verdict(stdout)
            text = verdict.text and self._context.outputs.keep(Output(verdict.text))[0]
            return _Verdict(text, verdict.is_veto)
        if code is None:
            message = _(
                "The hook `{command}` was ended after {seconds:g} s. Mend it, or raise timeout_seconds."
            )
        else:
            message = _("The hook `{command}` failed with status {code}. {errors}")
        errors = one_line(self._worktree.masker.text(stderr), 300)
        warning = message.format(
            command=self._shown(hook), seconds=hook.timeout_seconds, code=code, errors=errors
        )
        self._emit(Notice(warning.strip(), "warning"))
        return _Verdict()

    async def _execute(self, hook: HookSettings, data: bytes) -> tuple[int | None, bytes, str]:
        """The exit code, or None if time ran out, then the standard output and the standard error."""
        worktree, root = self._worktree, str(self._worktree.root)
        env = worktree.commands.keyless_env | {
            "PWD": root,
            "GEARSHIFT_PROJECT_DIR": root,
            "CLAUDE_PROJECT_DIR": root,
        }
        argv = (find_program("bash", worktree.settings) or "/bin/bash", "-c", hook.command)
        errors = Capture()
        # With files in place of pipes, a hook that never reads its input blocks nothing.
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
            stdin.write(data + b"\n")
            stdin.seek(0)
            async with worktree.snapshots.running():
                process = Process(
                    argv,
                    worktree.root,
                    {os.fsencode(name): os.fsencode(value) for name, value in env.items()},
                    errors.add,
                    stdin=stdin,
                    stdout=stdout,
                )
                code = await process.wait(hook.timeout_seconds)
            stdout.seek(0)
            said = errors.value(worktree.masker.data, worktree.masker.longest)
            return code, stdout.read(_MOST_JSON), said.decode(errors="replace")

    def _shown(self, hook: HookSettings) -> str:
        return one_line(self._worktree.masker.text(hook.command), 80)


def _matches(hook: HookSettings, names: list[str]) -> bool:
    patterns = [pattern.strip().lower() for entry in hook.tools or ("*",) for pattern in entry.split("|")]
    return any(
        fnmatchcase(name.lower(), _CLAUDE_TOOLS.get(pattern, pattern))
        for name in names
        for pattern in patterns
    )


def _printed_verdict(stdout: bytes) -> _Verdict:
    """The decision that a hook printed as JSON, as Claude Code reads it. No hook can grant a permission."""
    try:
        printed = json.loads(stdout)
    except (ValueError, RecursionError):
        return _Verdict()
    if not isinstance(printed, dict):
        return _Verdict()
    specific = printed.get("hookSpecificOutput")
    fields = printed | (specific if isinstance(specific, dict) else {})
    if fields.get("decision") == "block" or fields.get("permissionDecision") in ("deny", "ask"):
        return _Verdict(
            str(fields.get("permissionDecisionReason") or fields.get("reason") or ""), is_veto=True
        )
    return _Verdict(str(fields.get("additionalContext") or ""))
