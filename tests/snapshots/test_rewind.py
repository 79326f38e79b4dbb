"""Rewinding a session, and the diffs that it can show."""

import pytest

from gearshift.display.undone import rewind_text
from gearshift.errors import StoreError, UsageError
from gearshift.store.log import SessionLog


@pytest.fixture
async def points(desk):
    for word in ("one", "two", "three"):
        await desk.task(f"echo {word} > a; touch {word}", text=f"Say {word}.")
    return desk.session.rewinder.points()


def said(session):
    return "\n".join(message.text for message in session.messages)


async def test_both_go_back_and_the_old_branch_can_be_resumed(bench, desk, points):
    assert [(point.text, point.has_files) for point in points] == [
        (f"Say {word}.", True) for word in ("one", "two", "three")
    ]
    bench.file("mine", "x")
    latest = desk.tree()
    rewound = await desk.session.rewinder.rewind(points[1].entry)
    assert (rewound.text, sorted(desk.tree()), desk.text("a")) == ("Say two.", ["a", "mine", "one"], "one\n")
    assert rewound.branch in rewind_text(rewound)
    await desk.task(text="Say four.")
    assert "Say one." in bench.requests[-1].text
    assert "Say two." not in bench.requests[-1].text
    await bench.run(resume=rewound.branch)
    assert "Say three." in bench.requests[-1].text
    await desk.session.rewinder.redo()
    assert desk.tree() == latest


async def test_one_can_go_back_without_the_other(desk, points):
    await desk.session.rewinder.rewind(points[2].entry, files=False)
    assert ("Say three." in said(desk.session), desk.text("a")) == (False, "three\n")
    rewound = await desk.session.rewinder.rewind(points[0].entry, conversation=False)
    assert (rewound.branch, desk.tree()) == (None, {})
    assert "Say two." in said(desk.session)
    assert "undid your changes to: a, one, three, two" in said(desk.session)


async def test_if_either_cannot_go_back_neither_does(bench, desk, points, monkeypatch):
    async def full_disk(_log, _entry):
        raise StoreError("The disk is full.")

    before = desk.tree(), said(desk.session)
    with monkeypatch.context() as patch:
        patch.setattr(SessionLog, "rewind", full_disk)
        with pytest.raises(StoreError):
            await desk.session.rewinder.rewind(points[0].entry)
    assert (desk.tree(), said(desk.session)) == before
    bench.file("two", "mine")
    before = desk.tree(), said(desk.session)
    rewound = await desk.session.rewinder.rewind(points[0].entry)
    assert (rewound.done, rewound.undone.declined) == (False, ["two"])
    assert (desk.tree(), said(desk.session)) == before
    with pytest.raises(UsageError, match="no such message"):
        await desk.session.rewinder.rewind(999)


async def test_the_tree_and_the_branch_are_shown_without_running_the_users_programs(bench, desk, tmp_path):
    bench.git("switch", "-qc", "main")
    bench.file("a", "base\n")
    bench.commit()
    bench.git("switch", "-qc", "feature")
    bench.file("committed", "on the branch\n")
    bench.commit()
    bench.file("a", "edited\n")
    bench.file("new", "untracked\n")
    bench.file(".git/info/attributes", "* filter=mine diff=mine\n")
    for key in ("filter.mine.clean", "diff.mine.textconv", "diff.external", "core.fsmonitor"):
        bench.git("config", key, f"touch {tmp_path}/ran; cat")
    bench.git("config", "filter.mine.required", "true")
    index = (bench.work / ".git/index").read_bytes()

    def added(diff):
        return [line[1:] for line in diff.splitlines() if line[:1] == "+" and line[:3] != "+++"]

    assert added(await desk.session.rewinder.diff("tree")) == ["edited", "untracked"]
    assert added(await desk.session.rewinder.diff("branch")) == ["edited", "on the branch", "untracked"]
    with pytest.raises(UsageError, match="no branch or commit --output=x"):
        await desk.session.rewinder.diff("branch", "--output=x")
    await desk.task("mkdir dist; touch dist/a")
    desk.session.undo()
    assert not (tmp_path / "ran").exists()
    assert (bench.work / ".git/index").read_bytes() == index
