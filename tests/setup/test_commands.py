import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from workbench import HAIKU, SONNET

from gearshift.agent.skills.arguments import filled
from gearshift.agent.skills.skill import Skill
from gearshift.simulator import call


@pytest.fixture(autouse=True)
def user(bench):
    bench.env["HOME"] = str(bench.work.parent / "user")


def body(text, arguments, *, is_command=True):
    skill = Skill("x", "", text, Path("/s/SKILL.md"), is_command=is_command, arguments=arguments)
    return "".join(part.text for part in filled(skill))


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("Mend $ARGUMENTS.", 'it\'s "$1"', 'Mend it\'s "$1".'),
        ("$2 then $1", 'a "b c"', "b c then a"),
        ("$0 and $1, $ARGUMENTS[1]", "a b", "a and b, b"),
        ("$1 costs $1.50 or $5", "a b c d e", "a costs $1.50 or $5"),
        ("Open $FILE in $HOME", 'FILE="a b"', "Open a b in $HOME"),
        ("All: $@\n```\necho $@\n```", "a", "All: a\n```\necho $@\n```"),
        ("$ARGUMENTS\n```\nLIMIT $1\n```", "a", "a\n```\nLIMIT $1\n```"),
        ("```\ngh pr view $1\n```", "7", "```\ngh pr view 7\n```"),
        ("${CLAUDE_SKILL_DIR}/x {baseDir}/y", "", "/s/x /s/y"),
        ("!`echo $ARGUMENTS`", "a; b", "echo 'a;' b"),
    ],
)
def test_arguments_are_filled_in_as_each_agent_writes_them(text, arguments, expected):
    assert body(text, arguments) == expected


@pytest.mark.parametrize("argument", ["a b", "it's $(echo no) `echo no` $HOME; \\"])
@pytest.mark.parametrize(
    ("text", "template"),
    [
        ('!`printf %s "$ARGUMENTS"`', "{}"),
        ("!`printf %s '$ARGUMENTS'`", "{}"),
        ('!`printf %s "$1"`', '"{}"'),
        ('!`printf %s "$(printf %s $1)"`', '"{}"'),
        ('```!\ntrue "it\'s"\nprintf %s $1\n```', '"{}"'),
    ],
)
def test_an_argument_reaches_a_command_as_typed_however_it_is_quoted(text, template, argument):
    skill = Skill("x", "", text, Path("/x.md"), is_command=True, arguments=template.format(argument))
    [command] = [part.text for part in filled(skill) if part.is_command]
    assert subprocess.check_output(["bash", "-c", command], text=True) == argument


def test_a_script_in_a_skill_keeps_its_own_variables():
    assert body("Run `awk '{print $1}'`.", "a b", is_command=False) == "Run `awk '{print $1}'`."


@given(st.text("$!`1@{}\\ \n\"'aARGUMENTS", max_size=20))
def test_an_argument_stays_text(arguments):
    assert body("<$ARGUMENTS>", arguments) == f"<{arguments}>"


async def test_each_agents_commands_run_and_cost_the_prompt_nothing(bench):
    await bench.run()
    places = {
        "git:commit": ".claude/commands/git/commit.md",
        "a": ".opencode/command/A.MD",
        "b": ".pi/prompts/b.md",
        "c": "../user/.codex/prompts/c.md",
        "d": "../user/.config/opencode/commands/d.md",
        "plan": "../home/commands/plan.md",
    }
    for name, place in places.items():
        bench.file(place, f"\ufeff---\r\ndescription: x\r\n---\r\nDo {name} for $1.\r\n")
    for name in places:
        await bench.run(f"/{name} 2.1")
        assert f"Do {name} for 2.1." in bench.requests[-1].text
        assert (bench.requests[-1].system, bench.requests[-1].tools) == (
            bench.requests[0].system,
            bench.requests[0].tools,
        )


async def test_a_linked_skill_is_found_and_only_its_own_files_are_readable(bench):
    bench.file("../kept/tidy/SKILL.md", "Tidies.")
    names = ("tidy/notes.md", "tidy/.env", "other.md")
    paths = [bench.file(f"../kept/{name}", "medlar").resolve() for name in names]
    bench.file("../user/.agents/skills/text/x", "").with_name("tidy").symlink_to(paths[0].parent)
    bench.script(*(call("read", path=str(path)) for path in paths))
    await bench.run(yes=False)
    assert "- tidy: Tidies." in bench.requests[0].system
    assert ["medlar" in request.last for request in bench.requests[1:]] == [True, False, False]


@pytest.mark.parametrize("way", ["slash", "option", "skill", "@skill", "cascade"])
async def test_every_way_to_load_a_skill_gives_the_same_text(bench, way):
    folder = bench.file(".agents/skills/mend/SKILL.md", "Mends.\nMend $ARGUMENTS today.").parent
    if way.endswith("skill"):
        bench.script(call(way, name="mend", arguments="4711"))
    options = {
        "option": {"skills": ["mend"]},
        "cascade": {"skills": ["mend"], "cascade": True, "check": "false"},
    }
    await bench.run("/mend 4711" if way == "slash" else "4711", **options.get(way, {}))
    assert f"[Skill mend, from {folder}]" in bench.requests[-1].text
    assert "Mend 4711 today." in bench.requests[-1].text


async def test_a_commands_files_and_inline_commands_obey_the_permissions(bench):
    bench.file("notes.txt", "medlar")
    bench.file(
        ".claude/commands/go.md",
        "Use @notes.txt\n- !`echo qu''ince`\n- !`touch ran`\n```\n!`echo no''t`\n```",
    )
    result = await bench.run("/go", yes=False)
    assert [word in bench.requests[0].text for word in ("medlar", "quince", "echo no''t` gave")] == [
        True,
        True,
        False,
    ]
    assert (len(result.denied), (bench.work / "ran").exists()) == (1, False)


async def test_plan_changes_nothing_and_keeps_the_prefix(bench):
    def deploy() -> str:
        """Deploy."""
        return pytest.fail("it ran")

    write = call("write", path="a.txt", content="1")
    async with bench.session(tools=[deploy]) as session:
        await session.run("Hello.")
        bench.script(write, call("shell", command="touch a.txt"), call("deploy"), "A plan.")
        assert (await session.run("/plan add a file")).text == "A plan."
        assert not (bench.work / "a.txt").exists()
        bench.script(write)
        assert (await session.run("Carry it out.")).files_changed == ("a.txt",)
    assert bench.requests[-1].extends(bench.requests[0])


async def test_review_works_in_a_fresh_read_only_context(bench):
    bench.file("a.txt", "old\n")
    bench.commit()
    bench.file("a.txt", "medlar\n")
    async with bench.session() as session:
        await session.run("A private wish.")
        bench.script(
            call("shell", command="git diff HEAD"), call("write", path="b", content=""), "One fault."
        )
        result = await session.run("/review")
        await session.run("Mend it.")
    assert (result.text, result.files_changed, set(bench.models())) == ("One fault.", (), {SONNET})
    assert "+medlar" in bench.requests[2].last
    assert "private wish" not in bench.requests[2].text
    assert ["One fault." in bench.requests[-1].text, "medlar" in bench.requests[-1].text] == [True, False]


async def test_the_model_can_call_a_skill_that_forks_to_its_own_model(bench):
    bench.file(
        ".claude/skills/dig/SKILL.md",
        f"---\ndescription: Digs.\ncontext: fork\nmodel: {HAIKU}\n---\nDig deep.",
    )
    bench.script(call("skill", name="dig"), "Found it.")
    await bench.run()
    assert bench.models() == [SONNET, HAIKU, SONNET]
    assert ["Found it." in bench.requests[2].last, "Dig deep." in bench.requests[2].text] == [True, False]


async def test_many_skills_take_a_bounded_part_of_the_prompt(bench):
    for n in range(100):
        bench.file(f"../user/.claude/skills/s{n}/SKILL.md", "Does a thing. " * 50)
    await bench.run()
    listed = bench.requests[0].system.split("# Skills\n")[1].split("\n\n")[0]
    assert listed.count("\n- s") == 99
    assert 7000 < len(listed) <= 8000
