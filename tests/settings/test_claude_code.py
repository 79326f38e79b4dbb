import json

import pytest

from gearshift.simulator import call


def settings(*deny):
    return json.dumps({"permissions": {"allow": ["Bash"], "deny": deny}, "model": "opus"})


@pytest.mark.parametrize(
    "rule", ["Read(./private/**)", "Read(/private/a.txt)", "Read(a.txt)", "Read(/{work}/private/*)"]
)
async def test_what_claude_code_may_not_read_is_not_read(bench, rule):
    bench.file("private/a.txt", "quince")
    bench.file(".claude/settings.json", "\ufeff" + settings(rule.format(work=bench.work), "Bash(curl:*)", 7))
    bench.script(call("read", path="private/a.txt"))
    await bench.run()
    assert "deny rule" in bench.requests[-1].last


def test_config_names_the_file_and_its_allow_rules_count_for_nothing(bench):
    (bench.home / ".claude").mkdir()
    (bench.home / ".claude/settings.json").write_text(settings("Read(~/diary/**)"))
    bench.file(".claude/settings.json", "not JSON")
    shown = bench.cli("config", "permissions").stdout
    assert ("read(~/diary/**)" in shown, ".claude/settings.json" in shown, "Bash" in shown) == (
        True,
        True,
        False,
    )
