"""Scripted jobs, each done alone, with `use`, with a retyped `delegate`, by reference, and as a relay.

A script lists the replies of every model in the order in which they are asked for. Each job follows a task
that left about 20,000 tokens in the session model's cache, and ends with an answer from that model.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import TypeVar

from msgspec import Struct

from benchmarks.stage import FABLE, HAIKU, OPUS, BenchmarkError, lines, staged
from gearshift.events import Result
from gearshift.simulator import Reply, Request, Step, call

T = TypeVar("T")
Script = Iterator[Step]

WAYS = ("One model", "`use`", "Retyped `delegate`", "By reference or `task`", "`relay`")
TOP_GEARS = {"The same model at more effort": f"{OPUS}@xhigh", "A dearer model": FABLE}
_RELAY = WAYS.index("`relay`")
_SECONDS_A_CALL = 8
_ANSWER = lines("answer", 400)
_BRIEF = lines("brief", 1200)


class Scenario(Struct, frozen=True):
    """A job: its files, a script for each of the `WAYS` that suit it, and a command that passes when done."""

    files: dict[str, str]
    scripts: tuple[Callable[[], Script], ...]
    check: str = "true"


async def cost(scenario: Scenario, way: int) -> Decimal:
    """What a job is billed when it is done in one of the `WAYS`."""
    policy = "relay" if way == _RELAY else "auto"
    result = await _run(scenario, scenario.scripts[way](), policy=policy)
    if result.calls[-1].via != ("relay" if way == _RELAY else "session"):
        raise BenchmarkError(f"{WAYS[way]} ended on the wrong route: {result.calls[-1].via}.")
    return result.cost_usd


async def shift(top: str) -> tuple[Decimal, Decimal]:
    """What a bug that only `top` can fix is billed: if the task is sent there, and if it shifts there."""
    job, fix = bug(cheap_can=False), [_patch("fixed")]
    direct = await _run(job, [*_STUDY, *fix], top, model="top", check=job.check)
    again = [] if top.startswith(f"{OPUS}@") else _STUDY  # another model does not get the transcript
    tries = [_patch("wrong"), _ANSWER, _patch("again"), _ANSWER]
    shifted = await _run(job, [*_STUDY, *tries, *again, *fix], top, check=job.check)
    if shifted.calls[-1].via != "shift":
        raise BenchmarkError("The task did not shift.")
    return direct.cost_usd, shifted.cost_usd


async def _run(
    scenario: Scenario, script: Iterable[Step], top: str = f"{OPUS}@xhigh", **options: str
) -> Result:
    gears = {"first": f"{OPUS}@high", "top": top, "cheap": HAIKU}
    with staged("\n".join(f'gears.{role} = "CLAUDEAI:{gear}"' for role, gear in gears.items())) as stage:
        earlier = {f"earlier/{n}.py": lines(f"e{n}", 15_000) for n in range(5)}
        for name, text in (earlier | scenario.files).items():
            stage.file(name, text)
        reads = (call("read", path=name) for name in earlier)
        steps = deque([*reads, _ANSWER, *script, _ANSWER])

        def answer(request: Request) -> Step:
            if not steps:
                raise BenchmarkError("More calls were made than the script has replies.")
            step = steps.popleft()
            stage.clock.jump(_SECONDS_A_CALL if request.tools else 0)
            return step(request) if callable(step) else step

        stage.play(answer)
        async with stage.session(None) as session:
            await stage.run(session, "Get to know the code.")
            result = await stage.run(session, lines("task", 300), **options)
            if steps or (await session.shell(scenario.check)).is_error:
                raise BenchmarkError("The script did not finish the job.")
        return result


def digest() -> Scenario:
    """Find the root errors in a log of 50,000 tokens."""
    log, findings = lines("log", 200_000), lines("findings", 1200)
    rows = log.split("\n")
    pages = range(1, len(rows) + 1, 280)
    read = Reply(calls=[("read", {"path": "build.log", "offset": at, "limit": 280}) for at in pages])

    def alone() -> Script:
        yield read

    def switched() -> Script:
        yield from (_use("cheap"), read, Reply(findings, _RESET.calls))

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
    scripts = (work, partial(_away, work), partial(work, True), by_reference, partial(_planned, work))
    return Scenario(files, scripts, check)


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

    scripts = (work, partial(_away, work), partial(work, True), by_task, partial(_planned, work))
    return Scenario(files, scripts, check)


def bug(*, cheap_can: bool) -> Scenario:
    """Fix a bug that takes eight files to understand. If `cheap` cannot, it writes two wrong patches."""
    files = {f"src/{n}.py": lines(f"s{n}", 6000) for n in range(len(_STUDY))}
    files["failure.txt"] = lines("failure", 2000)
    check = "grep -q fixed src/fix.py || { cat failure.txt; exit 1; }"
    run_check = call("shell", command=check)
    cheap_patches = [_patch(name) for name in (["fixed"] if cheap_can else ["wrong", "again"])]
    own_fix = [] if cheap_can else [_patch("fixed"), run_check]

    def alone() -> Script:
        yield from (*_STUDY, _patch("fixed"), run_check)

    def switched() -> Script:
        yield from (_use("cheap"), *_STUDY)
        for patch in cheap_patches:
            yield from (patch, run_check)
        yield from (_RESET, *own_fix)

    def retyped() -> Script:
        yield from _STUDY
        for patch in cheap_patches:  # only the two files that matter are pasted
            yield _delegate("\n".join([_BRIEF, files["src/0.py"], files["src/1.py"]]))
            yield Reply(patch.calls[0][1]["content"], thinking=patch.thinking)
            yield from (Reply(calls=patch.calls), run_check)
        yield from own_fix

    def by_task() -> Script:
        yield from (_task(check), *_STUDY)
        for patch in cheap_patches:
            yield from (patch, _ANSWER)
        if not cheap_can:
            yield from (*_STUDY, _patch("fixed"), _ANSWER)

    return Scenario(files, (alone, switched, retyped, by_task), check)


def scenarios() -> dict[str, Scenario]:
    """Every job, by its name in the tables."""
    return {
        "Digest a 50k-token log": digest(),
        "Translate 30 files": translation(),
        "Migrate 40 call sites": migration(20),
        "Migrate 2 call sites": migration(1),
        "Fix a bug that `cheap` can": bug(cheap_can=True),
        "Fix a bug that `cheap` cannot": bug(cheap_can=False),
    }


_RESET = call("model", cmd="reset")
_STUDY = [call("read", path=f"src/{n}.py") for n in range(8)]


def _patch(name: str) -> Reply:
    write = call("write", path="src/fix.py", content=lines(name, 1500))
    return Reply(calls=write.calls, thinking=lines("why", 3000))


def _use(gear: str) -> Reply:
    return call("model", cmd="use", model=gear)


def _planned(work: Callable[[], Script]) -> Script:
    """The same work, with a written plan in its first reply."""
    first, *rest = work()
    yield from (Reply(_BRIEF, first.calls), *rest)


def _away(work: Callable[[], Script]) -> Script:
    yield from (_use("cheap"), *work(), _RESET)


def _delegate(prompt: str, **more: object) -> Reply:
    return call("model", cmd="delegate", model="cheap", prompt=prompt, **more)


def _task(check: str) -> Reply:
    return call("model", cmd="task", model="cheap", prompt=_BRIEF, check=check)


def _batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]
