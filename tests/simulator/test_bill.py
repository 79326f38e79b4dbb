"""Prompt caches and the bill."""

import json
from decimal import Decimal

import pytest

from gearshift.simulator import Prices, Reply, Usage, refusal

LONG = "x" * 8000


def marked(text, ttl="5m"):
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral", "ttl": ttl}}]


def counts(sim):
    return [(r.usage.input, r.usage.cache_read, r.usage.cache_write) for r in sim.requests]


def test_a_marked_prefix_is_written_once_and_read_by_the_same_model(sim, claude):
    claude(marked(LONG))
    claude(LONG, "four", marked("more"))
    claude(marked(LONG), model="claude-opus-5")
    claude(marked(LONG), model="claude-haiku-4-5")  # Below this model's minimum.
    claude(LONG)
    assert counts(sim) == [(0, 0, 2000), (0, 2000, 2), (0, 0, 2000), (2000, 0, 0), (2000, 0, 0)]
    assert sim.requests[1].extends(sim.requests[0])
    assert not sim.requests[0].extends(sim.requests[1])


@pytest.mark.parametrize(("added", "read"), [(20, 2000), (21, 0)])
def test_a_marker_looks_back_twenty_blocks(sim, claude, added, read):
    claude(marked(LONG))
    claude([{"type": "text", "text": text} for text in [LONG, *["four"] * (added - 1)]] + marked("last"))
    assert sim.requests[1].usage.cache_read == read


@pytest.mark.parametrize(("ttl", "seconds", "cost"), [("5m", 300, "0.005"), ("1h", 3600, "0.008")])
def test_a_read_renews_the_lifetime(sim, claude, ttl, seconds, cost):
    sim.script(then="")
    for pause in (0, seconds - 1, seconds - 1, seconds):
        sim.advance(pause)
        claude(marked(LONG, ttl))
    assert [r.usage.cache_read for r in sim.requests] == [0, 2000, 2000, 0]
    assert sim.bill == 2 * Decimal(cost) + 2 * Decimal("0.0004")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"model": "gpt-5.6-sol"}, [(0, 0, 2000), (0, 2000, 0)]),
        ({"model": "gpt-4o-mini"}, [(2000, 0, 0), (0, 2000, 0)]),
        ({"model": "gpt-5.6-sol", "prompt_cache_options": {"mode": "explicit"}}, [(2000, 0, 0)] * 2),
    ],
)
def test_openai_caches_unasked(sim, send, fields, expected):
    for _ in range(2):
        send("OPENAI", "/responses", {"input": LONG} | fields)
    assert counts(sim) == expected


def test_gemini_caches_long_prompts_for_nothing(sim, send):
    for text in (LONG, LONG, LONG * 3, LONG * 3):
        body = {"contents": [{"parts": [{"text": text}]}]}
        send("GOOGLEAI", "/v1beta/models/gemini-3.8-flash:generateContent", body)
    assert counts(sim) == [(2000, 0, 0), (2000, 0, 0), (6000, 0, 0), (0, 6000, 0)]


def test_a_refusal_is_free_only_before_output_and_in_some_categories(sim, claude):
    sim.script(refusal("cyber"), refusal("bio"), refusal("cyber", text="Well"))
    for _ in range(3):
        claude(LONG)
    assert [r.cost for r in sim.requests] == [0, Decimal("0.004"), Decimal("0.00401")]


def test_an_unknown_price_is_not_free_and_can_be_given(sim, send):
    body = {"model": "big", "messages": [{"role": "user", "content": "Hi"}]}
    sim.script(then=Reply("Hi", usage=Usage(input=1000, cache_read=9000)))
    send("WORK", "/chat/completions", body)
    sim.prices["big"] = Prices(input=3, output=15, cache_read=0.3)
    send("WORK", "/chat/completions", body)
    assert (sim.requests[0].cost, sim.unpriced, sim.bill) == (None, 1, Decimal("0.0057"))


def test_openrouter_charges_what_it_lists(sim, send):
    row = json.load(send("OPENROUTER", "/models", headers={}))["data"][0]
    sim.script("")
    body = {"model": row["id"], "messages": [{"role": "user", "content": LONG}]}
    usage = json.load(send("OPENROUTER", "/chat/completions", body))["usage"]
    assert Decimal(str(usage["cost"])) == sim.bill == 2000 * Decimal(row["pricing"]["prompt"])
