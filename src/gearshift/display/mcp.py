"""The MCP servers and their tools, as people see them."""

from collections.abc import Sequence

from gearshift.display.tables import table
from gearshift.errors import UsageError
from gearshift.i18n import N_, _
from gearshift.text import printable
from gearshift.tools.mcp.status import McpStatus

_MARKS = {"connected": "✓", "failed": "✗", "needs_login": "!", "disabled": "-"}
_STATES = {
    "connected": N_("connected"),
    "failed": N_("failed"),
    "needs_login": N_("not signed in"),
    "disabled": N_("turned off"),
}
_MOST_NAMED = 12


def mcp_text(statuses: Sequence[McpStatus], name: str = "") -> str:
    """Each server's state and first tools or, given a server's `name`, all that is known of that one."""
    if not statuses:
        return _("No MCP server is set up. Add one under [mcp_servers.NAME], or in the project's .mcp.json.")
    chosen = [status for status in statuses if name.lower() in ("", status.name.lower())]
    if not chosen:
        message = _("There is no MCP server named {name}. The servers are: {names}.")
        raise UsageError(message.format(name=name, names=", ".join(status.name for status in statuses)))
    return printable("\n".join(_server(status, whole=bool(name)) for status in chosen))


def _server(status: McpStatus, *, whole: bool) -> str:
    offered = [tool for tool in status.tools if tool.offer != "denied"]
    facts = [_(_STATES[status.state]), status.transport]
    if status.state == "connected":
        facts.append(_("tools: {count}").format(count=len(offered)))
    if any(tool.offer == "on_demand" for tool in offered):
        facts.append(_("found on demand"))
    if denied := len(status.tools) - len(offered):
        facts.append(_("denied: {count}").format(count=denied))
    lines = [f"{_MARKS[status.state]} {status.name}  {' · '.join(facts)}"]
    lines += filter(None, (status.problem, status.fix and f"→ {status.fix}"))
    if status.outside:
        lines.append(_("Started outside this folder, which is not trusted. `gearshift trust` changes that."))
    if whole:
        rows = [(t.name, _("denied") if t.offer == "denied" else t.description) for t in status.tools]
        lines += table(rows).splitlines() if rows else ()
    elif offered:
        lines.append(", ".join(tool.name for tool in offered[:_MOST_NAMED]))
        if len(offered) > _MOST_NAMED:
            lines.append(_("`/mcp {name}` lists them all.").format(name=status.name))
    return "\n    ".join(lines)
