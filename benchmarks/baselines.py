"""What other agents would have paid for a conversation. These bills are computed, and no agent is run."""

from decimal import Decimal

from benchmarks.workloads import Turn, gaps
from gearshift.simulator import Prices, Usage
from gearshift.simulator.request import tokens

CACHE_SECONDS = 300
_RECEIPT = 30  # characters

# Tokens of system prompt and tool definitions in the first request of each agent as installed.
_CODEX_PROMPT, _PI_PROMPT = 10_190, 1_144

# The defaults of pi 1.11.0, from `truncate.js` in pi-coding-agent and `cache-warming.js` in pi-ai.
_PI_LONGEST_OUTPUT = 50 * 1024
_PI_REFRESH_SECONDS = 270
_PI_WORKING_SECONDS, _PI_IDLE_SECONDS = 3600, 1800
_PI_CHANCE_OF_RETURN = Decimal("0.15")
_PI_LEAST_SAVING = Decimal("0.05")


def codex_bill(turns: list[Turn], prices: Prices, *, pauses: bool) -> Decimal:
    """The bill of an agent with Codex CLI's fixed prompt, which only appends and lets its cache lapse."""
    usd, cached = Decimal(0), 0
    for (prompt, output), gap in zip(_sizes(turns, _CODEX_PROMPT), gaps(turns, pauses), strict=True):
        usd += prices.cost(Usage(cache_read=cached, cache_write=prompt - cached, output=output))
        cached = prompt if gap < CACHE_SECONDS else 0
    return usd


def pi_bill(turns: list[Turn], prices: Prices, *, pauses: bool) -> Decimal:
    """The bill of an agent that has pi's fixed prompt, cuts as pi does and keeps its cache warm as pi does.

    It is never charged for reading again what it has cut.
    """
    usd, cached, sizes = Decimal(0), 0, _sizes(turns, _PI_PROMPT, _PI_LONGEST_OUTPUT)
    for turn, (prompt, output), gap in zip(turns, sizes, gaps(turns, pauses), strict=True):
        usd += prices.cost(Usage(cache_read=cached, cache_write=prompt - cached, output=output))
        refreshes = _pi_refreshes(prompt, prices, gap, idle=not turn.calls)
        usd += refreshes * prices.cost(Usage(cache_read=prompt, output=1))
        cached = prompt if gap - refreshes * _PI_REFRESH_SECONDS < CACHE_SECONDS else 0
    return usd


def _pi_refreshes(prompt: int, prices: Prices, gap: float, *, idle: bool) -> int:
    miss = prices.cost(Usage(cache_write=prompt)) - prices.cost(Usage(cache_read=prompt))
    chance = _PI_CHANCE_OF_RETURN if idle else 1
    if chance * miss - prices.cost(Usage(cache_read=prompt, output=1)) < _PI_LEAST_SAVING:
        return 0
    return int(min(gap, _PI_IDLE_SECONDS if idle else _PI_WORKING_SECONDS) // _PI_REFRESH_SECONDS)


def _sizes(turns: list[Turn], fixed: int, longest_output: int | None = None) -> list[tuple[int, int]]:
    """The tokens of each turn's prompt and reply."""
    sizes, chars = [], 0
    for turn in turns:
        chars += turn.user
        said = turn.text + turn.thinking + sum(call.args for call in turn.calls)
        sizes.append((fixed + tokens(chars), tokens(said)))
        outputs = (_RECEIPT if call.writes else call.output for call in turn.calls)
        chars += said + sum(min(size, longest_output or size) for size in outputs)
    return sizes
