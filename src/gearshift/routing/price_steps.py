"""Whether to compact a conversation to keep it below a size at which all of a model's prices rise."""

from gearshift.messages import Usage
from gearshift.routing.forecast import Outlook, Reader

_TURNS_AHEAD = 15  # a conversation that has grown this long seldom ends sooner
_SUMMARY_TOKENS = 3000
_KEPT_SHARE = 4  # compaction keeps at most a quarter of the conversation word for word


def compaction_pays(outlook: Outlook, reader: Reader) -> bool:
    """Whether the next turn would pass a price step, and a summary costs less than the next turns save."""
    price, tokens, ttl = reader.model.price, outlook.tokens, outlook.ttl
    short = tokens // _KEPT_SHARE + _SUMMARY_TOKENS
    whole = tokens + outlook.growth
    step = price.next_step(short) if price else None
    if price is None or step is None or whole <= step:
        return False
    turns_below = min(_TURNS_AHEAD, (step - short) // max(1, outlook.growth))
    dear, cheap = (
        price.cost(Reader(reader.model, size - outlook.growth).usage(size, ttl, outlook.output))
        for size in (whole, short)
    )
    summary = price.cost(Usage(input=tokens - short, output=_SUMMARY_TOKENS))
    rewrite = price.cost(Reader(reader.model).usage(short, ttl))
    return turns_below * (dear - cheap) > summary + rewrite
