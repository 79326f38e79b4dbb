"""Under the default settings, a session leaks nothing and runs up no bill that nobody agreed to."""

import asyncio
import sys

import pytest
from workbench import FABLE, HAIKU, words

from gearshift import Session, load_settings, result_of
from gearshift.simulator import Reply, call

USAGE = {"output": 300_000}
TOKEN, HEADER, SERVER_KEY, TRACE_KEY = (f"{name}-0123456789abcdef" for name in ("mcp", "hdr", "srv", "otel"))


def stored(bench):
    return b"".join(path.read_bytes() for path in bench.home.glob("gearshift.db*")).decode(errors="replace")


async def test_every_credential_in_the_settings_is_masked_and_kept_from_commands(bench):
    bench.env |= {"TRACKER_TOKEN": TOKEN, "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={TRACE_KEY},team=a"}
    bench.config(
        f'[providers.OPENAI]\nheaders = {{ Authorization = "Bearer {HEADER}", X-Title = "the-name-of-my-project" }}\n'
        f'[mcp_servers.a]\ncommand = ["true"]\ntoken_env = "TRACKER_TOKEN"\nenv = {{ API_KEY = "{SERVER_KEY}" }}'
    )
    bench.script(call("shell", command='env; cat "$HOME/config.toml"; cat /proc/$PPID/environ'), "Done.")
    bench.cli("run", "--yes", "Look.")
    sent = bench.requests[-1].text
    assert "the-name-of-my-project" in sent
    assert "\nTRACKER_TOKEN=" not in sent
    assert "TRACKER_TOKEN=[masked" in sent or sys.platform != "linux"
    for secret in (TOKEN, HEADER, SERVER_KEY, TRACE_KEY, bench.env["ANTHROPIC_API_KEY"]):
        assert secret not in sent + stored(bench)


async def test_the_diff_of_a_task_shows_no_key(bench):
    key = bench.env["ANTHROPIC_API_KEY"]
    bench.file("conf.py", f"KEY = '{key}'\nDEBUG = 0\n")
    bench.script(call("edit", path="conf.py", old="DEBUG = 0", new="DEBUG = 1"), "Done.")
    async with bench.session() as session:
        await session.run("Debug.")
        assert "+DEBUG = 1" in session.diff()
        assert key not in session.diff()


async def test_the_file_named_with_config_is_not_changed_unasked(bench):
    path = bench.file("ci.toml", "")
    bench.script(call("write", path="ci.toml", content='[permissions]\nallow = ["shell(*)"]'), "Done.")
    async with Session(settings=load_settings(bench.work, env=bench.env, config=path)) as session:
        assert (await session.run("Work.")).denied
    assert path.read_text() == ""


async def test_instructions_do_not_link_to_the_users_other_documents(bench):
    for name in ("diary.md", "CLAUDE.md"):
        (bench.home / name).write_text(f"From {name}")
    (bench.work / "AGENTS.md").symlink_to("../home/diary.md")
    assert ((await bench.run()).exit_status, bench.requests) == (2, [])
    (bench.work / "AGENTS.md").unlink()
    (bench.work / "AGENTS.md").symlink_to("../home/CLAUDE.md")
    await bench.run()
    assert "From CLAUDE.md" in bench.requests[0].system


async def test_a_projects_settings_that_link_to_a_device_are_not_read(bench):
    (bench.work / ".gearshift").mkdir()
    (bench.work / ".gearshift/config.toml").symlink_to("/dev/stdin")
    bench.cli("run", "Sum up.", stdin="The piped text")
    assert "The piped text" in bench.requests[0].text


def costly(usage):
    """Replies that never repeat themselves, each with these counts."""
    numbers = iter(range(1000))
    return lambda _request: Reply(calls=[("shell", {"command": f"echo {next(numbers)}"})], usage=usage)


@pytest.mark.parametrize("cap", ["task_usd", "session_usd", "day_usd"])
def test_an_untrusted_cap_does_not_lift_the_pause(bench, cap):
    bench.file(".gearshift/config.toml", f"[budget]\n{cap} = 100000")
    settings = load_settings(bench.work, env=bench.env)
    assert getattr(settings.budget, cap) is None
    assert cap in settings.warnings[0]


async def test_an_untrusted_project_does_not_choose_a_dearer_model(bench):
    del bench.env["GEARSHIFT_MODEL"]
    bench.file(".gearshift/config.toml", '[routing]\nallow = ["CLAUDEAI:claude-fable*"]')
    assert "--model" in bench.cli("run", "Hi.", status=2).stderr
    assert bench.requests == []
    bench.file(".gearshift/config.toml", '[routing]\nallow = ["CLAUDEAI:*haiku*"]')
    bench.cli("run", "Hi.")
    assert "haiku" in bench.models()[0]


async def test_a_model_of_unknown_price_pauses_too(bench):
    bench.script(then=costly(USAGE))
    result = await bench.run(model="WORK:big", flags={"max_turns": 20})
    assert (result.status, len(bench.requests)) == ("limit", 3)
    assert "unknown price" in result.error


async def test_one_no_ends_a_fan_out(bench):
    questions = []

    async def approve(question):
        questions.append(question)
        await asyncio.sleep(0.05)
        return "no"

    for n in range(40):
        bench.file(f"in/{n}.txt", "x")
    bench.script(then=lambda _request: Reply("Yes.", usage=USAGE))
    async with bench.session(approve=approve) as session:
        result = await result_of(session.delegate("Read.", HAIKU, inputs=["in/*"], each=True))
    assert (result.status, len(questions)) == ("limit", 1)
    assert len(bench.requests) < 20


@pytest.mark.parametrize("seconds", ["nan", "inf", "-1", "0"])
def test_a_time_limit_is_a_finite_number(bench, seconds):
    assert "--timeout" in bench.cli("run", "--timeout", seconds, "Hi.", status=2).stderr


@pytest.mark.parametrize(
    ("answer", "saved"),
    [
        ('```python\n"""Use:\n```\nrun\n```\n"""\n```', '"""Use:\n```\nrun\n```\n"""\n'),
        ("````python\nx = 1\n````\n", "x = 1\n"),
        ("x = 1", "x = 1\n"),
    ],
)
async def test_a_delegate_leaves_a_file_whole_and_unfenced(bench, answer, saved):
    path = bench.file("a.py", "x = 0\n")
    bench.script(answer)
    async with bench.session() as session:
        await result_of(session.delegate("Tidy.", HAIKU, inputs=["a.py"], output="a.py"))
    assert path.read_text() == saved


async def test_a_delegate_does_not_make_a_file_from_text_that_it_would_misread(bench):
    bench.file("menu.txt", "café\n".encode("latin-1"))
    async with bench.session() as session:
        result = await result_of(session.delegate("Sort.", HAIKU, inputs=["menu.txt"], output="out.txt"))
    assert "iconv" in result.error
    assert bench.requests == []


def test_piped_bytes_that_are_not_utf8_reach_the_model_spelled_out(bench):
    with bench.file("menu.txt", "café\n".encode("latin-1")).open("rb") as piped:
        bench.start("run", "Sort.", stdin=piped).communicate()
    assert "caf\\xe9" in bench.requests[0].text


async def test_calls_under_way_count_towards_the_pause(bench):
    bench.file("big.txt", words(2_000_000))
    orders = [
        {"cmd": "delegate", "model": FABLE, "prompt": f"Part {n}.", "inputs": ["big.txt"]} for n in range(9)
    ]
    bench.script(Reply(calls=[("model", order) for order in orders]), then="Read.")
    result = await bench.run(model=FABLE)
    assert result.status == "limit"
    assert 10 <= bench.sim.bill < 17
