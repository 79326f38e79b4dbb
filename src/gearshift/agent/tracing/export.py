"""Sends spans to the collector from a thread, so that no task waits for it."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from urllib.parse import unquote

from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.re import parse_env_headers

from gearshift import __version__
from gearshift.agent.tracing.spans import TaskTrace
from gearshift.agent.tracing.variables import otlp_option
from gearshift.errors import SettingsError
from gearshift.events import Emit
from gearshift.i18n import _
from gearshift.messages import ToolSpec

_FLUSH_SECONDS = 1.5
_DEFAULT_ENDPOINT = "http://localhost:4318"


class _Exporter(OTLPSpanExporter):
    """An exporter that remembers whether it lost a batch. The SDK's own only logs that."""

    lost = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        outcome = super().export(spans)
        self.lost |= outcome is not SpanExportResult.SUCCESS
        return outcome


class Pipeline:
    """A tracer and its exporter. It does not touch the global provider, which an application may use."""

    def __init__(self, env: Mapping[str, str]) -> None:
        if not (log := logging.getLogger("opentelemetry")).handlers:
            log.addHandler(logging.NullHandler())  # else each retry is printed in the middle of the screen
        try:
            self._exporter = _exporter(env)
            # The SDK's own flush at exit waits up to 30 seconds for a collector that is down.
            self._provider = TracerProvider(resource=_resource(env), shutdown_on_exit=False)
            self._provider.add_span_processor(BatchSpanProcessor(self._exporter))
        except (ValueError, RuntimeError) as error:
            raise SettingsError(_("An OTEL_* variable is wrong: {cause}").format(cause=error)) from None
        self._tracer = self._provider.get_tracer("gearshift", __version__)
        carrier = {name: env.get(name.upper(), "").strip() for name in ("traceparent", "tracestate")}
        self._inherited = TraceContextTextMapPropagator().extract(carrier)
        self._stuck_flush: threading.Thread | None = None
        self._warned = False

    def observe(self, session: str, task: int, tools: Callable[[], Iterable[ToolSpec]]) -> Emit:
        """Begin a task's span, and return the observer of its events."""
        return TaskTrace(self._tracer, self._inherited, session, task, tools).observe

    async def flush(self) -> None:
        """Send the queued spans and wait briefly for that. Does nothing while an earlier flush is stuck."""
        if self._stuck_flush and self._stuck_flush.is_alive():
            return
        sender = threading.Thread(target=self._provider.force_flush, daemon=True)
        sender.start()
        await asyncio.to_thread(sender.join, _FLUSH_SECONDS)
        self._stuck_flush = sender if sender.is_alive() else None
        if (self._stuck_flush or self._exporter.lost) and not self._warned:
            self._warned = True
            logging.getLogger("gearshift").warning(
                _(
                    "The trace collector did not take every span. Check OTEL_EXPORTER_OTLP_ENDPOINT and "
                    "OTEL_EXPORTER_OTLP_HEADERS. The ledger is complete."
                )
            )


@cache
def pipeline_for(variables: frozenset[tuple[str, str]]) -> Pipeline:
    """The pipeline that all of this process's sessions with these variables share."""
    return Pipeline(dict(variables))


def _exporter(env: Mapping[str, str]) -> _Exporter:
    base = otlp_option(env, "ENDPOINT") or _DEFAULT_ENDPOINT
    endpoint = env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "").strip() or f"{base.rstrip('/')}/v1/traces"
    if not endpoint.lower().startswith(("http://", "https://")):
        raise SettingsError(_("Start OTEL_EXPORTER_OTLP_ENDPOINT with http:// or https://."))
    return _Exporter(
        endpoint,
        certificate_file=otlp_option(env, "CERTIFICATE") or None,
        client_key_file=otlp_option(env, "CLIENT_KEY") or None,
        client_certificate_file=otlp_option(env, "CLIENT_CERTIFICATE") or None,
        headers=parse_env_headers(otlp_option(env, "HEADERS"), liberal=True),
        compression=Compression(otlp_option(env, "COMPRESSION").lower() or "none"),
    )


def _resource(env: Mapping[str, str]) -> Resource:
    pairs = (item.partition("=") for item in env.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
    given = {key.strip(): unquote(value.strip()) for key, equals, value in pairs if equals and key.strip()}
    name = env.get("OTEL_SERVICE_NAME", "").strip() or given.get("service.name") or "gearshift"
    return Resource.create({"service.version": __version__} | given | {"service.name": name})
