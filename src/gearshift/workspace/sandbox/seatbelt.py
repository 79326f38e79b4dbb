"""The sandbox on macOS: a profile for `sandbox-exec`, made for each command from the same mounts."""

import os
from pathlib import Path

from gearshift.workspace.permissions.plan import View
from gearshift.workspace.process import Process, Program
from gearshift.workspace.sandbox.backend import Backend, ConfinedProgram
from gearshift.workspace.sandbox.layout import Mount
from gearshift.workspace.sandbox.scratch import Scratch

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))"""
_DEVICES = '(allow file-write* file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd"))'
_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))"""
_RULES = {
    "read": "(allow file-read* {path})\n(deny file-write* {path})",
    "write": "(allow file-read* file-write* {path})\n(deny file-write-unlink (literal (param {name})))",
    "pin": "(deny file-write-unlink (literal (param {name})))",
    "hide": "(deny file-read-data file-write* {path})",
}


class Seatbelt(Backend):
    """macOS has no private loopback network or `/tmp`. So a command gets no network, and its own `TMPDIR`."""

    def __init__(self, program: str, scratch: Scratch, *, network: bool) -> None:
        self._program, self._scratch, self._network = program, scratch, network

    async def start(self, launch: ConfinedProgram, view: View, mounts: tuple[Mount, ...]) -> Program:
        own = (Mount(str(self._scratch.tmp), "write"), Mount(str(self._scratch.shared), "read"))
        ordered = sorted((*mounts, *own), key=lambda mount: len(mount.path))
        env = launch.env | {b"TMPDIR": os.fsencode(self._scratch.tmp)}
        argv = (self._program, *profile(ordered, network=self._network), *launch.argv)
        return Process(argv, Path(launch.folder), env, launch.sink)


def profile(mounts: list[Mount], *, network: bool) -> list[str]:
    """The arguments of `sandbox-exec`. A later rule wins, and paths go in as parameters, never as code."""
    rules, parameters = [_BASE], []
    for number, mount in enumerate(mounts):
        name = f'"P{number}"'
        rules.append(_RULES[mount.kind].format(path=f"(subpath (param {name}))", name=name))
        parameters += ["-D", f"P{number}={mount.path}"]
    return [*parameters, "-p", "\n".join([*rules, _DEVICES, *([_NETWORK] if network else [])])]
