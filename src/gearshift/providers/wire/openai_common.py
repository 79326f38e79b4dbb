"""What Chat Completions and Responses share: usage, reported cost, cache options and the listing."""

from binascii import b2a_base64
from decimal import Decimal

from msgspec.structs import replace

from gearshift.catalog.model import MILLION, Listed, Price, Rates
from gearshift.errors import ProviderError
from gearshift.messages import Image, Json, Usage
from gearshift.providers.codec import money, reading, tokens
from gearshift.providers.family import generation
from gearshift.providers.wire.base import HttpAdapter, PreparedRequest, capabilities, timestamp

MAX_CACHE_KEY = 64
TICKS_PER_USD = 10**10
_ENDPOINTS = {
    "/v1/messages": "anthropic",
    "/responses": "openai_responses",
    "/chat/completions": "openai_chat",
}


class OpenAiAdapter(HttpAdapter):
    """An adapter for one of OpenAI's two protocols."""

    def cache_fields(self, prepared: PreparedRequest) -> Json:
        """Keep a conversation on one cache, and spare a one-shot call the write premium of GPT-5.6 on."""
        request, options = prepared.request, self.provider.cache_options
        if request.cache is None:
            premium = options and generation(prepared.model.id, "gpt") >= (5, 6)
            return {"prompt_cache_options": {"mode": "explicit"}} if premium else {}
        keyed = options or self.protocol == "openai_responses"
        return {"prompt_cache_key": request.cache_key[:MAX_CACHE_KEY]} if keyed and request.cache_key else {}

    async def list_models(self) -> list[Listed]:
        """`/models`, with whatever each dialect adds to it."""
        listing = await self.fetch(await self.url("/models"))
        if self.provider.account == "chatgpt":  # a plan's listing has a shape of its own
            shown = (row for row in listing["models"] if row.get("visibility") == "list")
            return [_listed(row | {"id": row["slug"]}) for row in shown]
        rows = listing if isinstance(listing, list) else listing["data"]
        models = [_listed(row) for row in rows or () if _chats(row)]
        if len(models) == 1 and rows[0].get("owned_by") == "llamacpp":
            return [replace(models[0], capabilities=await self._llama_capabilities())]
        return models

    async def _llama_capabilities(self) -> tuple[str, ...] | None:
        """llama-server drops the tools when its chat template has no place for them. Only `/props` tells."""
        root = self.provider.base_url.partition("?")[0].rstrip("/").removesuffix("/v1")
        try:
            with reading():
                props = await self.fetch(f"{root}/props")
                tools = props["chat_template_caps"]["supports_tools"]
                return capabilities(vision=_table(props, "modalities").get("vision"), tools=tools)
        except ProviderError:
            return None  # an older server, or one behind a gateway


def data_url(image: Image) -> str:
    """An image as a `data:` address."""
    return f"data:{image.media_type};base64,{b2a_base64(image.data, newline=False).decode()}"


def read_usage(usage: Json, prompt_field: str, output_field: str) -> Usage | None:
    """Counts that do not overlap, or None for the zeros that gateways put where they have none.

    Only the total holds reasoning in xAI's and Google's Chat dialects.
    """
    prompt, details = tokens(usage.get(prompt_field)), usage.get(f"{prompt_field}_details") or {}
    hits = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    read = tokens(hits)
    written = tokens(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))
    if prompt and read + written > prompt:  # OpenRouter counts what Gemini has just cached as read too
        read = max(0, read - written)
    output = max(tokens(usage.get(output_field)), tokens(usage.get("total_tokens")) - prompt)
    return Usage(max(0, prompt - read - written), read, written, output) if prompt or output else None


def reported_cost(usage: Json) -> Decimal | None:
    """The provider's own charge. With the user's own key, OpenRouter's is only its fee."""
    if (ticks := money(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / TICKS_PER_USD
    if (cost := money(usage.get("cost"))) is None:
        return None
    upstream = money((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    if usage.get("is_byok", upstream is not None and upstream > cost):
        return None if upstream is None else cost + upstream
    return cost


def _table(row: Json, key: str) -> Json:
    """A field that is an object in one dialect, and may be anything in another."""
    value = row.get(key)
    return value if isinstance(value, dict) else {}


def _chats(row: Json) -> bool:
    outputs = _table(row, "architecture").get("output_modalities") or ["text"]
    disabled = _table(row, "policy").get("state") == "disabled"
    kind = _table(row, "capabilities").get("type", "chat")  # Copilot
    if "hourly" in _table(row, "pricing"):  # Together
        kind = row.get("type", "chat")
    return "text" in outputs and kind == "chat" and not disabled


def _listed(row: Json) -> Listed:
    limits = _table(_table(row, "capabilities"), "limits")  # Copilot
    window = (
        limits.get("max_prompt_tokens")
        or limits.get("max_context_window_tokens")
        or row.get("context_length")  # OpenRouter, Moonshot
        or row.get("context_window")  # Groq
        or row.get("max_model_len")  # vLLM
        or _table(row, "meta").get("n_ctx")  # llama.cpp
    )
    output = limits.get("max_output_tokens") or _table(row, "top_provider").get("max_completion_tokens")
    endpoints = row.get("supported_endpoints") or ()
    return Listed(
        id=row["id"],
        price=_price(_table(row, "pricing")),
        context_window=tokens(window) or None,
        max_output=tokens(output) or None,
        capabilities=_capabilities(row),
        protocol=next((protocol for path, protocol in _ENDPOINTS.items() if path in endpoints), None),
        created=timestamp(row.get("created")),
    )


def _capabilities(row: Json) -> tuple[str, ...] | None:
    if supports := _table(_table(row, "capabilities"), "supports"):  # Copilot
        return capabilities(
            vision=supports.get("vision"),
            json_mode=supports.get("structured_outputs"),
            tools=supports.get("tool_calls"),
            reasoning=supports.get("reasoning_effort") or supports.get("max_thinking_budget"),
            adaptive_thinking=supports.get("adaptive_thinking"),
        )
    if parameters := row.get("supported_parameters"):  # OpenRouter
        return capabilities(
            vision="image" in (_table(row, "architecture").get("input_modalities") or ()),
            json_mode="response_format" in parameters,
            tools="tools" in parameters,
            reasoning="reasoning" in parameters,
            prompt_cache=money(_table(row, "pricing").get("input_cache_read")),
        )
    return None


def _price(pricing: Json) -> Price | None:
    """OpenRouter's prices per token, with the overrides that apply above a prompt size."""
    if "hourly" in pricing:
        return _together_price(pricing)
    if (base := _rates(pricing)) is None:
        return None
    tiers = {
        tokens(tier.get("min_prompt_tokens")): _rates(pricing | tier)
        for tier in pricing.get("overrides") or ()
    }
    return Price(base, tuple((size, rates) for size in sorted(tiers) if size and (rates := tiers[size])))


def _together_price(pricing: Json) -> Price | None:
    """Together's prices per million tokens. They are zero for a model that is rented by the hour."""
    prompt, output = money(pricing.get("input")), money(pricing.get("output"))
    if not (prompt and output):
        return None
    return Price(Rates(prompt, output, money(pricing.get("cached_input")) or prompt, prompt, prompt))


def _rates(pricing: Json) -> Rates | None:
    prompt, output = money(pricing.get("prompt")), money(pricing.get("completion"))
    if prompt is None or output is None:
        return None
    read, write = (money(pricing.get(key)) or prompt for key in ("input_cache_read", "input_cache_write"))
    hour = money(pricing.get("input_cache_write_1h")) or write
    return Rates(*(rate * MILLION for rate in (prompt, output, read, write, hour)))
