"""Prices, limits, defaults and tiers on the providers whose catalog needs more than a table."""

from decimal import Decimal

import pytest
from models.listed import routed, world_fixture  # noqa: F401

from gearshift.catalog.model import Listed
from gearshift.models.gear import Gear
from gearshift.models.handles.resolver import known_gears, resolve_gear, role_gear
from gearshift.models.handles.tiers import known_tiers
from gearshift.models.start import starting_gear

PROFILE = "arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/a1"


def only(world, provider, **env):
    """Leave one provider configured, at an address where nothing is listed."""
    kept = {name: value for name, value in world.env.items() if not name.endswith("_KEY")}
    world.env = (
        kept | {f"{provider}_BASE_URL": f"{world.url}/none/v1", "AWS_EC2_METADATA_DISABLED": "true"} | env
    )
    world.served["ollama"] = []
    return world.registry(work="")


def bedrock(world, region, rows=None):
    registry = only(world, "BEDROCK", AWS_BEARER_TOKEN_BEDROCK="key-of-bedrock", AWS_REGION=region)

    async def list_models(provider):
        return rows

    registry.providers.list_models = list_models
    return registry


@pytest.mark.parametrize(
    ("provider", "key", "first", "cheap"),
    [
        ("VERTEX", "VERTEX_ACCESS_TOKEN", "gemini-4-neon@high", "gemini-4-hydrogen@medium"),
        ("AZURE", "AZURE_OPENAI_API_KEY", "gpt-6.2-sol@high", "gpt-6.2-sol@low"),
        ("MISTRAL", "MISTRAL_API_KEY", "mistral-large-4", "mistral-5-flash"),
        ("GROQ", "GROQ_API_KEY", "openai/gpt-oss-120b", "openai/gpt-oss-20b"),
        ("CEREBRAS", "CEREBRAS_API_KEY", "gpt-oss-120b", "gpt-oss-120b"),
        ("TOGETHER", "TOGETHER_API_KEY", "moonshotai/Kimi-K3.1-Pro@high", "zai-org/GLM-5.3-Flash"),
        ("FIREWORKS", "FIREWORKS_API_KEY", "models/kimi-k3p1-pro@high", "models/glm-5p3-flash"),
        ("ZAI_CODING", "ZAI_CODING_API_KEY", "glm-5.3-flash@max", "glm-5.3-flash@high"),
        ("MOONSHOT", "MOONSHOT_API_KEY", "kimi-k3.1-pro@high", "kimi-k3.2-flash"),
        ("MINIMAX", "MINIMAX_API_KEY", "MiniMax-M3.1-Flash", "MiniMax-M3.1-Flash"),
        ("DEEPSEEK", "DEEPSEEK_API_KEY", "deepseek-flash@low", "deepseek-flash@low"),
        ("XAI", "XAI_API_KEY", "grok-4.7@medium", "grok-4.7@low"),
    ],
)
async def test_a_key_alone_gives_priced_gears(world, provider, key, first, cheap):
    registry = only(world, provider, **{key: "a-key", "GOOGLE_CLOUD_PROJECT": "project"})
    session = await starting_gear(registry, None)
    gears = known_gears(registry, session)
    assert (session, session.model.provider) == (gears["first"], provider)
    assert session.handle.endswith(first)
    assert gears["cheap"].handle.endswith(cheap)
    assert "fast-cheap" in known_tiers(registry, session.model)
    for gear in gears.values():
        assert gear.model.price
        assert gear.model.context_window
        assert "tools" in gear.model.capabilities


async def test_a_key_kept_for_other_tools_does_not_take_over_the_default(world):
    only(world, "GROQ", GROQ_API_KEY="a-key")
    assert (await starting_gear(world.registry(), None)).model.provider == "WORK"
    world.served["ollama"] = ["qwen2.5:14b"]
    world.now += 60
    assert (await starting_gear(world.registry(work=""), None)).model.provider == "OLLAMA"


@pytest.mark.parametrize(("provider", "default"), [("MOONSHOT", "kimi-k3.1-pro"), ("MINIMAX", "MiniMax-M3")])
async def test_a_provider_that_shares_its_name_with_a_family_stands_for_its_default(world, provider, default):
    registry = only(world, provider, **{f"{provider}_API_KEY": "a-key"})
    session = await starting_gear(registry, provider)
    assert session.model.id == default
    assert "frontier" not in known_tiers(registry, session.model)  # a faster variant is no stronger


async def test_ollamas_mistral_is_not_taken_for_the_provider(world):
    registry = only(world, "MISTRAL", MISTRAL_API_KEY="a-key")
    world.served["ollama"] = ["mistral:7b", "mistral:latest"]
    handles = ("mistral:7b", "mistral:latest", "mistral", "mistral:mistral-large-4", "MISTRAL:first")
    found = [(await starting_gear(registry, handle)).model.provider for handle in handles]
    assert found == ["OLLAMA", "OLLAMA", "OLLAMA", "MISTRAL", "MISTRAL"]
    assert (await starting_gear(registry, "MISTRAL")).handle == "MISTRAL:mistral-large-4"


def test_facts_that_the_generated_table_had_wrong(world):
    registry = world.registry()
    assert {"reasoning", "vision"} <= set(registry.model("MOONSHOT", "kimi-k3.2-flash").capabilities)
    assert registry.model("MINIMAX", "MiniMax-M2.7").max_output == 131_072


@pytest.mark.parametrize("provider", ["OPENAI", "AZURE", "CHATGPT"])
def test_openais_windows_are_its_input_limits(world, provider):
    limits = {"gpt-6.2-sol": 922_000, "gpt-5.4": 922_000, "gpt-5.4-mini": 272_000, "gpt-4o": 128_000}
    assert {id: world.registry().model(provider, id).context_window for id in limits} == limits


async def test_price_steps_hold_on_every_host(world):
    world.env["OPENROUTER_API_KEY"] = "key-of-openrouter"
    sol = routed("openai/gpt-6.2-sol") | {"context_length": 1_050_000}
    world.served["openrouter"] = [sol, routed("anthropic/claude-haiku-5.5", "0.0000001", "0.0000005")]
    registry = world.registry()
    await registry.listing("OPENROUTER")
    sols = ("OPENAI:gpt-6.2-sol", "AZURE:gpt-6.2-sol", "OPENROUTER:openai/gpt-6.2-sol")
    haikus = ("CLAUDEAI:claude-haiku-5-5", "VERTEX:claude-haiku-5-5", "OPENROUTER:anthropic/claude-haiku-5.5")
    for handles, step, factor in ((sols, 272_000, 2), (haikus, 100_000, 5)):
        for handle in handles:
            price = registry.model(*handle.split(":")).price
            assert (price.next_step(step), price.next_step(step + 1)) == (step, None), handle
            assert price.rates(step + 1).input == price.rates(step).input * factor, handle
    assert registry.model("OPENROUTER", sol["id"]).context_window == 922_000


@pytest.mark.parametrize(("location", "usd"), [("global", "4"), ("europe-west1", "4.4")])
async def test_vertex_charges_more_in_a_region(world, location, usd):
    env = {"VERTEX_ACCESS_TOKEN": "a-token", "GOOGLE_CLOUD_PROJECT": "p", "GOOGLE_CLOUD_LOCATION": location}
    registry = only(world, "VERTEX", **env)
    session = await starting_gear(registry, "VERTEX:opus")
    assert session.model.price.base.input == Decimal(usd)
    assert (await role_gear(registry, "top", session)).handle == "VERTEX:claude-opus-5-6@xhigh"
    dated = await resolve_gear(registry, "claude-haiku-4-5@low", session)
    assert dated.handle == "VERTEX:claude-haiku-4-5@20251001@low"


@pytest.mark.parametrize(("region", "prefix"), [("us-east-1", "global"), ("eu-west-1", "eu")])
async def test_bedrock_in_europe_stays_in_europe(world, region, prefix):
    registry = bedrock(world, region)
    session = await starting_gear(registry, None)
    assert session.handle == f"BEDROCK:{prefix}.anthropic.claude-opus-5-5@high"
    named = [await starting_gear(registry, handle) for handle in ("BEDROCK", "BEDROCK:sonnet", "cheap")]
    for gear in (*named, *known_gears(registry, session).values()):
        assert gear.model.id.startswith(f"{prefix}.")


async def test_a_newer_model_outside_the_region_is_not_chosen(world):
    ids = ("global.anthropic.claude-opus-5-6", "eu.anthropic.claude-opus-5-5", "eu.anthropic.claude-sonnet-5")
    registry = bedrock(world, "eu-west-1", [Listed(id=id) for id in ids])
    assert (await starting_gear(registry, None)).model.id == ids[1]


async def test_an_application_profile_is_priced_as_the_model_behind_it(world):
    rows = [
        Listed(id=PROFILE, base_id="anthropic.claude-sonnet-5-6"),
        Listed(id="eu.anthropic.claude-haiku-5-5"),
    ]
    registry = bedrock(world, "eu-west-1", rows)
    model = (await starting_gear(registry, f"BEDROCK:{PROFILE}")).model
    assert (model.id, model.base_id, model.context_window) == (PROFILE, rows[0].base_id, 1_000_000)
    assert (model.price.base.input, model.price.base.cache_read) == (Decimal("2.2"), Decimal("0.11"))
    assert model.cache
    assert "adaptive_thinking" in model.capabilities
    assert registry.answered(model, PROFILE).price == model.price
    assert (await resolve_gear(registry, "fast-cheap", Gear(model))).model.id == rows[1].id
