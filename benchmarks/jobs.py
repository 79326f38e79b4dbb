"""The tasks that `scale.py` times. Each sets its folder up for a size, and gives the model's side of it."""

import json
import random
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import Struct

from benchmarks import fronts
from benchmarks.stub import Stub
from benchmarks.timing import GEARSHIFT, Place, git, source, write
from gearshift.simulator import Reply, call

DONE = Reply("That is done.")
DELTA = 16  # characters in each streamed piece: about four tokens


class Script(Struct, frozen=True):
    """The model's replies, and the `proof` that their work was done, which the last request must hold.

    `files` are written afresh before each run, and `session` is resumed.
    """

    replies: list[Reply]
    proof: str
    files: dict[str, str] = {}
    session: str | None = None


class Job(Struct, frozen=True):
    """A task and its usual size. With `in_repository`, it runs in one that has this many files."""

    title: str
    size: int
    unit: str
    script: Callable[[Place, Stub, int], Script]
    in_repository: bool = False


@cache
def repository(root: Path, files: int) -> Path:
    """A committed repository with this many files, a hundred in a folder."""
    folder, texts = root / f"repository-{files}", [source(2000, seed) for seed in range(199)]
    for n in range(files):
        write(folder / f"src/part_{n // 2500}/package_{n // 100}/module_{n}.py", texts[n % len(texts)])
    write(folder / "src/last.py", "def needle_in_here(): ...\n")
    for args in (["init"], ["add", "."], ["commit", "-m", "Add everything"]):
        git(folder, *args)
    return folder


def one_answer(place: Place, stub: Stub, size: int) -> Script:
    return Script([DONE], fronts.TASK)


def search(place: Place, stub: Stub, files: int) -> Script:
    patterns = [{"pattern": "def "}, {"glob": "**/package_7/*"}, {"pattern": r"needle_\w+_here"}]
    return Script([*(call("search", **arguments) for arguments in patterns), DONE], "def needle_in_here")


def worker(place: Place, stub: Stub, files: int) -> Script:
    change = call("shell", command="sed -i '1i # seen' src/part_0/package_3/*.py")
    brief = call("model", cmd="task", model="fast-cheap", prompt="Mark the third package.")
    return Script([brief, change, DONE, DONE], "package_3/module_300.py")


def long_session(place: Place, stub: Stub, turns: int) -> Script:
    """Reads, commands, searches and edits in turn, each with a sentence and a thought."""
    chance, files = random.Random(turns), {f"code/m{n}.py": source(20_000, n) for n in range(40)}
    files["code/count.py"] = "count = 3\n"
    replies = []
    for turn in range(turns):
        path, line = f"code/m{chance.randrange(40)}.py", chance.randrange(1, 300)
        tool = [
            ("read", {"path": path, "offset": line, "limit": 80}),
            ("shell", {"command": f"tail -n +{line} {path} | head -n 40"}),
            ("search", {"pattern": chance.choice(["return self", "raise ", "import "]), "path": path}),
            ("edit", {"path": "code/count.py", "old": f"= {turn}\n", "new": f"= {turn + 4}\n"}),
        ][turn % 4]
        replies.append(Reply(f"Step {turn}: next is {path}.", [tool], thinking=source(200, turn) or "Go on."))
    return Script([*replies, call("read", path="code/count.py"), DONE], f"count = {turns + 3}", files)


def resumed_session(place: Place, stub: Stub, turns: int) -> Script:
    earlier = long_session(place, stub, turns)
    perform(place, stub, earlier, fronts.command)
    place.run(GEARSHIFT, "sessions", "--json")
    return Script([DONE], earlier.proof, session=json.loads(place.output.read_bytes())[0]["id"])


def skills(place: Place, stub: Stub, count: int) -> Script:
    """Published skills write their descriptions in all three of these ways."""
    for n in range(count):
        about = (
            f"Handles chore number {n}. Use it when the user mentions that chore, or files that belong to it"
        )
        description = [about, f'"{about}: all of them."', f">-\n  {about}"][n % 3]
        text = (
            f"---\nname: chore-{n}\ndescription: {description}\n---\nSteps of chore {n}.\n{source(6000, n)}"
        )
        write(place.work / f".agents/skills/chore-{n}/SKILL.md", text)
    return Script([call("skill", name="chore-7"), DONE], "Steps of chore 7.")


def delegation(place: Place, stub: Stub, inputs: int) -> Script:
    for n in range(inputs):
        write(place.work / f"in/m{n}.py", source(8000, n))
    order = {"inputs": ["in/*.py"], "each": True, "output": "out/{stem}.py", "prompt": "Tidy this."}
    answers = [Reply(source(4000, -n), chunk=DELTA) for n in range(inputs)]
    first, stale = call("model", cmd="delegate", model="fast-cheap", **order), source(4000)
    files = {f"out/m{n}.py": stale for n in range(inputs)}
    return Script([first, *answers, DONE], f"{inputs} of {inputs} written", files)


def streamed_argument(place: Place, stub: Stub, kilobytes: int) -> Script:
    """With a last call that reads the size back."""
    content = source(kilobytes * 1000)
    writing = Reply(calls=[("write", {"path": "new.py", "content": content})], chunk=DELTA)
    replies = [writing, call("shell", command="wc -c new.py && rm new.py"), DONE]
    return Script(replies, f"{len(content.encode())} new.py")


def streamed_answer(place: Place, stub: Stub, kilobytes: int) -> Script:
    section = "## Part {0}\n\nWhat **it** does, and `why`.\n\n- one\n- two\n\n```python\n{1}```\n\n"
    text = "".join(section.format(n, source(950, n)) for n in range(kilobytes))
    return Script([Reply(text, chunk=DELTA)], fronts.TASK)


def loud_command(place: Place, stub: Stub, megabytes: int) -> Script:
    write(place.work / "chunk.txt", source(10_000_000))
    line = f"for n in $(seq {megabytes // 10}); do cat chunk.txt; done; echo printed $((6 * 7))"
    return Script([call("shell", command=line), DONE], "printed 42")


def large_edit(place: Place, stub: Stub, kibibytes: int) -> Script:
    half = source(kibibytes * 1024 // 2 - 4096)
    edit = call("edit", path="large.py", old="the_old_value = 1", new="the_new_value = 2")
    replies = [edit, call("shell", command="grep -c the_new_value large.py | sed 's/^/found /'"), DONE]
    return Script(replies, "found 1", {"large.py": f"{half}the_old_value = 1\n{half}"})


def wide_edit(place: Place, stub: Stub, lines: int) -> Script:
    """A rename that leaves no line unique, which is the hard case for a diff."""
    records = [{"id": n, "depth": n % 31} for n in range(lines // 4)]
    edit = call("edit", path="data.json", old='"id"', new='"key"', all=True)
    return Script([edit, DONE], f"Edited {len(records)} places", {"data.json": json.dumps(records, indent=2)})


JOBS = {
    "start": Job("One answer in a repository", 10_000, "files", one_answer, in_repository=True),
    "search": Job("Three searches", 10_000, "files", search, in_repository=True),
    "worker": Job("A worker that changes 100 files", 10_000, "files", worker, in_repository=True),
    "session": Job("A long session", 200, "turns", long_session),
    "resume": Job("Its resume", 200, "turns", resumed_session),
    "skills": Job("Loading a skill", 20, "skills", skills),
    "delegate": Job("A delegate that rewrites each input", 20, "inputs", delegation),
    "argument": Job("A streamed `write`", 500, "kB", streamed_argument),
    "answer": Job("A streamed answer", 20, "kB", streamed_answer),
    "output": Job("A command's output", 100, "MB", loud_command),
    "edit": Job("One edit in a large file", 3276, "KiB", large_edit),
    "diff": Job("A rename all through a file", 4000, "lines", wide_edit),
}


def perform(place: Place, stub: Stub, script: Script, front: Callable[..., fronts.Used]) -> fronts.Used:
    """Run a script through a front end, and see that all of it was done."""
    for name, text in script.files.items():
        write(place.work / name, text)
    stub.script(script.replies)
    used = front(place, script.session)
    place.require(not stub.replies, "it stopped before the script's end")
    place.require(script.proof.encode() in stub.bodies[-1], f"the last request lacks {script.proof!r}")
    return used
