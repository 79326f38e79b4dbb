"""Where programs keep logins and caches in the home folder."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gearshift.workspace.places import is_secret

_LOGINS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".vault-token"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".my.cnf"),
    *(".gradle/gradle.properties", ".terraform.d/credentials.tfrc.json", ".composer/auth.json", ".s3cfg"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".huggingface", ".kaggle", ".boto"),
    *(".claude.json", ".claude/.credentials.json", ".claude/projects", ".claude/history.jsonl"),
    *(".codex/auth.json", ".codex/sessions", ".codex/history.jsonl", ".pi/agent/auth.json", ".gemini"),
    *(".aider.conf.yml", ".continue", ".copilot", ".local/share/opencode/auth.json", ".ollama/id_ed25519"),
    *(".local/share/keyrings", ".local/share/fish/fish_history", ".local/share/atuin", ".histfile"),
    *(".zsh_sessions", ".bash_sessions", ".mozilla", ".pki", ".Xauthority", ".databrickscfg"),
    *("Library/Keychains", "Library/Cookies", "Library/Application Support/Google/Chrome"),
    "Library/Application Support/Firefox",
)
_LOGINS_IN_CONFIG = (
    *(
        "gh",
        "hub",
        "glab-cli",
        "gcloud",
        "doctl",
        "op",
        "rclone",
        "sops",
        "github-copilot",
        "git/credentials",
    ),
    *(
        "containers/auth.json",
        "pypoetry/auth.toml",
        "io.datasette.llm/keys.json",
        "google-chrome",
        "chromium",
    ),
)
_LOGIN_VARIABLES = (
    *("GH_CONFIG_DIR", "KUBECONFIG", "DOCKER_CONFIG", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AZURE_CONFIG_DIR", "GNUPGHOME", "HISTFILE", "NETRC", "SSH_AUTH_SOCK"),
)
# Folders that mostly hold downloaded packages. Without an overlay they are read-only, rather than empty.
_STORES = (".cargo", "go/pkg", ".m2", ".gradle", ".nuget", ".bun/install", ".local/share/pnpm", ".yarn")
_PACKAGES_IN_CACHE = (
    *("ms-playwright", "puppeteer", "Cypress", "huggingface", "torch", "pypoetry/virtualenvs", "pre-commit"),
    *("node/corepack", "deno", "yarn", "coursier", "bazelisk", "pyright-python"),
)
_CACHE_VARIABLES = ("GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "CCACHE_DIR", "npm_config_cache")
_STORE_VARIABLES = ("CARGO_HOME", "GOMODCACHE", "GRADLE_USER_HOME")


def logins(home: str, env: Mapping[str, str]) -> list[str]:
    """The files and folders that may hold the user's logins or shell history. Most will not exist."""
    paths = [f"{home}/{name}" for name in _LOGINS]
    for config in {f"{home}/.config", *_named(env, ("XDG_CONFIG_HOME",))}:
        paths += [f"{config}/{name}" for name in _LOGINS_IN_CONFIG]
    paths += [f"{cargo}/credentials.toml" for cargo in _named(env, ("CARGO_HOME",))]
    with suppress(OSError):
        entries = map(str, Path(home).iterdir())
        paths += [path for path in entries if is_secret(path) or path.endswith(("_history", ".zhistory"))]
    return [*paths, *_named(env, _LOGIN_VARIABLES)]


def caches(home: str, env: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The user's caches, and those folders among or in them that hold downloaded packages."""
    general = [f"{home}/.cache", *_named(env, ("XDG_CACHE_HOME",))]
    stores = [*(f"{home}/{name}" for name in _STORES), *_named(env, _STORE_VARIABLES)]
    packages = [f"{cache}/{name}" for cache in general for name in _PACKAGES_IN_CACHE]
    folders = [*general, f"{home}/.npm", f"{home}/.ccache", *_named(env, _CACHE_VARIABLES), *stores]
    return folders, [*stores, *packages, f"{home}/.npm/_cacache", f"{home}/.npm/_npx"]


def _named(env: Mapping[str, str], variables: tuple[str, ...]) -> list[str]:
    paths = (path for name in variables for path in env.get(name, "").split(":"))
    return [path for path in paths if path.startswith("/") and not path.startswith("/dev/")]
