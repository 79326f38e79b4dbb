"""The shape of `config.toml`, and the resolved settings of a run."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gearshift.messages import CacheTtl, Effort

Tier = Literal["fast-cheap", "balanced", "frontier"]
TIERS: tuple[Tier, ...] = ("fast-cheap", "balanced", "frontier")
Role = Literal["first", "top", "cheap"]
ROLES: tuple[Role, ...] = ("first", "top", "cheap")
WireProtocol = Literal["anthropic", "openai_responses", "openai_chat", "gemini", "bedrock", "ollama"]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0)]
PAUSE_USD = Decimal(10)
"""With no cap set, a task pauses each time that it has spent this much."""


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Routing(_Table, frozen=True):
    """The `[routing]` table."""

    policy: str | None = None
    model_tool: bool = True
    refusal_fallback: str = "auto"
    outage_fallback: tuple[str, ...] = ()
    outage_cooldown_seconds: Seconds = 120.0
    allow: tuple[str, ...] = ("*",)
    prune: bool = True
    keep_alive: bool = True
    panel: tuple[str, ...] = ()

    @property
    def named_refusal_fallback(self) -> str | None:
        """The handle in `refusal_fallback`, unless that is `auto` or `off`."""
        return None if self.refusal_fallback.lower() in ("auto", "off") else self.refusal_fallback


class BudgetSettings(_Table, frozen=True):
    """The `[budget]` table: hard caps in USD."""

    task_usd: Decimal | None = None
    session_usd: Decimal | None = None
    day_usd: Decimal | None = None


class Rules(_Table, frozen=True):
    """The `[permissions]` table."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()


class ProviderSettings(_Table, frozen=True):
    """A `[providers.NAME]` table: a new provider, or changes to a built-in one.

    `like` names a built-in provider whose quirks, prices and tiers this one shares. `local` says that the
    server runs its models itself, on this machine, for nothing.
    """

    protocol: WireProtocol | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    api_key_header: str | None = None
    headers: dict[str, str] = {}
    like: str | None = None
    local: bool | None = None


class ModelSettings(_Table, frozen=True):
    """A `[models."PROVIDER:id"]` table: facts that beat the catalog and the live listing."""

    input_usd_per_1m: Decimal | None = None
    output_usd_per_1m: Decimal | None = None
    cache_read_usd_per_1m: Decimal | None = None
    cache_write_usd_per_1m: Decimal | None = None
    context_window: Positive | None = None
    max_output: Positive | None = None
    tools: bool | None = None
    vision: bool | None = None
    tier: Tier | None = None
    base_id: str | None = None


class McpServer(_Table, frozen=True):
    """An `[mcp_servers.NAME]` table. It has a `command` or a `url`. `${VAR}` is expanded when it starts."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    transport: Literal["http", "sse"] | None = None
    headers: dict[str, str] = {}
    token_env: str | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: str | None = None
    timeout_seconds: Seconds = 120.0
    enabled: bool = True


class SandboxSettings(_Table, frozen=True):
    """The `[sandbox]` table. With the mode `required`, no command runs where there is no sandbox."""

    mode: Literal["auto", "off", "required"] = "auto"
    writable: tuple[str, ...] = ()
    network: bool = False


class HookSettings(_Table, frozen=True):
    """A `[[hooks]]` entry: a command that runs at an event. With no `tools`, it runs for every tool."""

    on: Literal["before_tool", "after_tool", "stop"]
    command: str
    tools: tuple[str, ...] = ()
    timeout_seconds: Seconds = 60.0


class Config(_Table, frozen=True):
    """Everything that a `config.toml` can hold."""

    model: str | None = None
    language: str | None = None
    effort: Effort | None = None
    retries: Count = 4
    retry_seconds: Seconds = 0.5
    max_turns: Positive = 200
    stall_seconds: Seconds = 300.0
    cache_ttl: CacheTtl = "5m"
    keep_days: Positive = 30
    notify: bool = True
    routing: Routing = Routing()
    gears: dict[Role, str] = {}
    tiers: dict[Tier, str] = {}
    budget: BudgetSettings = BudgetSettings()
    permissions: Rules = Rules()
    sandbox: SandboxSettings = SandboxSettings()
    hooks: tuple[HookSettings, ...] = ()
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    mcp_servers: dict[str, McpServer] = {}


class Paths(Struct, frozen=True):
    """The user's folders. None of them need exist yet."""

    config: Path
    data: Path
    cache: Path

    @property
    def config_file(self) -> Path:
        """The user's own settings."""
        return self.config / "config.toml"


class Original(Struct, frozen=True):
    """The checkout that a private copy stands in for, in a trial of `gearshift tune`.

    Commands see the copy at `root`, and nothing of the checkout but its `dependencies`: paths relative to
    `root`, which they cannot change. They see nothing of the `hidden` folders either, except the copy itself.
    """

    root: Path
    dependencies: tuple[str, ...] = ()
    hidden: tuple[Path, ...] = ()


class Settings(Config, frozen=True, kw_only=True):
    """The resolved settings of a run. Nothing else reads the process's environment or working folder.

    `folder` is the working folder, and `root` the repository around it (or the folder itself). Provider
    names are in upper case. `sources` says where each dotted key that is not at its default came from, and
    `warnings` holds what the user should be told about them. `untrusted` is the project's file, if keys in
    it were ignored for want of trust, and `narrowed_untrusted` says that such a file set `routing.allow`.
    `untrusted_servers` is the project's `.mcp.json`, if its servers were ignored for want of trust.
    `named_file` is the one given with `--config`. `original` is set when `root` is a private copy.
    """

    env: dict[str, str]
    folder: Path
    root: Path
    paths: Paths
    sources: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    untrusted: Path | None = None
    untrusted_servers: Path | None = None
    narrowed_untrusted: bool = False
    named_file: Path | None = None
    original: Original | None = None

    def __repr__(self) -> str:
        return f"Settings(folder={self.folder!r})"  # the environment holds keys
