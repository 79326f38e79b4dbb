"""Everyday work in the sandbox: what must need no question, and what must not be lost or shown."""

import asyncio
import os

import pytest

LARGE = 40 << 20


async def run(b, line):
    return (await b.call("shell", command=line)).text


@pytest.mark.parametrize("beside_a_server", [False, True])
async def test_renaming_its_folder_does_not_free_a_large_file(confined, beside_a_server):
    b = await confined()
    b.file("ml/train.py", "1\n")
    os.truncate(b.file("ml/data/rows"), LARGE)
    if beside_a_server:
        await b.ok("shell", command="touch up; sleep 60", background=True)
        b.file(".env", "a mount that the server lacks")
    assert "busy" in await run(b, "mv ml moved")
    await run(b, "sh -c 'find . -name rows -delete'")
    assert (b.root / "ml/data/rows").stat().st_size == LARGE
    await b.ok("shell", command="git mv -k ml/train.py . && git add ml/train.py && git mv ml/train.py .")


async def test_a_large_file_stays_safe_after_it_is_moved_from_outside(confined):
    b = await confined()
    os.truncate(b.file("ml/rows"), LARGE)
    await b.ok("shell", command="touch a")
    (b.root / "ml").rename(b.root / "moved")
    await run(b, "sh -c 'find . -name rows -delete'")
    assert (b.root / "moved/rows").stat().st_size == LARGE


async def test_a_nested_repository_stays_with_its_files(confined):
    b = await confined()
    b.git("init", "-q", "libs/inner")
    assert "busy" in await run(b, "mv libs/inner node_modules || mv libs moved")
    assert (b.root / "libs/inner/.git/HEAD").exists()


@pytest.mark.parametrize("deny", [[], ["write(docs/*)"]])
async def test_a_secret_stays_hidden_when_its_folder_moves_among_dependencies(confined, deny):
    b = await confined(deny=deny)
    for name in ("a/.env", "b/deep/.env"):
        b.file(name, "quince\n")
    b.file("node_modules/dep/test.pem", "medlar\n")
    await b.ok("shell", command="mv a vendor; mv b node_modules/")
    for _ in range(2):
        assert await run(b, "sh -c 'grep -rh -e quince -e medlar vendor node_modules'") == "medlar"


async def test_a_key_is_a_commands_own_only_if_that_was_in_the_foreground(confined):
    b = await confined()
    await b.ok("shell", command="sleep 60", background=True)
    await b.ok("shell", command="sh -c 'echo medlar > test.pem'")
    await asyncio.sleep(0.05)
    b.file("production.pem", "quince\n")
    await asyncio.sleep(0.05)
    assert await run(b, "sh -c 'cat *.p?m'") == "medlar"


async def test_only_a_hook_that_would_run_makes_git_ask(confined):
    b = await confined()
    b.file("a", "1\n")
    b.file(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    b.git("config", "commit.gpgsign", "true")
    await b.ok("shell", command="git add a && git mv a b && git switch -c next")
    assert "approval" in await b.fails("shell", command="git add b && git commit -m x")
    b.file(".git/hooks/post-checkout", "#!/bin/sh\n").chmod(0o755)
    assert "approval" in await b.fails("shell", command="git switch -c other")


async def test_more_spellings_of_commits_and_lists_need_no_question(confined):
    b = await confined()
    await b.ok("shell", command="git commit --allow-empty -qF - <<'MSG'\nOne\nMSG")
    await b.ok("shell", command="git commit --allow-empty -F - <<'EOF' && git status -s\nTwo\nEOF")
    await b.ok("shell", command="git branch --sort=-committerdate; git tag --sort=v:refname; git remote show")
    await b.ok("shell", command="git clean -ndX; git clean -fdn; git tag -n5; git branch -vv")
    assert await run(b, "git log --format=%s") == "Two\nOne"
    for line in (
        "git commit -F - <<'EOF' && sh x\nThree\nEOF",
        "git branch --sort=refname new",
        "git clean -fdx",
    ):
        assert "approval" in await b.fails("shell", command=line), line


async def test_read_finds_what_a_command_left_in_tmp(confined, tmp_path):
    b = await confined()
    name, notes = f"/tmp/{tmp_path.name}-{os.getpid()}", b.top / "home/notes"
    notes.write_text("quince\n")
    await b.ok("shell", command=f"echo medlar > {name}.log; ln -s {notes} {name}.link")
    assert "medlar" in await b.ok("read", path=f"{name}.log")
    assert "approval" in await b.fails("read", path=f"{name}.link")
    assert "private /tmp" in await b.fails("write", path=f"{name}.log", content="x")


async def test_waiting_ends_with_the_command_and_a_timeout_leaves_it_running(confined):
    b = await confined(sandbox="off", prove=False)
    commands = b.worktree.commands
    number = await commands.start("until [ -e go ]; do sleep 0.01; done; echo over", None)
    await commands.wait(number, 0.02)
    assert commands.is_running(number)
    b.file("go")
    await commands.wait(number, 60)
    assert b.outputs.get(number) == b"over\n[exit code 0]"
