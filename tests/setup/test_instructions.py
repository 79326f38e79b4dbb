import json

import pytest
from workbench import words

from gearshift.simulator import call


@pytest.fixture(autouse=True)
def user(bench):
    """A home folder that is not also Gearshift's own."""
    bench.env["HOME"] = str(bench.work.parent / "user")


async def prompt(bench, **options):
    result = await bench.run(yes=False, **options)
    assert result.exit_status == 0, result
    return bench.requests[-1].system


async def test_each_agents_places_are_read_from_the_general_to_the_particular(bench):
    places = [
        "../user/.config/opencode/AGENTS.md",
        "../user/.pi/agent/AGENTS.md",
        "../user/.codex/agents.MD",
        "../user/.claude/CLAUDE.md",
        "../user/.claude/rules/git.md",
        "../home/AGENTS.md",
        "AGENTS.override.md",
        ".claude/Claude.md",
        ".claude/rules/web/style.md",
        "CLAUDE.local.md",
    ]
    for n, place in enumerate(places):
        bench.file(place, f"\ufeff\r\nRule {n}.\r\n")
    system = await prompt(bench)
    found = [system.index(f"\nRule {n}.\n") for n in range(len(places))]
    assert found == sorted(found)


async def test_a_copy_is_paid_for_once_and_a_deny_rule_turns_a_folder_off(bench):
    bench.config('[permissions]\ndeny = ["read(~/.pi/*)"]')
    bench.file("../user/.pi/agent/AGENTS.md", "Unwanted.")
    for place in ("../user/.codex/AGENTS.md", "../user/.claude/CLAUDE.md", "AGENTS.md"):
        bench.file(place, "Use tabs.")
    bench.file("CLAUDE.md", "@AGENTS.md\nAlso use plums.")
    system = await prompt(bench)
    assert [system.count(text) for text in ("Use tabs.", "use plums", "Unwanted")] == [1, 1, 0]


async def test_imports_end_at_a_cycle_and_at_five_hops_and_skip_code(bench):
    bench.file("CLAUDE.md", "See @docs/1.md, not `@x.md` or me@x.md.\n```\n@x.md\n```\nAsk @types/node.")
    bench.file("x.md", "Never imported.")
    for n in range(1, 8):
        bench.file(f"docs/{n}.md", f"Hop {n}. @{n + 1}.md @../CLAUDE.md @1.md")
    system = await prompt(bench)
    assert [system.count(f"Hop {n}.") for n in range(1, 8)] == [1, 1, 1, 1, 1, 0, 0]
    assert "Never imported." not in system
    assert bench.notices() == "Left docs/6.md out of the instructions. Imports go at most 5 deep."


@pytest.mark.parametrize("name", [".env", "../user/diary.md", "~/diary.md", "link.md", "denied.md"])
async def test_an_import_that_read_would_ask_about_is_left_out_and_named(bench, name):
    bench.config('[permissions]\ndeny = ["read(denied.md)"]')
    for place in (".env", "../user/diary.md", "denied.md"):
        bench.file(place, "Private words.")
    (bench.work / "link.md").symlink_to("../user/diary.md")
    bench.file("AGENTS.md", f"@{name}")
    assert "Private words." not in await prompt(bench, approve=pytest.fail)
    assert name.rpartition("/")[2] in bench.notices()


async def test_a_rule_allows_an_import_and_the_users_file_imports_its_neighbours(bench):
    bench.config('[permissions]\nallow = ["read(~/team.md)"]')
    bench.file("AGENTS.md", "@~/team.md")
    bench.file("../user/team.md", "Team words.")
    bench.file("../user/.claude/CLAUDE.md", "@style.md @settings.json")
    bench.file("../user/.claude/style.md", "Style words.")
    bench.file("../user/.claude/settings.json", "Private words.")
    system = await prompt(bench)
    assert [f"{kind} words." in system for kind in ("Team", "Style", "Private")] == [True, True, False]


async def test_a_rules_folder_that_links_to_the_users_documents_is_not_sent(bench):
    bench.file("../user/notes/diary.md", "Private words.")
    (bench.work / ".claude").mkdir()
    (bench.work / ".claude/rules").symlink_to("../../user/notes")
    assert "Private words." not in await prompt(bench)
    assert "outside the repository" in bench.notices()


@pytest.mark.parametrize(
    "first",
    [
        call("read", path="web/src/app.js"),
        call("write", path="web/new/a.js", content=""),
        call("shell", command="cd web && ls"),
    ],
)
async def test_nested_instructions_come_once_and_leave_the_prefix_alone(bench, first):
    bench.file("web/AGENTS.md", "Use pears.")
    bench.file("api/AGENTS.md", "Use figs.")
    bench.file("web/node_modules/x/AGENTS.md", "Use thorns.")
    bench.file("web/src/app.js", "1")
    bench.script(first, call("read", path="web/node_modules/x/index.js"))
    await bench.run()
    bench.script(call("read", path="web/src/app.js"))
    await bench.run(resume=True)
    assert [request.text.count("Use pears.") for request in bench.requests] == [0, 1, 1, 1, 1]
    assert "Use figs." not in bench.requests[-1].text
    assert "Use thorns." not in bench.requests[-1].text
    assert bench.requests[-1].extends(bench.requests[0])


async def test_nested_instructions_outlast_pruning(bench):
    bench.file("web/AGENTS.md", "Use pears. " * 50)
    for n in range(30):
        bench.file(f"web/{n}.txt", words(20_000, f"f{n}"))
    bench.script(*(call("read", path=f"web/{n}.txt") for n in range(30)))
    await bench.run()
    assert "f0 line 000001" not in bench.requests[-1].text
    assert bench.requests[-1].text.count("Use pears.") == 50


@pytest.mark.parametrize(
    "paths", ['paths:\n  - "src/**/*.{ts,tsx}"\n  - lib', "paths: **/*.{ts,tsx}, lib/", "globs: ['*.tsx']"]
)
async def test_a_rule_with_paths_waits_for_a_file_that_it_names(bench, paths):
    bench.file(".claude/rules/ts.md", f"---\n{paths}\n---\nUse pears.")
    bench.script(call("read", path="src/a.py"), call("read", path="src/ui/a.tsx"))
    await bench.run()
    assert ["Use pears." in request.text for request in bench.requests] == [False, False, True]


def test_config_lists_what_is_loaded_and_what_is_not(bench):
    bench.config('[[hooks]]\non = "stop"\ncommand = "notify --token hush"')
    bench.file("AGENTS.md", "@style.md @gone.md")
    bench.file("CLAUDE.md", "Another text.")
    bench.file("style.md", "Use tabs.")
    bench.file(".claude/commands/ship.md", "Ship.")
    rows = json.loads(bench.cli("config", "instructions", "--json").stdout)
    assert {row["source"]: row["key"] for row in rows} == {
        "AGENTS.md": "instructions.loaded",
        "style.md": "instructions.loaded",
        "CLAUDE.md": "instructions.left_out",
        "gone.md": "instructions.left_out",
        ".claude/commands/ship.md": "skills.loaded",
    }
    shown = bench.cli("config").stdout
    assert [text in shown for text in ("imported by AGENTS.md", "notify", "hush")] == [True, True, False]


async def test_an_empty_main_file_does_not_hide_the_next(bench):
    bench.file("AGENTS.md", "")
    bench.file("CLAUDE.md", "Use plums.")
    assert "Use plums." in await prompt(bench)


def test_a_main_file_that_the_first_imports_is_not_listed_as_left_out(bench):
    bench.file("AGENTS.md", "@CLAUDE.md")
    bench.file("CLAUDE.md", "Use plums.")
    listed = bench.cli("config", "instructions").stdout
    assert ("imported by AGENTS.md" in listed, "Left out" in listed) == (True, False)
