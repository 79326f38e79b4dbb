"""Seeded histories of edits, commands, the user's own edits, kills, undos, redos and rewinds.

GEARSHIFT_HISTORIES says how many to try.
"""

import asyncio
import os
import random
import re
from functools import partial
from itertools import count

import pytest

from gearshift.simulator import Reply, call
from gearshift.workspace.snapshots import follower

NAMES = ["a", "b", "src/c", "src/d", "src/deep/e", "data/f"]
COMMANDS = [
    "mkdir -p $(dirname {one}); seq 20 > {one}; echo task-{n} >> {one}",
    "sed -i '2s/.*/task-{n}/' {one} {two}",
    "rm -rf {one}",
    "rm -rf $(dirname ./{one})/deep",
    "mkdir -p $(dirname {two}); mv {one} {two}",
    "mv src moved-{n}",
    "chmod {mode} {one}",
    "ln -sfn {one} link",
]


class Story:
    """One history, with what is known to be right after each of its events."""

    def __init__(self, bench, seed):
        self.bench, self.dice, self.numbers = bench, random.Random(seed), count()
        self.desk = None
        self.starts = []  # for each task that stands: the files before it, unless the user has acted since
        self.tasks = count(1)

    def command(self):
        one, two = self.dice.sample(NAMES, 2)
        mode = self.dice.choice(["600", "755", "664"])
        return self.dice.choice(COMMANDS).format(one=one, two=two, mode=mode, n=next(self.numbers))

    def user_edit(self, name):
        path = self.bench.work / name
        self.bench.file(name, (path.read_text() if path.exists() else "") + f"user-{next(self.numbers)}\n")
        self.starts = [(text, None) for text, _tree in self.starts]

    def begin_task(self):
        self.starts.append((text := f"Task {next(self.tasks)}.", self.desk.tree()))
        return text

    async def task(self):
        steps = []
        for _ in range(self.dice.randrange(5)):
            name, kind = self.dice.choice(NAMES), self.dice.random()
            if kind < 0.55:
                steps.append(self.command())
            elif kind < 0.9:
                content = f"task-{next(self.numbers)}\n" + "".join(f"{n}\n" for n in range(2, 21))
                steps += [call("read", path=name), call("write", path=name, content=content)]
            else:
                steps.append(partial(self.user_edit, f"notes-{next(self.numbers)}"))
        return await self.desk.task(*steps, text=self.begin_task())

    async def killed_task(self):
        """Another process resumes the session, runs a command and is killed."""
        session, asked = self.desk.session, len(self.bench.requests)
        await session.__aexit__()
        self.bench.script(call("shell", command=self.command()), Reply("Late.", delay=60))
        with self.bench.start("run", self.begin_task(), "--yes", "--resume", session.id) as process:
            while len(self.bench.requests) < asked + 2:
                assert process.poll() is None
                await asyncio.sleep(0.01)
            process.kill()
        self.desk.session = await self.bench.session(resume=session.id).__aenter__()

    async def user(self):
        """The user edits what a task has just changed, and may then undo that task."""
        changed = (await self.task()).files_changed
        self.user_edit(self.dice.choice([name for name in changed if name in NAMES] or NAMES))
        if self.dice.random() < 0.7:
            await self.undo()

    async def undo(self):
        await self.go_back(1, partial(self.desk.session.rewinder.undo, skip=self.dice.random() < 0.3))

    async def rewind(self):
        if not self.starts:
            return
        tasks = self.dice.randint(1, min(3, len(self.starts)))
        [point] = [
            point for point in self.desk.session.rewinder.points() if point.text == self.starts[-tasks][0]
        ]

        async def files_only():
            return (await self.desk.session.rewinder.rewind(point.entry, conversation=False)).undone

        await self.go_back(tasks, files_only)

    async def go_back(self, tasks, how):
        before = self.desk.tree()
        undone = await how()
        after = self.desk.tree()
        expected = self.starts[-tasks][1] if self.starts else before
        if expected is not None:
            assert (undone.declined, after) == ([], expected)
        if undone.outcome != "done":
            assert after == before
            return
        if not undone.declined:
            assert users_lines(before) <= users_lines(after)
        assert not (await self.desk.session.rewinder.redo()).declined
        assert self.desk.tree() == before
        if self.dice.random() < 0.7:
            await how()
            assert self.desk.tree() == after
            del self.starts[-tasks:]


def users_lines(tree):
    contents = (content for _mode, content in tree.values() if isinstance(content, bytes))
    return set(re.findall(rb"user-\d+", b"\n".join(contents)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("GEARSHIFT_HISTORIES", "3"))))
async def test_no_state_of_the_files_is_ever_lost(bench, sit, seed, monkeypatch):
    monkeypatch.setattr(follower, "_PAUSE_SECONDS", 0 if seed % 2 else 60)
    bench.file(".gitignore", "data/\n")
    for name in NAMES:
        bench.file(name, "".join(f"{n}\n" for n in range(1, 21)))
    bench.commit()
    story = Story(bench, seed)
    story.desk = sit(bench, await bench.session().__aenter__())
    events = [story.task] * 5 + [story.undo] * 4 + [story.user] * 3 + [story.rewind] * 2 + [story.killed_task]
    story.dice.shuffle(events)
    try:
        for event in [story.task, *events]:
            await event()
    finally:
        await story.desk.session.__aexit__()
