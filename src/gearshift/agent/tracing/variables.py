"""Reads the standard `OTEL_*` variables, without importing the SDK."""

from collections.abc import Mapping

from gearshift.errors import SettingsError
from gearshift.i18n import _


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
