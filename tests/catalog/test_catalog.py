from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gearshift.catalog import capabilities, curated, names, prices
from gearshift.settings.schema import TIERS

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("id", "core", "version"),
    [
        ("claude-haiku-4-5-20251001", "claude-haiku-4-5", (4, 5)),
        ("anthropic/claude-haiku-4.5", "claude-haiku-4-5", (4, 5)),
        ("us-gov.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", (4, 5)),
        ("claude-opus-4-20250514", "claude-opus-4", (4,)),
        ("gpt-5.4-mini-2026-03-17", "gpt-5-4-mini", (5, 4)),
        ("o3-2025-04-16", "o3", (3,)),
        ("grok-4-0709", "grok-4", (4,)),
        ("MiniMax-M3.1-Flash", "minimax-m3-1-flash", (3, 1)),
        ("qwen2.5:14b", "qwen2-5:14b", (2, 5)),
        ("qwen3-8b:latest", "qwen3-8b", (3,)),
        ("/models/tiny.gguf", "tiny-gguf", ()),
    ],
)
def test_an_id_has_a_core_and_a_version(id, core, version):
    assert (names.core(id), names.version(id)) == (core, version)


def test_an_alias_stands_for_a_snapshot_but_a_snapshot_only_for_itself():
    assert names.is_alias("GPT-5-4", "gpt-5.4-2026-03-05")
    assert not names.is_alias("gpt-4o-2024-05-13", "gpt-4o-2024-08-06")
    assert not names.is_alias("claude-opus-5", "claude-opus-5-5")


@given(st.text(st.characters() | st.sampled_from("-.:/@0159\n\x1b\ud800"), max_size=300))
def test_any_text_can_be_compared_and_shown(text):
    assert names.is_alias(text, text)
    assert names.same_model(text, text)
    assert curated.ladder(text) == []
    assert len(names.shown(text).encode().splitlines()) <= 1
    assert "\x1b" not in names.shown(text)


@pytest.mark.parametrize("provider", curated.PREFERRED)
def test_every_curated_model_is_priced_and_has_tools(provider):
    for id in curated.defaults(provider):
        assert prices.shipped(provider, id).price(NOW), id
        assert "tools" in capabilities.entries(provider)[id].capabilities, id


@pytest.mark.parametrize("provider", ["CLAUDEAI", "OPENAI", "GOOGLEAI"])
@pytest.mark.parametrize("tier", TIERS)
def test_the_large_providers_curated_tiers_agree_with_their_prices(provider, tier):
    for id in curated.preferred(provider, tier):
        if (id, tier) == ("gemini-4-neon", "frontier"):  # Google's strongest model is not its dearest
            continue
        assert curated.PINNED.get(id, prices.shipped(provider, id).price(NOW).tier) == tier, id


def test_a_model_newer_than_the_catalog_takes_after_its_forerunner():
    entry = capabilities.infer("claude-opus-7-1")
    assert {"adaptive_thinking", "vision"} <= set(entry.capabilities)
    assert entry.context_window is None
    assert capabilities.infer("claude-limerick-7") is None


@pytest.mark.parametrize(
    ("id", "below"),
    [
        ("claude-fable-5-1", "opus-5-5 opus-5 sonnet-5-5 sonnet-5"),
        ("global.anthropic.claude-mythos-5-2", "opus-5-5 opus-5 sonnet-5-5 sonnet-5"),
        ("anthropic/claude-opus-5.6", "sonnet-5-5 sonnet-5"),
        ("claude-sonnet-5", "haiku-5-5 haiku-4-5"),
        ("claude-haiku-5-5", "haiku-4-5"),
        ("claude-haiku-4-5-20251001", ""),
        ("gpt-5.6-sol", ""),
    ],
)
def test_ladders_only_go_down(id, below):
    assert curated.ladder(id) == [f"claude-{name}" for name in below.split()]
