"""What Responses and Chat Completions share, at OpenAI and at the hosts that copy it."""

from collections.abc import Iterator

from gearshift.simulator.answer import ComposedReply, compact
from gearshift.simulator.cache import LIFETIMES, CacheRules
from gearshift.simulator.models import traits
from gearshift.simulator.request import Block, Json, Role
from gearshift.simulator.script import Error
from gearshift.simulator.wire import blocks
from gearshift.simulator.wire.base import Rejected, Wire, copilot_endpoint
from gearshift.simulator.wire.claude import lifetime

CREATED = 1_767_225_600
ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
OVERFLOWS = {
    "OPENROUTER": "This endpoint's maximum context length is {window} tokens. However, you requested about "
    "{size} tokens.",
    "XAI": "This model's maximum prompt length is {window} but the request contains {size} tokens.",
    "MOONSHOT": "Invalid request: Your request exceeded model token limit: {window} (requested: {size})",
    "ZAI": "Prompt exceeds max length",
}
OVERFLOW = "This model's maximum context length is {window} tokens. However, you requested {size} tokens."
OVERFLOW_CODES = {"OPENROUTER": None, "XAI": None, "MOONSHOT": None, "ZAI": "1261"}
OPENROUTER_RATES = {
    "prompt": "input",
    "completion": "output",
    "input_cache_read": "cache_read",
    "input_cache_write": "cache_write",
}


class OpenAIWire(Wire):
    """Keys, errors, caching and `GET /models`."""

    tiers = {"priority": "2", "fast": "2", "flex": "0.5"}  # noqa: RUF012

    def authenticate(self) -> None:
        if (self.provider, self.path) != ("OPENROUTER", "/models"):  # That listing is public.
            super().authenticate()

    def role(self, message: Json) -> Role:
        """A message's role. `developer` is OpenAI's own."""
        role = message["role"]
        foreign = role == "developer" and self.protocol == "openai_chat" and self.provider != "OPENAI"
        if role not in ROLES or foreign:
            raise Rejected(f"Invalid value for 'role': '{role}'")
        return ROLES[role]

    def content(self, role: Role, content: object, text_type: str, image_type: str) -> Iterator[Block]:
        """A message's content, whose parts must be of these types."""
        if isinstance(content, str):
            yield blocks.text(role, content)
            return
        for part in blocks.parts_of(content):
            if part["type"] == text_type:
                block = blocks.text(role, part["text"])
            elif (part["type"], role) == ("refusal", "assistant"):
                block = blocks.text(role, part["refusal"])
            elif (part["type"], role) == (image_type, "user"):
                block = blocks.image(role, part["image_url"])
            else:
                raise Rejected(f"Invalid value for a content part of a {role} message: '{part['type']}'")
            if "cache_control" in part and self.provider == "OPENAI":
                raise Rejected("Unknown parameter: 'cache_control'.", code="unknown_parameter")
            breakpoint_ = self._cache_lifetime() if part.get("prompt_cache_breakpoint") else 0
            block.marker = breakpoint_ or lifetime(part.get("cache_control"))
            yield block

    def function(self, definition: Json) -> Block:
        """A tool's definition."""
        name = blocks.matching(definition["name"], blocks.NAME, "tools.name")
        schema = definition.get("parameters")
        if definition.get("strict") and schema:
            complete = set(schema.get("required", ())) == set(schema.get("properties", ()))
            if not complete or schema.get("additionalProperties") is not False:
                raise Rejected(
                    f"Invalid schema for function '{name}': a strict schema must require every property "
                    "and set 'additionalProperties' to false.",
                    code="invalid_function_parameters",
                )
        return blocks.tool(name, definition.get("description"), schema)

    def check_settings(self, effort: str | None) -> None:
        """The limits of OpenAI's own models."""
        if self.provider != "OPENAI":
            return
        reasons = self.traits.since("gpt", 5) or self.model.startswith("o")
        if effort and not reasons:
            raise Rejected("Unsupported parameter: 'reasoning.effort' is not supported with this model.")
        if reasons and effort != "none" and self.body.get("temperature") not in (None, 1):
            raise Rejected("Unsupported parameter: 'temperature' is not supported with this model.")
        if self.body.get("prompt_cache_options") and not self.traits.since("gpt", 5, 6):
            raise Rejected("Unsupported parameter: 'prompt_cache_options' is not supported with this model.")
        if len(self.body.get("prompt_cache_key") or "") > 64:
            raise Rejected("Invalid 'prompt_cache_key': string too long.", code="string_above_max_length")

    def _cache_lifetime(self) -> int:
        options = self.body.get("prompt_cache_options") or {}
        return LIFETIMES[options.get("ttl") or ("30m" if self.traits.since("gpt", 5, 6) else "5m")]

    def caching(self) -> CacheRules:
        explicit = (self.body.get("prompt_cache_options") or {}).get("mode") == "explicit"
        if explicit or self.traits.claude:
            last = self.request.blocks[-1]
            last.marker = last.marker or lifetime(self.body.get("cache_control"))
            return CacheRules(self.traits.cache_minimum)
        effort = compact([self.body.get("reasoning"), self.body.get("reasoning_effort")]).encode()
        return CacheRules(
            self.traits.cache_minimum, self._cache_lifetime(), self.traits.since("gpt", 5, 6), effort
        )

    def effort(self) -> str | None:
        changes = [block.text for block in self.request.blocks if block.kind == "effort"]
        own: str | None = (self.body.get("reasoning") or {}).get("effort") or self.body.get(
            "reasoning_effort"
        )
        return changes[-1] if changes else own

    def reported_cost(self, answer: ComposedReply) -> Json:
        """The usage fields in which a host states its charge, when the simulator holds the rates itself."""
        if answer.charge.prices is None:
            return {}
        cost = answer.charge.prices.cost(answer.usage) * answer.charge.factor
        if self.provider == "XAI":
            return {"cost_in_usd_ticks": round(cost * 10**10)}
        return {"cost": float(cost), "is_byok": False} if self.provider == "OPENROUTER" else {}

    def refusal_text(self, answer: ComposedReply) -> str | None:
        """The words of a refusal that comes as a message with an ordinary stop."""
        refusal = answer.reply.refusal
        if refusal and refusal.form == "message":
            return refusal.explanation or "I can't help with that."
        return None

    def bad_key(self) -> Rejected:
        return Rejected(
            "Incorrect API key provided.", 400 if self.provider == "XAI" else 401, "invalid_api_key"
        )

    def unknown_model(self, name: str) -> Rejected:
        if self.provider == "OPENROUTER":
            return Rejected(f"{name} is not a valid model ID")
        status = 404 if self.protocol == "openai_chat" and self.provider != "DEEPSEEK" else 400
        return Rejected(f"The model `{name}` does not exist.", status, "model_not_found")

    def overflow(self, size: int, window: int) -> Rejected:
        message = OVERFLOWS.get(self.provider, OVERFLOW).format(size=size, window=window)
        return Rejected(message, code=OVERFLOW_CODES.get(self.provider, "context_length_exceeded"))

    def error_code(self, error: Error) -> str | None:
        """The code of an error."""
        usual = "rate_limit_exceeded" if error.status == 429 else None
        return error.code or ("server_error" if error.status >= 500 else usual)

    def error_body(self, error: Error) -> Json:
        if self.provider == "XAI":
            return {"code": self.error_code(error) or "invalid-argument", "error": error.message}
        if self.provider == "OPENROUTER":
            return {"error": {"message": error.message, "code": error.status}}
        code = self.error_code(error)
        kind = code if error.status == 429 or error.status >= 500 else "invalid_request_error"
        return {"error": {"message": error.message, "type": kind, "param": None, "code": code}}

    def look_up(self) -> Json:
        if self.path != "/models":
            return super().look_up()
        return {"object": "list", "data": [self._row(model) for model in self.served]}

    def _row(self, model: str) -> Json:
        row: Json = {"id": model, "object": "model", "created": CREATED, "owned_by": self.provider.lower()}
        able = self.setup.capabilities.get(model, ["tools", "vision"])
        window, output = self.setup.window(model), traits(model).max_output
        if self.provider == "OPENROUTER":
            prices = self.setup.rates(self.provider, model)
            row |= {
                "name": model,
                "context_length": window,
                "architecture": {
                    "input_modalities": ["text", "image"] if "vision" in able else ["text"],
                    "output_modalities": ["text"],
                },
                "top_provider": {"context_length": window, "max_completion_tokens": output},
                "supported_parameters": ["max_tokens", "reasoning", *["tools"] * ("tools" in able)],
                # A price of -1 is how OpenRouter says that it is not known in advance.
                "pricing": {
                    field: f"{prices.per_token(kind):f}" if prices else "-1"
                    for field, kind in OPENROUTER_RATES.items()
                },
            }
        if self.provider == "COPILOT":
            row |= {
                "name": model,
                "model_picker_enabled": True,
                "supported_endpoints": [copilot_endpoint(model)],
                "capabilities": {
                    "type": "chat",
                    "limits": {
                        "max_context_window_tokens": window,
                        "max_prompt_tokens": window,
                        "max_output_tokens": output,
                    },
                    "supports": {
                        "streaming": True,
                        "tool_calls": "tools" in able,
                        "vision": "vision" in able,
                    },
                },
            }
        return row
