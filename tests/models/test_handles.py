import pytest
from models.listed import HAIKU, routed, world_fixture  # noqa: F401

from gearshift.errors import HandleError
from gearshift.models.approval import needs_approval
from gearshift.models.gear import Gear
from gearshift.models.handles import errors, tiers
from gearshift.models.handles.resolver import resolve_gear
from gearshift.models.start import starting_gear

SONNET = "CLAUDEAI:claude-sonnet-5"


def model(registry, handle):
    return registry.model(*handle.split(":", 1))


async def resolved(registry, handle, session=SONNET):
    return (await resolve_gear(registry, handle, Gear(model(registry, session)))).model.handle


async def started(registry, handle):
    return (await starting_gear(registry, handle)).model


async def failure(registry, handle, session=SONNET):
    with pytest.raises(HandleError) as caught:
        await resolved(registry, handle, session)
    return str(caught.value)


@pytest.fixture
def openrouter(world):
    world.env["OPENROUTER_API_KEY"] = "key-of-openrouter"
    world.served["openrouter"] = [
        routed("anthropic/claude-sonnet-5"),
        routed("anthropic/claude-haiku-4.5", "0.000001", "0.000005"),
        routed("openai/gpt-6-luna", "0.0000001", "0.0000005"),
    ]
    return "OPENROUTER:anthropic/claude-sonnet-5"


@pytest.mark.parametrize(
    ("handle", "means"),
    [
        (f"CLAUDEAI:{HAIKU}", f"CLAUDEAI:{HAIKU}"),
        (" anthropic:Claude-Haiku-4.5 ", f"CLAUDEAI:{HAIKU}"),
        ("claude-opus-5", "CLAUDEAI:claude-opus-5"),
        ("opus-5.5", "CLAUDEAI:claude-opus-5-5"),
        ("Sonnet", "CLAUDEAI:claude-sonnet-5-5"),
        ("CLAUDEAI:haiku", f"CLAUDEAI:{HAIKU}"),
        ("claude-opus-4-8", "CLAUDEAI:claude-opus-4-8"),
        ("fast-cheap", f"CLAUDEAI:{HAIKU}"),
        ("frontier", "CLAUDEAI:claude-opus-5-5"),
        ("google:fast-cheap", "GOOGLEAI:gemini-3.5-flash-lite"),
        ("gemini-2.5-flash", "GOOGLEAI:gemini-2.5-flash"),
        ("gemini:models/gemini-2.5-pro", "GOOGLEAI:gemini-2.5-pro"),
        ("gemini", "GOOGLEAI:gemini-3.5-flash-lite"),
        ("OPENAI_ASSISTANT:gpt-5-6-sol", "OPENAI:gpt-5.6-sol"),
        ("openai", "OPENAI:gpt-5.6-terra"),
        ("o3", "OPENAI:o3"),
        ("qwen2.5:14b", "OLLAMA:qwen2.5:14b"),
        ("OLLAMA:qwen2.5:14b", "OLLAMA:qwen2.5:14b"),
        ("qwen2.5", "OLLAMA:qwen2.5:14b"),
        ("llama3.2", "OLLAMA:llama3.2:latest"),
        ("big", "WORK:big"),
    ],
)
async def test_a_handle_resolves_to_a_served_id(world, handle, means):
    assert await resolved(world.registry(), handle) == means


async def test_the_active_provider_comes_first(world, openrouter):
    registry = world.registry()
    session, active = Gear(model(registry, SONNET)), model(registry, openrouter)
    for handle in ("haiku", "claude-haiku-4-5"):
        found = await resolve_gear(registry, handle, session, active)
        assert found.handle == "OPENROUTER:anthropic/claude-haiku-4.5"
    assert (await resolve_gear(registry, "fast-cheap", session, active)).model.id == HAIKU


async def test_a_tier_on_an_aggregator_stays_with_the_sessions_vendor(world, openrouter):
    registry = world.registry()
    assert await resolved(registry, "fast-cheap", openrouter) == "OPENROUTER:anthropic/claude-haiku-4.5"
    assert "[tiers]" in await failure(registry, "frontier", "OPENROUTER:openai/gpt-6-luna")


@pytest.mark.parametrize("handle", ["OPENAI:gpt-5.6-terra", "gpt-5.6-terra"])
async def test_a_provider_without_a_key_names_the_variable(world, handle):
    del world.env["OPENAI_API_KEY"]
    message = await failure(world.registry(), handle)
    assert "wanted gpt-5.6-terra on OPENAI but that provider is not configured (missing API key)" in message
    assert "OPENAI_API_KEY" in message


@pytest.mark.parametrize(
    ("handle", "says"),
    [
        ("claude-sonet-5", f"Nearest: {SONNET},"),
        ("WORK:bigg", "Nearest: WORK:big"),
        ("CLAUDAI:claude-opus-5", "no provider named CLAUDAI"),
        ("OLLAMA:mistral:7b", "ollama pull mistral:7b"),
        ("GITHUB_MODELS:gpt-4o", "COPILOT"),
        ("OPENAI:gpt-4-turbo", "OPENAI serves no model named gpt-4-turbo"),
        ("", "not a model handle"),
        ("a\x1b[2Jb", "not a model handle"),
        ("x" * 100_000, "not a model handle"),
    ],
    ids=lambda value: value[:24],
)
async def test_a_wrong_handle_says_how_to_make_it_right(world, handle, says):
    message = await failure(world.registry(), handle)
    assert says in message
    assert message.isprintable()
    assert len(message) < 600


@pytest.mark.parametrize("answer", [404, 500, []])
async def test_a_qualified_id_is_trusted_where_nothing_can_be_listed(world, answer):
    world.served["work"] = answer
    registry = world.registry()
    assert await resolved(registry, "WORK:Secret-1") == "WORK:Secret-1"
    assert "No configured provider" in await failure(registry, "Secret-1")


async def test_a_model_in_the_settings_needs_no_listing(world):
    assert (
        await resolved(world.registry('[models."work:Hidden"]\ntools = true'), "WORK:hidden") == "WORK:Hidden"
    )
    assert not world.asked


async def test_a_model_that_was_just_pulled_is_found(world):
    registry = world.registry()
    await registry.listing("OLLAMA")
    world.served["ollama"].append("qwen3:8b")
    assert await resolved(registry, "qwen3:8b") == "OLLAMA:qwen3:8b"


async def test_choices_skip_what_routing_allow_leaves_out(world):
    registry = world.registry(f'[routing]\nallow = ["{SONNET}", "CLAUDEAI:claude-opus-5"]')
    assert await resolved(registry, "sonnet") == SONNET
    assert await resolved(registry, "frontier") == "CLAUDEAI:claude-opus-5"
    assert (await started(registry, None)).handle == SONNET
    for handle in ("fast-cheap", "haiku", "WORK:big", "claude-opus-5-5"):
        assert "routing.allow" in await failure(registry, handle)


async def test_an_unpriced_model_is_never_chosen_as_cheap(world):
    registry = world.registry()
    assert await tiers.tier_model(registry, "fast-cheap", model(registry, "WORK:big")) is None
    registry = world.registry('[models."WORK:small"]\ninput_usd_per_1m = 1\noutput_usd_per_1m = 2')
    assert await resolved(registry, "fast-cheap", "WORK:big") == "WORK:small"


async def test_the_users_tiers_and_pins_beat_the_curated_ones(world):
    registry = world.registry(f'[tiers]\nfast-cheap = "qwen2.5:14b"\n[models."{SONNET}"]\ntier = "frontier"')
    assert await resolved(registry, "fast-cheap") == "OLLAMA:qwen2.5:14b"
    assert await resolved(registry, "frontier") == SONNET
    assert "is a tier" in await failure(world.registry('[tiers]\nbalanced = "balanced"'), "balanced")


async def test_known_tiers_use_no_network_and_learn_from_a_cached_listing(world):
    def ids(registry):
        return [found.id for found in tiers.known_tiers(registry, model(registry, SONNET)).values()]

    assert ids(world.registry()) == ["claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6"]
    assert ids(world.registry('[tiers]\nfast-cheap = "WORK:small"\nbalanced = "??"')) == [
        "small",
        "claude-opus-5-6",
    ]
    assert not world.asked
    await world.registry().listing("CLAUDEAI")
    assert ids(world.registry()) == [HAIKU, "claude-sonnet-5-5", "claude-opus-5-5"]


@pytest.mark.parametrize(
    ("handle", "id"),
    [(SONNET, "claude-sonnet-5"), ("claude-haiku-4.5", HAIKU), ("gpt-5.6-sol", "gpt-5.6-sol")],
)
async def test_a_start_on_a_known_model_waits_for_no_listing(world, handle, id):
    assert (await started(world.registry(f'model = "{handle}"'), None)).id == id
    assert not world.asked


async def test_a_start_uses_an_old_listing_rather_than_wait(world, openrouter):
    for _run in range(2):
        assert (await started(world.registry(), openrouter)).context_window == 123_000
        assert (await started(world.registry(), None)).id == "claude-opus-5-5"
        world.now += 86_400
    assert world.asked == {"openrouter": 1, "anthropic": 1}


async def test_a_start_on_a_tier_uses_the_usual_models_provider(world):
    registry = world.registry('model = "OPENAI:gpt-5.6-sol"')
    assert (await started(registry, "fast-cheap")).handle == "OPENAI:gpt-4o-mini"


async def test_each_provider_has_a_default(world):
    registry = world.registry()
    found = [await tiers.default_model(registry, name) for name in ("google", "WORK", "XAI")]
    assert [each and each.id for each in found] == ["gemini-2.5-pro", "big", None]


def test_with_no_provider_the_error_names_a_key_and_the_demo(world):
    message = str(errors.no_default(world.registry(), []))
    assert "export ANTHROPIC_API_KEY" in message
    assert "gearshift demo" in message


async def test_ids_that_no_listing_holds_are_accepted_where_the_provider_has_them(world, openrouter):
    world.env |= {"AWS_BEARER_TOKEN_BEDROCK": "key-of-bedrock", "AWS_REGION": "eu-west-1"}
    profile = "BEDROCK:arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/a1"
    for handle in (profile, f"{openrouter}:nitro"):
        assert await resolved(world.registry(), handle) == handle


async def test_stackspot_starts_on_its_agent(world):
    world.env |= {f"STACKSPOT_{name}": "value" for name in ("CLIENT_ID", "CLIENT_KEY", "REALM", "AGENT_ID")}
    found = await started(world.registry(), "stackspot")
    assert (found.handle, found.capabilities, found.price) == ("STACKSPOT:agent", (), None)


async def test_a_start_on_copilot_takes_protocol_and_window_from_its_listing(world):
    world.env["GITHUB_COPILOT_TOKEN"] = "key-of-copilot"
    facts = {"type": "chat", "limits": {"max_prompt_tokens": 64_000}}
    row = {"id": "claude-sonnet-5", "supported_endpoints": ["/chat/completions"], "capabilities": facts}
    world.served["copilot"] = [row]
    found = await started(world.registry(), "COPILOT:claude-sonnet-5")
    assert (found.protocol, found.context_window, found.tier) == ("openai_chat", 64_000, "balanced")


async def test_an_empty_ollama_says_how_to_get_a_model(world):
    world.env = {name: value for name, value in world.env.items() if not name.endswith("_KEY")}
    world.served["ollama"] = []
    with pytest.raises(HandleError, match="ollama pull"):
        await started(world.registry(work=""), None)


@pytest.mark.parametrize(
    ("session", "target", "config", "asks"),
    [
        (SONNET, f"CLAUDEAI:{HAIKU}", "", False),
        (SONNET, "CLAUDEAI:claude-sonnet-5-5", "", False),
        (SONNET, "CLAUDEAI:claude-opus-5", "", True),
        (SONNET, "CLAUDEAI:claude-haiku-9", "", True),
        (SONNET, "GOOGLEAI:gemini-2.5-flash", "", True),
        (SONNET, "OLLAMA:qwen2.5:14b", "", False),
        (SONNET, "OLLAMA:gpt-oss:120b-cloud", "", True),
        ("OLLAMA:qwen2.5:14b", "OLLAMA:llama3.2:latest", "", False),
        ("OLLAMA:qwen2.5:14b", f"CLAUDEAI:{HAIKU}", "", True),
        ("WORK:big", "WORK:big", "", False),
        ("WORK:big", "WORK:small", "", True),
        ("WORK:big", "OLLAMA:qwen2.5:14b", "", False),
        (SONNET, "CLAUDEAI:x", '[models."CLAUDEAI:x"]\ninput_usd_per_1m = 3\noutput_usd_per_1m = 4', True),
        (SONNET, "WORK:big", '[models."WORK:big"]\ninput_usd_per_1m = 0\noutput_usd_per_1m = 0', False),
        (SONNET, "WORK:big", 'model = "work:BIG"', False),
        (SONNET, "WORK:big", '[tiers]\nfrontier = "WORK:big"', False),
        (SONNET, "WORK:small", '[tiers]\nfrontier = "WORK:big"', True),
        (SONNET, "OPENAI:gpt-5.6-sol", '[routing]\noutage_fallback = ["gpt-5.6-sol"]', False),
        (SONNET, "CLAUDEAI:claude-opus-5", '[routing]\nrefusal_fallback = "anthropic:claude-opus-5"', False),
        (
            "WORK:big",
            f"CLAUDEAI:{HAIKU}",
            '[routing]\npanel = ["claude-haiku-4-5", "GITHUB_MODELS:x"]',
            False,
        ),
        ("OPENROUTER:anthropic/claude-sonnet-5", "OPENROUTER:anthropic/claude-haiku-4.5", "", False),
        ("OPENROUTER:anthropic/claude-sonnet-5", "OPENROUTER:openai/gpt-4o-mini", "", True),
        (f"CLAUDEAI:{HAIKU}", "WORK:big", '[models."WORK:big"]\ncontext_window = 9000', False),
        (
            f"CLAUDEAI:{HAIKU}",
            "WORK:big",
            '[models."WORK:big"]\ninput_usd_per_1m = 1\noutput_usd_per_1m = 6',
            True,
        ),
        ("OLLAMA:qwen2.5:14b", "WORK:big", '[models."WORK:big"]\ncontext_window = 9000', True),
    ],
)
def test_approval_is_needed_to_pay_more_or_to_send_data_elsewhere(world, session, target, config, asks):
    registry = world.registry(config)
    assert needs_approval(registry, model(registry, target), Gear(model(registry, session))) is asks
    assert not world.asked
