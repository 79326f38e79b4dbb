"""Which gears a session starts in and a job climbs through, when settings have a say."""

import pytest
from workbench import HAIKU, OPUS, SONNET, use

from gearshift.errors import HandleError
from gearshift.simulator import call

STUCK = call("read", path="missing.txt")
GEARS = f'[gears]\nfirst = "{OPUS}@medium"\ncheap = "{HAIKU}"\n'


@pytest.fixture(autouse=True)
def unnamed(bench):
    del bench.env["GEARSHIFT_MODEL"]


@pytest.mark.parametrize(
    ("tiers", "ladder"),
    [
        ('frontier = "fable"', [HAIKU, OPUS]),
        (f'fast-cheap = "{HAIKU}"', [HAIKU, OPUS]),
        (f'balanced = "{SONNET}"', [HAIKU, SONNET, OPUS]),
        (f'fast-cheap = "{HAIKU}"\nbalanced = "{SONNET}"', [HAIKU, SONNET, OPUS]),
        (f'fast-cheap = "{HAIKU}"\nbalanced = "fable"', [HAIKU, OPUS]),
    ],
)
async def test_the_rungs_of_a_cascade_are_the_users_own_tiers_below_the_session(bench, tiers, ladder):
    bench.config(f"{GEARS}[tiers]\n{tiers}\n")
    await bench.run(check="false", cascade=True)
    assert list(dict.fromkeys(bench.models())) == ladder


@pytest.mark.parametrize(("role", "policy"), [("top", "auto"), ("cheap", "relay")])
async def test_a_gear_of_the_users_that_cannot_be_used_is_said_once(bench, role, policy):
    bench.config(f'[gears]\nfirst = "{SONNET}"\n{role} = "no-such-model"\n')
    bench.script(call("write", path="a.txt", content="1"), then=STUCK)
    await bench.run(policy=policy)
    assert (set(bench.models()), bench.notices().count(f"gears.{role}: ")) == ({SONNET}, 1)


async def test_a_project_cannot_choose_the_dearest_model_by_denying_the_others(bench):
    bench.config('[routing]\nallow = ["CLAUDEAI"]\n')
    rules = '"model(*opus*)", "model(*sonnet*)", "model(*haiku*)"'
    bench.file(".gearshift/config.toml", f"[permissions]\ndeny = [{rules}]\n")
    with pytest.raises(HandleError, match="deny"):
        await bench.run()
    assert bench.models() == []


@pytest.mark.parametrize(("named", "family"), [(None, "sonnet"), ("opus", "opus")])
async def test_a_resumed_session_gives_way_to_a_new_deny_rule_unless_it_was_named(bench, named, family):
    await bench.run(model=named)
    bench.config('[permissions]\ndeny = ["model(*opus*)"]\n')
    await bench.run(resume=True)
    assert (family in bench.models()[-1], "may not be called" in bench.notices()) == (True, not named)


@pytest.mark.parametrize("command", ["gears", "models"])
def test_no_session_is_said_to_start_in_a_denied_gear(bench, command):
    bench.config('[permissions]\ndeny = ["model(*opus*)"]\n')
    assert "sonnet" in bench.cli(command).stdout.partition("\n")[0]


async def test_use_names_the_effort_of_a_skill_that_will_apply(bench):
    bench.file(".agents/skills/quick/SKILL.md", "---\ndescription: d\neffort: low\n---\nBe quick.")
    bench.script(use(f"{SONNET}@max"))
    await bench.run(skills=["quick"])
    assert (bench.requests[-1].effort, f"{SONNET}@low" in bench.requests[-1].last) == ("low", True)


async def test_a_brief_names_the_reports_that_were_paid_for(bench):
    bench.config(f'[gears]\nfirst = "{SONNET}"\ntop = "{OPUS}"\n')
    explore = call("model", cmd="task", model=HAIKU, prompt="Look.", read_only=True)
    bench.script(explore, "Sloes.", *[STUCK] * 3)
    await bench.run()
    assert (bench.models()[-1], "Sloes. (output:" in bench.requests[-1].text) == (OPUS, True)
