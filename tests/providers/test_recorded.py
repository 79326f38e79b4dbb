"""Replies recorded from real providers. Set GEARSHIFT_RECORDED to their folder."""

import base64
import json
import os
import random
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import pytest
from providers.support import custom, model, request, serving

from gearshift.errors import ProviderError
from gearshift.events import Text
from gearshift.providers.client import Stream

FOLDER = os.environ.get("GEARSHIFT_RECORDED")
FILES = sorted(Path(FOLDER).glob("*/*.json")) if FOLDER else []
# What the errors mean, judged from their wording. The rest go by their status.
MEANINGS = {
    "overflow": (
        "too long",
        "context length",
        "context size",
        "context window",
        "Tokens Exceeded",
        "token count (",
    ),
    "unknown_model": (
        "not exist",
        "not found",
        "valid model",
        "model identifier",
        "model names",
        "on-demand",
    ),
    "auth": ("API key",),
    "no_tools": ("--jinja",),
    "quota": ("platform.openai.com/docs/guides/error-codes",),
    "stale_reasoning": ("required following item",),
    "invalid": ("Cannot use both",),
    "transient": ("Tool call validation failed", "but model did not call a tool"),
}
BY_STATUS = {
    200: "transient",
    400: "invalid",
    401: "auth",
    403: "auth",
    404: "unknown_model",
    429: "transient",
}


@pytest.mark.skipif(not FILES, reason="GEARSHIFT_RECORDED is not set")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
async def test_a_recorded_reply_is_read_right_wherever_it_is_split(path, connect):
    case = json.loads(path.read_text())
    response, wanted = case["response"], case["expected"]
    body = base64.b64decode(response["body"]) if response.get("body_encoding") else response["body"].encode()
    cuts = sorted({0, len(body), *random.Random(path.name).choices(range(len(body)), k=40)})
    headers = {"Content-Type": response["content_type"], **(response.get("headers") or {})}
    events = []
    async with serving(lambda _: (response["status"], headers, [body[a:b] for a, b in pairwise(cuts)])) as (
        url,
        _,
    ):
        providers = connect(providers=custom(url, case["protocol"]))
        attempt = providers.send(model("X:m"), request(), Stream(events.append))
        if failure := wanted.get("error"):
            with pytest.raises(ProviderError) as caught:
                await attempt
            meant = (
                fault for fault, words in MEANINGS.items() if any(w in failure["message"] for w in words)
            )
            assert caught.value.fault == (next(meant, None) or BY_STATUS[failure["status"]])
            assert caught.value.status == failure["status"]
            assert " ".join(failure["message"].split())[:100] in str(caught.value)
            return
        reply = await attempt

    # OpenRouter says `tool_calls` over cut-off arguments, and the truth only in `native_finish_reason`.
    assert reply.outcome in (wanted["stop"], "length" if "cut_args" in case["tags"] else None)
    assert {name: getattr(reply.usage, name) for name in wanted["usage"]} == wanted["usage"]
    assert reply.usage.cache_write_1h == wanted.get("cache_write_1h", 0)
    assert reply.model == wanted["model"]
    if (cost := wanted.get("reported_cost_usd")) is None:
        assert reply.reported_cost is None
    else:
        assert reply.reported_cost == pytest.approx(Decimal(str(cost)))
    if reply.outcome == "refusal":
        assert (reply.text, reply.calls) == ("", ())
        assert (wanted.get("refusal") or "") in (reply.refusal.explanation or "")
        return
    if "<think>" not in wanted["text"]:
        assert reply.text == wanted["text"]
    assert "".join(event.text for event in events if isinstance(event, Text)) == reply.text
    calls = [{"name": call.name, "args": None if call.error else call.args} for call in reply.calls]
    assert calls == wanted["tool_calls"]
