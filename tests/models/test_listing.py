import pytest
from models.listed import HAIKU, world_fixture  # noqa: F401

from gearshift.models.listing import model_json, model_row, price_label, render_listing


def test_a_row_gives_tier_price_window_and_capabilities(world):
    assert model_row(world.registry().model("CLAUDEAI", "claude-sonnet-5")) == (
        "CLAUDEAI:claude-sonnet-5  tier=balanced  $2.00/$10.00 per 1M  ctx=1.0M"
        "  caps=vision,json_mode,tools,adaptive_thinking"
    )


@pytest.mark.parametrize(
    ("handle", "label"),
    [
        (f"CLAUDEAI:{HAIKU}", "$1.00/$5.00 per 1M"),
        ("WORK:tiny", "$0.004/$0.075 per 1M"),
        ("WORK:pinned", "price unknown"),
        ("OLLAMA:qwen2.5:14b", "local"),
        ("COPILOT:gpt-4o", "subscription"),
        ("COPILOT:claude-sonnet-5", "$2.00/$10.00 per 1M"),
    ],
)
def test_a_price_label_never_rounds_to_free(world, handle, label):
    registry = world.registry(
        '[models."WORK:tiny"]\ninput_usd_per_1m = 0.004\noutput_usd_per_1m = 0.075\n'
        '[models."WORK:pinned"]\ntier = "balanced"'
    )
    assert price_label(registry.model(*handle.split(":", 1))) == label


async def test_json_has_null_for_what_is_unknown(world):
    assert model_json(await world.registry().served("WORK", "big")) == {
        "handle": "WORK:big",
        "tier": "unmetered",
        "input_usd_per_1m": None,
        "output_usd_per_1m": None,
        "context_window": None,
        "capabilities": ["tools"],
        "source": "api",
    }


async def test_the_list_names_the_route_and_each_providers_source(world):
    world.served["google"] = 503
    registry = world.registry()
    session, override = registry.model("CLAUDEAI", "claude-sonnet-5"), registry.model("WORK", "big")
    lines = render_listing(await registry.listing(), session, override, capped=True).splitlines()
    assert lines[0] == "Session model: CLAUDEAI:claude-sonnet-5 — route override: WORK:big"
    assert "WORK (2, api+catalog)" in lines
    assert any(line.startswith("GOOGLEAI") and ", catalog)" in line and "shut" in line for line in lines)
    assert not any("whisper" in line or "embedding" in line for line in lines)


async def test_the_cap_keeps_the_most_useful_rows_and_counts_the_rest(world):
    world.served["work"] = [f"m{n:02}" for n in range(40)]
    listings = await world.registry('[models."WORK:m39"]\ntools = true').listing("WORK")
    capped, whole = (render_listing(listings, None, None, capped=capped) for capped in (True, False))
    assert (capped.count("WORK:m"), whole.count("WORK:m")) == (25, 40)
    assert "WORK:m39" in capped
    assert "15 more" in capped


async def test_what_the_account_is_not_served_is_set_apart(world):
    listings = await world.registry().listing("OPENAI")
    assert "gpt-6-luna" not in render_listing(listings, None, None, capped=True)
    served, _heading, rest = render_listing(listings, None, None, capped=False).partition("but not in")
    assert ("OPENAI:o3 " in served, "OPENAI:gpt-6-luna " in rest, "OPENAI:o1 " in rest) == (True, True, False)
