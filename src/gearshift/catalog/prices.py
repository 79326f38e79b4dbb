"""Prices and context windows from genai-prices, without importing it at each start.

The import takes 200 ms. So each answer is kept with all its dates and peak hours, and holds until the
library changes. Answers for the catalog's own models ship in `data/prices.json`; others are cached on disk.
"""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from gearshift.catalog import curated, names
from gearshift.catalog.cache import Cache
from gearshift.catalog.model import FREE, Price, Rates

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

# Our providers, by their ids in genai-prices.
PROVIDER_IDS = {
    "CLAUDEAI": "anthropic",
    "OPENAI": "openai",
    "GOOGLEAI": "google",
    "BEDROCK": "aws",
    "OPENROUTER": "openrouter",
    "XAI": "x-ai",
    "ZAI": "zai",
    "MOONSHOT": "moonshotai",
    "MINIMAX": "minimax",
    "DEEPSEEK": "deepseek",
    "COPILOT": "github-copilot",
    "VERTEX": "google",
    "AZURE": "azure",
    "MISTRAL": "mistral",
    "GROQ": "groq",
    "CEREBRAS": "cerebras",
    "TOGETHER": "together",
    "FIREWORKS": "fireworks",
}

# Plans with a flat fee, where a call adds nothing to the bill.
FLAT_PLANS = ("CHATGPT", "ZAI_CODING")

# The starts of the peak hours (UTC) that apply only from Monday to Friday, which genai-prices cannot express.
# See https://github.com/pydantic/genai-prices/issues/582.
_WEEKDAY_PEAKS = {"DEEPSEEK": (time(1, tzinfo=UTC), time(6, tzinfo=UTC))}
_SATURDAY = 5

# The oldest version of each family that costs a tenth more at Vertex's regional endpoints than at `global`.
_REGIONAL_FROM = {"CLAUDEAI": (4, 5), "GOOGLEAI": (3, 1)}
_REGIONAL_FACTOR = Decimal("1.1")

_FORMAT = 2  # of the cached tariffs


class Period(Struct, frozen=True, omit_defaults=True):
    """A price, and when it applies: from a day on, in some hours of each day (UTC), or always."""

    price: Price | None
    since: date | None = None
    hours: tuple[time, time] | None = None
    weekdays_only: bool = False

    def covers(self, moment: datetime) -> bool:
        """Whether the price applies at this moment, given in UTC."""
        if self.weekdays_only and moment.weekday() >= _SATURDAY:
            return False
        if self.hours:
            (start, end), now = self.hours, moment.timetz()
            return start <= now < end if start <= end else not end <= now < start
        return self.since is None or moment.date() >= self.since


class Tariff(Struct, frozen=True, omit_defaults=True):
    """All that genai-prices says of a model. An unknown model has no periods."""

    periods: tuple[Period, ...] = ()
    context_window: int | None = None

    def price(self, at: float) -> Price | None:
        """The price at a Unix time: that of the last period that covers it, else of the first."""
        if not self.periods:
            return None
        moment = datetime.fromtimestamp(at, UTC)
        return next((p for p in reversed(self.periods) if p.covers(moment)), self.periods[0]).price


class Tariffs:
    """Finds tariffs in the quickest place that has them: memory, the package, the cache, the library."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._found: dict[str, Tariff] = {}

    def find(self, provider: str, id: str) -> Tariff:
        """The tariff of a model on a built-in provider."""
        if provider in FLAT_PLANS:
            return Tariff((Period(FREE),))
        if provider not in PROVIDER_IDS:
            return Tariff()
        key = f"{provider}:{id.lower()}"
        if key not in self._found:
            self._found[key] = (_is_current() and shipped(provider, id)) or self._cached(key, provider, id)
        return self._found[key]

    def _cached(self, key: str, provider: str, id: str) -> Tariff:
        data = data_file().stat()
        stamp = f"{_FORMAT} {data.st_size} {data.st_mtime_ns}"
        kept = self._cache.get(f"tariff {key}", tuple[str, Tariff])
        if kept and kept[0] == stamp:
            return kept[1]
        tariff = look_up(provider, id)
        self._cache.put(f"tariff {key}", (stamp, tariff))
        return tariff


def shipped(provider: str, id: str) -> Tariff | None:
    """A tariff as it was when the package's data was generated."""
    raw = _shipped().get(f"{provider}:{id.lower()}")
    return msgspec.json.decode(raw, type=Tariff) if raw else None


def makers_price(id: str, at: float) -> Price | None:
    """What a model's maker charges for it at a Unix time, given its id on any host."""
    maker = curated.family(id) or ""
    tariff = shipped(maker, names.split(id)[1]) or shipped(maker, names.core(id))
    return tariff.price(at) if tariff else None


def in_region(price: Price, id: str, region: str) -> Price:
    """A model's price at one of Vertex's locations. Other providers have no `region`."""
    since = _REGIONAL_FROM.get(curated.family(id) or "")
    is_dearer = region not in ("", "global") and since is not None and names.version(id) >= since
    return price.scaled(_REGIONAL_FACTOR) if is_dearer else price


def look_up(provider: str, id: str) -> Tariff:
    """Ask genai-prices itself."""
    from genai_prices import types
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(id, None, PROVIDER_IDS[provider], None)
    except LookupError:
        return Tariff()
    if isinstance(model.prices, types.ModelPrice):
        return Tariff((Period(_price(model.prices)),), model.context_window)
    periods = []
    for entry in model.prices:
        match entry.constraint:
            case types.StartDateConstraint(day):
                periods.append(Period(_price(entry.prices), since=day))
            case types.TimeOfDateConstraint(start, end):
                hours = _in_utc(start), _in_utc(end)
                weekdays_only = hours[0] in _WEEKDAY_PEAKS.get(provider, ())
                periods.append(Period(_price(entry.prices), hours=hours, weekdays_only=weekdays_only))
            case None:
                periods.append(Period(_price(entry.prices)))
    return Tariff(tuple(periods), model.context_window)


@cache
def data_file() -> Path:
    """The file that holds the installed library's prices, found without running the library."""
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("genai_prices")
    if spec is None or spec.origin is None:  # installed through an import hook
        from genai_prices import data

        return Path(data.__file__)
    return Path(spec.origin).with_name("data.py")


@cache
def _shipped() -> dict[str, msgspec.Raw]:
    file = Path(__file__).with_name("data") / "prices.json"
    return msgspec.json.decode(file.read_bytes(), type=dict[str, msgspec.Raw])


@cache
def _is_current() -> bool:
    """Whether the shipped tariffs came from the release of genai-prices that is installed."""
    release, size = msgspec.json.decode(_shipped()["genai-prices"], type=tuple[str, int])
    record = data_file().parent.with_name(f"genai_prices-{release}.dist-info")
    return record.exists() and data_file().stat().st_size == size


def _in_utc(moment: time) -> time:
    return datetime.combine(date(2000, 1, 1), moment, moment.tzinfo or UTC).astimezone(UTC).timetz()


def _price(prices: "ModelPrice") -> Price | None:
    """Convert a price. One with no rates is free, and one that token counts cannot give is unknown."""
    from genai_prices.types import TieredPrices

    given = {name: rate for name, rate in vars(prices).items() if rate is not None}
    if given and ("input_mtok" not in given or "requests_kcount" in given):
        return None

    def rates(prompt: int) -> Rates:
        def rate(name: str, otherwise: Decimal) -> Decimal:
            value: Decimal | TieredPrices = given.get(f"{name}_mtok", otherwise)
            if isinstance(value, Decimal):
                return value
            return next((tier.price for tier in reversed(value.tiers) if prompt > tier.start), value.base)

        base = rate("input", Decimal(0))
        write = rate("cache_write", base)
        read = rate("cache_read", base)
        return Rates(base, rate("output", Decimal(0)), read, write, rate("cache_write_1h", write))

    sizes = {tier.start for rate in given.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return Price(rates(0), tuple((size, rates(size + 1)) for size in sorted(sizes)))
