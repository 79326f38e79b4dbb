import pytest
from models.listed import routed, world_fixture  # noqa: F401

from gearshift.errors import HandleError
from gearshift.models.approval import needs_approval
from gearshift.models.gear import Gear, split_effort
from gearshift.models.handles.measured import measured_gear, save_measured_gear
from gearshift.models.handles.resolver import known_gears, resolve_gear, role_gear
from gearshift.models.start import starting_gear, step_down

OPUS, SONNET = "CLAUDEAI:claude-opus-5-5", "CLAUDEAI:claude-sonnet-5-5"
SMALL = "CLAUDEAI:claude-haiku-5-5"


@pytest.fixture(autouse=True)
def current_models(world):
    world.served["anthropic"].append("claude-haiku-5-5")
    world.served["openai"] += ["gpt-6.2-astra", "gpt-6.2-sol", "gpt-6-luna"]


def gear(registry, handle):
    name, effort = split_effort(handle)
    return Gear(registry.model(*name.split(":", 1)), effort)


async def resolved(registry, handle, session=f"{OPUS}@high", **options):
    return (await resolve_gear(registry, handle, gear(registry, session), **options)).handle


async def started(registry, handle=None, *usable, **options):
    return (await starting_gear(registry, handle, *usable, **options)).handle


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("opus@high", ("opus", "high")),
        (" opus @ XHigh ", ("opus", "xhigh")),
        ("claude-haiku-4-5@20251001", ("claude-haiku-4-5@20251001", None)),
        ("claude-haiku-4-5@20251001@low", ("claude-haiku-4-5@20251001", "low")),
        ("@high", ("@high", None)),
        ("high", ("high", None)),
    ],
)
def test_the_at_sign_splits_only_before_an_effort(text, parts):
    assert split_effort(text) == parts


@pytest.mark.parametrize(
    ("config", "handle", "means"),
    [
        ("", "sonnet", SONNET),
        ("", "sonnet@low", f"{SONNET}@low"),
        ("", "First", f"{OPUS}@high"),
        ("", "top", f"{OPUS}@xhigh"),
        ("", "top@max", f"{OPUS}@max"),
        ("", "cheap", f"{SMALL}@xhigh"),
        ("", "openai:top", "OPENAI:gpt-6.2-sol@max"),
        ("", "fast-cheap", f"{SMALL}@xhigh"),
        ("", "frontier", f"{OPUS}@xhigh"),
        ("", "balanced", SONNET),
        ("", "OPENAI:balanced", "OPENAI:gpt-6.2-sol@high"),
        ('effort = "low"', "top", f"{OPUS}@low"),
        ('effort = "low"', "sonnet", f"{SONNET}@low"),
        ('effort = "low"', "sonnet@max", f"{SONNET}@max"),
        ('effort = "low"\n[gears]\ntop = "sonnet@max"', "top", f"{SONNET}@max"),
        ('[gears]\ntop = "sonnet@max"', "top@low", f"{SONNET}@low"),
        ('[gears]\ntop = "sonnet@max"', "balanced", f"{SONNET}@max"),
        ('[gears]\ntop = "sonnet@max"', "CLAUDEAI:top", f"{OPUS}@xhigh"),
        ('[gears]\ncheap = "qwen2.5:14b"', "cheap", "OLLAMA:qwen2.5:14b"),
        ('[gears]\nfirst = "top"\ntop = "first"', "first", f"{OPUS}@high"),
        ('[tiers]\nfast-cheap = "sonnet@low"', "fast-cheap", f"{SONNET}@low"),
        ('[tiers]\nfrontier = "OPENAI:top"', "frontier", "OPENAI:gpt-6.2-sol@max"),
        ('[tiers]\nfast-cheap = "cheap"\n[gears]\ncheap = "fast-cheap"', "cheap", f"{SMALL}@xhigh"),
    ],
)
async def test_a_handle_resolves_to_a_model_and_an_effort(world, config, handle, means):
    assert await resolved(world.registry(config), handle) == means


async def test_a_one_shot_call_keeps_the_models_own_effort_unless_a_gear_is_named(world):
    registry = world.registry('effort = "max"')
    found = [await resolved(registry, each, loop=False) for each in ("fast-cheap", "haiku@low", "cheap")]
    assert found == [SMALL, f"{SMALL}@low", f"{SMALL}@xhigh"]


async def test_a_misspelt_effort_names_the_right_ones(world):
    with pytest.raises(HandleError, match="low, medium, high, xhigh, max"):
        await resolved(world.registry(), "opus@hihg")


@pytest.mark.parametrize(
    ("served", "first", "top", "cheap"),
    [
        ("opus-5-6 opus-5-5 haiku-5-5", "opus-5-6@high", "opus-5-6@xhigh", "haiku-5-5@xhigh"),
        ("opus-5-5 opus-5 haiku-4-5", "opus-5-5@high", "opus-5-5@xhigh", "haiku-4-5"),
        ("opus-5 sonnet-5 haiku-4-5", "opus-5@medium", "opus-5@high", "opus-5@low"),
        ("opus-9 opus-5-5 haiku-4-5", "opus-5-5@high", "opus-5-5@xhigh", "haiku-4-5"),
        ("sonnet-5 haiku-4-5", "sonnet-5", None, "haiku-4-5"),
    ],
    ids=["an heir", "no small gear", "an older lineup", "an heir with no price", "no evidence"],
)
async def test_the_gears_follow_what_is_served(world, served, first, top, cheap):
    world.served["anthropic"] = [f"claude-{id}" for id in served.split()]
    registry = world.registry()
    session = await starting_gear(registry, None)
    found = {role: await role_gear(registry, role, session) for role in ("first", "top", "cheap")}
    assert [each and each.handle.removeprefix("CLAUDEAI:claude-") for each in found.values()] == [
        first,
        top,
        cheap,
    ]
    assert session == found["first"]
    assert known_gears(registry, session) == {role: each for role, each in found.items() if each}
    assert world.asked == {"anthropic": 1}


async def test_cheap_is_never_dearer_than_the_session(world):
    assert await resolved(world.registry(), "cheap", "OPENAI:gpt-6-luna") == "OPENAI:gpt-6-luna"


async def test_an_aggregator_uses_the_gears_of_the_sessions_maker(world):
    world.env["OPENROUTER_API_KEY"] = "key-of-openrouter"
    ids = ["anthropic/claude-opus-5.5", "anthropic/claude-sonnet-5.5", "openai/gpt-6.2-sol"]
    world.served["openrouter"] = [*map(routed, ids), routed("anthropic/claude-opus-6", completion="0.0001")]
    registry = world.registry()
    assert await resolved(registry, "OPENROUTER:top") == f"OPENROUTER:{ids[0]}@xhigh"
    assert await resolved(registry, "top", f"OPENROUTER:{ids[2]}") == f"OPENROUTER:{ids[2]}@max"


async def test_a_provider_without_evidence_keeps_its_tiers(world):
    registry = world.registry('[tiers]\nfast-cheap = "WORK:small@low"')
    session = await starting_gear(registry, "WORK:big")
    assert await role_gear(registry, "top", session) is None
    assert (await role_gear(registry, "cheap", session)).handle == "WORK:small@low"
    with pytest.raises(HandleError, match=r"WORK has no top gear.*\[gears\]"):
        await resolve_gear(registry, "top", session)


@pytest.mark.parametrize(
    ("config", "handle", "means"),
    [
        ("", None, f"{OPUS}@high"),
        ("", "cheap", f"{SMALL}@xhigh"),
        ("", "sonnet", SONNET),
        ('effort = "low"', None, f"{OPUS}@low"),
        ('model = "sonnet@low"', None, f"{SONNET}@low"),
        ('model = "top"', None, f"{OPUS}@xhigh"),
        ('model = "gpt-6-luna"', "top", "OPENAI:gpt-6.2-sol@max"),
        ('[gears]\nfirst = "gpt-6-luna@max"', None, "OPENAI:gpt-6-luna@max"),
        ('[gears]\nfirst = "balanced"', None, SONNET),
        ('[routing]\nallow = ["*sonnet*", "*opus-5"]', None, SONNET),
    ],
)
async def test_where_a_session_starts(world, config, handle, means):
    assert await started(world.registry(config), handle) == means


async def test_a_default_is_never_a_denied_model(world):
    registry = world.registry(work="")
    assert await started(registry, None, lambda model: "opus" not in model.id) == SONNET
    assert await started(registry, None, lambda model: "claude" not in model.id) == "OPENAI:gpt-6.2-sol@high"
    with pytest.raises(HandleError, match="deny rules"):
        await started(registry, None, lambda model: False)


async def test_an_untrusted_project_cannot_raise_the_start_by_narrowing(world):
    (world.home / ".gearshift").mkdir()
    (world.home / ".gearshift/config.toml").write_text('[routing]\nallow = ["CLAUDEAI:*"]')
    registry = world.registry()
    assert registry.settings.narrowed_untrusted
    session = await starting_gear(registry, None)
    assert session.handle == SONNET
    assert needs_approval(registry, gear(registry, OPUS).model, session)


async def test_the_users_first_gives_way_aloud_but_never_from_local_to_hosted(world):
    said = []
    assert await started(world.registry('[gears]\nfirst = "sonet"'), warn=said.append) == SONNET
    assert len(said) == 1
    assert "sonet" in said[0]
    with pytest.raises(HandleError, match="ollama pull"):
        await started(world.registry('[gears]\nfirst = "OLLAMA:gone"'))


async def test_stepping_down_never_costs_more_and_ends(world):
    ids = ["gemini-4-carbon", "gemini-4-neon", "gemini-4-hydrogen", "gemini-3.5-flash-lite"]
    world.served["google"] = ids
    registry = world.registry()
    steps = [await starting_gear(registry, "GOOGLEAI:first")]
    while lower := step_down(registry, steps[-1], lambda model: True):
        steps.append(lower)
    assert [step.model.id for step in steps] == ids[1:]


async def test_a_measured_gear_beats_the_catalog_but_not_the_settings(world):
    settings = world.registry().settings
    file = save_measured_gear(settings, "OPENAI:gpt-6-luna@max", "9 of 10 tasks")
    assert measured_gear(settings).evidence == "9 of 10 tasks"
    assert await started(world.registry()) == "OPENAI:gpt-6-luna@max"
    assert await resolved(world.registry(), "first") == "OPENAI:gpt-6-luna@max"
    assert await started(world.registry('[gears]\nfirst = "sonnet"')) == SONNET
    assert await started(world.registry('[routing]\nallow = ["CLAUDEAI"]')) == f"{OPUS}@high"
    file.write_text("{")
    assert await started(world.registry()) == f"{OPUS}@high"


@pytest.mark.parametrize(
    ("session", "target", "config", "asks"),
    [
        ("ZAI:glm-5.3-flash@max", "ZAI:glm-5.4", "", False),
        ("ZAI:glm-5.3-flash@low", "ZAI:glm-5.4", 'effort = "low"', False),
        ("ZAI:glm-5.3-flash", "ZAI:glm-5.4", "", True),
        (f"{SONNET}@high", OPUS, '[gears]\nfirst = "sonnet@high"', True),
        (SONNET, OPUS, f'[gears]\ntop = "{OPUS}@max"', False),
        (SONNET, OPUS, f'[routing]\noutage_fallback = ["{OPUS}@low"]', False),
    ],
)
def test_named_gears_and_the_top_of_first_need_no_approval(world, session, target, config, asks):
    registry = world.registry(config)
    assert needs_approval(registry, gear(registry, target).model, gear(registry, session)) is asks
    assert not world.asked
