"""One module for each protocol, and the URLs at which they are served."""

import re

from starlette.requests import Request as HttpRequest

from gearshift.simulator.hosts import Setup
from gearshift.simulator.wire.anthropic import AnthropicWire
from gearshift.simulator.wire.base import Wire
from gearshift.simulator.wire.bedrock import BedrockWire
from gearshift.simulator.wire.chat import ChatWire
from gearshift.simulator.wire.clouds import cloud_wire
from gearshift.simulator.wire.gemini import GeminiWire
from gearshift.simulator.wire.ollama import OllamaWire
from gearshift.simulator.wire.responses import ResponsesWire
from gearshift.simulator.wire.stackspot import StackSpotWire

WIRES: dict[str, type[Wire]] = {
    wire.protocol: wire
    for wire in (AnthropicWire, ResponsesWire, ChatWire, GeminiWire, BedrockWire, OllamaWire, StackSpotWire)
}


def base_path(provider: str, protocol: str) -> str:
    """Where a provider is served. Ollama has the root, since its clients are given a host, not a URL."""
    if (provider, protocol) == ("OLLAMA", "ollama"):
        return ""
    versioned = protocol.startswith("openai") and provider != "COPILOT"
    return f"/{provider}/{protocol}" + "/v1" * versioned


def route(setup: Setup, http: HttpRequest, data: bytes) -> Wire:
    """The protocol that has to answer this request."""
    path = http.scope["path"]
    found = re.match(r"/([^/]+)/([^/]+)", path)
    provider, protocol = found.groups() if found and found[2] in WIRES else ("OLLAMA", "ollama")
    path = path.removeprefix(base_path(provider, protocol))
    wire = WIRES[protocol]
    if protocol.startswith("openai"):
        siblings: list[type[Wire]] = [ChatWire, ResponsesWire, *[AnthropicWire] * (provider == "COPILOT")]
        wire = next((sibling for sibling in siblings if sibling.endpoint == path), wire)
    return (cloud_wire(provider, path) or wire)(setup, provider, path, http, data)
