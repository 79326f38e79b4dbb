"""A sandbox that has been set up: its backend, its layout, and the watch that it keeps on the workspace."""

import math
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gearshift.concurrency import in_daemon_thread
from gearshift.settings.schema import Settings
from gearshift.workspace.permissions.plan import View
from gearshift.workspace.process import Program
from gearshift.workspace.sandbox.backend import Backend, ConfinedProgram, Probe
from gearshift.workspace.sandbox.bubblewrap import Bubblewrap
from gearshift.workspace.sandbox.guards import Guarded, Guards, Span
from gearshift.workspace.sandbox.layout import SHARED, Layout, Mount, current
from gearshift.workspace.sandbox.scratch import Scratch
from gearshift.workspace.sandbox.seatbelt import Seatbelt
from gearshift.workspace.sandbox.status import SandboxError


class Confinement:
    """Making one blocks. `approved` are paths that the user has let a tool write since the last look."""

    def __init__(self, settings: Settings, program: str) -> None:
        self._settings, linux, network = settings, sys.platform == "linux", settings.sandbox.network
        self._scratch = Scratch(settings.paths.cache / "sandbox")
        self._backend: Backend = (
            Bubblewrap(program, self._scratch, settings.env, network=network)
            if linux
            else Seatbelt(program, self._scratch, network=network)
        )
        self._probe = Probe(self._scratch, at=SHARED if linux else None)
        self._layout = Layout(settings, self._scratch, namespaces=linux)
        self._guards = Guards(settings)
        self._laid_out: dict[View, tuple[Guarded, Sequence[Path], tuple[Mount, ...]]] = {}
        self._spans: list[Span] = []
        self._waited: dict[Program, Span] = {}
        self._running: list[Program] = []
        self._stale = True
        self._set_aside: list[str] = []
        self.approved: set[str] = set()

    @property
    def guarded(self) -> Guarded:
        """What is hidden and read-only in the workspace."""
        return self._guards.guarded

    @property
    def tmp(self) -> Path:
        """Where the files are that commands see in `/tmp`."""
        return self._scratch.tmp

    async def prove(self, bash: str) -> None:
        """Raise `SandboxError` unless a confined command is kept in."""
        await self.look()
        while True:
            try:
                mounts = await self._mounts("write", ())
                network = self._settings.sandbox.network
                return await self._probe.run(
                    self._backend, bash, self._layout.folder, mounts, network=network
                )
            except SandboxError:
                if not self._backend.overlays:
                    raise
            # Overlays need bubblewrap 0.11, and a kernel and file systems that allow them.
            self._backend.overlays, self._stale = False, True
            await self.look()

    def forget(self) -> None:
        """Look at everything again before the next command, since anything may have changed."""
        self._stale = True

    async def look(self, *, whole: bool = False) -> None:
        """Catch up with the files, and set aside those that confined commands made and that would steer."""
        stale, self._stale = self._stale, False
        now, spans = time.time(), list(self._spans)
        approved, waited = set(self.approved), list(self._waited.values())

        def update() -> None:
            self._set_aside += self._guards.update(spans, waited, approved, whole=whole or stale)
            if stale:
                self._layout.refresh(overlays=self._backend.overlays)
                self._laid_out = {}

        self._running = [program for program in self._running if not program.exited.done()]
        if self._spans and self._spans[-1][1] == math.inf and not (self._running or self._backend.busy):
            self._spans[-1] = (self._spans[-1][0], now)
        if not (whole or stale) and self._guards.is_surely_current():
            return
        try:
            await in_daemon_thread(update)
        except BaseException:
            self._stale |= stale
            raise

    async def settle(self) -> None:
        """Make sure that no steering file which a confined command made is left, even in a far folder."""
        if self._spans:
            await self.look(whole=True)
            self._spans = [span for span in self._spans if span[1] == math.inf]
            self._waited = {program: span for program, span in self._waited.items() if span[1] == math.inf}

    async def trust_changes(self) -> None:
        """Take all new files for the user's, after an unconfined command that ran beside confined ones."""
        if self._spans and self._spans[-1][1] == math.inf:
            self._spans = []
            await self.look(whole=True)
            self._spans = [(time.time(), math.inf)]

    def take_set_aside(self) -> list[str]:
        """The steering files that have been set aside since this was last asked."""
        paths, self._set_aside = self._set_aside, []
        return paths

    def can_commit(self) -> bool:
        """Whether git can add and commit inside."""
        return self._layout.can_commit(self.guarded)

    async def start(
        self, launch: ConfinedProgram, view: View, unprotected: Sequence[Path], *, watch: bool
    ) -> Program:
        """Start a program. With `watch`, its steering files are set aside even if Gearshift dies."""
        await self.look()
        mounts, folder = await self._mounts(view, unprotected), self._layout.folder
        env = launch.env | {b"TMPDIR": b"/tmp", b"PWD": bytes(Path(folder))}
        launch = replace(launch, folder=folder, env=env, watched=self.guarded.absent if watch else ())
        if view != "read" and not (self._spans and self._spans[-1][1] == math.inf):
            self._spans.append((time.time(), math.inf))
        began = time.time()
        self._running.append(program := await self._backend.start(launch, view, mounts))
        if watch and view != "read":
            self._waited[program] = (began, math.inf)
            program.exited.add_done_callback(
                lambda _code: self._waited.update({program: (began, time.time())})
            )
        return program

    async def aclose(self) -> None:
        """End everything in the sandbox, and remove its files."""
        try:
            await self._backend.aclose()
            await self.settle()
        finally:
            await in_daemon_thread(self._scratch.remove)

    async def _mounts(self, view: View, unprotected: Sequence[Path]) -> tuple[Mount, ...]:
        guarded, known = self.guarded, self._laid_out.get(view)
        if known is None or known[:2] != (guarded, unprotected):
            mounts = await in_daemon_thread(lambda: self._layout.mounts(view, guarded, unprotected))
            known = self._laid_out[view] = guarded, unprotected, mounts
        return (*current(known[2]), *self._probe.mounts)
