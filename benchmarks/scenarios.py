"""Scripted jobs, each done in four ways: alone, with `use`, with a retyped `delegate`, and by reference.

A script lists the replies of every model in the order in which they are asked for. Each job follows a task
that left about 20,000 tokens in the session model's cache, and ends with an answer from that model.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import TypeVar

from msgspec import Struct

from benchmarks.stage import OPUS, BenchmarkError, lines, staged
from gearshift.simulator import Reply, Request, Step, call

T = TypeVar("T")
Script = Iterator[Step]

WAYS = ("One model", "`use`", "Retyped `delegate`", "By reference or `task`")
_TIERS = ("fast-cheap", "balanced", "frontier")
_SECONDS_A_CALL = 8
_ANSWER = lines("answer", 400)
_BRIEF = lines("brief", 1200)


class Scenario(Struct, frozen=True):
    """A job: its files, a script for each of the `WAYS`, and a command that passes once it is done."""

    files: dict[str, str]
    scripts: tuple[Callable[[], Script], ...]
    check: str = "true"


async def cost(scenario: Scenario, way: int) -> Decimal:
    """What a job is billed when it is done in one of the `WAYS`."""
    with staged() as stage:
        earlier = {f"earlier/{n}.py": lines(f"e{n}", 15_000) for n in range(5)}
        for name, text in (earlier | scenario.files).items():
            stage.file(name, text)
        reads = (call("read", path=name) for name in earlier)
        steps = deque([*reads, _ANSWER, *scenario.scripts[way](), _ANSWER])

        def answer(request: Request) -> Step:
            if not steps:
                raise BenchmarkError("More calls were made than the script has replies.")
            step = steps.popleft()
            stage.wait(_SECONDS_A_CALL if request.tools else 0)
            return step(request) if callable(step) else step

        stage.play(answer)
        async with stage.session(OPUS) as session:
            await stage.run(session, "Get to know the code.")
            result = await stage.run(session, lines("task", 300))
            if steps or result.calls[-1].via != "session" or (await session.shell(scenario.check)).is_error:
                raise BenchmarkError(f"{WAYS[way]} did not finish the job.")
        return result.cost_usd


def digest() -> Scenario:
    """Find the root errors in a log of 50,000 tokens."""
    log, findings = lines("log", 200_000), lines("findings", 1200)
    rows = log.split("\n")
    pages = range(1, len(rows) + 1, 280)
    read = Reply(calls=[("read", {"path": "build.log", "offset": at, "limit": 280}) for at in pages])

    def alone() -> Script:
        yield read

    def switched() -> Script:
        yield from (_use("fast-cheap"), read, Reply(findings, _RESET.calls))

    def retyped() -> Script:
        yield read
        for part in _batches(rows, len(rows) // 4 + 1):  # one reply cannot hold it all
            yield from (_delegate("Name the root errors.\n" + "\n".join(part)), findings)

    def by_reference() -> Script:
        yield from (_delegate("Name the root errors.", inputs=["build.log"]), findings)

    return Scenario({"build.log": log}, (alone, switched, retyped, by_reference))


def translation() -> Scenario:
    """Translate 30 files of 1,000 tokens each, five at a time."""
    files = {f"en/{n}.md": lines(f"page{n}", 4000) for n in range(30)}

    def translate(request: Request) -> str:
        return files[f"en/{re.findall(r'page([0-9]+)', request.text)[0]}.md"].upper()

    def work(retype: bool = False) -> Script:
        for names in _batches(list(files), 5):
            yield Reply(calls=[("read", {"path": name}) for name in names])
            if retype:
                yield Reply(calls=[_delegate(f"Translate.\n{files[name]}").calls[0] for name in names])
                yield from [translate] * len(names)
            yield Reply(
                calls=[("write", {"path": f"pt/{n[3:]}", "content": files[n].upper()}) for n in names]
            )

    def by_reference() -> Script:
        yield _delegate("Translate.", inputs=["en/*.md"], each=True, output="pt/{stem}.md")
        yield from [translate] * len(files)

    check = 'test "$(cat en/* | tr a-z A-Z)" = "$(cat pt/*)"'
    return Scenario(files, (work, partial(_away, work), partial(work, True), by_reference), check)


def migration(modules: int) -> Scenario:
    """Change two call sites in each of some files of 1,500 tokens."""
    sites = ["old_api(first)", "old_api(second)"]
    files = {f"pkg/{n}.py": "\n".join([sites[0], lines(f"m{n}", 6000), sites[1]]) for n in range(modules)}
    check = "! grep -rq old_api pkg"

    def work(retype: bool = False) -> Script:
        yield call("search", pattern="old_api", path="pkg")
        for name, text in files.items():
            yield call("read", path=name)
            edits = [{"path": name, "old": site, "new": site.replace("old", "new")} for site in sites]
            if retype:
                yield from (_delegate(f"Give the edits for new_api.\n{text}"), str(edits))
            yield Reply(calls=[("edit", edit) for edit in edits])
        yield call("shell", command=check)

    def by_task() -> Script:
        yield from (_task(check), *work(), _ANSWER)

    return Scenario(files, (work, partial(_away, work), partial(work, True), by_task), check)


def cascade(solver: int) -> Scenario:
    """Fix a bug that takes eight files to understand, and that no tier below `solver` can fix."""
    files = {f"src/{n}.py": lines(f"s{n}", 6000) for n in range(8)}
    files["failure.txt"] = lines("failure", 2000)
    check = "grep -q fixed src/fix.py || { cat failure.txt; exit 1; }"
    study = [call("read", path=f"src/{n}.py") for n in range(8)]
    run_check = call("shell", command=check)

    def patches(tier: int) -> list[str]:
        """What a tier writes: the fix, or two wrong ones."""
        names = ["fixed"] if tier == solver else [f"wrong{tier}", f"again{tier}"]
        return [lines(name, 1500) for name in names]

    def write(patch: str) -> Reply:
        return Reply(calls=[("write", {"path": "src/fix.py", "content": patch})], thinking=lines("why", 3000))

    def alone() -> Script:
        yield from (*study, write(patches(solver)[0]), run_check)

    def switched() -> Script:
        for tier in range(solver + 1):
            yield _use(_TIERS[tier]) if tier < 2 else _RESET
            yield from [] if tier else study
            for patch in patches(tier):
                yield from (write(patch), run_check)
        yield from [_RESET] * (solver < 2)

    def retyped() -> Script:
        yield from study
        for tier in range(solver + 1):
            for patch in patches(tier):
                if tier < 2:  # only the two files that matter are pasted
                    yield _delegate("\n".join([_BRIEF, files["src/0.py"], files["src/1.py"]]), _TIERS[tier])
                    yield Reply(patch, thinking=write(patch).thinking)
                yield from (Reply(calls=write(patch).calls) if tier < 2 else write(patch), run_check)

    def by_task() -> Script:
        yield _task(check)
        for tier in range(solver + 1):
            yield from study
            for patch in patches(tier):
                yield from (write(patch), _ANSWER)

    return Scenario(files, (alone, switched, retyped, by_task), check)


def scenarios() -> dict[str, Scenario]:
    """Every job, by its name in the tables."""
    return {
        "Digest a 50k-token log": digest(),
        "Translate 30 files": translation(),
        "Migrate 40 call sites": migration(20),
        "Migrate 2 call sites": migration(1),
        "Fix a bug: first tier can": cascade(0),
        "Fix a bug: second tier can": cascade(1),
        "Fix a bug: only the last can": cascade(2),
    }


_RESET = call("model", cmd="reset")


def _use(tier: str) -> Reply:
    return call("model", cmd="use", model=tier)


def _away(work: Callable[[], Script]) -> Script:
    yield from (_use("fast-cheap"), *work(), _RESET)


def _delegate(prompt: str, tier: str = "fast-cheap", **more: object) -> Reply:
    return call("model", cmd="delegate", model=tier, prompt=prompt, **more)


def _task(check: str) -> Reply:
    return call("model", cmd="task", model="fast-cheap", prompt=_BRIEF, check=check)


def _batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]
