import pytest
from models.listed import HAIKU, routed, world_fixture  # noqa: F401

from gearshift.routing.fallbacks import siblings_below


async def below(registry, provider, id):
    return [model.id for model in await siblings_below(registry, registry.model(provider, id))]


@pytest.mark.parametrize(
    ("id", "ladder"),
    [
        ("claude-fable-5-1", ["claude-opus-5-5", "claude-opus-5", "claude-sonnet-5-5", "claude-sonnet-5"]),
        ("claude-sonnet-5", [HAIKU]),
        (HAIKU, []),
    ],
)
async def test_a_ladder_holds_what_the_provider_serves(world, id, ladder):
    assert await below(world.registry(), "CLAUDEAI", id) == ladder


async def test_a_ladder_skips_what_is_not_served_or_not_allowed(world):
    world.served["anthropic"].remove("claude-opus-5-5")
    registry = world.registry('[routing]\nallow = ["CLAUDEAI:*opus*", "CLAUDEAI:claude-sonnet-5"]')
    assert await below(registry, "CLAUDEAI", "claude-fable-5-1") == ["claude-opus-5", "claude-sonnet-5"]


async def test_a_ladder_on_openrouter_uses_its_ids(world):
    world.env["OPENROUTER_API_KEY"] = "key-of-openrouter"
    ids = ["anthropic/claude-sonnet-5.5:batch", "anthropic/claude-sonnet-5.5", "anthropic/claude-sonnet-5.6"]
    world.served["openrouter"] = [routed(id) for id in ids]
    assert await below(world.registry(), "OPENROUTER", "anthropic/claude-opus-5.5") == [ids[1]]


@pytest.mark.parametrize("region", ["global", "eu"])
async def test_a_ladder_on_bedrock_stays_in_its_region(world, region):
    world.env |= {"AWS_BEARER_TOKEN_BEDROCK": "key-of-bedrock", "AWS_REGION": "eu-west-1"}
    assert await below(world.registry(), "BEDROCK", f"{region}.anthropic.claude-opus-5") == [
        f"{region}.anthropic.claude-sonnet-5-5",
        f"{region}.anthropic.claude-sonnet-5",
    ]


async def test_other_makers_models_have_no_ladder(world):
    assert await below(world.registry(), "OPENAI", "gpt-5.6-sol") == []
    assert not world.asked
