import pytest
from hypothesis import given
from hypothesis import strategies as st
from workbench import GEMINI, HAIKU, OPUS, SONNET, use

from gearshift import load_settings
from gearshift.agent.skills.finding import find_skills
from gearshift.simulator import call
from gearshift.workspace.permissions.rulebook import Rulebook


def skill(bench, frontmatter, name="tidy", home=".agents/skills", body="Sort by colour."):
    return bench.file(f"{home}/{name}/SKILL.md", f"---\n{frontmatter}\n---\n{body}\n")


def found(bench):
    warnings = []
    skills = find_skills(Rulebook(load_settings(bench.work, env=bench.env), None), warnings.append)
    return {name: skill for name, skill in skills.items() if not skill.is_bundled}, warnings


async def test_the_prompt_lists_skills_sorted_and_a_body_comes_only_when_asked_for(bench):
    skill(bench, "description: Zips.", "zip", ".claude/skills")
    skill(bench, "description: Tidies.", home=".agent/skills")
    skill(bench, "description: Deploys.\ndisable-model-invocation: true", "deploy")
    skill(bench, "description: Audits.", "audit", "../home/skills")
    bench.script(call("skill", name="deploy"), call("skill", name="Tidy"))
    await bench.run()
    assert (
        bench.requests[0]
        .system.split("# Skills\n")[1]
        .startswith("- audit: Audits.\n- tidy: Tidies.\n- zip: Zips.\n\n")
    )
    assert "Sort by colour." not in bench.requests[1].text
    assert "Sort by colour." in bench.requests[2].last


async def test_without_skills_there_is_no_skill_tool(bench):
    await bench.run()
    assert "skill" not in bench.requests[0].tools


async def test_use_beats_a_hint_and_reset_clears_both(bench):
    skill(bench, f"description: Tidies.\nmodel: {HAIKU}")
    bench.script(use(GEMINI), call("skill", name="tidy"), call("model", cmd="reset"))
    result = await bench.run(skills=["tidy"])
    assert bench.models() == [HAIKU, GEMINI, GEMINI, SONNET]
    assert [c.via for c in result.calls] == ["skill", "use", "use", "session"]


async def test_hints_end_with_the_task_and_work_without_the_model_tool(bench):
    bench.env["GEARSHIFT_MODEL_TOOL"] = "off"
    skill(bench, "description: Tidies.\nmodel: gpt-5.6-terra\neffort: High")
    async with bench.session("gpt-5.6-sol", flags={"effort": "low"}) as session:
        await session.run("One.", skills=["tidy"])
        await session.run("Two.")
    assert [(r.model, r.body["reasoning"]["effort"]) for r in bench.requests] == [
        ("gpt-5.6-terra", "high"),
        ("gpt-5.6-sol", "low"),
    ]


@pytest.mark.parametrize(
    "hint", ["model: no-such-model", f"model: {OPUS}", "model: WORK:small", "effort: huge"]
)
async def test_a_hint_that_is_unknown_unapproved_or_too_small_warns_and_is_ignored(bench, hint):
    bench.config('[models."WORK:small"]\ncontext_window = 100\n[permissions]\nallow = ["model(WORK:*)"]')
    skill(bench, f"description: Tidies.\n{hint}")
    assert (await bench.run(skills=["tidy"], yes=False)).status == "done"
    assert bench.models() == [SONNET]
    assert "hint is ignored" in bench.notices()


async def test_an_unknown_skill_names_the_known_ones(bench):
    skill(bench, "description: Tidies.")
    result = await bench.run(skills=["tidie"])
    assert (result.exit_status, bench.requests) == (2, [])
    assert "Found: init, plan, review, tidy." in result.error


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: tidy\ndescription: Release helper: tags and notes\nargument-hint: [file] [mode]\nmodel: haiku\n---\nBody",
        '\ufeff---\r\nname: "tidy"\r\ndescription: "Release helper: tags and notes"\r\nmodel: haiku # cheap\r\n---\r\nBody\r\n',
        "\n\n--- \nName: Tidy\n\nDescription: >-\n  Release helper:\n  tags and notes\nModel: 'haiku'\n---\n\nBody\n",
        "---\n# a comment\ndescription:\n  Release helper: tags\n  and notes\nmetadata:\n  model: opus\nmodel:\thaiku\n---\nBody",
    ],
)
def test_frontmatter_loads_as_people_write_it(bench, text):
    bench.file(".agents/skills/tidy/skill.md", text)
    skills, warnings = found(bench)
    assert (skills["tidy"].description, skills["tidy"].model) == ("Release helper: tags and notes", "haiku")
    assert (skills["tidy"].body, warnings) == ("Body", [])


def test_inherit_is_no_hint_and_the_project_beats_the_user(bench):
    skill(bench, "description: Ours.\nmodel: inherit")
    skill(bench, "description: Mine.\nmodel: haiku", home="../home/skills")
    (tidy,) = found(bench)[0].values()
    assert (tidy.description, tidy.model) == ("Ours.", None)


@pytest.mark.parametrize(
    "data", [b"---\nname: x\nnever closed", b"", b"\xff\xfe-\x00", b"x" * (2**20 + 1)], ids=range(4)
)
async def test_a_hopeless_file_gives_one_warning_with_its_path(bench, data):
    path = bench.file(".agents/skills/bad/SKILL.md", data)
    async with bench.session() as session:
        assert (await bench.follow(session.stream("One."))).status == "done"
        assert bench.notices().count(str(path)) == 1
        await bench.follow(session.stream("Two."))
        assert bench.notices() == ""


PIECES = st.sampled_from(
    ["---", "\n", "name", "description", ": ", '"', "'", "|", ">", " #", "[", "&a *a", "\\ud800", " ", "x"]
)


@given(st.lists(PIECES, max_size=16).map("".join))
def test_any_frontmatter_gives_a_skill_or_a_warning(bench, text):
    bench.file(".agents/skills/any/SKILL.md", f"---\n{text}\n---\nBody")
    skills, warnings = found(bench)
    assert len(skills) + len(warnings) == 1
    assert all(f"{s.name}{s.description}".encode() for s in skills.values())
