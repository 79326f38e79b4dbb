import os
import stat
import time

import pytest

from gearshift.simulator import call


class Desk:
    """An open session, and a user who works in the same folder."""

    def __init__(self, bench, session):
        self.bench, self.session = bench, session

    async def task(self, *steps, text="Work."):
        """Run a task. Text is a command, and a function is what the user does while the model thinks."""
        replies, waiting = [], []
        for step in (*steps, None):
            if callable(step):
                waiting.append(step)
                continue
            reply = call("shell", command=step) if isinstance(step, str) else step or "Done."
            replies.append(_after(waiting, reply) if waiting else reply)
            waiting = []
        self.bench.script(*replies)
        result = await self.bench.follow(self.session.stream(text))
        assert result.status == "done", result.error
        return result

    def tree(self):
        """Everything in the workspace but git's own files: each path's mode, and its bytes or its target."""
        found = {}
        for folder, folders, files in os.walk(self.bench.work):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (self.bench.work / folder / name for name in folders + files):
                mode = path.lstat().st_mode
                content = path.read_bytes() if stat.S_ISREG(mode) else path.is_symlink() and path.readlink()
                found[str(path.relative_to(self.bench.work))] = (oct(mode), content)
        return found

    def text(self, name):
        return (self.bench.work / name).read_text()


def _after(actions, reply):
    def step(_request):
        time.sleep(0.015)  # files take their times from a clock that ticks only every few milliseconds
        for action in actions:
            action()
        time.sleep(0.015)
        return reply

    return step


@pytest.fixture
def sit():
    """Makes the desk for a session that a test has opened itself."""
    return Desk


@pytest.fixture
async def desk(bench):
    async with bench.session() as session:
        yield Desk(bench, session)
