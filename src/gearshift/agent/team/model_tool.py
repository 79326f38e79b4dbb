"""The `model` tool: the model's own view of the providers, and its hand on the route."""

from contextlib import suppress
from functools import cache, partial
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, json

from gearshift.agent.agent import Agent
from gearshift.agent.team.delegation import Delegation
from gearshift.errors import ToolError
from gearshift.i18n import _
from gearshift.messages import Json, ToolSpec, User
from gearshift.models.gear import Gear
from gearshift.models.listing import render_listing
from gearshift.text import one_line, well_formed
from gearshift.tools.arguments import Args, parse_args, short_schema
from gearshift.tools.base import Effect, Pending, Tool
from gearshift.tools.outputs import Output
from gearshift.workspace.permissions.access import Access, ShellAccess

_DESCRIPTION = """\
Route work to spend less. model: a gear, tier or PROVIDER:id, with optional @effort.
task: a worker with your tools and a fresh context; brief it fully. Give cheap a mechanical edit of 3+ \
files, with a check command (on failure it moves up), or a broad exploration, with read_only (these run in \
parallel).
delegate: one call, no history or tools. Give fast-cheap bulk text work (summarise, extract, translate) by \
reference, never pasted: inputs are paths, globs or output:N; each: one call per input; output: a path for \
the answer (with each, use {path} or {stem}).
use: move this task to model, on a cold cache: top after two failed fixes, else only at a change of phase. \
reset: move back.
status: spend, switch payback. list: models, prices."""


class _List(Struct):
    provider: str | None = None


class _Status(Struct):
    pass


class _Use(Struct):
    model: str


class _Reset(Struct):
    pass


class _Task(Args, frozen=True):
    model: str
    prompt: Annotated[str, Meta(min_length=1)]
    check: str | None = None
    read_only: bool = False


_Command = _List | _Status | _Use | _Reset | Delegation | _Task
_COMMANDS: dict[str, type[_Command]] = {
    "list": _List,
    "status": _Status,
    "use": _Use,
    "reset": _Reset,
    "delegate": Delegation,
    "task": _Task,
}


class ModelTool(Tool[_Command]):
    """Lists, switches and delegates for the lead."""

    def __init__(self, lead: Agent) -> None:
        self.spec = _spec()
        self._lead, self._task, self._router = lead, lead.task, lead.router

    def effect(self, args: Json) -> Effect:
        cmd, rest = _unwrap(args)
        if cmd == "task":
            return "spend" if rest.get("read_only") in (True, "true") else "write"
        if cmd == "delegate":
            return "write" if rest.get("output") else "spend"
        return "route" if cmd in ("use", "reset") else "read"

    def parallel(self, args: Json) -> bool:
        return self.effect(args) in ("read", "spend")

    def summary(self, args: Json) -> str:
        cmd, rest = _unwrap(args)
        head = " ".join(str(part) for part in (cmd, rest.get("model"), rest.get("provider")) if part)
        return one_line(f"{head}: {rest['prompt']}" if rest.get("prompt") else head)

    def parse(self, args: Json) -> _Command:
        cmd, rest = _unwrap(args)
        if cmd not in _COMMANDS:
            raise ToolError(f"Unknown cmd {cmd!r}. Set cmd to one of: {', '.join(_COMMANDS)}.")
        return parse_args(rest, _COMMANDS[cmd])

    async def run(self, command: _Command) -> Output | Pending:
        task, active = self._task, self._router.route.model
        match command:
            case _List():
                return Output(await self._list(command.provider), limit=None)
            case _Status():
                from gearshift.agent.team.status import status

                return Output(await status(self._lead))
            case _Use():
                return self._use(self._router.with_hinted_effort(await task.resolve(command.model, active)))
            case _Reset():
                self._router.reset()
                if self._router.routes.shifted:
                    return Output(_("Back on {gear}.").format(gear=self._lead.serving.handle))
                return Output(_("Back on the session model, {model}.").format(model=task.gear.handle))
            case Delegation():
                from gearshift.agent.team.delegate import delegate

                gear = await task.resolve(command.model, active, loop=False)
                access = task.access_to(gear.model, one_line(command.prompt, 200))
                return Pending([access], partial(delegate, task, gear, command))
            case _Task():
                return self._give_to_worker(command, await task.resolve(command.model, active))

    async def _list(self, provider: str | None) -> str:
        listings, override = await self._task.registry.listing(provider), self._router.routes.override
        chosen = override.model if override else None
        return well_formed(render_listing(listings, self._task.gear.model, chosen, capped=not provider))

    def _give_to_worker(self, command: _Task, gear: Gear) -> Pending:
        from gearshift.agent.team.worker import Job, gears_from, run_job

        task, snapshots = self._task, self._task.context.worktree.snapshots
        if command.read_only and command.check:
            raise ToolError("A read_only worker changes nothing, so it takes no check.")
        access: list[Access] = [task.access_to(gear.model, one_line(command.prompt, 200))]
        access += [ShellAccess(command.check)] if command.check else []

        async def work() -> Output:
            gears = await gears_from(task, gear, command.model)
            report = await run_job(task, Job(User(command.prompt), gears, command.check, command.read_only))
            return Output(report.text, is_error=report.failure is not None, diff=report.diff, limit=None)

        def written() -> str:
            return f"Files written so far in this task: {', '.join(snapshots.written()) or 'none'}."

        return Pending(access, work, written)

    def _use(self, gear: Gear) -> Pending:
        from gearshift.agent.team.status import switch_cost

        history, current, model = self._lead.history, self._router.route, gear.model
        if model.handle == current.model.handle:
            # A refusal's fallback has not been approved for more than one turn.
            access = [self._task.access_to(model)] if current.via == "refusal fallback" else []
            gear = Gear(model, gear.effort or current.gear.effort)
            said = _("Already on {model}; its cache is kept.").format(model=model.handle)
            if gear.effort != current.gear.effort:
                said = _("The rest of this task runs on {model}.").format(model=gear.handle)
            return Pending(access, partial(self._switch, gear, said))
        if model.context_window and not history.fits(model):
            raise ToolError(
                f"Not switched: the conversation is about {history.tokens:,} tokens, which with room for a "
                f"reply does not fit the {model.context_window:,}-token window of {model.handle}. "
                "Give it a self-contained job with cmd=task instead."
            )
        cost = switch_cost(self._lead, model)
        parts = [_("The rest of this task runs on {model}.").format(model=gear.handle)]
        if model.provider != current.model.provider:
            change = _("The provider changes from {old} to {new}.")
            parts.append(change.format(old=current.model.provider, new=model.provider))
        parts.append(cost)
        if "tools" not in model.capabilities:
            parts.append(_("It has no native tools, so tool calls fall back to the text protocol."))
        return Pending([self._task.access_to(model, cost)], partial(self._switch, gear, " ".join(parts)))

    async def _switch(self, gear: Gear, said: str) -> Output:
        self._router.use(gear)
        return Output(said)


@cache
def _spec() -> ToolSpec:
    """One flat schema with the arguments of every command, since providers handle unions badly."""
    properties: Json = {"cmd": {"type": "string", "enum": list(_COMMANDS)}}
    for shape in (Delegation, _Task, _List):
        properties |= short_schema(shape)["properties"]
    return ToolSpec("model", _DESCRIPTION, {"type": "object", "properties": properties, "required": ["cmd"]})


def _unwrap(args: Json) -> tuple[str, Json]:
    """The command and its arguments, flat or in an `args` envelope. Some models send all, the rest empty."""
    envelope = args.get("args")
    if isinstance(envelope, str):  # small models quote nested JSON
        with suppress(DecodeError, UnicodeError, RecursionError):
            envelope = json.decode(envelope)
    given = args | (envelope if isinstance(envelope, dict) else {})
    rest = {key: value for key, value in given.items() if value and key not in ("cmd", "args")}
    return str(args.get("cmd", "")).strip().lower(), rest
