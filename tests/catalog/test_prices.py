import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data import providers
from hypothesis import given, settings
from hypothesis import strategies as st

from gearshift.catalog import capabilities, prices
from gearshift.catalog.cache import Cache
from gearshift.catalog.model import FREE
from gearshift.catalog.prices import PROVIDER_IDS, Tariff, Tariffs
from gearshift.messages import Usage

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
LIBRARY = {provider.id: provider for provider in providers}
LIBRARY_IDS = [(ours, model.id) for ours, theirs in PROVIDER_IDS.items() for model in LIBRARY[theirs].models]
CATALOG_IDS = [(provider, id) for provider in PROVIDER_IDS for id in capabilities.entries(provider)]


def their_cost(provider, id, usage, moment):
    counts = genai_prices.Usage(
        input_tokens=usage.prompt,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
    )
    try:
        found = genai_prices.calc_price(
            counts, id, provider_id=PROVIDER_IDS[provider], genai_request_timestamp=moment
        )
    except LookupError:
        return None
    rates = found.model_price
    by_token = rates == type(rates)() or (rates.input_mtok is not None and rates.requests_kcount is None)
    return found.total_price if by_token else None


def on_a_weekday(moment):
    return moment - timedelta(days=2) if moment.weekday() >= 5 else moment


def our_cost(tariff, usage, moment):
    price = tariff.price(moment.timestamp())
    return price.cost(usage) if price else None


def test_every_model_costs_what_genai_prices_says(tmp_path):
    tariffs, priced = Tariffs(Cache(tmp_path)), 0
    for provider, id in {*LIBRARY_IDS, *CATALOG_IDS}:
        for usage in (Usage(1201, 30_007, 4003, 977, 1009), Usage(1201, 600_011, 40_009, 977, 10_007)):
            cost = our_cost(tariffs.find(provider, id), usage, NOON)
            assert cost == their_cost(provider, id, usage, NOON), (provider, id, usage)
            priced += bool(cost)
    assert priced > 2000


tokens = st.integers(0, 3000) | st.integers(0, 400_000)
usages = st.builds(
    lambda plain, read, short, long, output: Usage(plain, read, short + long, output, long), *[tokens] * 5
)
moments = st.datetimes(datetime(2025, 1, 1), datetime(2027, 12, 31), timezones=st.just(UTC))
changing = [
    (ours, model.id)
    for ours, theirs in PROVIDER_IDS.items()
    for model in LIBRARY[theirs].models
    if isinstance(model.prices, list) and ours != "OPENROUTER"
]


@settings(max_examples=400)
@given(st.sampled_from(LIBRARY_IDS) | st.sampled_from(changing), usages, moments)
def test_any_call_at_any_time_costs_what_genai_prices_says(model, usage, moment):
    if model[0] == "DEEPSEEK":  # genai-prices does not know that weekends are off-peak
        moment = on_a_weekday(moment)
    assert our_cost(prices.look_up(*model), usage, moment) == their_cost(*model, usage, moment)


@pytest.mark.parametrize("id", [model.id for model in LIBRARY["deepseek"].models])
def test_peak_hours_begin_and_end_on_the_second(id):
    tariff, usage = prices.look_up("DEEPSEEK", id), Usage(1000, 1000, 0, 1000)
    for hour in range(24):
        for moment in (NOON.replace(hour=hour), NOON.replace(hour=hour, minute=59, second=59)):
            assert our_cost(tariff, usage, moment) == their_cost("DEEPSEEK", id, usage, moment)


@pytest.mark.parametrize("id", ["deepseek-flash", "deepseek-v4-pro"])
def test_deepseeks_peak_is_from_monday_to_friday(tmp_path, id):
    tariff, usage = Tariffs(Cache(tmp_path)).find("DEEPSEEK", id), Usage(1000, 1000, 0, 1000)
    usual = our_cost(tariff, usage, NOON)
    for hour in (2, 7):
        week = [
            our_cost(tariff, usage, NOON.replace(hour=hour) + timedelta(days=n)) / usual for n in range(7)
        ]
        assert week == [2, 2, 2, 2, 2, 1, 1]


@pytest.mark.parametrize(("prompt", "usd"), [(100_000, "0.01"), (100_001, "0.0500005")])
def test_a_long_prompt_reprices_the_whole_request(prompt, usd):
    assert our_cost(prices.look_up("CLAUDEAI", "claude-haiku-5-5"), Usage(prompt), NOON) == Decimal(usd)


def test_unknown_is_not_free(tmp_path):
    tariffs = Tariffs(Cache(tmp_path))
    for provider, id in (("CLAUDEAI", "claude-opus-99"), ("OPENAI", "whisper-1"), ("", "claude-opus-5")):
        assert tariffs.find(provider, id).price(NOON.timestamp()) is None
    assert tariffs.find("OPENROUTER", "deepseek/deepseek-r1:free").price(NOON.timestamp()) == FREE


def test_hits_and_misses_are_cached_so_that_the_library_loads_once(tmp_path):
    program = (
        "import sys, pathlib\n"
        "from gearshift.catalog.cache import Cache\n"
        "from gearshift.catalog.prices import Tariffs\n"
        "tariffs = Tariffs(Cache(pathlib.Path(sys.argv[1])))\n"
        "found = [tariffs.find('CLAUDEAI', id).context_window for id in ('claude-3-haiku', 'nothing')]\n"
        "print(found, 'genai_prices' in sys.modules)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) for _ in range(2)]
    assert runs == ["[200000, None] True\n", "[200000, None] False\n"]


def test_a_tariff_cached_from_another_release_is_ignored(tmp_path):
    Tariffs(Cache(tmp_path)).find("CLAUDEAI", "claude-3-haiku")
    key = "tariff CLAUDEAI:claude-3-haiku"
    stamp, _tariff = Cache(tmp_path).get(key, tuple[str, Tariff])
    for kept, window in ((stamp, 7), ("another release", 200_000)):
        Cache(tmp_path).put(key, (kept, Tariff(context_window=7)))
        assert Tariffs(Cache(tmp_path)).find("CLAUDEAI", "claude-3-haiku").context_window == window
