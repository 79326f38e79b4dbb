"""Expands `${VAR}` and `${VAR:-default}` in an MCP server's settings.

This happens as the server starts, so a variable that is missing stops only that server, and
`gearshift config` never shows a variable's value.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.schema import McpServer, Settings

# `$${` stands for `${`. A default may hold references of its own, one level deep.
_REFERENCE = r"\$\$\{|\$\{(?:env:)?((?:input:[\w.-]+)|[A-Za-z_]\w*)(?::-((?:[^{}]|\{[^{}]*\})*))?\}"


def expanded(server: McpServer, settings: Settings) -> McpServer:
    """The server with every reference replaced. Raises `SettingsError` for a variable that is not set."""
    variables = _variables(settings)
    env = {name: _expand(value, variables) for name, value in server.env.items()}
    variables |= env  # a command line may refer to the server's own variables
    return replace(
        server,
        command=tuple(_expand(word, variables) for word in server.command),
        env=env,
        cwd=server.cwd and _expand(server.cwd, variables),
        url=server.url and _expand(server.url, variables).strip(),
        headers={name: _expand(value, variables).strip() for name, value in server.headers.items()},
        oauth_client_id=server.oauth_client_id and _expand(server.oauth_client_id, variables),
        oauth_client_secret=server.oauth_client_secret and _expand(server.oauth_client_secret, variables),
    )


def literal(text: str) -> str:
    """How to write a text in a server's settings so that nothing in it is expanded."""
    return text.replace("${", "$${")


def named_values(name: str, server: McpServer, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each variable that a server refers to, and each variable and header that it is given, by name."""
    given = {**server.env, **server.headers, "oauth_client_secret": server.oauth_client_secret or ""}
    texts = " ".join((*server.command, server.url or "", *given.values()))
    for variable in re.findall(r"\$\{(?:env:)?(\w+)", texts):
        yield variable, settings.env.get(variable, "")
    variables = _variables(settings)
    for key, value in given.items():
        with suppress(SettingsError):
            yield f"{name}.{key}", _expand(value, variables)


def _variables(settings: Settings) -> dict[str, str]:
    folder = settings.folder
    return {
        "CLAUDE_PROJECT_DIR": str(settings.root),
        **settings.env,
        "workspaceFolder": str(folder),
        "workspaceFolderBasename": folder.name,
        "userHome": settings.env.get("HOME", ""),
    }


def _expand(text: str, variables: Mapping[str, str]) -> str:
    def value(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if name is None:
            return "${"
        if default is not None and not variables.get(name):
            return _expand(default, variables)
        if name not in variables:
            raise SettingsError(_("{variable} is not set").format(variable=name))
        return variables[name]

    return re.sub(_REFERENCE, value, text)
