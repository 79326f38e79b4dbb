import shutil

import pytest

from gearshift.errors import ToolError


async def test_a_watch_reports_net_changes_by_tools_and_commands(bench):
    b = bench(yes=True, deny=["read(private)"])
    for name in ("clean", "dirty", "untouched", "gone", "back", "private"):
        b.file(name, "1\n2\n")
    b.file(".gitignore", "ignored\n")
    b.git("add", ".")
    b.git("commit", "-m", "First")
    for name in ("dirty", "untouched"):
        b.file(name, "1\n2\nby the user\n")
    watch, worker = await b.workspace.watch(), b.workspace.fork()
    await worker.save("ignored", f"{b.key}\n")
    await worker.save("back", "x")
    await worker.save("back", "1\n2\n")
    await worker.run("for f in clean dirty new private; do echo 3 >> $f; done; rm gone", 20)
    b.git("commit", "-m", "Second", "clean")
    changes = {change.path: change for change in await watch.changes()}
    counts = {path: (change.added, change.removed) for path, change in changes.items()}
    assert counts == dict.fromkeys(("clean", "dirty", "ignored", "new", "private"), (1, 0)) | {"gone": (0, 2)}
    assert changes["dirty"].diff.endswith(" by the user\n+3\n")
    assert (changes["private"].diff, b.key in changes["ignored"].diff) == ("", False)
    assert b.workspace.changed() == ["ignored", "back"]


@pytest.mark.parametrize(("repository", "seen"), [(True, ["a", "b"]), (False, ["a"])])
async def test_without_a_commit_or_without_git_it_sees_what_it_can(b, repository, seen):
    if not repository:
        shutil.rmtree(b.root / ".git")
    watch = await b.workspace.watch()
    await b.ok("write", path="a", content="1\n")
    await b.workspace.run("echo 1 > b", 20)
    assert [change.path for change in await watch.changes()] == seen


async def test_what_a_worker_changed_must_be_read_again_by_the_lead(b):
    b.file("a", "one")
    await b.ok("read", path="a")
    await b.workspace.fork().save("a", "two")
    with pytest.raises(ToolError, match="changed since"):
        await b.workspace.save("a", "one, and more")
