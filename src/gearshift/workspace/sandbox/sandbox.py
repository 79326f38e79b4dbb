"""The sandbox of one worktree. It is loaded and set up when a command first needs it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.events import Emit, Notice
from gearshift.i18n import _
from gearshift.settings.schema import Settings
from gearshift.workspace.permissions.plan import View
from gearshift.workspace.places import Boundary, shown, within
from gearshift.workspace.process import Program, find_bash, find_program
from gearshift.workspace.sandbox.status import SandboxError, SandboxStatus

if TYPE_CHECKING:
    from gearshift.workspace.sandbox.confinement import Confinement
    from gearshift.workspace.snapshots.snapshots import Snapshots

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Sandbox:
    """Confines commands. What `snapshots` cannot bring back is read-only to them.

    When it is `required`, no command of the model's runs outside it.
    """

    def __init__(self, settings: Settings, snapshots: "Snapshots | None" = None) -> None:
        self._settings, self._snapshots = settings, snapshots
        self.required = settings.sandbox.mode == "required" or settings.original is not None
        self.enabled = self.required or settings.sandbox.mode != "off"
        self._emit: Emit = lambda _event: None
        self._confinement: Confinement | None = None
        self._proved: SandboxStatus | None = None
        self._proving = asyncio.Lock()
        self._told = False

    @property
    def status(self) -> SandboxStatus:
        """What is known without starting anything. Until `check` has run, `on` is only what is expected."""
        return self._proved or self._expected

    async def check(self) -> SandboxStatus:
        """Set the sandbox up and prove that it confines a command, if that has not been tried yet."""
        async with self._proving:
            if self._proved is None and self._expected.state == "on":
                self._proved = await self._prove()
        return self.status

    async def ready(self) -> bool:
        """Whether a command can be confined. If not, the user is told why, once."""
        status = await self.check()
        if status.state == "unavailable" and not self._told:
            self._told = True
            message = _("There is no sandbox: {cause}. {fix}")
            self._emit(Notice(message.format(cause=status.cause, fix=status.fix), "warning"))
        return status.state == "on"

    async def begin_task(self, emit: Emit) -> None:
        """Send notices to a new task, and catch up with the files before its prompt is made."""
        self._emit = emit
        if self._confinement:
            await self._confinement.settle()
            self._confinement.forget()
            self._report()

    async def can_undo(self) -> bool:
        """Whether a snapshot holds the workspace, so that a command may change it unasked."""
        if self._snapshots is None or self._settings.original:
            return True
        return Path(self._boundary.top) not in await self._snapshots.prepare()

    async def can_commit(self) -> bool:
        """Whether git can add and commit inside, where some files are masked."""
        if self._confinement:
            await self._confinement.look()
        return bool(self._confinement and self._confinement.can_commit())

    def locate(self, path: Path) -> Path:
        """Where a file really is, if a command made it in the private `/tmp`. Other paths are unchanged."""
        named = os.path.normpath(path)
        if self._confinement is None or not named.startswith("/tmp/") or os.path.lexists(named):
            return path
        private = self._confinement.tmp / named.removeprefix("/tmp/")
        return private if os.path.lexists(private) and not within(named, self._boundary.top) else path

    def in_tmp(self, real: str) -> bool:
        """Whether this resolved path is in the private `/tmp`."""
        return self._confinement is not None and within(real, str(self._confinement.tmp))

    def approve(self, paths: Iterable[Path]) -> None:
        """Note files that a tool is about to write with permission, so that none is set aside."""
        if self._confinement:
            self._confinement.approved.update(map(str, paths))

    async def start(
        self,
        argv: tuple[str, ...],
        env: dict[bytes, bytes],
        sink: Callable[[bytes], None],
        view: View,
        *,
        background: bool,
    ) -> Program:
        """Start a program inside, or raise `ToolError`. It never starts outside instead."""
        from gearshift.workspace.sandbox.backend import ConfinedProgram

        if not await self.ready() or self._confinement is None:
            raise self.refusal()
        guarded = self._snapshots and not self._settings.original
        unprotected = await self._snapshots.follow_unprotected() if self._snapshots and guarded else ()
        try:
            launch = ConfinedProgram(argv, "", env, sink)
            return await self._confinement.start(launch, view, unprotected, watch=not background)
        except SandboxError as error:
            raise ToolError(f"Not run: the sandbox could not be set up: {error}") from None

    async def finished(self, view: View, output: str, *, failed: bool) -> str:
        """Tidy up after a confined command, and return what the model should be told with its output."""
        from gearshift.workspace.sandbox.hints import hint

        if self._confinement is None:
            return ""
        await self._confinement.look()
        notes = [
            f"[{name} steers the agent, so it was renamed to {name}.unapproved. Use write to ask for it.]"
            for name in self._report()
        ]
        if failed:
            can_leave = not self.required and view != "read"
            notes += hint(output, self._confinement.guarded.hidden, can_leave=can_leave)
        return "\n".join(notes)

    @asynccontextmanager
    async def outside(self) -> AsyncIterator[None]:
        """A block in which an unconfined command runs. What that makes is not set aside."""
        if confinement := self._confinement:
            await confinement.settle()
            self._report()
        try:
            yield
        finally:
            if confinement:
                confinement.forget()
        if confinement:
            await confinement.trust_changes()

    def refusal(self) -> ToolError:
        """The error for a command that must be confined where there is no sandbox."""
        return ToolError(f"Not run: commands must run in a sandbox, and there is none: {self.status.cause}.")

    async def aclose(self) -> None:
        """End everything in the sandbox."""
        confinement, self._confinement, self._proved = self._confinement, None, None
        if confinement:
            await confinement.aclose()

    def _report(self) -> list[str]:
        paths = self._confinement.take_set_aside() if self._confinement else []
        names = [shown(Path(path), self._settings.folder) for path in paths]
        for name in names:
            message = _(
                "A command made {path}, which steers the agent. It was set aside as {path}.unapproved. "
                "Rename it back to approve it."
            )
            self._emit(Notice(message.format(path=name), "warning"))
        return names

    @cached_property
    def _boundary(self) -> Boundary:
        return Boundary(self._settings)

    @cached_property
    def _program(self) -> str | None:
        if sys.platform == "darwin":
            return next(filter(os.path.exists, ["/usr/bin/sandbox-exec"]), None)
        return find_program("bwrap", self._settings)

    @cached_property
    def _expected(self) -> SandboxStatus:
        if not self.enabled:
            return SandboxStatus("off")
        if within(self._boundary.home, self._boundary.top):
            cause = _("the workspace is your home folder, or above it")
            return SandboxStatus("unavailable", cause, _("Start Gearshift in a project's folder."))
        if self._program is None:
            fix = _("Install bubblewrap, as with `sudo apt install bubblewrap`.")
            return SandboxStatus("unavailable", _("bwrap is not on PATH"), fix)
        return SandboxStatus("on")

    async def _prove(self) -> SandboxStatus:
        def set_up() -> "Confinement":
            from gearshift.workspace.sandbox.confinement import Confinement

            return Confinement(self._settings, self._program or "")

        try:
            self._confinement = self._confinement or await in_daemon_thread(set_up)
            await self._confinement.prove(find_bash(self._settings))
        except (SandboxError, OSError) as error:
            await self.aclose()
            return SandboxStatus("unavailable", str(error).rstrip("."), _fix())
        return SandboxStatus("on")


def _fix() -> str:
    """What most likely keeps the sandbox from working on this machine."""
    if sys.platform == "darwin":
        return _("Start Gearshift outside any other sandbox.")
    if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        return _(
            "Start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined`, or rely on the container and use --yes."
        )
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return _(
            "AppArmor forbids user namespaces. Put `abi <abi/4.0>, profile bwrap /usr/bin/bwrap "
            "flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, "
            "and run `sudo systemctl reload apparmor`."
        )
    return _("Allow user namespaces, as with `sudo sysctl user.max_user_namespaces=15000`.")
