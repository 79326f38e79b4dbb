"""What the defaults keep from happening when a model slips, or a repository is not the user's own."""

import os

import pytest


def program(b, name):
    """A program in the repository that leaves a trace when it runs."""
    b.file(name, f"#!/bin/sh\n: > {b.top}/ran\n").chmod(0o755)


async def asks(b, command):
    result = await b.call("shell", command=command)
    return result.is_error and "approval" in result.text


@pytest.mark.parametrize(("tool", "args"), [("read", {"path": "a"}), ("shell", {"command": "cat a"})])
async def test_text_that_was_cut_is_not_written_back_with_its_gap(b, tool, args):
    whole = "".join(f"line {n} of a long file\n" for n in range(9000))
    path = b.file("a", whole)
    seen = await b.ok(tool, **args)
    for name in ("a", "copy"):
        assert "left out" in await b.fails("write", path=name, content=seen.replace("line 0", "first"))
    assert (path.read_text(), (b.root / "copy").exists()) == (whole, False)


async def test_a_part_of_a_file_is_not_written_back_as_the_whole(b):
    path = b.file("a", "1\n2\n3\n")
    await b.fails("write", path="a", content=await b.ok("read", path="a", limit=2))
    assert path.read_text() == "1\n2\n3\n"


async def test_a_file_may_quote_the_note_of_a_cut(b):
    b.file("a", "x\n" * 90_000)
    await b.ok("shell", command="cat a")
    quoted = (
        "A cut looks so:\n[… cut from 588,895 bytes; search output:1, or read it at offset 1022 …]\nend\n"
    )
    await b.ok("write", path="manual.md", content=quoted)


async def test_a_mask_is_not_saved_as_if_it_were_the_key(b):
    b.file("conf.py", f"KEY = '{b.key}'\n")
    b.file("other.py", "KEY = None\n")
    seen = await b.ok("read", path="conf.py")
    assert "real key" in await b.fails("write", path="new.py", content=seen)
    assert "real key" in await b.fails("edit", path="other.py", old="KEY = None\n", new=seen)
    assert "real key" in await b.fails("shell", command=f'echo "{seen}" > conf.py')
    b.file("manual.md", f"One\n{seen}")
    await b.ok("write", path="manual.md", content=f"Two\n{seen}")


async def test_write_does_not_change_a_legacy_encoding_unseen(b):
    path = b.file("a.py", b"# coding: latin-1\nname = 'caf\xe9'\n")
    assert "iconv" in await b.fails("write", path="a.py", content="# coding: latin-1\nname = 'thé'\n")
    assert path.read_bytes().endswith(b"caf\xe9'\n")


async def test_a_secret_file_can_be_made_but_is_not_replaced_unasked(b):
    await b.ok("write", path="new/.env", content="A=1\n")
    await b.ok("write", path="new/.env", content="A=2\n")
    path = b.file(".env", "PASSWORD=hunter2\n")
    assert "approval" in await b.fails("write", path=".env", content="A=1\n")
    assert path.read_text() == "PASSWORD=hunter2\n"


@pytest.mark.parametrize("entry", ["", ".", "bin", "{root}/bin"])
async def test_a_reading_command_that_the_repository_supplies_asks(toolbench, b, entry):
    for name in ("ls", "bin/ls", "git", "bin/git"):
        program(b, name)
    b = toolbench(env={"PATH": f"{entry.format(root=b.root)}:{os.environ['PATH']}"})
    assert await asks(b, "ls")
    assert await asks(b, "git diff")
    await b.ok("shell", command="cat ls")
    await b.snapshots.edits(await b.snapshots.mark())
    assert not (b.top / "ran").exists()


async def test_ripgrep_asks_when_its_settings_are_in_the_repository(toolbench):
    b = toolbench(env={"RIPGREP_CONFIG_PATH": ".ripgreprc"})
    program(b, "pre")
    b.file(".ripgreprc", "--pre=./pre\n")
    assert await asks(b, "rg x pre")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".git/config.worktree", "[core]\n\tfsmonitor = ./m\n"),
        (".git/modules/vendor/lib/config", "[core]\n\tfsmonitor = ./m\n"),
        (".git/hooks/post-index-change", "#!/bin/sh\n"),
        ("tools/hooks/post-index-change", "#!/bin/sh\n"),
    ],
)
async def test_git_asks_wherever_the_repository_names_a_program(b, name, text):
    if name.startswith("tools"):
        b.git("config", "core.hooksPath", "tools/hooks")
    b.git("config", "extensions.worktreeConfig", "true")
    b.file(".git/modules/vendor/lib/HEAD", "ref: refs/heads/main\n")
    b.file(".git/modules/vendor/lib/config", "[core]\n")
    await b.ok("shell", command="git status")
    b.file(name, text)
    assert await asks(b, "git status")


async def test_what_steers_git_or_the_agent_asks_under_any_name(toolbench, b):
    b.file("../home/.keep")
    (b.top / "home/.gitconfig").symlink_to(b.file("dotfiles/gitconfig"))
    b.file(".claude/skills/.keep")
    (b.root / ".claude/skills/a").symlink_to(b.file("shared/a/SKILL.md", "Do it.").parent)
    (b.root / "agents.md").symlink_to(b.file("notes.md"))
    (b.root / ".git").rename(b.root / ".bare")
    b.file(".git", "gitdir: .bare\n")
    b.git("config", "core.hooksPath", ".husky/_")
    b = toolbench()
    steering = ("dotfiles/gitconfig", "shared/a/SKILL.md", "notes.md", ".bare/config", ".husky/_/pre-push")
    for name in (*steering, ".husky/pre-commit"):
        assert "approval" in await b.fails("write", path=name, content="x"), name
    await b.ok("write", path="dotfiles/vimrc", content="x")


async def test_in_the_home_folder_its_hidden_files_ask(toolbench, tmp_path):
    b = toolbench(env={"HOME": str(tmp_path / "work")})
    for name in (".bashrc", ".ssh/authorized_keys", ".config/git/config"):
        assert "approval" in await b.fails("write", path=name, content="x"), name
    await b.ok("write", path="project/.gitignore", content="x")
    for name in (".config/gh/hosts.yml", "project/notes"):
        b.file(name, "token: abc\n")
    assert "approval" in await b.fails("read", path=".config/gh/hosts.yml")
    assert await b.ok("search", pattern="token") == "project/notes\n1:token: abc"


@pytest.mark.parametrize(
    ("approved", "other"),
    [
        ("cd build && rm -f *", "rm -f *"),
        ("echo true | sh", "echo 'rm a' | sh"),
        ("sh < build/ok.sh", "sh < a"),
        ("find build -name x | xargs rm -f", "ls a | xargs rm -f"),
    ],
)
async def test_a_lasting_answer_does_not_cover_another_folder_or_input(toolbench, approved, other):
    b = toolbench(answers=["always", "no"])
    path = b.file("a", "rm a\n")
    b.file("build/ok.sh", "true\n")
    for _ in range(2):
        await b.ok("shell", command=approved)
    assert "declined" in await b.fails("shell", command=other)
    assert path.exists()


async def test_a_lasting_answer_for_a_file_does_not_cover_its_namesake(toolbench):
    b = toolbench(at="sub", answers=["always", "no"])
    for name in (".env", "sub/.env"):
        b.file(name, "A=1\n")
    await b.ok("read", path="../.env")
    await b.fails("read", path=".env")
    later = toolbench(at="sub")
    await later.ok("read", path="../.env")
    await later.fails("read", path=".env")
