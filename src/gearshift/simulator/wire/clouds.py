"""Hosts that wrap another vendor's protocol in rules of their own: Vertex, Azure, Mistral, a ChatGPT plan."""

from collections.abc import Iterator

from gearshift.simulator.request import Block, Json
from gearshift.simulator.wire.anthropic import AnthropicWire
from gearshift.simulator.wire.base import Rejected, Wire
from gearshift.simulator.wire.chat import ChatWire
from gearshift.simulator.wire.gemini import GeminiWire
from gearshift.simulator.wire.responses import ResponsesWire

_PUBLISHERS = r"/v1/projects/[^/]+/locations/[^/]+/publishers"
_NO_TOKEN = "Request had invalid authentication credentials. Expected OAuth 2 access token."
_MISTRAL_EFFORTS = (("mistral-5", "low high max"), ("mistral-large", "low medium high"))
# From OpenAI's "Preview limitations" of Sign in with ChatGPT, and from pi-ai.
_NOT_ON_A_PLAN = """
    background conversation max_output_tokens max_tool_calls metadata moderation previous_response_id prompt
    prompt_cache_options prompt_cache_retention safety_identifier temperature top_logprobs top_p
    truncation user
"""


class VertexGemini(GeminiWire):
    """Gemini below a project and a location, behind an OAuth token."""

    endpoint = (
        _PUBLISHERS + r"/google/models/(?P<model>.+):(?:(?P<stream>streamGenerateContent)|generateContent)"
    )

    def key(self) -> str:
        return Wire.key(self)

    def bad_key(self) -> Rejected:
        return Rejected(_NO_TOKEN, 401)


class VertexClaude(AnthropicWire):
    """Claude, with the model in the path and the protocol's version in the body."""

    endpoint = _PUBLISHERS + r"/anthropic/models/(?P<model>.+):(?:streamRawPredict|rawPredict)"

    def key(self) -> str:
        return Wire.key(self)

    def bad_key(self) -> Rejected:
        return Rejected(_NO_TOKEN, 401)

    def decode(self) -> Json:
        body = super().decode()
        if body.pop("anthropic_version", None) != "vertex-2023-10-16":
            raise Rejected("anthropic_version: Field required")
        if "model" in body:
            raise Rejected("model: Extra inputs are not permitted")
        return body


class AzureResponses(ResponsesWire):
    """Responses, with a key in `api-key` or Entra's token. A model's name is that of a deployment."""

    def key(self) -> str:
        return self.headers.get("api-key") or super().key()

    def unknown_model(self, name: str) -> Rejected:
        return Rejected("The API deployment for this resource does not exist.", 404, "DeploymentNotFound")


class MistralChat(ChatWire):
    """Chat Completions that always reports usage, and has no option to ask for it."""

    def decode(self) -> Json:
        body = super().decode()
        if "stream_options" in body:
            raise Rejected("stream_options: Extra inputs are not permitted", 422)
        return body | {"stream_options": {"include_usage": True}}

    def check(self) -> None:
        super().check()
        levels = next((row for start, row in _MISTRAL_EFFORTS if self.model.startswith(start)), "none high")
        if (effort := self.body.get("reasoning_effort")) and effort not in levels.split():
            raise Rejected(f"reasoning_effort {effort} is not supported for this model", code="3051")


class PlanResponses(ResponsesWire):
    """The part of Responses that a ChatGPT plan pays for."""

    def decode(self) -> Json:
        body = super().decode()
        for field in sorted(body.keys() & _NOT_ON_A_PLAN.split()):
            raise Rejected(f"Unsupported parameter: {field}", code="unsupported_parameter")
        if body.get("store") is not False or body.get("stream") is not True:
            raise Rejected("Store must be set to false, and stream to true.")
        if any(tool.get("type") != "namespace" for tool in body.get("tools") or []):
            raise Rejected("Function tools must be in a namespace or in an additional_tools item.")
        return body

    def read(self) -> Iterator[Block]:
        for item in self.body["input"]:
            if item.get("role") == "system" or item.get("type") == "configuration_update":
                raise Rejected("System messages and configuration updates are not allowed.")
            if item.get("type") == "additional_tools":
                yield from map(self._tool, item["tools"])
        yield from super().read()

    def _items(self) -> list[Json]:
        return [item for item in super()._items() if item.get("type") != "additional_tools"]

    def look_up(self) -> Json:
        listed = [{"slug": row["id"], "visibility": "list"} for row in super().look_up()["data"]]
        return {"models": [*listed, {"slug": "internal-reviewer", "visibility": "hide"}]}


def cloud_wire(provider: str, path: str) -> type[Wire] | None:
    """The class that answers this provider's request, if it is one of these hosts."""
    if provider == "VERTEX":
        return VertexClaude if "/publishers/anthropic/" in path else VertexGemini
    if path == "/chat/completions":
        return MistralChat if provider == "MISTRAL" else None
    return {"AZURE": AzureResponses, "CHATGPT": PlanResponses}.get(provider)
