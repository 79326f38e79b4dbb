"""Whether each MCP server starts and lists its tools. No tool is called."""

from contextlib import aclosing

from gearshift.doctor.finding import Finding
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.tools.mcp.servers import McpServers
from gearshift.tools.mcp.status import McpStatus
from gearshift.workspace.mask import Masker


async def check_mcp_servers(settings: Settings, secrets: dict[str, str]) -> list[Finding]:
    """A finding for each configured server."""
    try:
        servers = McpServers(settings, secrets, Masker(secrets))
    except SettingsError:  # a rule that cannot be read has a finding of its own
        return []
    async with aclosing(servers):
        return [_finding(status) for status in await servers.statuses()]


def _finding(status: McpStatus) -> Finding:
    name = f"mcp:{status.name}"
    if status.state == "disabled":
        return Finding(name, "off", _("turned off"), _("remove `enabled = false` to use it"))
    if status.state != "connected":
        return Finding(name, "broken", status.problem, status.fix or None)
    offered = [tool for tool in status.tools if tool.offer != "denied"]
    facts = [status.transport, _("tools: {count}").format(count=len(offered))]
    if any(tool.offer == "on_demand" for tool in offered):
        facts.append(_("found on demand"))
    if status.outside:
        facts.append(_("started outside this folder, which is not trusted"))
    if not status.tools:
        return Finding(name, "warning", " · ".join(facts), _("Gearshift uses only tools. Check its options."))
    return Finding(name, "ok", " · ".join(facts))
