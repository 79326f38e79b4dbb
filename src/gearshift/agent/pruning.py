"""Replaces old outputs and arguments with stubs, at the rare moments when that pays for a cold cache."""

from msgspec.structs import replace

from gearshift.agent.history import History, size
from gearshift.catalog.model import Model
from gearshift.messages import Assistant, CacheTtl, Message, ToolCall, ToolResult
from gearshift.routing.quote import cached_usage
from gearshift.store.entries import Checkpoint
from gearshift.store.outputs import Outputs

KEPT_TURNS = 10
_SMALLEST = 160  # characters; below this a stub saves next to nothing
_ARGUMENT_START = 60
_PAID_REWRITES = 2
_WORTH_A_FREE_MOMENT = 0.1  # of the prompt; a checkpoint also costs the model its reasoning


class Pruner:
    """Decides when to prune one conversation, from the prices of the model that is about to read it.

    Text is prunable once it is older than the latest ten turns. The decision depends on the history alone,
    so a resumed session prunes when an unbroken one would have.
    """

    def __init__(self, history: History, outputs: Outputs, ttl: CacheTtl) -> None:
        self._history = history
        self._outputs = outputs
        self._ttl = ttl
        self._rewrites = -1
        self._scanned = 0  # turns
        self._prunable = 0  # characters
        self._since = 0  # each prunable character, times the turn from which it has been reread

    def prunable(self) -> int:
        """How many tokens pruning would take out of the prompt."""
        history = self._history
        if self._rewrites != history.rewrites:
            self._rewrites, self._scanned, self._prunable, self._since = history.rewrites, 0, 0, 0
        while self._scanned < len(history.turns) - KEPT_TURNS:
            start, end = history.turns[self._scanned : self._scanned + 2]
            saved = sum(size(m) - size(stub) for m in history.messages[start:end] if (stub := _stub(m, None)))
            self._scanned += 1
            self._prunable += saved
            self._since += saved * max(self._scanned + KEPT_TURNS, history.settled)
        return history.to_tokens(self._prunable)

    def pays(self, model: Model, home: Model) -> bool:
        """Whether to prune before a turn on `model`, in a task that may return to `home`."""
        history, saving = self._history, self.prunable()
        if not saving or not model.price:
            return False
        tokens, warm = history.tokens, history.warm(model.handle, self._ttl)
        if not warm and saving < tokens * _WORTH_A_FREE_MOMENT:
            return False
        rewrite = self._rewrite_usd(model, warm, saving)
        if home.handle != model.handle:
            rewrite += max(0.0, self._rewrite_usd(home, history.warm(home.handle, self._ttl), saving))
        reread = history.to_tokens(self._prunable * len(history.turns) - self._since)
        paid = reread * float(model.price.rates(tokens).cache_read) / 1e6
        return rewrite < 0 or paid >= _PAID_REWRITES * rewrite > 0

    def prune(self) -> int:
        """Store a checkpoint that stubs everything prunable. Returns the tokens taken out."""
        history, saving = self._history, self.prunable()
        old = zip(history.numbers[: history.turns[self._scanned]], history.messages, strict=False)
        stubs = {number: stub for number, message in old if (stub := _stub(message, self._outputs))}
        history.append(Checkpoint("pruning", stubs=stubs))
        return saving

    def _rewrite_usd(self, model: Model, warm: int, saving: int) -> float:
        """How much dearer the next prompt is on this model if it is pruned first."""
        tokens = self._history.tokens
        pruned = model.cost(cached_usage(tokens - saving, 0, self._ttl))
        whole = model.cost(cached_usage(tokens, warm, self._ttl))
        return 0.0 if pruned is None or whole is None else float(pruned - whole)


def _stub(message: Message, outputs: Outputs | None) -> Message | None:
    """The message pruned, or None if it stays. Without `outputs` nothing is kept: it is only measured."""
    if isinstance(message, ToolResult) and message.name != "skill" and size(message) > _SMALLEST:
        if message.output is None:
            return None
        return replace(message, text=f"[pruned: output:{message.output}]", images=())
    if isinstance(message, Assistant):
        calls = tuple(_short_call(call, outputs) for call in message.calls)
        return replace(message, calls=calls) if calls != message.calls else None
    return None


def _short_call(call: ToolCall, outputs: Outputs | None) -> ToolCall:
    args = dict(call.args)
    for name, value in args.items():
        if isinstance(value, str) and len(value) > _SMALLEST and name != "path":
            number = outputs.keep(value.encode()) if outputs else 100
            args[name] = f"{value[:_ARGUMENT_START]}[pruned: output:{number}]"
    return replace(call, args=args)
