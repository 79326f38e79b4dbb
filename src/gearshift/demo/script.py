"""What the simulated models say in the demo. Only the replies are scripted; what they act on is real."""

import asyncio
import re
import shlex
import sys
from collections.abc import Callable
from functools import partial

from gearshift.i18n import N_, _
from gearshift.simulator import Reply, Request, Step, call, refusal

TASK = N_("Migrate every call of pkg/old to pkg/new, then run the tests.")
LEAD = "CLAUDEAI:claude-opus-5"
READER = "GOOGLEAI:gemini-3.5-flash-lite"
EDITOR = "CLAUDEAI:claude-haiku-4-5-20251001"
TESTS = f"{shlex.quote(sys.executable)} -m unittest -q"

_Scripted = Reply | Callable[[Request], Reply | str]


def steps(seconds: float) -> list[Step]:
    """The replies, in the order in which they are asked for, each taking this long."""

    async def paced(step: _Scripted, request: Request) -> Reply | str:
        await asyncio.sleep(seconds)
        return step(request) if callable(step) else step

    return [partial(paced, step) for step in _replies()]


def _replies() -> list[_Scripted]:
    question = _("Which files call pkg.old, and how often?")
    return [
        call("model", cmd="list"),
        call("model", cmd="delegate", model=READER, prompt=question, inputs=["shop/*.py"]),
        _survey,
        Reply(
            text=_("The edits are mechanical, so a cheaper model can make them."),
            calls=[("model", {"cmd": "use", "model": EDITOR})],
        ),
        _edits,
        call("model", cmd="reset"),
        refusal(category="cyber", explanation=_("A scripted false alarm, to show the recovery.")),
        call("shell", command=TESTS),
        _verdict,
    ]


def _survey(request: Request) -> str:
    inputs = re.findall(r'<input name="(.+?)">(.*?)</input>', request.text, re.DOTALL)
    return "; ".join(f"{name} {text.count('pkg.old.money(')}" for name, text in sorted(inputs))


def _edits(request: Request) -> Reply:
    files = re.findall(r"(shop/\w+\.py) \d", request.text)
    return Reply(
        calls=[("edit", {"path": f, "old": "pkg.old", "new": "pkg.new", "all": True}) for f in files]
    )


def _verdict(request: Request) -> str:
    if request.last.strip().endswith("OK"):
        return _("Every call now uses pkg.new, and the tests pass.")
    return _("The tests fail:") + f"\n{request.last}"
