import asyncio
import subprocess
import sys
import threading
from decimal import Decimal

import pytest
from models.listed import HAIKU, routed, world_fixture  # noqa: F401

from gearshift.catalog.model import FREE, Rates
from gearshift.errors import HandleError
from gearshift.messages import Usage

PRICED = '[models."WORK:big"]\ninput_usd_per_1m = 3.0\noutput_usd_per_1m = 15.0\n'


def rates(*values):
    return Rates(*map(Decimal, values))


@pytest.mark.parametrize(
    ("tier", "handles"),
    [
        ("fast-cheap", f"CLAUDEAI:{HAIKU} GOOGLEAI:gemini-2.5-flash OPENAI:gpt-4o-mini"),
        ("balanced", "CLAUDEAI:claude-sonnet-5 OPENAI:gpt-5.6-terra GOOGLEAI:gemini-2.5-pro"),
        (
            "frontier",
            "CLAUDEAI:claude-fable-5-1 CLAUDEAI:claude-opus-5-5 OPENAI:gpt-5.6-sol OPENAI:o3-2025-04-16",
        ),
        (
            "unmetered",
            "WORK:big WORK:claude-opus-5 CLAUDEAI:claude-opus-9 OLLAMA:qwen2.5:14b GONE:x GITHUB_MODELS:x",
        ),
    ],
)
def test_tiers_follow_prices_and_pins(world, tier, handles):
    registry = world.registry()
    assert {registry.model(*handle.split(":", 1)).tier for handle in handles.split()} == {tier}
    assert not world.asked


def test_a_gateway_on_loopback_borrows_abilities_but_no_price(world):
    model = world.registry().model("WORK", "claude-sonnet-5")
    assert (model.price, model.unmetered, model.local) == (None, "price unknown", False)
    assert "adaptive_thinking" in model.capabilities


def test_like_brings_the_catalog(world):
    registry = world.registry(work='like = "anthropic"\nprotocol = "anthropic"')
    assert registry.model("WORK", "claude-sonnet-5").price.base == rates("2", "10", "0.2", "2.5", "4")


async def test_a_local_model_is_free_unless_it_is_relayed(world):
    world.served["ollama"].append(
        {"id": "far:1b", "remote_host": "https://ollama.com:443", "remote_model": "far"}
    )
    registry = world.registry()
    near, far = [await registry.served("ollama", id) for id in ("qwen2.5:14b", "far:1b")]
    assert (near.price, near.unmetered, near.local, near.context_window) == (FREE, "local", True, 32768)
    for model in (far, registry.answered(far, "far"), registry.model("OLLAMA", "gpt-oss:120b-cloud")):
        assert (model.price, model.unmetered, model.local) == (None, "price unknown", False)


def test_a_price_follows_the_clock_in_a_long_process(world):
    registry, seen = world.registry(), set()
    model = registry.model("DEEPSEEK", "deepseek-v4-pro")
    for _hour in range(24):
        world.now += 3600
        seen.add(registry.answered(model, model.id).price.base.output)
    assert seen == {Decimal("1.98"), Decimal("3.96")}


def test_settings_beat_everything_whatever_their_spelling(world):
    registry = world.registry(
        '[models."anthropic:Claude-Haiku-4.5"]\ninput_usd_per_1m = 2\noutput_usd_per_1m = 3\n'
        'context_window = 5000\ntools = false\ntier = "frontier"'
    )
    model = registry.model("CLAUDEAI", HAIKU)
    assert model.price.base == rates("2", "3", "0.2", "2.5", "4")
    assert (model.context_window, model.tier, "tools" in model.capabilities) == (5000, "frontier", False)


@pytest.mark.parametrize(
    ("protocol", "extra", "cache"),
    [
        ("openai_chat", "", "3 3 3"),
        ("anthropic", "", "3 3.75 6"),
        ("anthropic", "cache_read_usd_per_1m = 0.3\ncache_write_usd_per_1m = 5", "0.3 5 8"),
        ("openai_chat", "cache_read_usd_per_1m = 0\ncache_write_usd_per_1m = 0", "0 0 0"),
    ],
)
def test_missing_cache_prices_follow_the_input_price(world, protocol, extra, cache):
    model = world.registry(PRICED + extra, work=f'protocol = "{protocol}"').model("WORK", "big")
    assert model.price.base == rates("3", "15", *cache.split())


def test_cached_tokens_and_long_writes_are_charged_once_at_their_own_rates(world):
    registry = world.registry(PRICED + "cache_read_usd_per_1m = 0.3", work='protocol = "anthropic"')
    model = registry.model("WORK", "big")
    assert model.cost(Usage(input=1000, cache_read=9000)) == Decimal("0.0057")
    assert model.cost(Usage(cache_write=100_000, cache_write_1h=100_000)) == Decimal("0.60")


async def test_the_model_that_a_reply_names_is_booked_at_its_own_price(world):
    world.env["OPENROUTER_API_KEY"] = "key-of-openrouter"
    world.served["openrouter"] = [routed("openrouter/auto", "-1", "-1"), routed("vendor/x")]
    registry = world.registry()
    auto = await registry.served("OPENROUTER", "openrouter/auto")
    answered = registry.answered(auto, "vendor/x")
    assert auto.price is None
    assert (answered.handle, answered.price.base.output) == ("OPENROUTER:vendor/x", 10)
    assert registry.answered(auto, "vendor/unheard-of").price is None


@pytest.mark.parametrize(
    ("asked", "named", "output"),
    [
        ("WORK:big", "big-2026-11-02", 15),
        ("WORK:big", "/models/big-q4.gguf", 15),
        ("WORK:big", "small", 1),
        ("WORK:other", "/models/big-q4.gguf", None),
        ("OPENAI:gpt-5.6-terra", "gpt-5.6-terra-2026-07-09", 7),
        ("OPENAI:gpt-5.6-terra", "gpt-5.6-sol", 30),
        ("CLAUDEAI:claude-opus-5", "claude-opus-9", None),
        ("OLLAMA:qwen2.5:14b", "/blobs/sha256-abc", 0),
    ],
)
def test_a_snapshot_or_an_unknown_name_keeps_the_users_price(world, asked, named, output):
    registry = world.registry(
        PRICED + '[models."WORK:small"]\ninput_usd_per_1m = 1\noutput_usd_per_1m = 1\n'
        '[models."OPENAI:gpt-5.6-terra"]\ninput_usd_per_1m = 1\noutput_usd_per_1m = 7'
    )
    answered = registry.answered(registry.model(*asked.split(":", 1)), named)
    assert (answered.id, answered.price and answered.price.base.output) == (named, output)


def test_a_name_in_a_reply_stays_text(world):
    registry = world.registry()
    model = registry.model("WORK", "big")
    assert registry.answered(model, None) == registry.answered(model, " ") == model
    assert registry.answered(model, "x\x1b[2J\n" + "y" * 9999).id.isprintable()


def test_a_server_without_tools_is_remembered_for_a_day(world):
    registry = world.registry()
    assert "tools" not in registry.without_tools(registry.model("WORK", "big")).capabilities
    assert [world.registry().model("WORK", id).capabilities for id in ("big", "small")] == [(), ("tools",)]
    world.now += 86_401
    assert world.registry().model("WORK", "big").capabilities == ("tools",)


def test_allow_patterns_ignore_case_and_aliases(world):
    registry = world.registry('[routing]\nallow = ["anthropic:Claude-Haiku-4.5", "work:b*"]')
    handles = [f"CLAUDEAI:{HAIKU}", "WORK:big", "WORK:small", "CLAUDEAI:claude-haiku-5-5"]
    assert [registry.allowed(registry.model(*h.split(":"))) for h in handles] == [True, True, False, False]


async def test_callers_share_one_request_and_later_runs_share_its_answer(world):
    registry = world.registry()
    found = await asyncio.gather(*(registry.served("CLAUDEAI", "CLAUDE-HAIKU-4.5") for _ in range(5)))
    found.append(await world.registry().served("CLAUDEAI", "claude-haiku-4-5"))
    assert ({model.id for model in found}, world.asked) == ({HAIKU}, {"anthropic": 1})
    assert not any(b"key-of" in file.read_bytes() for file in (world.home / "cache").rglob("*.json"))


async def test_a_listing_expires_and_belongs_to_one_key(world):
    await world.registry().listing("CLAUDEAI")
    world.now += 3601
    await world.registry().listing("CLAUDEAI")
    world.env["ANTHROPIC_API_KEY"] = "key-of-another-account"
    await world.registry().listing("CLAUDEAI")
    assert world.asked == {"anthropic": 3}


async def test_a_missing_id_refreshes_the_listing_once(world):
    registry = world.registry()
    assert await registry.served("WORK", "new") is None
    world.served["work"].append("new")
    assert (await registry.served("WORK", "new")).handle == "WORK:new"
    assert world.asked == {"work": 2}


async def test_a_caller_that_is_cancelled_does_not_take_the_others_with_it(world):
    registry = world.registry()
    first, second = [asyncio.create_task(registry.served("WORK", "big")) for _ in range(2)]
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).id == "big"


async def test_providers_are_asked_at_once(world):
    together = threading.Barrier(2, timeout=3)
    world.served |= {host: lambda: [f"m{together.wait()}"] for host in ("anthropic", "work")}
    assert {listing.source for listing in await world.registry().listing()} == {"api+catalog"}


async def test_a_provider_that_fails_falls_back_to_the_catalog_and_says_why(world):
    world.served["openai"] = 500
    registry = world.registry()
    (listing,) = await registry.listing("openai")
    ids = [model.id for model in listing.models]
    assert (listing.source, "The door is shut." in listing.reason) == ("catalog", True)
    assert ("gpt-5.6-sol" in ids, "o3" in ids) == (True, False)
    await registry.listing("openai")
    assert world.asked["openai"] == 1
    world.served["openai"], world.now = ["o3"], world.now + 31
    assert (await registry.listing("openai"))[0].models[0].id == "o3"


async def test_a_listing_leaves_out_non_chat_models_and_unsound_ids(world):
    world.served["work"] += ["nomic-embed-text", "evil\x1b]0;x\x07", "two\nlines", "x" * 999, ""]
    (listing,) = await world.registry().listing("work")
    assert [model.id for model in listing.models] == ["big", "small"]


@pytest.mark.parametrize(("name", "says"), [("nope", "The providers are CLAUDEAI, "), ("XAI", "XAI_API_KEY")])
async def test_listing_a_wrong_provider_names_the_fix(world, name, says):
    with pytest.raises(HandleError, match=says):
        await world.registry().listing(name)


START = """
import asyncio, sys
opened = []
sys.addaudithook(lambda event, args: opened.append(str(args[0])) if event == "open" else None)
from gearshift.providers.client import Providers
from gearshift.models.handles import tiers
from gearshift.models import registry, start
from gearshift.settings.load import load_settings
settings = load_settings()
models = registry.Registry(settings, Providers(settings))
model = asyncio.run(start.starting_gear(models, sys.argv[1])).model
tiers.known_tiers(models, model)
price = models.answered(model, sys.argv[2]).price
print(price.base.output, "genai_prices" in sys.modules, any("capabilities.json" in file for file in opened))
"""


@pytest.mark.parametrize(
    ("handle", "named", "work", "seen"),
    [
        ("WORK:big", "claude-opus-5", 'protocol = "openai_chat"', "15.0 False False"),
        ("CLAUDEAI:claude-sonnet-5", "claude-sonnet-5-20270101", "", "10 False True"),
    ],
)
def test_a_first_start_needs_neither_the_network_nor_genai_prices(world, handle, named, work, seen):
    world.configure(PRICED + "context_window = 9000\ntools = true" if work else "", work=work)
    command = [sys.executable, "-c", START, handle, named]
    assert subprocess.check_output(command, env=world.env, cwd=world.home, text=True).strip() == seen
    assert not world.asked
