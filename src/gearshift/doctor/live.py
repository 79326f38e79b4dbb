"""One tiny round trip with a tool call on each provider. It goes through the gateway, so it is booked."""

import asyncio
import os
import time
from collections.abc import Sequence
from decimal import Decimal

from msgspec.structs import replace

from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import not_denied
from gearshift.doctor.finding import Finding
from gearshift.doctor.remedies import remedy
from gearshift.errors import GearshiftError, ProviderError
from gearshift.events import Call
from gearshift.i18n import _
from gearshift.messages import Assistant, Message, Reply, Request, ToolResult, ToolSpec, User
from gearshift.metering.gateway import Gateway
from gearshift.metering.order import Order
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import provider_gear
from gearshift.models.registry import Registry
from gearshift.models.start import starting_gear
from gearshift.providers.table import Provider
from gearshift.text import dollars

ROUND_TRIP_SECONDS = 120
MAX_OUTPUT = 2048
_PROMPT_TOKENS = 700  # most of it is the provider's own preamble for tools
_TASK = 'Call the look_up tool with the key "test". Then reply with its result alone.'
_TOOL = ToolSpec(
    "look_up",
    "Gives the word that is stored under a key.",
    {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]},
)


async def check_live(runtime: Runtime, providers: Sequence[Provider], handle: str | None) -> list[Finding]:
    """A finding for each of these providers, on the model that `handle` names or else the usual one."""
    session = f"doctor-{os.urandom(4).hex()}"
    await runtime.open_store()
    return await asyncio.gather(*(_check(runtime, session, provider, handle) for provider in providers))


async def _check(runtime: Runtime, session: str, provider: Provider, handle: str | None) -> Finding:
    name, registry = provider.name, runtime.registry
    try:
        gear = await (starting_gear(registry, handle) if handle else _usual_gear(registry, provider))
    except GearshiftError as error:
        return Finding(name, "broken", str(error))
    if gear is None:
        fix = _("Name one: gearshift doctor {name}:MODEL --live").format(name=name)
        return Finding(name, "warning", _("not called: it has no default model"), fix)
    gateway = Gateway(
        settings=replace(registry.settings, retries=0),  # a failure is the finding
        registry=registry,
        ledger=runtime.ledger,
        session=session,
        task=1,
        session_model=gear.model,
        emit=lambda event: None,
        approve=None,
    )
    began, model = time.monotonic(), gear.model.id
    try:
        async with asyncio.timeout(ROUND_TRIP_SECONDS):
            problem = await _round_trip(gateway, gear)
    except TimeoutError:
        detail = _("no answer in {seconds:g} seconds").format(seconds=ROUND_TRIP_SECONDS)
        return Finding(
            name, "broken", f"{model}: {detail}", _("The provider is busy or down. Try again later.")
        )
    except ProviderError as error:
        fix = remedy(provider, registry.providers.credential_source(provider), error)
        return Finding(name, "broken", f"{model}: {error}", fix)
    except GearshiftError as error:
        return Finding(name, "broken", f"{model}: {error}")
    spent = f"{time.monotonic() - began:.1f} s, {_cost(gateway.calls)}"
    if problem:
        fix = _('Try another model, or set tools = false in [models."{model}"] for the text protocol.')
        return Finding(name, "warning", f"{model}: {problem} ({spent})", fix.format(model=gear.model.handle))
    return Finding(name, "ok", f"{model}: {_('called a tool and took its result')} ({spent})")


async def _usual_gear(registry: Registry, provider: Provider) -> Gear | None:
    """The gear that tasks start in, if it is this provider's, and otherwise the provider's own `first`."""
    try:
        start = await starting_gear(registry, None, not_denied(registry.settings))
    except GearshiftError:
        start = None
    if start and start.model.provider == provider.name:
        return start
    return provider_gear(registry, "first", provider, None)


async def _round_trip(gateway: Gateway, gear: Gear) -> str | None:
    """Have the model call a tool, and hand it the result. Returns what it did wrong, if anything."""

    async def ask(*messages: Message) -> Reply:
        request = Request(tools=(_TOOL,), messages=messages, max_tokens=MAX_OUTPUT, effort="low")
        return (await gateway.call(Order(gear.model, "doctor", request, _PROMPT_TOKENS))).reply

    first = await ask(User(_TASK))
    if first.outcome != "tool_calls" or any(call.error or call.name != _TOOL.name for call in first.calls):
        return _("answers, but made no proper tool call")
    results = (ToolResult(call.id, call.name, "marmalade") for call in first.calls)
    second = await ask(User(_TASK), Assistant(first.text, first.calls, first.native), *results)
    return None if second.outcome == "end" else _("called a tool, but did not go on to answer")


def _cost(calls: list[Call]) -> str:
    costs = [call.cost_usd for call in calls]
    return dollars(None if None in costs else sum(filter(None, costs), Decimal(0)))
