"""The tasks that `scale.py` times. Each sets its folder up for a size, and gives the model's side of it."""

import html
import json
import random
import sys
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
    """The calls come in any order, so the inputs differ only in a line that every answer leaves out."""
    code = source(8000)
    for n in range(inputs):
        write(place.work / f"in/m{n}.py", f"import unused_{n}\n{code}")
    order = {"inputs": ["in/*.py"], "each": True, "output": "out/{stem}.py", "prompt": "Tidy this."}
    answers = [Reply(code.replace("self", "this"), chunk=DELTA)] * inputs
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


def configure(place: Place, settings: str) -> None:
    """Add to the user's settings."""
    with (place.home / "config.toml").open("a") as file:
        file.write(settings)


def confined_commands(place: Place, stub: Stub, count: int) -> Script:
    """Every third command writes a file. Outside a sandbox each would need an approval, and not run."""
    place.yes = False
    lines = [
        "awk 'NR > {0} % 90' code.py | head -n 40",
        "sort code.py | uniq -c | tail",
        "echo {0} >> log.txt",
    ]
    commands = [call("shell", command=lines[n % 3].format(n)) for n in range(count)]
    last = call("shell", command="awk 'END {print \"logged\", NR}' log.txt")
    return Script([*commands, last, DONE], f"logged {count // 3}", {"code.py": source(8000), "log.txt": ""})


def change_in_repository(place: Place, stub: Stub, files: int) -> Script:
    """A confined command, which needs the sandbox and a snapshot before it and after."""
    place.yes = False
    line = "sed -i '1i # seen' src/part_0/package_5/*.py && echo changed $((6 * 7))"
    return Script([call("shell", command=line), DONE], "changed 42")


def shift(place: Place, stub: Stub, files: int) -> Script:
    """Edits, and then the same failure until the task shifts, with a brief that holds their diff."""
    configure(place, 'gears.top = "CLAUDEAI:claude-opus-5"\n')
    old = {f"m{n}.py": f"the_value = {n}\n{source(8000, n)}" for n in range(files)}
    edits = [("edit", {"path": name, "old": "the_value", "new": "the_number"}) for name in old]
    stuck = [call("shell", command="exit 1")] * 3
    return Script([Reply(calls=edits), *stuck, DONE], "An earlier attempt failed", old)


def hooked_calls(place: Place, stub: Stub, count: int) -> Script:
    before, after = "grep -q tool_name", "cat > /dev/null; echo seen $((6 * 7)) >&2; exit 2"
    for on, command in (("before_tool", before), ("after_tool", after)):
        configure(place, f"[[hooks]]\non = {on!r}\ncommand = {command!r}\n")
    reads = [call("read", path="code.py", offset=n + 1, limit=40) for n in range(count)]
    return Script([*reads, DONE], "seen 42", {"code.py": source(40_000)})


def instructions(place: Place, stub: Stub, folders: int) -> Script:
    """Each folder has instructions of its own and a rule with globs, and one file in each is read."""
    for n in range(folders):
        write(place.work / f"part_{n}/AGENTS.md", f"In part {n}, keep to the style.\n" * 20)
        rule = f'---\npaths: ["part_{n}/**/*.{{py,pyi}}"]\n---\nThe rule of part {n}.\n'
        write(place.work / f".claude/rules/part_{n}.md", rule)
        write(place.work / f"part_{n}/src/code.py", source(2000, n))
    reads = [call("read", path=f"part_{n}/src/code.py") for n in range(folders)]
    return Script([*reads, DONE], f"The rule of part {folders - 1}.")


def web_page(place: Place, stub: Stub, kilobytes: int) -> Script:
    section = (
        '<section><h2>Part {0}</h2><p>What <b>it</b> does, and <a href="/why/{0}">why</a>.</p>'
        "<table><tr><th>Name<td><code>part_{0}</code></table><ul><li>one<li>two</ul><pre>{1}</pre></section>"
    )
    body = "".join(section.format(n, html.escape(source(700, n))) for n in range(kilobytes))
    stub.page = f"<!doctype html><title>Parts</title><main>{body}</main>".encode()
    return Script([call("read", path=f"{stub.url}/page"), DONE], "## Part 1")


def many_mcp_tools(place: Place, stub: Stub, count: int) -> Script:
    """The tools are too many to offer, so the model finds one and then calls it."""
    server = [sys.executable, "-IS", str(Path(__file__).with_name("chores.py")), str(count)]
    configure(place, f"mcp_servers.chores.command = {json.dumps(server)}\n")
    use = call("mcp_call", name="chore_7", arguments={"target": "the tests"})
    return Script([call("mcp_find", query="chore number 7"), use, DONE], "Did chore_7")


JOBS = {
    "start": Job("One answer in a repository", 10_000, "files", one_answer, in_repository=True),
    "search": Job("Three searches", 10_000, "files", search, in_repository=True),
    "worker": Job("A worker that changes 100 files", 10_000, "files", worker, in_repository=True),
    "snapshot": Job("A confined change", 10_000, "files", change_in_repository, in_repository=True),
    "session": Job("A long session", 200, "turns", long_session),
    "resume": Job("Its resume", 200, "turns", resumed_session),
    "sandbox": Job("Confined commands", 30, "commands", confined_commands),
    "shift": Job("Edits, then a shift to `top`", 20, "files", shift),
    "hooks": Job("Two hooks on each call", 20, "calls", hooked_calls),
    "instructions": Job("Nested instructions and rules", 20, "folders", instructions),
    "web": Job("Reading a web page", 200, "kB", web_page),
    "tools": Job("Finding and calling an MCP tool", 100, "tools", many_mcp_tools),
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
