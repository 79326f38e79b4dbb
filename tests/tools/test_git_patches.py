from contextlib import suppress

import pytest

from gearshift.errors import ToolError
from gearshift.workspace.permissions.access import ShellAccess

LEAKING_PATCHES = [
    *(
        "git diff",
        "git --no-pager diff HEAD",
        "git show",
        "git show --stat -p",
        "git log -p --oneline --graph",
    ),
    *("git log -wp", "git log -U1", "cd src && git diff", "git show HEAD:a.txt HEAD", "git diff --check"),
    "git show -wsp",
]
HARMLESS_PATCHES = [
    *(
        "git diff a.txt",
        "git diff HEAD -- src",
        "git diff --stat",
        "git diff --cached",
        "git show HEAD:a.txt",
    ),
    *("git log --oneline", "git log -p --format=%s -- a.txt", "git show --name-status", "git show -s"),
]


async def allowed(b, commands):
    passed = []
    for command in commands:
        with suppress(ToolError):
            await b.permissions.require(ShellAccess(command))
            passed.append(command)
    return passed


@pytest.mark.parametrize(
    ("tracked", "options"), [(".env", {}), ("secrets/k.txt", {"yes": True, "deny": ["read(secrets/*)"]})]
)
async def test_git_prints_no_patch_of_a_file_that_read_would_not_allow(toolbench, tracked, options):
    b = toolbench(**options)
    files = [b.file(name, "one\n") for name in (tracked, "a.txt", "src/b.py")]
    b.git("add", ".")
    b.git("commit", "-m", "Add .env")
    for file in files:
        file.write_text("two\n")
    assert await allowed(b, LEAKING_PATCHES) == []
    assert await allowed(b, HARMLESS_PATCHES) == HARMLESS_PATCHES
    files[0].write_text("one\n")
    assert await allowed(b, ["git diff"]) == ["git diff"]
