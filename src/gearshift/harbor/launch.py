"""The shell commands and the environment with which Gearshift runs in a benchmark's container."""

import shlex
from collections.abc import Sequence
from importlib import metadata

from gearshift.providers.table import BUILT_IN

FOLDER = "/installed-agent/gearshift"
EVENTS_FILE = "gearshift.jsonl"
PROGRAM = f'"$(command -v {FOLDER}/gearshift || echo gearshift)"'
"""The installed command, or else the one that the image came with."""

WORK_DONE = (0, 4, 5)
"""The exit statuses after which the work is graded: done, stopped at a limit, and done despite a denial."""

COMMIT = """\
if git rev-parse --is-inside-work-tree >/dev/null 2>&1; then
  git add -A && { git diff --cached --quiet || git -c user.name=Gearshift -c user.email=gearshift@localhost \
-c commit.gpgsign=false -c core.hooksPath=/dev/null commit -q -m 'Do the task'; }
fi"""
"""Commits the work, because some benchmarks grade only commits."""

# Harbor's names for the providers that Gearshift calls something else.
_PROVIDERS = {
    "ANTHROPIC": "CLAUDEAI",
    "GEMINI": "GOOGLEAI",
    "GOOGLE": "GOOGLEAI",
    "AMAZON-BEDROCK": "BEDROCK",
    "VERTEX_AI": "VERTEX",
    "OLLAMA_CHAT": "OLLAMA",
}


def handle_of(model: str) -> str:
    """The handle for a model that Harbor names as in `anthropic/claude-opus-5`. A handle stays as it is."""
    provider, slash, name = model.partition("/")
    return (
        f"{_PROVIDERS.get(provider.upper(), provider.upper())}:{name}"
        if slash and ":" not in provider
        else model
    )


def variables_of(handle: str) -> list[str]:
    """The variables with the key and the address of a handle's provider. No other key is passed on."""
    provider = BUILT_IN.get(handle.partition(":")[0].upper())
    if provider is None:
        return []
    headers = (variable for _header, variable in provider.header_env)
    return [
        name for name in (*provider.key_env, provider.url_env, f"{provider.name}_BASE_URL", *headers) if name
    ]


def install_command() -> str:
    """Gives the source that was uploaded to `FOLDER/source` a Python of its own, with its dependencies."""
    requirements = [line for line in metadata.requires("gearshift") or () if "extra ==" not in line]
    return f"""\
set -e
cd {FOLDER}
set -- {shlex.join(requirements)}
if python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' && python3 -m venv venv; then
  venv/bin/python -m pip install --quiet "$@"
else
  export UV_UNMANAGED_INSTALL={FOLDER}/uv UV_PYTHON_INSTALL_DIR={FOLDER}/python PATH="{FOLDER}/uv:$PATH"
  command -v uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  rm -rf venv
  uv venv --quiet --no-config --python '>=3.11' venv
  uv pip install --quiet --python venv/bin/python "$@"
fi
echo {FOLDER}/source > "$(echo venv/lib/python*/site-packages)/gearshift.pth"
printf '#!/bin/sh\\nexec {FOLDER}/venv/bin/python -I -m gearshift "$@"\\n' > gearshift
chmod +x gearshift
chmod -R a+rX .
./gearshift --version"""


def run_command(flags: Sequence[str], task_file: str, logs: str) -> str:
    """Runs the task that is in a file, and logs its events. It fails only if there is nothing to grade."""
    events, progress = (shlex.quote(f"{logs}/{name}") for name in (EVENTS_FILE, "gearshift.txt"))
    return f"""\
GEARSHIFT_HOME="${{GEARSHIFT_HOME:-$(mktemp -d)}}" {PROGRAM} run --yes --json {shlex.join(flags)} - \
< {shlex.quote(task_file)} > {events} 2> {progress}
status=$?
case $status in {"|".join(map(str, WORK_DONE))}) exit 0 ;; esac
tail -n 20 {progress} >&2
exit $status"""
