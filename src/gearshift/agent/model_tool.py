"""The `model` tool: the model's own view of the providers, and its hand on the route."""

from contextlib import suppress

from msgspec import DecodeError, Struct, json

from gearshift.agent.team.delegate import Delegation, delegate
from gearshift.agent.team.worker import Job, run_job
from gearshift.agent.turns import Turns
from gearshift.catalog.model import Model
from gearshift.errors import HandleError, ToolError
from gearshift.i18n import _, ngettext
from gearshift.messages import Json, ToolSpec
from gearshift.models.handles import resolve, tier_model
from gearshift.models.listing import price_label, render_listing
from gearshift.routing.quote import quote
from gearshift.settings.schema import TIERS
from gearshift.text import count, dollars, one_line, well_formed
from gearshift.tools.base import Effect, Output, Tool, parse_args, reporting, schema

_COMMANDS = ("list", "status", "use", "reset", "delegate", "task")
_DESCRIPTION = """\
Spend less by routing. model: a tier name or PROVIDER:id.
delegate: one call with no history or tools. Hand mechanical work (summarise, extract, reformat, translate) \
to fast-cheap, by reference, never by pasting: inputs are paths, globs or output:N; each makes one call per \
input; output writes the answer to a path (with each, use {path} or {stem}).
task: a worker with your tools and a fresh context does a self-contained job; brief it fully. If the check \
command fails, the job moves up a tier.
use: move the rest of this task to model. Its cache starts cold, so only at a clear change of phase. \
reset: move back.
status: spend, and when a switch pays. list: models and prices."""


class _Target(Struct):
    model: str


class _Filter(Struct):
    provider: str | None = None


class ModelTool(Tool):
    """Lists, switches and delegates for the lead's conversation."""

    spec = ToolSpec(
        "model",
        _DESCRIPTION,
        schema(
            "cmd",
            cmd={"type": "string", "enum": list(_COMMANDS)},
            model="string",
            prompt="string",
            inputs={"type": "array", "items": {"type": "string"}},
            each="boolean",
            output="string",
            max_tokens="integer",
            check="string",
            provider="string",
        ),
    )

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._task = turns.task
        self._router = turns.router

    def effect(self, args: Json) -> Effect:
        cmd, rest = _unwrap(args)
        if cmd == "task" or (cmd == "delegate" and rest.get("output")):
            return "write"
        if cmd == "delegate":
            return "spend"
        return "route" if cmd in ("use", "reset") else "read"

    def parallel(self, args: Json) -> bool:
        return self.effect(args) in ("read", "spend")

    def summary(self, args: Json) -> str:
        cmd, rest = _unwrap(args)
        head = " ".join(str(part) for part in (cmd, rest.get("model"), rest.get("provider")) if part)
        return one_line(f"{head}: {rest['prompt']}" if rest.get("prompt") else head)

    async def run(self, args: Json) -> Output:
        cmd, rest = _unwrap(args)
        match cmd:
            case "list":
                return Output(await self._list(parse_args(rest, _Filter).provider), limit=None)
            case "status":
                return Output(await self._status())
            case "use":
                return Output(await self._use(await self._resolve(parse_args(rest, _Target).model)))
            case "reset":
                self._router.reset()
                return Output(_("Back on the session model, {model}.").format(model=self._task.model.handle))
            case "delegate":
                order = parse_args(rest, Delegation)
                model = await self._resolve(order.model)
                await self._task.permit(model, one_line(order.prompt, 200))
                return await delegate(self._task, model, order)
            case "task":
                job = parse_args(rest, Job)
                model = await self._resolve(job.model)
                await self._task.permit(model, one_line(job.prompt, 200))
                if job.check:
                    await self._task.workspace.permissions.require_shell(job.check)
                with reporting(self._written):
                    report = await run_job(self._task, model, job)
                self._router.shown = None  # the worker's route was the last one shown
                return Output(report.text, is_error=not report.done, diff=report.diff)
        raise ToolError(f"Unknown cmd {cmd!r}. Set cmd to one of: {', '.join(_COMMANDS)}.")

    def _written(self) -> str:
        return f"Files written so far in this task: {', '.join(self._task.workspace.changed()) or 'none'}."

    async def _resolve(self, handle: str) -> Model:
        return await resolve(self._task.registry, handle, self._task.model, self._router.route.model)

    async def _list(self, provider: str | None) -> str:
        listings, override = await self._task.registry.listing(provider), self._router.routes.override
        return well_formed(
            render_listing(
                listings, self._task.model, override.model if override else None, capped=not provider
            )
        )

    async def _status(self) -> str:
        routes, route, budget = self._router.routes, self._router.route, self._task.gateway.budget
        override, hint = routes.override, routes.hint
        unpriced = sum(call.cost_usd is None for call in self._task.gateway.calls)
        left = ", ".join(
            _("{amount} of {key}").format(amount=dollars(usd), key=key) for key, usd in budget.left().items()
        )
        spent = _("Spent in this task: {amount}").format(amount=dollars(budget.spent))
        if unpriced:
            spent += _(", and {count} calls of unknown price").format(count=unpriced)
        lines = [
            _("Session model: {model}").format(model=self._task.model.handle),
            _("Route override: {route}").format(
                route=f"{override.model.handle} (via {override.via})" if override else _("none")
            ),
            _("Skill hint: {route}").format(
                route=f"{hint.model.handle} ({hint.reason})" if hint else _("none")
            ),
            _("Context: {tokens} tokens on {model}").format(
                tokens=count(self._turns.history.tokens), model=route.model.handle
            ),
            spent,
            _("Budget left: {left}").format(left=left or _("no cap set")),
        ]
        for tier in TIERS:
            try:
                model = await tier_model(self._task.registry, tier, self._task.model)
            except HandleError as error:
                lines.append(f"{tier}: {error}")
                continue
            if model and model.handle == route.model.handle:
                lines.append(f"{tier}: {model.handle} {price_label(model)}. In use.")
            elif model:
                verdict = (
                    self._quote(model) if self._turns.history.fits(model) else _("Its window is too small.")
                )
                lines.append(f"{tier}: {model.handle} {price_label(model)}. {verdict}")
        return "\n".join(lines)

    async def _use(self, model: Model) -> str:
        history, current = self._turns.history, self._router.route.model
        if model.handle == current.handle:
            if self._router.route.via == "refusal fallback":  # nobody has approved it for more than a turn
                await self._task.permit(model)
            self._router.use(model)
            return _("Already on {model}; its cache is kept.").format(model=model.handle)
        if model.context_window and not history.fits(model):
            raise ToolError(
                f"Not switched: the conversation is about {history.tokens:,} tokens, which with room for a "
                f"reply does not fit the {model.context_window:,}-token window of {model.handle}. "
                "Give it a self-contained job with cmd=task instead."
            )
        cost = self._quote(model)
        await self._task.permit(model, cost)
        self._router.use(model)
        parts = [_("The rest of this task runs on {model}.").format(model=model.handle)]
        if model.provider != current.provider:
            parts.append(
                _("The provider changes from {old} to {new}.").format(
                    old=current.provider, new=model.provider
                )
            )
        parts.append(cost)
        if "tools" not in model.capabilities:
            parts.append(_("It has no native tools, so tool calls fall back to the text protocol."))
        return " ".join(parts)

    def _quote(self, model: Model) -> str:
        """What a switch costs, in words for both the model and the person who approves it."""
        history, ttl, current = self._turns.history, self._task.settings.cache_ttl, self._router.route.model
        warm = history.reader(model).warm(ttl)
        cache = _("Its prompt cache starts cold")
        if warm:
            cache = _("Its prompt cache still holds {tokens} tokens").format(tokens=count(warm))
        pruning = self._turns.pruner.prospect() if self._task.settings.routing.prune else None
        offer = quote(history.outlook(ttl), history.reader(current), history.reader(model), pruning)
        if offer is None:
            return _("{cache}; a price is unknown, so the cost cannot be quoted.").format(cache=cache)
        cost = _("{cache}: the next prompt costs {there} there, {here} here.")
        verdict = _("Counting the return trip, it never pays back.")
        if offer.payback:
            verdict = ngettext(
                "Counting the return trip, it pays back after {count} turn.",
                "Counting the return trip, it pays back after {count} turns.",
                offer.payback,
            ).format(count=offer.payback)
        there, here = dollars(offer.first_usd), dollars(offer.staying_usd)
        return f"{cost.format(cache=cache, there=there, here=here)} {verdict}"


def _unwrap(args: Json) -> tuple[str, Json]:
    """The command and its arguments, flat or in an `args` envelope. Some models send all, the rest empty."""
    envelope = args.get("args")
    if isinstance(envelope, str):  # small models quote nested JSON
        with suppress(DecodeError, UnicodeError, RecursionError):
            envelope = json.decode(envelope)
    given = args | (envelope if isinstance(envelope, dict) else {})
    rest = {key: value for key, value in given.items() if value and key not in ("cmd", "args")}
    return str(args.get("cmd", "")).strip().lower(), rest
