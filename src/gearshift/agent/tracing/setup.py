"""Decides from the standard `OTEL_*` variables whether a session is traced."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from gearshift.errors import SettingsError
from gearshift.events import Emit
from gearshift.i18n import _
from gearshift.messages import ToolSpec

if TYPE_CHECKING:
    from gearshift.agent.tracing.export import Pipeline

Observe = Callable[[str, int, Callable[[], Iterable[ToolSpec]]], Emit]
"""Begins the trace of a task, given its session, its number and a way to learn which tools exist."""


def otlp_option(env: Mapping[str, str], option: str) -> str:
    """An option of the OTLP exporter. The variable for traces wins over the one for all signals."""
    names = (f"OTEL_EXPORTER_OTLP_TRACES_{option}", f"OTEL_EXPORTER_OTLP_{option}")
    return next((env[name].strip() for name in names if env.get(name, "").strip()), "")


def tracing_requested(env: Mapping[str, str]) -> bool:
    """Whether the variables ask for traces. Raises `SettingsError` if they ask for what cannot be done."""
    named = env.get("OTEL_TRACES_EXPORTER", "").strip() or (
        "otlp" if otlp_option(env, "ENDPOINT") else "none"
    )
    exporters = {name.strip() for name in named.lower().split(",")}
    if "none" in exporters or env.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    if "otlp" not in exporters:
        raise SettingsError(_("Gearshift exports only OTLP. Set OTEL_TRACES_EXPORTER to otlp, or to none."))
    if otlp_option(env, "PROTOCOL").lower() == "grpc":
        raise SettingsError(
            _(
                "Gearshift exports over HTTP, not gRPC. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf "
                "and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://HOST:4318/v1/traces."
            )
        )
    return True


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
