"""Where programs keep logins and shell history in the home folder."""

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


def login_paths(home: str, env: Mapping[str, str]) -> list[str]:
    """The files and folders that may hold the user's logins or shell history. Most will not exist."""
    paths = [f"{home}/{name}" for name in _LOGINS]
    for config in {f"{home}/.config", *paths_named(env, ("XDG_CONFIG_HOME",))}:
        paths += [f"{config}/{name}" for name in _LOGINS_IN_CONFIG]
    paths += [f"{cargo}/credentials.toml" for cargo in paths_named(env, ("CARGO_HOME",))]
    with suppress(OSError):
        entries = map(str, Path(home).iterdir())
        paths += [path for path in entries if is_secret(path) or path.endswith(("_history", ".zhistory"))]
    return [*paths, *paths_named(env, _LOGIN_VARIABLES)]


def paths_named(env: Mapping[str, str], variables: tuple[str, ...]) -> list[str]:
    """The absolute paths that these variables hold."""
    paths = (path for name in variables for path in env.get(name, "").split(":"))
    return [path for path in paths if path.startswith("/") and not path.startswith("/dev/")]
