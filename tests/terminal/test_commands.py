"""Slash commands, the prompt and start-up, in the real program."""

import sqlite3
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from terminal.driver import ARMED, COMMAND, ENTER, ESC, MODEL, UP, ctrl

from gearshift.simulator import call
from gearshift.terminal.menu import COMMANDS
from gearshift.text import dollars


def said(request):
    return [block.text for block in request.blocks if block.role == "user" and block.kind == "text"][-1]


def test_a_picked_model_lasts_for_the_session_unless_it_is_saved(launch, sim, env, home):
    del env["GEARSHIFT_MODEL"]
    config = f'# my settings\nmodel = "{MODEL}"  # the usual\n\n[budget]\ntask_usd = 5.0\n'
    (home / "config.toml").write_text(config)
    terminal = launch()
    terminal.send("/model")
    terminal.see("Model:", f"› {MODEL} ")
    terminal.type("haiku-4-5")
    terminal.see("1/1 ", "fast-cheap", "$1.00/$5.00 per 1M", "200.0K")
    terminal.type(ENTER)
    terminal.see("For this session only")
    terminal.send("hello")
    terminal.see("Done.")
    assert sim.requests[0].model == "claude-haiku-4-5-20251001"
    assert (home / "config.toml").read_text() == config

    terminal.send("/new")
    terminal.see(f"A new session, on {MODEL}.")
    terminal.send("/switch")
    terminal.see("Provider:", "GOOGLEAI")
    terminal.type("goo" + ENTER)
    terminal.see("Model:", "› GOOGLEAI:")
    terminal.type("gemini-2.5-pro" + ctrl("s"))
    terminal.see("Saved as your default")
    assert (home / "config.toml").read_text() == config.replace(MODEL, "GOOGLEAI:gemini-2.5-pro")

    terminal.send("/model")
    terminal.see("Model:")
    terminal.type(ESC)
    terminal.until(lambda: "Model:" not in terminal.text)
    terminal.send("/model no-such-model")
    terminal.until(lambda: terminal.text.count("no-such-model") > 1)
    terminal.idle()
    assert "GOOGLEAI:gemini-2.5-pro" in terminal.footer


def test_resume_replays_the_last_exchanges_and_their_cost(launch, sim):
    sim.script("It is **blue**.", "Unrelated.", "Still blue.")
    terminal = launch()
    terminal.send("what colour is the sky")
    terminal.see("It is blue.")
    terminal.send("/exit")
    assert terminal.exit_status() == 0
    spent = dollars(sim.bill)

    terminal = launch()
    terminal.send("something else")
    terminal.see("Unrelated.")
    terminal.send("/resume")
    terminal.see("Resume:", "what colour is the sky", "1/1 ")
    terminal.type(ENTER)
    terminal.see("› what colour is the sky\n\nIt is blue.", "Resumed session")
    terminal.idle()
    assert terminal.footer.endswith(spent)
    terminal.send("and now")
    terminal.see("Still blue.")
    assert "something else" not in sim.requests[-1].text
    assert "what colour" in sim.requests[-1].text


def test_commands_and_skills_complete_with_descriptions_and_run(launch, sim, project):
    skill = project / ".agents/skills/review/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\ndescription: Review a change\n---\nCheck the signs.\n")
    (project / ".agents/commands").mkdir()
    (project / ".agents/commands/clear.md").write_text("Wipe the caches")
    terminal = launch()
    terminal.type("/re")
    terminal.see("Continue an earlier session", "Review a change")
    terminal.send("v calc.py")
    terminal.see("Done.")
    assert "Check the signs." in sim.requests[0].text

    terminal.idle()
    terminal.send("/help")
    terminal.see(*(f"\n/{name} " for name in COMMANDS))
    terminal.send("/config agent")
    terminal.see("agent → token efficiency", "routing.model_tool")
    for line in ("/compact", "/co", "/nope", "/undo it", "/config nope", "/skills"):
        terminal.send(line)
    terminal.see(
        "The conversation is unchanged", "/co could be /coder, /compact, /cost", "no command or skill /nope"
    )
    terminal.see("or /undo skip to give up", "no section nope", "/skill:clear  Wipe the caches")
    assert len(sim.requests) == 2  # the skill and the summary

    sim.script("One.", "Two.", "Merged.")
    terminal.idle()
    terminal.send("/moa -m haiku --model gpt-4o-mini which is best")
    terminal.see("OPENAI:gpt-4o-mini via panel", "Merged.")
    assert terminal.text.count("Merged.") == 1


def test_dash_serves_one_page_until_the_terminal_closes(launch):
    terminal = launch()
    terminal.send("/dash")
    terminal.send("/dash")
    terminal.until(lambda: terminal.text.count("Keep the link private") == 2)
    (link,) = {urlsplit(row) for row in terminal.rows if row.startswith("http://127.0.0.1:")}
    with closing(HTTPConnection(link.netloc)) as connection:
        connection.request("GET", link.path)
        assert b"Gearshift" in connection.getresponse().read()
    terminal.type(ctrl("d"))
    assert terminal.exit_status() == 0


def test_read_only_cannot_be_left(launch, sim, project):
    sim.script(call("write", path="new.txt", content="x"))
    terminal = launch("--read-only")
    assert "/ask" in terminal.footer
    terminal.send("/coder write it")
    terminal.send("write it")
    terminal.see("started with --read-only", "Done.")
    assert not (project / "new.txt").exists()


def test_lines_pastes_and_files_make_one_message(launch, sim, project):
    (project / "src/deep").mkdir(parents=True)
    (project / "src/deep/ledger.py").touch()
    terminal = launch()
    terminal.type("one" + ESC + ENTER + "two" + ctrl("j") + "three\\" + ENTER)
    terminal.paste("/undo\r\n!ls\r\n")
    terminal.type("see @ledg")
    terminal.see("src/deep/ledger.py")
    terminal.type("\t")
    terminal.see("see @src/deep/ledger.py")
    terminal.send(ENTER + "now")
    terminal.see("Done.")
    assert [said(request) for request in sim.requests] == [
        "one\ntwo\nthree\n/undo\n!ls\nsee @src/deep/ledger.py now"
        '\n\n<file path="src/deep/ledger.py">\n(empty)\n</file>'
    ]


def test_history_is_private_holds_no_key_and_can_be_searched_in_the_next_run(launch, env, home):
    terminal = launch()
    terminal.send(f"/ask my key is {env['ANTHROPIC_API_KEY']}")
    terminal.send(" /ask off the record")
    terminal.until(lambda: terminal.text.count("Done.") == 2)
    terminal.idle()
    terminal.type("an unsent draft" + ctrl("c") + ctrl("c") + ctrl("c"))
    assert terminal.exit_status() == 0
    history = home / "history.jsonl"
    assert history.stat().st_mode & 0o777 == 0o600
    assert env["ANTHROPIC_API_KEY"] not in history.read_text()
    assert "off the record" not in history.read_text()

    terminal = launch()
    terminal.type(UP)
    terminal.see("› an unsent draft")
    terminal.type(ctrl("r") + "my key")
    terminal.see("› /ask my key is")


def test_what_is_typed_during_start_up_is_kept(launch, sim):
    terminal = launch(ready=False)
    terminal.type("an early task" + ENTER + "and a dra")
    terminal.see("Done.")
    terminal.type("ft")
    terminal.until(lambda: terminal.prompt == "› and a draft")
    assert [said(request) for request in sim.requests] == ["an early task"]


def test_trust_is_asked_once_for_each_content(launch, sim, project):
    config = project / ".gearshift/config.toml"
    config.parent.mkdir()
    config.write_text("max_turns = 5\n")
    assert "Trust" not in launch().text  # it only tightens

    config.write_text('[permissions]\nallow = ["shell(*)"]\n')
    terminal = launch(ready=False)
    terminal.see('allow = ["shell(*)"]', "Trust these settings?")
    terminal.answer("n")
    terminal.idle()
    assert "Trust" not in launch().text

    config.write_text('[permissions]\nallow = ["shell(touch *)"]\n')
    sim.script(call("shell", command="touch made.txt"))
    terminal = launch(ready=False)
    terminal.send("y")  # typed ahead, so it is a task and no answer
    terminal.see(ARMED, "Next: y")
    terminal.send("y")
    terminal.see("Trusted.", "Done.")
    assert (project / "made.txt").exists()
    assert "Trust" not in launch().text


def test_a_session_that_cannot_open_names_the_fix(launch, env):
    del env["ANTHROPIC_API_KEY"]
    terminal = launch(ready=False)
    assert terminal.exit_status() == 2
    assert "ANTHROPIC_API_KEY" in terminal.text.replace("\n", "")


def test_a_damaged_store_is_reported_and_the_prompt_stays(launch, home):
    terminal = launch()
    with closing(sqlite3.connect(home / "gearshift.db", isolation_level=None)) as store:
        store.execute("DROP TABLE calls")
    terminal.send("/cost")
    terminal.see("no such table")
    terminal.send("hello")
    terminal.until(lambda: terminal.text.replace("\n", " ").count("no such table") == 2)
    terminal.send("/help")
    terminal.see("Show the commands and keys")


def test_a_dumb_terminal_gets_lines_and_questions_without_escapes(launch, sim, env, project):
    env["TERM"] = "dumb"
    sim.script(call("shell", command="touch made.txt"), "It is **made**.")
    terminal = launch(ready=False)
    terminal.send("make it")
    terminal.see("$ touch made.txt", "[e] edit the rule:")
    terminal.send("y")
    terminal.see("It is **made**.")
    terminal.type(ctrl("d"))
    assert terminal.exit_status() == 0
    assert (project / "made.txt").exists()
    assert b"\x1b" not in terminal.raw


def piped(text, project, env):
    return subprocess.run(COMMAND, input=text, cwd=project, env=env, capture_output=True, text=True)


def test_piped_text_is_one_task_and_runs_no_command(sim, project, env):
    sim.script(call("shell", command="touch asked.txt"), "All \x1b[31mdone.")
    ran = piped("!touch made.txt\nsecond line\n", project, env)
    assert (ran.returncode, ran.stderr) == (5, "")
    assert said(sim.requests[0]) == "!touch made.txt\nsecond line"
    assert "All \ufffd[31mdone." in ran.stdout
    assert not list(project.glob("*.txt"))


def test_piped_slash_commands_run_in_turn(sim, project, env):
    ran = piped("/model claude-opus-5\n/ask hello\n/cost\n", project, env)
    assert (ran.returncode, [request.model for request in sim.requests]) == (0, ["claude-opus-5"])
    assert "Cache hit rate" in ran.stdout
    assert "\x1b" not in ran.stdout


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("co", "plain,cost"),
        ("run --model fast", "plain,fast-cheap"),
        ("-m claude-son", "plain,claude-sonnet-5"),
    ],
)
def test_the_shell_completes_commands_and_models(project, env, sim, words, offered):
    request = {"COMP_WORDS": f"gearshift {words}", "COMP_CWORD": str(len(words.split()))}
    env |= request | {"_GEARSHIFT_COMPLETE": "bash_complete"}
    assert offered in piped("", project, env).stdout.split()
    assert sim.lookups == []
