"""Gets an agent's next reply, through refusals, outages and a full window."""

from msgspec.structs import replace

from gearshift.agent.context.cache_misses import CacheMissWarning
from gearshift.agent.context.history import History
from gearshift.agent.context.shortener import Shortener
from gearshift.agent.keep_alive import KeepAlive
from gearshift.agent.task import Task
from gearshift.catalog.model import Model
from gearshift.errors import ProviderError, TaskError
from gearshift.events import LEAD, Emit, Notice
from gearshift.i18n import _
from gearshift.messages import Assistant, EffortChange, Refusal, Request, ToolCall, Usage, User
from gearshift.metering.order import Order, Served
from gearshift.models.start import step_down
from gearshift.providers.family import effort_level
from gearshift.routing.route import Route
from gearshift.routing.router import Router
from gearshift.store.entries import Checkpoint, Turn

_REFUSAL_NOTE = (
    "The provider stopped your last reply, and nothing was executed. Continue from the current step."
)
_OVERFLOW_TRIES = 2


class UnusableRepliesError(TaskError):
    """Several replies in a row were empty, cut off or unreadable."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem} {advice}")
        self.problem = problem


class Replies:
    """Sends one agent's conversation to whichever gear its router names. Only the lead's is streamed."""

    def __init__(self, task: Task, agent: str, history: History, router: Router, emit: Emit) -> None:
        self._task, self._agent, self._history, self._router, self._emit = task, agent, history, router, emit
        self.shortener = Shortener(task, agent, history, emit)
        self.keep_alive = KeepAlive(task.gateway, task.runtime.providers, history, task.settings, emit)
        self._cache_misses = CacheMissWarning(history)

    async def next(self) -> Served:
        """The next reply that was not refused."""
        await self.keep_alive.stop()
        self._router.begin_turn()
        repaired: list[str] = []
        credited: Order | None = None
        while True:
            route = self._router.route
            if event := self._task.announcer.announcement(self._agent, route):
                self._emit(event)
            order, credited = credited or await self._order(route), None
            try:
                served = await self._task.call(order)
            except ProviderError as error:
                if order.request.credit_token:
                    self._history.note(_REFUSAL_NOTE)
                if not await self._repair(order, route, error, repaired) and (
                    note := await self._router.failed(route, error)
                ):
                    self._history.note(note)
                continue
            if served.reply.outcome == "refusal":
                credited = await self._after_refusal(order, route, served.reply.refusal or Refusal())
                continue
            if not self._router.routes.this_turn:
                self.keep_alive.start(order, served.call.time)
            return served

    def record(self, served: Served, calls: tuple[ToolCall, ...]) -> int | None:
        """Add a reply to the history. Returns the window of the model that gave it."""
        reply = Assistant(served.reply.text, calls, served.reply.native)
        usage, route = served.usage, self._router.route
        window = route.model.context_window
        if window and usage.prompt > window:  # a gateway's sum over attempts, not the prompt's size
            usage = Usage(input=self._history.tokens, output=usage.output)
        self._history.append(Turn(reply, served.call.requested, served.call.time, usage, route.gear.effort))
        if (
            self._caches(route.model)
            and served.reply.usage
            and (warning := self._cache_misses.about(route.model))
        ):
            self._emit(Notice(warning, "warning"))
        return window

    async def _order(self, route: Route) -> Order:
        """The next call, once the history has been made ready for its gear."""
        history, ttl, home = self._history, self._task.settings.cache_ttl, self._task.gear.model
        await self.shortener.prepare(route, self._router.routes)
        self._mark_effort(route)
        request = Request(
            system="\n\n".join(filter(None, (history.prefix.instructions, history.prefix.routes))),
            tools=history.prefix.tools,
            messages=tuple(history.messages),
            effort=route.gear.effort,
            cache=ttl,
            cache_key=self._cache_key(),
        )
        is_lead = self._agent == LEAD
        away = is_lead and (
            route.model.handle != home.handle or history.last_model not in (home.handle, None)
        )
        return Order(
            route.model,
            route.via,
            request,
            history.tokens,
            warm=history.warm(route.model, ttl),
            warm_alone=history.warm(home, ttl, alone=True) if away else None,
            shown=is_lead,
            counted=history.counted(route.model),
            agent=self._agent,
        )

    def _cache_key(self) -> str:
        """Names the conversation to providers' caches."""
        return self._task.session if self._agent == LEAD else f"{self._task.session}-{self._agent}"

    def _mark_effort(self, route: Route) -> None:
        """Note a change of effort in the history, on a model that then keeps its cache."""
        handle, effort = route.model.handle, route.gear.effort
        before = self._history.efforts.get(handle, effort)
        changes = effort_level(route.model, before) != effort_level(route.model, effort)
        if changes and self._task.runtime.providers.keeps_cache_across_efforts(route.model):
            text = f"[Effort is now {effort or 'the default'}.]"
            self._history.append(User(text, "note", effort_change=EffortChange(handle, before, effort)))

    async def _after_refusal(self, refused: Order, route: Route, refusal: Refusal) -> Order | None:
        """Route the turn to a fallback. Returns the call to make if the provider's credit can be used.

        The credit holds only for an unchanged request, so the model is then not told of the refusal.
        """
        credited = None
        try:
            await self._router.refused(route, refusal)
            fallback = self._router.route
            is_sibling = fallback.model.provider == route.model.provider and fallback.model != route.model
            if refusal.credit_token and is_sibling and fallback.gear.effort == route.gear.effort:
                request = replace(refused.request, credit_token=refusal.credit_token)
                credited = replace(
                    refused, model=fallback.model, via=fallback.via, request=request, counted=0
                )
        finally:
            if credited is None:
                self._history.note(_REFUSAL_NOTE)
        return credited

    async def _repair(self, order: Order, route: Route, error: ProviderError, repaired: list[str]) -> bool:
        """Mend what a provider rejected, if that can be done. `repaired` lists the faults met this turn."""
        tries = repaired.count(error.fault)
        repaired.append(error.fault)
        match error.fault:
            case "invalid" if order.request.credit_token:
                return True  # the credit has lapsed, and the next order goes without it
            case "stale_reasoning" if not tries:
                self._history.append(Checkpoint("reasoning"))
                return True
            case "overflow" if tries < _OVERFLOW_TRIES:
                return await self.shortener.make_room(route.model)
            case "image" | "invalid":
                return self._set_images_aside(error)
            case "not_entitled":
                return self._step_down(route, error)
        return False

    def _set_images_aside(self, error: ProviderError) -> bool:
        """Drop the images that no model has accepted yet; else, if the error blames an image, all of them."""
        count = self._history.set_images_aside(only_new=True)
        if not count and error.fault == "image":
            count = self._history.set_images_aside(only_new=False)
        if count:
            notice = _("{cause} The turn is sent again without {count} of its images.")
            self._emit(Notice(notice.format(cause=error, count=count), "warning"))
        return bool(count)

    def _step_down(self, route: Route, error: ProviderError) -> bool:
        """Replace a default gear that the user's key does not cover, for the rest of the session."""
        task = self._task
        if self._agent != LEAD or route.via != "session" or not task.start.is_default:
            return False
        lower = step_down(task.registry, task.gear, task.may_call)
        if lower is None:
            return False
        notice = _("{cause} This session goes on with {gear}.")
        self._emit(Notice(notice.format(cause=error, gear=lower.handle), "warning"))
        task.start = replace(task.start, gear=lower, named=True)  # `top` would be no more covered than this
        task.keep_gear(task.start)
        self._router.rebase(Route(lower, "session"))
        return True

    def _caches(self, model: Model) -> bool:
        protocol = model.protocol or self._task.runtime.providers.all[model.provider].protocol
        return protocol == "anthropic" or "prompt_cache" in model.capabilities
