"""The simulator itself: routes a request, takes the next step of the script, and keeps the books."""

import asyncio
import inspect
import re
from collections import defaultdict, deque
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count
from typing import Self
from urllib.parse import quote

from msgspec.structs import asdict, replace
from starlette.requests import Request as HttpRequest

from gearshift.simulator.answer import compose
from gearshift.simulator.billing import FREE, Charge, Usage
from gearshift.simulator.cache import PromptCache
from gearshift.simulator.hosts import CUSTOM, HOSTS, Setup, fake_key
from gearshift.simulator.request import Request
from gearshift.simulator.script import Error, Reply, Step
from gearshift.simulator.server import LoopbackServer, Response
from gearshift.simulator.wire import WIRES, base_path, route
from gearshift.simulator.wire.base import Rejected, Wire


class Simulator(Setup):
    """Every provider on one loopback port, for the length of a `with` block.

    With `keep`, only that many of the newest calls stay in `requests`; the bill still covers all of them.
    """

    def __init__(self, keep: int | None = None) -> None:
        super().__init__()
        self.requests: list[Request] = []
        """The accepted model calls, oldest first."""
        self.rejections: list[str] = []
        """Each request that was refused as the real service would refuse it."""
        self.lookups: list[str] = []
        """Each request that was no model call, such as a listing, as `PROVIDER /path`."""
        self.lookup_errors: dict[str, Error] = {}
        """By provider, an error to answer those requests with."""
        self._keep = keep
        self._numbers = count(1)
        self._charges: list[Charge] = []
        self._caches: defaultdict[tuple[str, str], PromptCache] = defaultdict(PromptCache)
        self._failure: BaseException | None = None
        self.script()

    def __enter__(self) -> Self:
        self._server = LoopbackServer(self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop serving, and raise the first exception that a step raised."""
        self._server.stop()
        if self._failure:
            raise self._failure

    @property
    def url(self) -> str:
        """`http://127.0.0.1:PORT`."""
        return self._server.url

    @property
    def env(self) -> dict[str, str]:
        """Environment variables that point a client at the simulated Anthropic, OpenAI and Google."""
        return self.env_for("CLAUDEAI", "OPENAI", "GOOGLEAI")

    def env_for(self, *providers: str) -> dict[str, str]:
        """Environment variables with a key and a base URL for each of these providers."""
        env: dict[str, str] = {}
        for name in providers:
            if name not in HOSTS:
                raise ValueError(f"No provider {name!r}: use base_url(), or one of {', '.join(HOSTS)}.")
            host = HOSTS[name]
            env |= host.env
            env |= dict.fromkeys(host.url_variables or [f"{name}_BASE_URL"], self.base_url(name))
            if host.key_variable:
                env[host.key_variable] = self.keys.get(name, fake_key(name))
        return env

    def base_url(self, provider: str, protocol: str | None = None) -> str:
        """The base URL of a provider, of any name. A custom one speaks Chat Completions by default."""
        protocol = protocol or HOSTS.get(provider, CUSTOM).protocol
        if protocol not in WIRES:
            raise ValueError(f"No protocol {protocol!r}: use one of {', '.join(WIRES)}.")
        return self.url + quote(base_path(provider, protocol))

    def script(self, *steps: Step, then: Step = "Done.") -> None:
        """Answer the next calls with these steps in order, and all later ones with `then`."""
        self._steps, self._then = deque(steps), then

    def advance(self, seconds: float) -> None:
        """Move the clock, so that cached prompts and access tokens grow older."""
        self.now += seconds
        for cache in list(self._caches.values()):
            cache.expire(self.now)

    @property
    def bill(self) -> Decimal:
        """USD for all calls so far whose price is known."""
        return sum((charge.cost or Decimal(0) for charge in self._charges), Decimal(0))

    @property
    def unpriced(self) -> int:
        """How many calls `bill` leaves out because their price is unknown."""
        return sum(charge.cost is None for charge in self._charges)

    async def _handle(self, http: HttpRequest, data: bytes) -> Response:
        wire = route(self, http, data)
        try:
            wire.authenticate()
            if http.method == "POST" and (endpoint := re.fullmatch(wire.endpoint, wire.path)):
                return await self._call(wire, wire.accept(endpoint))
            self.lookups.append(f"{wire.provider} {wire.path}")
            if failure := self.lookup_errors.get(wire.provider):
                return wire.fail(failure)
            return wire.json(wire.look_up())
        except Rejected as rejected:
            self.rejections.append(f"{wire.provider}: {rejected.error.status} {rejected.error.message}")
            return wire.fail(rejected.error)
        except asyncio.CancelledError:
            raise
        except BaseException as failure:  # pytest's failures do not derive from Exception.
            self._failure = self._failure or failure
            return wire.fail(Error(400, f"The simulator's script failed: {failure!r}"))

    async def _call(self, wire: Wire, request: Request) -> Response:
        self.requests.append(request)
        if self._keep is not None:
            del self.requests[: max(0, len(self.requests) - self._keep)]
        step: Step = Reply(cut=True)
        if not request.keep_alive:
            step = self._steps.popleft() if self._steps else self._then
        outcome = step(request) if callable(step) else step
        if inspect.isawaitable(outcome):
            outcome = await outcome
        if isinstance(outcome, Error):
            return wire.fail(outcome)
        reply = Reply(outcome) if isinstance(outcome, str) else outcome
        if not isinstance(reply, Reply):
            raise TypeError(f"A step must give a Reply, an error or a string, not {reply!r}.")
        if reply.raw:
            status, content_type, body, headers = reply.raw
            return Response(status, content_type, [body], headers or {}, reply)

        answer = compose(reply, next(self._numbers), wire.model, wire.output_limit(), wire.call_id)
        usage = replace(wire.credited(self._count_prompt(wire)), output=answer.output)
        usage = replace(
            usage, **(asdict(reply.usage) if isinstance(reply.usage, Usage) else reply.usage or {})
        )
        prices = self.rates(wire.provider, answer.model) if wire.charges(answer) else FREE
        charge = Charge(usage, prices, answer.model, wire.host.seller, datetime.now(UTC), wire.factor(reply))
        answer.charge = charge
        response = wire.respond(answer)
        if reply.stall is not None or reply.drop is not None:
            share = sum(map(len, response.writes())) / sum(map(len, response.frames))
            unseen = min(reply.unseen, usage.output)
            output = unseen + int((usage.output - unseen) * share)
            charge = replace(charge, usage=replace(usage, output=output))
        request.charge = charge
        self._charges.append(charge)
        return response

    def _count_prompt(self, wire: Wire) -> Usage:
        if caching := wire.caching():
            return self._caches[wire.provider, wire.model].use(wire.request, caching, self.now)
        return Usage(input=wire.prompt_tokens())
