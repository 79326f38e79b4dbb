"""What the sessions of a process can share."""

from functools import cached_property
from typing import Self

from gearshift.metering.ledgers.base import Ledger
from gearshift.metering.ledgers.reports import LocalReports
from gearshift.metering.opening import open_ledger
from gearshift.models.handles.measured import measured_gear
from gearshift.models.registry import Registry
from gearshift.providers.client import Providers
from gearshift.routing.route import Cooldowns
from gearshift.settings.schema import Settings
from gearshift.store.database import Store

_OF_MODELS = (
    *("env", "paths", "providers", "models", "stall_seconds"),
    *("model", "effort", "gears", "tiers", "routing", "narrowed_untrusted"),
)


class Runtime:
    """The providers with their connections and listings, the cooldowns, the store and the ledger.

    Each is opened when it is first used. Use `async with`; a command that needs only the store can use a
    plain `with`.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cooldowns: Cooldowns = {}
        self._store: Store | None = None

    @cached_property
    def providers(self) -> Providers:
        """Every provider that the settings know."""
        return Providers(self.settings)

    @cached_property
    def registry(self) -> Registry:
        """Every model that can be called."""
        return Registry(self.settings, self.providers)

    @property
    def store(self) -> Store:
        """The user's store. On the event loop, call `open_store` first, since opening can block."""
        self._store = self._store or Store(self.settings.paths.data)
        return self._store

    async def open_store(self) -> Store:
        """The user's store, opened without blocking on another program's lock."""
        if self._store is None:
            opened = await Store.open(self.settings.paths.data)
            if self._store:  # another session opened it meanwhile
                opened.close()
            self._store = self._store or opened
        return self._store

    @cached_property
    def ledger(self) -> Ledger:
        """Where every call is booked."""
        return open_ledger(self.settings, self.store)

    @property
    def reports(self) -> LocalReports:
        """The sums and rows of the user's own ledger."""
        return LocalReports(self.store)

    def suits(self, settings: Settings) -> bool:
        """Whether a session with these settings would reach and choose its models just as this does."""
        own = self.settings
        if any(getattr(own, name) != getattr(settings, name) for name in _OF_MODELS):
            return False
        return own.root == settings.root or not (measured_gear(own) or measured_gear(settings))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._store:
            self._store.close()
            self._store = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with self:
            if "providers" in vars(self):
                await self.providers.aclose()
            if "ledger" in vars(self):
                await self.ledger.aclose()
