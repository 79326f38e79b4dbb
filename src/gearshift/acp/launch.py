"""What the command line gives to every session, and each session's own settings."""

from collections.abc import Sequence
from pathlib import Path

from acp import schema
from msgspec import Struct

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.messages import Json
from gearshift.settings.load import load_settings
from gearshift.settings.mcp_variables import literal
from gearshift.settings.schema import Settings

EditorServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


class EditorLaunch(Struct, frozen=True, kw_only=True):
    """The options of `gearshift acp`. `flags` has the shape of a config file."""

    model: str | None = None
    yes: bool = False
    read_only: bool = False
    config: Path | None = None
    flags: Json = {}
    env: dict[str, str]

    def settings(self, cwd: str, servers: Sequence[EditorServer] = ()) -> Settings:
        """The settings for a folder that the editor names, with the editor's MCP servers added."""
        if "\0" in cwd or not Path(cwd).is_absolute() or not Path(cwd).is_dir():
            message = _("The working folder must be the absolute path of a folder, and {path} is not.")
            raise UsageError(message.format(path=repr(cwd)))
        flags = self.flags | {"mcp_servers": {server.name: _server_table(server) for server in servers}}
        return load_settings(cwd, env=self.env, config=self.config, flags=flags)


def _server_table(server: EditorServer) -> Json:
    """An editor's MCP server as an `[mcp_servers.NAME]` table. No variable in its values is expanded."""
    if isinstance(server, schema.McpServerStdio):
        env = {variable.name: literal(variable.value) for variable in server.env}
        return {"command": [literal(word) for word in (server.command, *server.args)], "env": env}
    if isinstance(server, schema.AcpMcpServer):
        message = _("The MCP server {name} is reached through the editor. Give it a command or a URL.")
        raise UsageError(message.format(name=server.name))
    headers = {header.name: literal(header.value) for header in server.headers}
    return {"url": literal(server.url), "transport": server.type, "headers": headers}
