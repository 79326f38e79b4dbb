"""Sets up a session's tracing, if the environment asks for it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from gearshift.agent.tracing.variables import tracing_requested
from gearshift.errors import SettingsError
from gearshift.events import Emit
from gearshift.i18n import _
from gearshift.messages import ToolSpec

if TYPE_CHECKING:
    from gearshift.agent.tracing.export import Pipeline

Observe = Callable[[str, int, Callable[[], Iterable[ToolSpec]]], Emit]
"""Begins the trace of a task, given its session, its number and a way to learn which tools exist."""


def open_tracing(
    stack: AsyncExitStack, env: Mapping[str, str], warn: Callable[[str], None]
) -> Observe | None:
    """Set up tracing for a session, or return None if it is off. A wrong set-up only gives a warning."""
    try:
        if not tracing_requested(env):
            return None
        pipeline = _pipeline(env)
    except SettingsError as error:
        warn(_("No traces are sent. {cause}").format(cause=error))
        return None
    stack.push_async_callback(pipeline.flush)
    return pipeline.observe


def _pipeline(env: Mapping[str, str]) -> "Pipeline":
    try:
        from gearshift.agent.tracing.export import pipeline_for
    except ImportError:
        raise SettingsError(
            _(
                "OTEL_* variables are set, but the otel extra is not installed. Reinstall Gearshift with "
                "it, or set OTEL_TRACES_EXPORTER=none."
            )
        ) from None
    return pipeline_for(frozenset(item for item in env.items() if item[0].startswith(("OTEL_", "TRACE"))))
