"""Ends the commands that run outside the sandbox when Gearshift is killed and cannot end them itself."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from gearshift.settings.schema import Settings
from gearshift.workspace.process import Process, find_bash

# Each line lists the sessions that are running. The input ends when Gearshift does, however that happens.
# `timeout` and job control move children to other groups of a session, and only /proc shows those.
_SCRIPT = r"""
while read -r line; do sessions=$line; done
[ -n "$sessions" ] || exit
for signal in TERM KILL; do
  for session in $sessions; do kill -$signal -- -$session; done
  for file in /proc/[0-9]*/stat; do
    read -r status < $file && set -- ${status##*) } && [[ " $sessions " == *" $4 "* ]] &&
      kill -$signal ${status%% *}
  done
  [ $signal = KILL ] || read -rt 0.3 <> <(:)
done &> /dev/null
"""


class Watchdog:
    """A small bash process that outlives Gearshift just long enough."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: Process | None = None
        self._pipe = -1
        self._sessions: set[int] = set()

    def start(self) -> None:
        """Start it, unless it is running. Call this before the first command starts."""
        if self._process is None:
            theirs, ours = os.pipe()
            try:
                argv = (find_bash(self._settings), "-c", _SCRIPT)
                self._process = Process(argv, Path("/"), {}, lambda _output: None, stdin=theirs)
            except OSError:
                os.close(ours)
                raise
            finally:
                os.close(theirs)
            self._pipe = ours
            os.set_blocking(ours, False)

    def watch(self, process: Process) -> None:
        """Answer for a command until it and the children that hold its output have ended."""
        self.start()
        self._sessions.add(process.pid)
        self._tell()

        def release(_done: object) -> None:
            if process.exited.done() and process.closed.done() and process.pid in self._sessions:
                self._sessions.remove(process.pid)
                self._tell()

        process.exited.add_done_callback(release)
        process.closed.add_done_callback(release)

    async def aclose(self) -> None:
        """Let it go, once the commands have been ended."""
        if self._process:
            self._sessions.clear()
            self._tell()
            os.close(self._pipe)
            process, self._process = self._process, None
            await asyncio.wait((process.exited, process.closed), timeout=0.5)

    def _tell(self) -> None:
        with suppress(OSError):
            os.write(self._pipe, " ".join(map(str, self._sessions)).encode() + b"\n")
