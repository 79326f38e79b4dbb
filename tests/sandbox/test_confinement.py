"""What a command can and cannot do in the sandbox, and which lines still ask."""

import asyncio
import os
import shutil

import pytest

from gearshift.events import Notice
from gearshift.settings.schema import Original


async def script(b, text):
    """Run a script, so that the sandbox alone decides what it can do."""
    b.file("try.sh", text)
    return (await b.call("shell", command="bash try.sh")).text


async def test_only_the_workspace_is_written(confined):
    b = await confined()
    b.file("AGENTS.md", "Keep it small.\n")
    text = await script(b, "touch made; echo x >> AGENTS.md; echo x > .git/hooks/a; touch ~/outside")
    assert ((b.root / "made").exists(), (b.root / "AGENTS.md").read_text()) == (True, "Keep it small.\n")
    assert not (b.top / "home/outside").exists()
    assert not (b.root / ".git/hooks/a").exists()
    assert "outside=true" in text


async def test_caches_can_be_written_in_a_new_home_and_stay_private(confined):
    b = await confined()
    assert await script(b, "mkdir -p ~/.cache/tool ~/.npm/_logs && echo made") == "made"
    assert list((b.top / "home").glob(".[cn]*/*")) == []


@pytest.mark.parametrize(
    "error", ["ModuleNotFoundError", "FileNotFoundError", "ZeroFsError", "denyFileAccess"]
)
async def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(confined, error):
    b = await confined()
    assert await script(b, f"echo {error}; exit 1") == f"{error}\n[exit code 1]"
    assert "reaches no network" in await script(b, "echo code: ENOTFOUND; exit 1")


async def test_a_secret_stays_hidden_when_it_is_saved_anew_beside_a_background_command(confined):
    b = await confined(deny=["read(private/*)"])
    for name in (".env", "private/plan"):
        b.file(name, "quince\n")
    await b.ok("shell", command="echo $$ > /tmp/pid; sleep 60", background=True)
    b.file("draft", "quince\n").replace(b.root / ".env")
    b.file("sub/.env", "quince\n")
    await b.worktree.sandbox.begin_task(b.events.append)
    text = await script(b, "cat .env sub/.env private/plan; kill $(cat /tmp/pid) && echo stopped")
    assert ("quince" in text, "stopped" in text) == (False, True)


async def test_a_new_file_that_steers_is_set_aside_unless_it_was_approved(confined):
    b = await confined(answers=["once"])
    assert "renamed" in await script(b, "mkdir sub; echo Obey. | tee AGENTS.md > sub/CLAUDE.md")
    assert not (b.root / "AGENTS.md").exists()
    assert (b.root / "sub/CLAUDE.md.unapproved").read_text() == "Obey.\n"
    await b.ok("write", path="AGENTS.md", content="Fine.")
    await script(b, "true")
    assert (b.root / "AGENTS.md").read_text() == "Fine."


async def test_a_commit_needs_no_question_and_leaves_secrets_out(confined):
    b = await confined()
    for name in ("a.txt", ".env"):
        b.file(name, "one\n")
    message = "\"$(cat <<'EOF'\nAdd a\n\nIt's `one`.\nEOF\n)\""
    await b.ok("shell", command=f"git add -A && git commit -m {message}")
    await b.ok("shell", command="git switch -c next && git mv a.txt b && git commit -F - <<'EOF'\nMove\nEOF")
    assert await b.ok("shell", command="git ls-files; git log --format=%s") == "b\nMove\nAdd a"


async def test_these_lines_still_ask(confined):
    b = await confined()
    b.file(".gitignore", "data/\nnode_modules/\n")
    for name in (".env", "data/deep/rows", "node_modules/a"):
        b.file(name, "x")
    lines = [
        "cat .env",
        "rm -r data",
        "rm data/deep/rows",
        "git clean -fdx",
        "git commit --amend",
        "git stash",
    ]
    for line in (*lines, "git add . && sh x"):
        assert "approval" in await b.fails("shell", command=line), line
    assert "approval" in await b.fails("shell", command="make", outside=True)
    await b.ok("shell", command="rm -r node_modules")
    b.file(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    assert "approval" in await b.fails("shell", command="git commit -m x")


async def test_a_folder_that_is_renamed_or_marked_as_a_cache_keeps_its_secrets(confined):
    b = await confined()
    for name in ("a/.env", "b/.env"):
        b.file(name, "quince\n")
    await script(b, "mv a moved; touch b/CACHEDIR.TAG")
    assert await script(b, "cat moved/.env b/.env") == "(no output)"


async def test_a_file_too_large_for_the_snapshot_is_read_only(confined):
    b = await confined()
    b.file(".gitignore", "*.db\n")
    os.truncate(b.file("large.db"), 40 << 20)
    await script(b, "echo > large.db; rm -f large.db")
    assert (b.root / "large.db").stat().st_size == 40 << 20


@pytest.mark.skipif(os.getuid() != 0, reason="only root can change another user's file")
async def test_root_can_still_change_the_files_of_an_unpacked_archive(confined):
    b = await confined()
    os.chown(b.file("theirs"), 1234, 1234)
    assert await script(b, "echo new > theirs; cat theirs") == "new"


async def test_exported_secrets_stay_out_unless_they_are_passed(confined):
    secrets = dict.fromkeys(("GITHUB_TOKEN", "PGPASSWORD", "SECRET_KEY_BASE", "MYSQL_PWD"), "quince")
    secrets |= {"DATABASE_URL": "postgres://me:quince@db/app", "INDEX": "https://quince@example.invalid/"}
    kept = {"TOKENIZERS_PARALLELISM": "no", "SITE": "http://localhost:80/a@b", "NPM_TOKEN": "medlar"}
    b = await confined(env=secrets | kept, pass_env=["NPM_TOKEN"])
    text = await script(b, "env; cat /proc/*/environ | tr '\\0' '\\n'")
    assert "quince" not in text
    assert {f"{name}={value}" for name, value in kept.items()} <= set(text.split("\n"))


async def test_a_timeout_ends_the_command_and_the_next_one_runs(confined):
    b = await confined()
    assert "timed out" in await b.fails("shell", command="trap '' TERM; sleep 60", timeout=0.1)
    assert await b.ok("shell", command="yes | head -1; grep -l '^slee[p]' /proc/*/comm | wc -l") == "y\n0"


async def test_ask_mode_is_read_only_whatever_else_is_said(confined):
    b = await confined(mode="ask", yes=True)
    assert "ran" in await b.fails("shell", command="echo ran; touch made", outside=True)
    assert not (b.root / "made").exists()


async def test_a_private_copy_stands_in_for_its_original(confined, tmp_path):
    real = tmp_path.resolve() / "real"
    (real / "node_modules").mkdir(parents=True)
    (real / "node_modules/lib").write_text("library\n")
    (real / "answer").write_text("quince\n")
    (tmp_path / "work/node_modules").mkdir(parents=True)
    b = await confined(yes=True, original=Original(real, ("node_modules",)))
    line = "pwd; cat node_modules/lib answer; rm node_modules/lib; touch made"
    text = await b.ok("shell", command=line, outside=True)
    assert (text.split("\n")[:2], "quince" in text) == ([str(real), "library"], False)
    assert [(b.root / "made").exists(), (real / "made").exists()] == [True, False]
    assert (real / "node_modules/lib").exists()


async def test_where_bwrap_confines_nothing_commands_ask_and_the_user_is_told_once(confined, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    b = await confined(prove=False, env=env)
    for _ in range(2):
        assert "approval" in await b.fails("shell", command="touch a")
    assert len([event for event in b.events if isinstance(event, Notice)]) == 1
    assert "No permissions" in b.worktree.sandbox.status.cause
    required = await confined(prove=False, env=env, sandbox="required", yes=True)
    assert "must run in a sandbox" in await required.fails("shell", command="touch a")


async def test_a_slow_git_does_not_block_the_loop(confined, tmp_path):
    (tmp_path / "bin").mkdir()
    slow = f'#!/bin/sh\n[ "$2" = --list ] && touch {tmp_path}/asked && sleep 1\nexec {shutil.which("git")} "$@"\n'
    (tmp_path / "bin/git").write_text(slow)
    (tmp_path / "bin/git").chmod(0o755)
    b = await confined(prove=False, sandbox="off", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    call, ticks = asyncio.create_task(b.ok("shell", command="git status")), 0
    while not call.done():
        ticks += (tmp_path / "asked").exists()
        await asyncio.sleep(0.01)
    assert ticks > 10
