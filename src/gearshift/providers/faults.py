"""What a provider's error means. The rules are data, since most dialects differ only in their wording."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gearshift.errors import Fault, ProviderError
from gearshift.i18n import _
from gearshift.providers.codec import loads, word

MAX_MESSAGE = 2000
_HEAVY_IMAGES = 1_000_000
_MODEL_SLIPS = ("tool_use_failed", "output_parse_failed")
"""Groq checks the model's tool calls itself, and answers a bad one with a 400. Another try may be right."""

# Tried in order against the error's codes and message, in lower case.
_RULES: tuple[tuple[Fault, str], ...] = (
    ("not_entitled", r", limit: 0\b(?!\.\d)"),  # Google's quota for a model that a free key lacks
    ("quota", r"per-?day|credits are depleted"),  # Google names the minute's limit beside the day's
    # Bedrock's "Too many tokens" is throttling. Google and Cerebras word a rate limit like spent quota.
    ("transient", r"throttlingexception|too many tokens, please wait|perminute|per (minute|second) limit"),
    ("transient", "|".join(_MODEL_SLIPS)),
    (
        "quota",
        r"insufficient_quota|insufficient (balance|credits?)|credit balance is too low|billing_error"
        r"|billing_hard_limit|exceeded_current_quota|quota_exceeded|(spending|usage) limits?"
        r"|out of credits|used all available credits|budget has been exceeded|key limit exceeded"
        r"|usage_limit_exceeded",
    ),
    (
        "stale_reasoning",
        r"bound to a different conversation|invalid .?signature.? in .?thinking|invalid_encrypted_content"
        r"|thinking.? blocks? .{0,60}cannot be modified|invalid .?data.? in .?redacted_thinking"
        r"|without its required|item with id 'rs_|could not decrypt|(corrupted|invalid) thought.?signature",
    ),
    (
        "overflow",
        r"context_length_exceeded|exceed_context_size|request_too_large|model_max_prompt_tokens_exceeded"
        r"|(prompt|input) (is )?too long|maximum (context|prompt|model) length|exceeded model token limit"
        r"|exceeds? (the )?(model's |available )?context (window|size|length|limit)|context window exceeds"
        r"|input token count.{0,40}exceeds|input tokens exceeded|prompt token count of \d+ exceeds"
        r"|greater than the context length|longer than the (model's )?context|\bcode=1261\b"
        r"|context window exceeded|reduce the length of the messages|maximum allowed input length"
        r"|configured context size|range of input length should be|prompt exceeds max length"
        r"|tokens \+ `max_new_tokens` must be",
    ),
    (
        "no_tools",
        r"(does not|doesn't) support (tools|tool use|tool calling|function calling)|requires --jinja"
        r"|requires --enable-auto-tool-choice|no endpoints found that support tool"
        r"|(tools?|tool use|tool calling|function calling).? (is|are) not (supported|enabled)"
        r"|conversation blocks and tool (use|result) blocks",  # Llama, Mistral and Palmyra on Bedrock
    ),
    (
        "auth",
        r"api_key_invalid|invalid_api_key|authentication_error|incorrect api key|api key (not valid|expired)"
        r"|unrecognizedclient|expiredtoken|accessdenied|permission_error|anthropic-workspace-id",
    ),
    (
        "unknown_model",
        r"model_not_found|model_not_supported|deploymentnotfound|model not (found|exist)|unknown model"
        r"|not a valid model|invalid model|model identifier is invalid|supported api model names"
        r"|model\b.{0,100}(not found|does not exist)|on-demand throughput|\bcode=1211\b",
    ),
    ("invalid", r"cannot use both|requires more system memory"),  # 500s of local servers that no retry mends
)
_BY_STATUS: dict[int, Fault] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "unknown_model",
    408: "transient",
    409: "transient",
    413: "overflow",
    424: "transient",
    429: "transient",
    501: "invalid",
}

# Error codes that are a verdict on the content, not a failure. A guardrail is the account's own policy.
REFUSAL_CODES = ("bio_policy", "invalid_prompt", "content_filter", "content_policy_violation", "1301")
GUARDRAIL_CODES = ("misalignment_policy_violation", "cyber_policy")


def from_response(status: int, header: Callable[[str], str], body: bytes) -> ProviderError:
    """The error that an HTTP status other than 2xx stands for."""
    if 300 <= status < 400:
        message = _("The server redirects to {url}. Set the base URL to the final address.")
        return ProviderError(
            message.format(url=header("location").partition("?")[0]), "invalid", status=status
        )
    try:
        payload = loads(body)
    except (ValueError, RecursionError):
        payload = body.decode(errors="replace")
    error = from_payload(payload, status, header("x-amzn-errortype").partition(":")[0])
    if (wait := _wait(header)) is not None:
        error.retry_after = wait
    advice = header("x-should-retry")
    if error.code in _MODEL_SLIPS:
        return error
    if (error.fault, advice) in (("transient", "false"), ("invalid", "true")):
        error.fault = "transient" if advice == "true" else "invalid"
    return error


def from_payload(payload: Any, status: int = 200, kind: str = "") -> ProviderError:
    """The error that a body, or an event inside a 200, describes."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    outer = payload if isinstance(payload, dict) else {"message": payload}
    inner = outer.get("error")
    fields = outer | inner if isinstance(inner, dict) else outer
    texts = (fields.get(key) for key in ("message", "Message", "error_description", "detail", "error"))
    message = next(filter(None, map(_said, texts)), "")[:MAX_MESSAGE]
    if isinstance(metadata := fields.get("metadata"), dict) and (upstream := word(metadata.get("raw"))):
        message = (
            f"{message}: {upstream[:MAX_MESSAGE]}"  # OpenRouter's own says only "Provider returned error"
        )
    named = (fields.get("code"), fields.get("type"), fields.get("status"), kind)
    codes = [str(code)[:100] for code in named if isinstance(code, str | int) and code not in ("", "error")]
    # OpenRouter's moderation is a 403, and Anthropic's output filter a 400. Neither has a code of its own.
    if (
        isinstance(metadata, dict) and "flagged_input" in metadata
    ) or "blocked by content filtering" in message:
        codes.append("content_filter")
    details = str(fields.get("details") or "")[: 5 * MAX_MESSAGE]  # Google's reason, quota id and wait
    evidence = " ".join((*(f"code={code}" for code in codes), message, details)).lower()
    by_status = _BY_STATUS.get(status, "invalid" if 400 <= status < 500 else "transient")
    fault = next((fault for fault, pattern in _RULES if re.search(pattern, evidence)), by_status)
    if status == 429 and fault not in ("quota", "not_entitled"):
        fault = "transient"  # a rate limit's advice may well mention the prompt's length
    delay = re.search(r"retrydelay': '(\d+(?:\.\d+)?)s", evidence)
    verdict = next((code for code in codes if code in REFUSAL_CODES + GUARDRAIL_CODES), None)
    return ProviderError(
        message or _("The provider gave no reason."),
        fault,
        status=status,
        code=verdict or next(iter(codes), None),
        retry_after=float(delay[1]) if delay else None,
    )


def is_about_images(error: ProviderError, image_bytes: int) -> bool:
    """Whether a request with this many bytes of images was rejected because of them."""
    if error.status == 413:
        return image_bytes > _HEAVY_IMAGES and "token" not in str(error).lower()
    # Local servers answer with a 500, and OpenRouter with a 404 when no host of the model takes images.
    rejected = error.fault == "invalid" or error.status in (404, 500)
    words = r"(?<![a-z])(images?|multimodal|too much media|image_url)(?![a-z-])"
    return rejected and bool(error.status) and bool(re.search(words, f"{error.code} {error}".lower()))


def _said(value: Any) -> str | None:
    """An error's text. Servers that validate with pydantic, such as Mistral's, give a list of problems."""
    match value:
        case {"detail": list(problems)} | list(problems):
            return word("; ".join(filter(None, map(_problem, problems[:10]))))
    return word(value)


def _problem(problem: Any) -> str | None:
    match problem:
        case {"loc": list(place), "msg": str(text)}:
            return f"{'.'.join(map(str, place))}: {text}"
        case {"msg": str(text)} | str(text):
            return text
    return None


def _wait(header: Callable[[str], str]) -> float | None:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(header(name)) / unit) < 1e12:
                return seconds
    if date := header("retry-after"):
        from email.utils import mktime_tz, parsedate_tz

        with suppress(ValueError, OverflowError):
            if parsed := parsedate_tz(date):
                return max(0.0, mktime_tz(parsed) - time.time())
    return None
