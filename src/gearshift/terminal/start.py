"""Starts the terminal. The prompt is shown first, and the rest is imported while the user types."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gearshift import __version__
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.terminal.footer import Footer
from gearshift.terminal.launch import Launch
from gearshift.terminal.ui import Signal, Ui


async def run_terminal(launch: Launch, piped: Sequence[str] | None) -> int:
    """Hold the conversation until the user leaves, and return the exit status."""
    ui, caught = open_ui(launch.settings, piped), list[int]()

    def leave(number: int) -> None:
        caught.append(number)
        ui.inputs.put_nowait(Signal.LEAVE)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, leave, number)
    if ui.attended:
        ui.write(f"Gearshift {__version__} · {_('/help for commands · @ for files · ! for the shell')}\n")
    async with ui.running():
        await asyncio.to_thread(__import__, "gearshift.terminal.chat")
        from gearshift.terminal.chat import Chat

        status = await Chat(ui, launch).run()
    return 128 + caught[0] if caught else status


def open_ui(settings: Settings, piped: Sequence[str] | None) -> Ui:
    """Return the full terminal where the cursor can be moved, and the plain one elsewhere."""
    folder = settings.folder
    with suppress(KeyError, ValueError):
        folder = "~" / folder.relative_to(Path(settings.env["HOME"]))
    footer = Footer(str(folder))
    if piped is None and sys.stdout.isatty() and settings.env.get("TERM") not in ("dumb", "unknown"):
        from gearshift.terminal.full.screen import Screen

        return Screen(settings, footer)
    from gearshift.terminal.plain import Plain

    return Plain(footer, piped, notifies=settings.notify)
