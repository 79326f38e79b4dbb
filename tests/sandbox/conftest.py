import shutil
import subprocess
from functools import cache

import pytest
from msgspec.structs import replace
from tools.toolbench import ToolBench

from gearshift.tools.base import ToolContext
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rulebook import Rulebook
from gearshift.workspace.sandbox.status import SandboxStatus
from gearshift.workspace.worktree import Worktree


@cache
def has_namespaces():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0


@pytest.fixture
async def confined(tmp_path):
    """Makes tool benches with the sandbox on. With `prove`, the test is skipped where it cannot work."""
    top, made = tmp_path.resolve(), []
    (top / "home").mkdir()

    async def make(*, sandbox="auto", mode="coder", yes=False, original=None, prove=True, **options):
        b = ToolBench(top, **options)
        made.append(b)
        b.git("init", "-q")
        b.git("config", "user.name", "Test")
        b.git("config", "user.email", "test@example.invalid")
        b.settings = replace(b.settings, sandbox=replace(b.settings.sandbox, mode=sandbox), original=original)
        b.worktree = Worktree(b.settings, b.store, b.outputs, {})
        b.worktree.snapshots.begin_task(1)
        await b.worktree.sandbox.begin_task(b.events.append)
        b.permissions = Permissions(
            Rulebook(b.settings, b.store),
            approve=b.permissions.approve,
            yes=yes,
            mode=mode,
            sandbox=b.worktree.sandbox,
        )
        keeper = type(b.context.outputs)(b.outputs, b.worktree)
        b.context = ToolContext(b.worktree, b.permissions, keeper, b.context.seen)
        b.offer(())
        if prove and not has_namespaces():
            pytest.skip("the sandbox needs bwrap, and permission to make namespaces")
        if prove:
            assert await b.worktree.sandbox.check() == SandboxStatus("on")
        return b

    yield make
    for one in made:
        await one.worktree.aclose()
        one.log.close()
        one.store.close()
