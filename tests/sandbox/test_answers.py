"""Permissions that hold with or without a sandbox."""

import asyncio
import subprocess
import sys

import pytest

from gearshift.errors import ToolError
from gearshift.events import Decision
from gearshift.workspace.permissions.access import WebAccess
from gearshift.workspace.worktree import Worktree

OFF = {"sandbox": "off", "prove": False}
ASCII = """
import sys
from gearshift.settings.load import load_settings
from gearshift.store.database import Store
from gearshift.workspace.permissions.bash.review import Review
from gearshift.workspace.permissions.rulebook import Rulebook

settings = load_settings(flags={"permissions": {"deny": ["read(caf\\xe9)"]}})
rulebook = Rulebook(settings, Store(settings.paths.data))
print(sys.getfilesystemencoding(), bool(Review("cat caf*", rulebook, bool).forbidden()))
"""
KILLED = """
import asyncio, os, sys
from pathlib import Path
from gearshift.settings.load import load_settings
from gearshift.workspace.process import Process
from gearshift.workspace.sandbox.watchdog import Watchdog

async def main():
    process = Process(["sleep", "60"], Path("/"), os.environb, print)
    Watchdog(load_settings()).watch(process)
    print(process.pid, flush=True)
    os.kill(os.getpid(), 9)

asyncio.run(main())
"""


async def test_each_host_is_asked_for(confined):
    b = await confined(answers=["session", "no"], **OFF)
    for url in ("https://a.example/1", "https://A.example/2"):
        await b.permissions.require(WebAccess(url))
    with pytest.raises(ToolError, match="declined"):
        await b.permissions.require(WebAccess("https://b.example/"))
    assert [question.rules for question in b.questions] == [("web(a.example)",), ("web(b.example)",)]


async def test_an_edited_rule_lasts_and_a_refusal_can_say_what_to_do(confined):
    answers = [Decision("session", ("touch",)), Decision("session", ("shell(touch *)",))]
    b = await confined(answers=[*answers, Decision("no", instead="Use make.")], **OFF)
    for name in "ab":
        await b.ok("shell", command=f"touch {name}")
    assert "not a permission rule" in b.questions[1].title
    assert "Use make." in await b.fails("shell", command="sh <<EOF\necho quince\nEOF")
    assert "quince" not in b.questions[2].rules[0]


async def test_the_store_and_credentials_are_closed_even_under_yes(confined):
    b = await confined(yes=True, allow=["read(*)"], **OFF)
    b.file("../gearshift/credentials/a.json", "quince")
    assert "no tool may open" in await b.fails("read", path="../gearshift/credentials/a.json")
    for line in ("base64 ../gearshift/credentials/a.json", "cat ../gearshift/gearshift.d?"):
        assert "no tool may open" in await b.fails("shell", command=line)


async def test_git_settings_are_matched_by_key(confined):
    b = await confined(**OFF)
    b.git("config", "branch.fix-command-line.remote", "origin")
    b.git("config", "filter.lfs.process", "git-lfs filter-process")
    await b.ok("shell", command="git status")
    b.git("config", "filter.lfs.process", "./mine")
    assert "approval" in await b.fails("shell", command="git status")


async def test_an_unconfined_command_ends_when_its_parent_is_killed(tmp_path):
    env = {"PATH": "/usr/bin:/bin", "GEARSHIFT_HOME": str(tmp_path)}
    ran = subprocess.run(
        [sys.executable, "-c", KILLED], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    ps = ["ps", "-o", "stat=", "-p", str(int(ran.stdout))]
    async with asyncio.timeout(10):
        while subprocess.run(ps, capture_output=True, text=True).stdout.strip()[:1] not in ("", "Z"):
            await asyncio.sleep(0.05)


async def test_a_stand_in_key_drops_no_search_path(confined):
    b = await confined(env={"PATH": "/opt/lm-studio/bin:/usr/bin:/bin", "ALIAS": "Bearer lm-studio"}, **OFF)
    env = Worktree(b.settings, b.store, b.outputs, {"OPENAI_API_KEY": "lm-studio"}).commands.keyless_env
    assert ("PATH" in env, "ALIAS" in env) == (True, False)


def test_a_deny_rule_holds_in_an_ascii_locale(tmp_path):
    (tmp_path / "caf\xe9").write_text("quince")
    env = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "GEARSHIFT_HOME": str(tmp_path / "g"),
    }
    ran = subprocess.run([sys.executable, "-c", ASCII], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ran.stdout == "ascii True\n", ran.stderr
