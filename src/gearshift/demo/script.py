"""What the simulated models say in the demo. Only the replies are scripted; what they act on is real."""

import asyncio
import re
import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gearshift.i18n import N_, _
from gearshift.simulator import Reply, Request, Step, call

TASK = N_("Migrate every call of pkg/old to pkg/new.")
CHECK = f"{shlex.quote(Path(sys.executable).name)} -m unittest -q"
WORKER_CHECK = f"{CHECK} test_shop.CallSites"
_NEW_BODY = 'return f"${cents // 100}.{cents % 100:02}"'
_WRONG_FIX = 'return f"${cents // 100}.{abs(cents) % 100:02}"'
_RIGHT_FIX = """return f"${'-' if cents < 0 else ''}{abs(cents) // 100}.{abs(cents) % 100:02}\""""

_Scripted = Reply | str | Callable[[Request], Reply | str]


def steps(seconds: float) -> list[Step]:
    """The replies, in the order in which they are asked for, each taking this long."""

    async def paced(step: _Scripted, request: Request) -> Reply | str:
        await asyncio.sleep(seconds)
        return step(request) if callable(step) else step

    return [partial(paced, step) for step in _replies()]


def _replies() -> list[_Scripted]:
    """The lead starts in `first` and hands the edits to `cheap`. A fix that fails then shifts it to `top`."""
    brief = _("In each file of shop/, replace pkg.old with pkg.new.")
    job = {"cmd": "task", "model": "cheap", "prompt": brief, "check": WORKER_CHECK}
    return [
        call("search", glob="*.py"),
        Reply(
            text=_("Ten files need the same mechanical edit, so the cheap gear can do it."),
            calls=[("model", job)],
        ),
        call("search", glob="shop/*.py"),
        _reads,
        _edits,
        _("All ten files now use pkg.new."),
        _("The migration is done."),
        call("edit", path="pkg/new.py", old=_NEW_BODY, new=_WRONG_FIX),
        _("Refunds were formatted wrongly; that is fixed."),
        Reply(
            text=_("Floor division rounds a negative amount away from zero, so the sign must be split off."),
            calls=[("edit", {"path": "pkg/new.py", "old": _WRONG_FIX, "new": _RIGHT_FIX})],
        ),
        _("Every call now uses pkg.new, which also formats refunds as pkg.old did."),
    ]


def _files(request: Request) -> list[str]:
    return sorted(set(re.findall(r"shop/\w+\.py", request.text)))


def _reads(request: Request) -> Reply:
    return Reply(calls=[("read", {"path": file}) for file in _files(request)])


def _edits(request: Request) -> Reply:
    edit = {"old": "pkg.old", "new": "pkg.new", "all": True}
    return Reply(calls=[("edit", {"path": file, **edit}) for file in _files(request)])
