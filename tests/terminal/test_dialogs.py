"""The editable line and notifications, on a real pseudo-terminal."""

import sys
from pathlib import Path

import pytest
from terminal.driver import ARMED, ENTER, ESC, ctrl

from gearshift.simulator import call
from gearshift.terminal.notifications import notification

PROGRAM = (sys.executable, str(Path(__file__).with_name("dialog_program.py")))
FOCUS_IN, FOCUS_OUT, BELL = "\x1b[I", "\x1b[O", b"\a"


def test_a_prefilled_line_can_be_edited_pasted_into_and_cancelled(launch):
    terminal = launch("npm run build", "", "a\x1b[2Jb", command=PROGRAM, ready=False)
    terminal.see("? Rule 0", "› npm run build")
    terminal.type(ctrl("w") + "test" + ENTER)
    terminal.see("got 'npm run test'", "? Rule 1")
    terminal.paste("use\nyarn")
    terminal.type("\x1b[13;2unow" + ENTER)
    terminal.see("got 'use yarn now'", "› a�[2Jb")
    assert BELL not in terminal.raw
    terminal.type(ESC)
    terminal.see("got None", "ended")
    assert terminal.raw.count(BELL) == 1


def test_the_plain_terminal_keeps_replaces_or_cancels_a_line(launch, env):
    env["TERM"] = "dumb"
    terminal = launch("npm run", "npm run", "x", command=PROGRAM, ready=False)
    for number, keys in enumerate([ENTER, "ya\x1b[Arn" + ENTER, ctrl("d")]):
        terminal.see(f"? Rule {number}")
        terminal.type(keys)
    terminal.see("got 'npm run'", "got 'yarn'", "got None", "ended")
    assert terminal.raw.count(BELL) == 1


def test_a_question_rings_only_while_the_terminal_is_out_of_focus(launch, sim):
    sim.script(*[call("edit", path="calc.py", old="a - b", new="a + b"), "Left alone."] * 2)
    terminal = launch()
    for focus, bells in [(FOCUS_IN, 0), (FOCUS_OUT, 1)]:
        terminal.send(focus + "/agent fix it")
        terminal.answer("n")
        terminal.until(lambda bells=bells: terminal.text.count("Left alone.") == bells + 1)
        terminal.idle()
        assert terminal.raw.count(BELL) == bells
    terminal.type(ctrl("d"))
    assert terminal.exit_status() == 0
    assert terminal.raw.rfind(b"\x1b[?1004l") > terminal.raw.rfind(b"\x1b[?1004h") > 0


def test_nothing_rings_when_notifications_are_off(launch, sim, env):
    home = Path(env["GEARSHIFT_HOME"])
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("notify = false\n")
    sim.script(call("edit", path="calc.py", old="a - b", new="a + b"))
    terminal = launch()
    terminal.send("/agent fix it")
    terminal.see(ARMED)
    assert BELL not in terminal.raw
    assert b"\x1b[?1004h" not in terminal.raw


@pytest.mark.parametrize(
    ("variables", "written"),
    [
        ({"TERM": "xterm-256color"}, "\a"),
        ({"TERM_PROGRAM": "iTerm.app"}, "\x1b]9;Gearshift: Run a,b��\\� c?\a"),
        ({"TERM": "foot"}, "\x1b]777;notify;Gearshift;Run a,b��\\� c?\a"),
        ({"TERM_PROGRAM": "iTerm.app", "TMUX": "/tmp/tmux"}, "\a"),
    ],
)
def test_a_notification_suits_the_terminal_and_its_text_stays_text(variables, written):
    assert notification("Run a;b\a\x1b\\\x9c\nc?", variables) == written
