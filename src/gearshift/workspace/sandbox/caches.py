"""Where programs keep caches in the home folder."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gearshift.workspace.permissions.home_logins import paths_named

# Folders that mostly hold downloaded packages. Without an overlay they are read-only, rather than empty.
_STORES = (".cargo", "go/pkg", ".m2", ".gradle", ".nuget", ".bun/install", ".local/share/pnpm", ".yarn")
_PACKAGES_IN_CACHE = (
    *("ms-playwright", "puppeteer", "Cypress", "huggingface", "torch", "pypoetry/virtualenvs", "pre-commit"),
    *("node/corepack", "deno", "yarn", "coursier", "bazelisk", "pyright-python"),
)
_CACHE_VARIABLES = ("GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "CCACHE_DIR", "npm_config_cache")
_STORE_VARIABLES = ("CARGO_HOME", "GOMODCACHE", "GRADLE_USER_HOME")


def make_usual_caches(home: str) -> None:
    """Make the cache folders that most tools expect. A confined command cannot add them to a new home."""
    for name in (".cache", ".npm"):
        with suppress(OSError):
            Path(home, name).mkdir(mode=0o700)


def user_caches(home: str, env: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The user's caches, and those folders among or in them that hold downloaded packages."""
    general = [f"{home}/.cache", *paths_named(env, ("XDG_CACHE_HOME",))]
    stores = [*(f"{home}/{name}" for name in _STORES), *paths_named(env, _STORE_VARIABLES)]
    packages = [f"{cache}/{name}" for cache in general for name in _PACKAGES_IN_CACHE]
    folders = [*general, f"{home}/.npm", f"{home}/.ccache", *paths_named(env, _CACHE_VARIABLES), *stores]
    return folders, [*stores, *packages, f"{home}/.npm/_cacache", f"{home}/.npm/_npx"]
