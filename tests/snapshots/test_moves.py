"""Undo after the task or the user has moved a folder, which leaves the times of its files as they were."""

import subprocess
from functools import partial

import pytest

from gearshift.simulator import call
from gearshift.workspace.snapshots.timeline import birth_time

FILES = {"src/a": "a\n", "src/deep/b": "b\n"}
RENAMED = {"lib/a": "a\n", "lib/deep/b": "b\n"}


@pytest.fixture(autouse=True)
def birth_times(tmp_path):
    if birth_time(bytes(tmp_path)) is None:
        pytest.skip("this disk does not keep the time at which a folder was made")


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        (["user: mv src lib"], RENAMED),
        (["echo task >> src/a", "user: mv src lib"], RENAMED),
        (["user: mv src lib", "echo task >> lib/a; touch lib/new"], RENAMED),
        (["user: mv src/deep src/deeper"], {"src/a": "a\n", "src/deeper/b": "b\n"}),
        (["user: echo mine >> src/a", "mv src lib"], FILES | {"src/a": "a\nmine\n"}),
        (["mv src lib", "user: echo mine >> lib/a"], FILES | {"src/a": "a\nmine\n"}),
        (["user: echo mine >> src/a", "mv src/a src/c"], FILES | {"src/c": "a\nmine\n"}),
        ([call("edit", path="src/a", old="a", new="task"), "mv src lib"], FILES),
        ([call("write", path="new/deep/c", content="task"), "mv new lib"], FILES),
        (["mv src lib", call("edit", path="lib/a", old="a", new="task")], FILES),
        (["mkdir new; mv src new/; mv new/src/deep new/; echo task >> new/deep/b"], FILES),
    ],
)
async def test_a_move_is_undone_whole_or_kept_whole(bench, desk, steps, left):
    def step_of(step):
        if isinstance(step, str) and step.startswith("user: "):
            return partial(subprocess.run, step[6:], shell=True, cwd=bench.work, check=True)
        return step

    for name, text in FILES.items():
        bench.file(name, text)
    paced = (part for step in ("touch first", *steps) for part in (lambda: None, step_of(step)))
    await desk.task(*paced)
    after = desk.tree()
    assert not desk.session.undo().declined
    folders = {name.rpartition("/")[0]: False for name in left}
    found = {name: content and content.decode() for name, (_mode, content) in desk.tree().items()}
    assert found == left | folders
    await desk.session.rewinder.redo()
    assert desk.tree() == after


async def test_folders_with_the_same_layout_are_told_apart_by_their_contents(bench, desk):
    for name in ("a/src/main", "a/src/other", "b/src/main", "b/src/other"):
        bench.file(name, name)
    before = desk.tree()
    await desk.task(lambda: None, "mv a z; mv b y", lambda: bench.file("y/src/main", "mine"))
    desk.session.undo()
    assert desk.tree() == before | {"b/src/main": (before["b/src/main"][0], b"mine")}
