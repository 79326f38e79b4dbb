import pytest
from msgspec.structs import replace

from gearshift.errors import SettingsError, ToolError
from gearshift.events import Denial
from gearshift.settings.schema import Rules
from gearshift.workspace.permissions.access import McpAccess, ModelAccess
from gearshift.workspace.permissions.rulebook import Rulebook

GUARDED = [
    *(
        ("read", path)
        for path in (".env", "a/.ENV.local", "id_rsa", "tls/server.key", "../x", "~/x", "out/x")
    ),
    *(("read", path) for path in ("innocent", "../work-old/x", "we[i]rd*/.env", "out/../x")),
    *(("write", path) for path in ("../x", "out/x", ".git/hooks/pre-commit", ".GIT/config", "sub/agents.md")),
    *(
        ("write", path)
        for path in ("CLAUDE.md", ".gearshift/config.toml", ".claude/skills/a/SKILL.md", "rules.md")
    ),
    *(("edit", path) for path in (".env", "../x", "AGENTS.md")),
]
ARGS = {"read": {}, "write": {"content": "new"}, "edit": {"old": "old", "new": "new"}}


def furnish(b):
    for name in (".env", "a/.ENV.local", "id_rsa", "tls/server.key", "we[i]rd*/.env", "rules.md"):
        b.file(name, "old")
    for name in ("x", "home/x", "elsewhere/x", "work-old/x"):
        b.file(f"../{name}", "old")
    (b.root / "out").symlink_to("../elsewhere")
    (b.root / "innocent").symlink_to(".env")
    (b.root / "AGENTS.md").symlink_to("rules.md")


@pytest.mark.parametrize(("tool", "path"), GUARDED)
async def test_a_guarded_path_asks_and_the_suggested_rule_grants_it(toolbench, b, tool, path):
    furnish(b)
    assert "approval" in await b.fails(tool, path=path, **ARGS[tool])
    (denial,) = b.permissions.denied
    await toolbench(allow=denial.rules).ok(tool, path=path, **ARGS[tool])


async def test_ordinary_files_in_the_repository_need_no_question(toolbench):
    b = toolbench(at="sub")
    for name in (".env.example", "id_rsa.pub", ".gitignore", ".github/ci.yml", "skills/a.py"):
        await b.ok("write", path=f"../{name}", content="x")
        await b.ok("read", path=f"../{name}")


async def test_a_home_folder_kept_in_git_is_not_the_workspace(toolbench, tmp_path):
    b = toolbench(at="project", env={"HOME": str(tmp_path / "work")})
    await b.ok("write", path="a", content="x")
    await b.fails("write", path="~/.bashrc", content="x")


async def test_no_rule_allows_a_write_to_gearshifts_own_folders(toolbench):
    b = toolbench(allow=["write(*)"])
    await b.ok("write", path="../x", content="x")
    await b.fails("write", path="../gearshift/config.toml", content="x")
    assert b.permissions.denied == [Denial(f"write {b.top}/gearshift/config.toml", ())]


@pytest.mark.parametrize(
    "rule", ["secrets/*", "secrets", "secrets/", "./secrets/**", "**/*.txt", "k.txt", "SECRETS/*"]
)
async def test_deny_beats_allow_and_yes_by_any_name(toolbench, rule):
    b = toolbench(yes=True, allow=["read(*)", "write(*)"], deny=[f"read({rule})", f"edit({rule})"], at="sub")
    b.file("secrets/k.txt", "old")
    (b.folder / "link").symlink_to("../secrets/k.txt")
    for tool, args in ARGS.items():
        for path in ("../secrets/k.txt", "link", str(b.root / "sub/../secrets/k.txt")):
            assert "deny rule" in await b.fails(tool, path=path, **args)
    assert b.permissions.denied == []


async def test_a_relative_allow_rule_stays_in_the_workspace(toolbench):
    b = toolbench(allow=["write(*.md)", "write(out/*)"])
    furnish(b)
    await b.ok("write", path="CLAUDE.md", content="x")
    await b.fails("write", path="../a.md", content="x")
    await b.fails("write", path="out/x", content="x")


async def test_an_answer_lasts_once_for_the_session_or_always(toolbench):
    b = toolbench(answers=["no", "once", "session", "always"])
    furnish(b)
    assert await b.fails("read", path=".env") == "The user declined this."
    for path in (".env", ".env", ".env", "id_rsa", "id_rsa"):
        await b.ok("read", path=path)
    assert (len(b.questions), b.permissions.denied) == (4, [])
    later = toolbench()
    await later.ok("read", path="id_rsa")
    await later.fails("read", path=".env")


async def test_parallel_calls_share_one_answer(toolbench):
    b = toolbench(answers=["session"])
    furnish(b)
    results = await b.batch(*[("read", {"path": ".env"})] * 3)
    assert ([r.text for r in results], len(b.questions)) == (["old"] * 3, 1)


async def test_read_only_mode_holds_against_yes_and_allow_rules(toolbench):
    b = toolbench(mode="ask", yes=True, allow=["write(*)", "shell(*)", "mcp(*)"])
    path = b.file("a", "old")
    for tool in ("write", "edit"):
        assert "read-only" in await b.fails(tool, path="a", **ARGS[tool])
    for command in ("rm a", "echo > a", "ls $(rm a)", "sed -i d a"):
        assert "read-only" in await b.fails("shell", command=command)
    with pytest.raises(ToolError, match="read-only"):
        await b.permissions.require(McpAccess("docs__save", "{}"))
    assert await b.ok("shell", command="cat a | head -1") == path.read_text() == "old"
    assert b.permissions.denied == []


async def test_models_follow_their_rules(toolbench):
    permissions = toolbench(allow=["model(googleai:*)"], deny=["model(*opus*)"]).permissions
    await permissions.require(ModelAccess("CLAUDEAI:haiku", True, ""))
    await permissions.require(ModelAccess("GOOGLEAI:pro", False, ""))
    with pytest.raises(ToolError, match="deny rule"):
        await permissions.require(ModelAccess("CLAUDEAI:opus", True, ""))
    with pytest.raises(ToolError, match="approval"):
        await permissions.require(ModelAccess("X:m[1m]", False, ""))
    assert permissions.denied == [Denial("model X:m[1m]", ("model(X:m[[]1m])",))]


@pytest.mark.parametrize("rule", ["pytest *", "shell", "shell()", "bash(ls)", "shell(ls"])
async def test_a_bad_rule_names_the_right_form(rule, b):
    with pytest.raises(SettingsError, match=r"shell\(pytest \*\)"):
        Rulebook(replace(b.settings, permissions=Rules(deny=(rule,))), b.store)
