"""A task's events as spans, in OpenTelemetry's GenAI conventions.

Each attribute is picked by name, and none holds text from a user, a model, a tool or an error. Only the
spans of calls carry tokens and `gearshift.cost_usd`, so a sum over all spans equals the ledger.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.util.types import AttributeValue

from gearshift import events
from gearshift.messages import Effort, ToolSpec

_NANO = 10**9
_PROVIDERS = {"CLAUDEAI": "anthropic", "GOOGLEAI": "gcp.gemini", "BEDROCK": "aws.bedrock", "XAI": "x_ai"}
_FINISH_REASONS = {
    "end": "stop",
    "tool_calls": "tool_call",
    "length": "length",
    "refusal": "content_filter",
    "guardrail": "content_filter",
}


class TaskTrace:
    """The spans of one task.

    Each event is observed in the asyncio task that causes it. A tool's span is therefore the current one
    while the tool runs, and a delegate's calls, a worker's tools and a user's own spans nest under it.
    Workers that run side by side have separate asyncio tasks, so their spans stay apart.
    """

    def __init__(
        self,
        tracer: Tracer,
        inherited: Context,
        session: str,
        task: int,
        tools: Callable[[], Iterable[ToolSpec]],
    ) -> None:
        self._tracer, self._tools = tracer, tools
        self._shared: dict[str, AttributeValue] = {"gen_ai.conversation.id": session, "gearshift.task": task}
        self._running: dict[object, tuple[Span, ExitStack]] = {}
        parent = None if trace.get_current_span().get_span_context().is_valid else inherited
        self._task, self._end_task = self._enter("invoke_agent", "gearshift", parent)
        self._task.set_attributes({"gen_ai.agent.name": "gearshift", "gearshift.agent": events.LEAD})

    def observe(self, event: events.Event) -> None:
        """Add what an event says to the trace."""
        match event:
            case events.Started():
                self._task.set_attributes(_request_attributes(event.model, event.effort))
            case events.Call():
                self._record_call(event)
            case events.ToolStarted():
                self._begin_tool(event)
            case events.ToolFinished() if running := self._running.pop(_tool_key(event), None):
                _end(*running, error="tool_error" if event.is_error else None)
            case events.Routed():
                _add_event(
                    event, "route", model=event.model, effort=event.effort, via=event.via, cause=event.cause
                )
            case events.Retrying():
                _add_event(event, "retry", model=event.model, attempt=event.attempt, status=event.status)
            case events.Refused():
                category = event.category if event.category and event.category.isidentifier() else None
                _add_event(event, "refusal", model=event.model, category=category)
            case events.Checked():
                _add_event(event, "check", passed=event.passed)
            case events.Result():
                self._finish(event)

    def _enter(self, operation: str, subject: str, parent: Context | None = None) -> tuple[Span, ExitStack]:
        """Start a span and make it the current one, until the stack is closed."""
        attributes = self._shared | {"gen_ai.operation.name": operation}
        stack = ExitStack()
        span = self._tracer.start_as_current_span(f"{operation} {subject}", parent, attributes=attributes)
        return stack.enter_context(span), stack

    def _begin_tool(self, event: events.ToolStarted) -> None:
        # A name that the model made up could hold content, so only the names of real tools are sent.
        name = next((tool.name for tool in self._tools() if tool.name == event.name), "unknown")
        span, _stack = self._running[_tool_key(event)] = self._enter("execute_tool", name)
        span.set_attributes(
            {"gen_ai.tool.name": name, "gen_ai.tool.type": "function", "gearshift.agent": event.agent}
        )

    def _record_call(self, call: events.Call) -> None:
        attributes = self._shared | _request_attributes(call.requested, call.effort)
        attributes |= {
            "gen_ai.operation.name": "chat",
            "gen_ai.response.model": call.model.partition(":")[2],
            # The conventions count cached tokens as input; the ledger keeps them apart.
            "gen_ai.usage.input_tokens": call.prompt,
            "gen_ai.usage.cache_read.input_tokens": call.cache_read,
            "gen_ai.usage.cache_write.input_tokens": call.cache_write,
            "gen_ai.usage.output_tokens": call.output,
            "gearshift.agent": call.agent,
            "gearshift.model": call.model,
            "gearshift.via": call.via,
            "gearshift.outcome": call.outcome,
            "gearshift.estimated": call.estimated,
            "gearshift.unpriced": call.cost_usd is None,
        }
        if call.cost_usd is not None:
            attributes["gearshift.cost_usd"] = float(call.cost_usd)
        if reason := _FINISH_REASONS.get(call.outcome):
            attributes["gen_ai.response.finish_reasons"] = [reason]
        name, began = f"chat {call.requested.partition(':')[2]}", round(call.time * _NANO)
        span = self._tracer.start_span(name, kind=SpanKind.CLIENT, attributes=attributes, start_time=began)
        if call.outcome == "error":
            _fail(span, "provider_error")
        span.end(began + round(call.seconds * _NANO))

    def _finish(self, result: events.Result) -> None:
        self._task.set_attributes(
            {
                "gearshift.status": result.status,
                "gearshift.files_changed": len(result.files_changed),
                "gearshift.denied": len(result.denied),
            }
        )
        if result.limit:
            self._task.set_attribute("gearshift.limit", result.limit)
        if result.cost_usd is not None:
            self._task.set_attribute("gearshift.task_cost_usd", float(result.cost_usd))
        failed = result.status not in ("done", "interrupted")
        _end(self._task, self._end_task, error=result.status if failed else None)


def _tool_key(event: events.ToolStarted | events.ToolFinished) -> object:
    """What identifies a running tool call. Its id is not enough, since two agents can be given the same."""
    return asyncio.current_task(), event.agent, event.id


def _request_attributes(handle: str, effort: Effort | None) -> dict[str, AttributeValue]:
    provider, _colon, model = handle.partition(":")
    attributes: dict[str, AttributeValue] = {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider.lower()),
        "gen_ai.request.model": model,
    }
    if effort:
        attributes["gen_ai.request.reasoning.level"] = effort
    return attributes


def _add_event(event: events.Event, name: str, **facts: str | int | None) -> None:
    """Add an event to the current span. Facts that are None are left out."""
    facts["agent"] = event.agent
    known = {f"gearshift.{key}": value for key, value in facts.items() if value is not None}
    trace.get_current_span().add_event(f"gearshift.{name}", known)


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _end(span: Span, stack: ExitStack, *, error: str | None) -> None:
    if error:
        _fail(span, error)
    stack.close()
