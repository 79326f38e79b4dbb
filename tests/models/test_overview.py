import json
import subprocess
import sys

import pytest
from models.listed import world_fixture  # noqa: F401

from gearshift.models.handles.measured import save_measured_gear
from gearshift.models.notice import default_notice, starting_choice
from gearshift.models.overview import gear_overview
from gearshift.models.start import starting_gear


@pytest.fixture(autouse=True)
def current_models(world):
    world.served["anthropic"] += ["claude-opus-5-6", "claude-haiku-5-5"]
    world.served["openai"].append("gpt-6.2-sol")


def gears_command(world, *args):
    command = [sys.executable, "-m", "gearshift", "gears", *args]
    return subprocess.run(command, env=world.env, cwd=world.home, capture_output=True, text=True, check=True)


async def test_the_command_shows_each_gear_with_its_source_and_what_beats_it(world):
    registry = world.registry('[gears]\ncheap = "qwen2.5:14b"\ntop = "nothing"')
    save_measured_gear(registry.settings, "WORK:big@low", "7 of 9 tasks\x1b[2J")
    rows = {(row["provider"], row["role"]): row for row in json.loads(gears_command(world, "--json").stdout)}
    first = rows["CLAUDEAI", "first"]
    assert (first["gear"], first["inherited_from"]) == ("CLAUDEAI:claude-opus-5-6@high", "claude-opus-5-5")
    assert (first["source"].split("/")[2], first["date"]) == ("cognition.com", "2026-11-26")
    assert [(each["kind"], each["gear"]) for each in first["alternatives"]] == [
        ("cheaper", "OPENAI:gpt-6.2-sol@high"),
        ("better", "OPENAI:gpt-6.2-sol@max"),
    ]
    assert rows["OPENAI", "first"]["alternatives"] == []
    assert [
        rows[key]["source"] for key in (("OLLAMA", "cheap"), ("WORK", "first"), ("GOOGLEAI", "first"))
    ] == [
        "settings",
        "measured",
        "tier",
    ]
    assert [row["gear"] for row in rows.values() if row["starts"]] == ["WORK:big@low"]

    shown = gears_command(world)
    for text in (
        "39.9% solved for $2.42 a task",
        "inherited from claude-opus-5-5",
        "7 of 9 tasks",
        "2026-11-26",
    ):
        assert text in shown.stdout
    assert "\x1b" not in shown.stdout
    assert "gears.top: No configured provider serves a model named nothing" in shown.stderr


async def test_no_gear_outside_routing_allow_is_shown(world):
    overview = await gear_overview(world.registry('[routing]\nallow = ["OPENAI"]'))
    assert {row.provider for row in overview.rows} == {"OPENAI"}


async def test_the_dearer_default_is_announced_once_with_a_line_that_keeps_sonnet(world):
    registry = world.registry()
    gear = await starting_gear(registry, None)
    notice = default_notice(registry, gear)
    assert "13 points more than claude-sonnet-5-5@high, at 2.5 times the cost" in notice
    assert default_notice(world.registry(), gear) is None
    line = notice[notice.index("model = ") :]
    assert (await starting_gear(world.registry(line), None)).handle == "CLAUDEAI:claude-sonnet-5-5"


@pytest.mark.parametrize("config", ['model = "opus"', '[gears]\nfirst = "opus@high"'])
async def test_a_gear_that_the_user_chose_is_not_announced(world, config):
    registry = world.registry(config)
    assert default_notice(registry, await starting_gear(registry, None)) is None


def test_there_is_no_choice_to_offer_where_first_is_the_default_model(world):
    assert starting_choice(world.registry(), "OPENAI") is None
