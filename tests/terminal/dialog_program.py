"""Shows one editable line and some long work on whichever terminal it is given, and prints the outcome."""

import asyncio
import sys

from gearshift.settings.load import load_settings
from gearshift.terminal import ui as ui_module
from gearshift.terminal.start import open_ui


async def main():
    ui_module.LONG_TASK_SECONDS = 0
    ui = open_ui(load_settings(), None)
    async with ui.running():
        for number, value in enumerate(sys.argv[1:]):
            ui.write(f"got {await ui.edit(f'Rule {number}', value)!r}\n")
        ui.set_activity("Working")
        ui.set_activity(None)
        ui.write("ended\n")
        await ui.inputs.get()


asyncio.run(main())
