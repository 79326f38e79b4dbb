"""Tasks in the real program: routing, approvals, interruptions and typing meanwhile."""

import asyncio
import os
import signal
import threading

import pyte
import pytest
from terminal.driver import ARMED, DOWN, ENTER, ESC, MODEL, ctrl
from workbench import HAIKU

from gearshift.simulator import Reply, call, error, refusal
from gearshift.text import dollars

FIX = call("edit", path="calc.py", old="a - b", new="a + b")
TOUCH = call("shell", command="touch made.txt")


class Held:
    """A step that answers only once the test lets it."""

    def __init__(self, reply):
        self._reply = reply
        self.reached, self._released = threading.Event(), threading.Event()

    async def __call__(self, request):
        self.reached.set()
        while not self._released.is_set():
            await asyncio.sleep(0.01)
        return self._reply

    def release(self):
        self._released.set()


def test_a_routed_task_shows_its_route_diff_and_cost_and_can_be_undone(launch, sim, project):
    last = Held("The **sign** is fixed.")
    sim.script(call("read", path="calc.py"), call("model", cmd="use", model=HAIKU), FIX, last)
    terminal = launch()
    assert f"~/shop · {MODEL} · no sandbox · context 0/1.0M · $0.00" in terminal.footer

    terminal.send("fix add")
    terminal.see(f"⚡ @model use {HAIKU}", f"→ CLAUDEAI:{HAIKU} via use", "+    return a + b", "Working · ")
    terminal.until(lambda: f"{HAIKU} via use" in terminal.text.rpartition("›")[2])
    assert (terminal.style_of("-    return").fg, terminal.style_of("+    return").fg) == ("red", "green")
    last.release()
    terminal.see("The sign is fixed.", "Files changed (1): calc.py")
    terminal.idle()
    assert terminal.style_of("sign").bold
    assert terminal.footer.endswith(dollars(sim.bill))
    assert "cache" in terminal.footer
    assert "via" not in terminal.footer

    terminal.send("/cost")
    terminal.see("Cache hit rate")
    rows = {row.split()[0]: row.split() for row in terminal.rows if row.strip()}
    assert (rows["session"][1], rows["use"][1], rows[MODEL][1]) == ("2", "2", "2")
    assert rows["total"][-1] == dollars(sim.bill)

    terminal.send("/diff")
    terminal.see("+++ b/calc.py")
    terminal.send("/undo")
    terminal.see("Restored calc.py")
    assert "a - b" in (project / "calc.py").read_text()
    terminal.type(ctrl("d"))
    assert terminal.exit_status() == 0
    assert "gearshift --resume" in terminal.text


def test_no_runs_nothing_and_this_session_is_not_asked_again(launch, sim, project):
    sim.script(TOUCH, "Left alone.", TOUCH, call("read", path="calc.py"), TOUCH, "Made twice.")
    terminal = launch()
    terminal.send("make it")
    terminal.see(
        "$ touch made.txt", "Run this command?", "[y] yes, once  [t] this session  [a] always  [n] no"
    )
    terminal.answer("n")
    terminal.see("Left alone.")
    assert not (project / "made.txt").exists()
    terminal.idle()
    terminal.send("do make it")
    terminal.answer("t")
    terminal.see("Made twice.")
    assert (project / "made.txt").exists()


def test_always_holds_in_the_next_run(launch, sim):
    sim.script(TOUCH, "First.", TOUCH, "Second.")
    terminal = launch()
    terminal.send("make it")
    terminal.answer("a")
    terminal.see("First.")
    terminal = launch()
    terminal.send("again")
    terminal.see("Second.")
    assert "Run this command?" not in terminal.text


def test_typing_never_answers_a_question_and_the_draft_survives_it(launch, sim, project):
    sim.script(held := Held(TOUCH), "Made.")
    terminal = launch()
    terminal.send("make it")
    terminal.until(held.reached.is_set)
    terminal.send("y")  # typed ahead
    terminal.type("and then ")
    terminal.see("joins this task", "› and then")
    held.release()
    terminal.see(ARMED)
    terminal.type("you ")  # a word that starts with an answer's letter
    terminal.see("› and then you")
    terminal.see(ARMED)
    assert not (project / "made.txt").exists()
    terminal.type(DOWN + ENTER)
    terminal.see("Run this command? yes, once", "Made.")
    assert (project / "made.txt").exists()
    assert terminal.prompt == "› and then you"


def test_agent_shows_the_diff_first_ask_changes_nothing_and_a_dearer_model_shows_its_price(
    launch, sim, project
):
    dearer = call("model", cmd="use", model="claude-opus-5")
    sim.script(FIX, "Cannot.", call("read", path="calc.py"), FIX, dearer)
    terminal = launch()
    terminal.send("/ask fix it")
    terminal.see("read-only", "Cannot.")
    terminal.send("/agent fix it")
    terminal.see("Change calc.py?", "+    return a + b")
    assert "a - b" in (project / "calc.py").read_text()
    terminal.answer("y")
    terminal.see("Use CLAUDEAI:claude-opus-5?", "$5.00/$25.00 per 1M")
    assert "a + b" in (project / "calc.py").read_text()
    assert terminal.text.count("+    return a + b") == 1
    terminal.type(ESC)
    terminal.see("Interrupted.")
    terminal.idle()
    assert "claude-opus-5" not in [request.model for request in sim.requests]


@pytest.mark.parametrize("key", [ESC, ctrl("c")])
def test_an_interruption_ends_the_turn_and_keeps_the_session_and_the_draft(launch, sim, key):
    sim.script("Noted.", Reply("Half a thought " * 20, chunk=15, stall=1500), "Still here.")
    terminal = launch()
    terminal.send("remember 4711")
    terminal.see("Noted.")
    terminal.idle()
    terminal.send("think")
    terminal.see("Half a thought")
    terminal.send("and faster")
    terminal.send("/new")
    terminal.see("and faster  (joins this task)", "Next: /new")
    terminal.type(key)
    terminal.see("Interrupted.", "is not part of the conversation")
    terminal.idle()
    assert terminal.text.rindex("Half a thought") < terminal.text.index("and faster")
    assert terminal.prompt == "› /new"
    terminal.type(ctrl("c"))
    terminal.send("go on")
    terminal.see("Still here.")
    assert "remember 4711" in sim.requests[-1].text


def test_a_message_typed_mid_task_joins_it_on_its_route(launch, sim):
    sim.script(
        call("model", cmd="use", model=HAIKU), held := Held(call("read", path="calc.py")), "Both done."
    )
    terminal = launch()
    terminal.send("first thing")
    terminal.until(held.reached.is_set)
    terminal.send("second thing")
    terminal.send("/cost")
    terminal.see("joins this task", "Cache hit rate")
    held.release()
    terminal.see("Both done.")
    assert [request.model for request in sim.requests] == ["claude-sonnet-5", HAIKU, HAIKU]
    assert "second thing" in sim.requests[-1].text


def test_a_command_of_ones_own_is_shown_told_to_the_model_and_can_be_stopped(launch, sim, project):
    terminal = launch()
    terminal.send("!echo $$ > pid; exec sleep 600")
    terminal.until(lambda: (project / "pid").exists() and (project / "pid").read_text().endswith("\n"))
    terminal.type(ctrl("c"))
    terminal.see("Interrupted.")
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)
    terminal.send("!echo $((6 * 7))00")
    terminal.send("what was that")
    terminal.see("4200", "Done.")
    assert "4200" in sim.requests[0].text


def test_void_text_is_marked_and_a_failure_leaves_the_prompt(launch, sim):
    broken = Reply("A first try " * 20, chunk=60, drop=900)
    sim.script(broken, refusal("cyber", text="A second try"), "A third try", error(400, "No such thing"))
    terminal = launch()
    terminal.send("try")
    terminal.see("A third try")
    for void in ("A first try", "A second try"):
        assert "not part of the conversation" in terminal.text.rpartition(void)[2].split("\n")[1]
    terminal.see("↻ Retry 1", "refused — cyber", "via refusal fallback (")
    terminal.idle()
    terminal.send("once more")
    terminal.see("No such thing")
    terminal.idle()


def test_output_is_folded_until_it_is_expanded(launch, sim):
    sim.script(call("shell", command="seq 101 130"))
    terminal = launch("--yes")
    terminal.send("count")
    terminal.see("… 26 more lines (Ctrl-O)", "Done.")
    assert "  105" not in terminal.rows
    terminal.type(ctrl("o"))
    terminal.until(lambda: "  130" in terminal.rows)


def test_control_sequences_from_models_and_tools_never_reach_the_terminal(launch, sim, project):
    sequences = "\x1b]0;title\x07 \x1b[2J \x9b2J \u202e"
    (project / "notes.txt").write_text(f"note {sequences}\n")
    answer = f"{sequences} &#27;[2J &#x202e; <http://a/%1B%5B2J> [x](http://b/%1B) [red]plain[/red]"
    calls = [("search", {"pattern": "note"}), ("write", {"path": "b\x1b[2J", "content": sequences})]
    sim.script(Reply(calls=calls, thinking=sequences), call("shell", command=f"touch '{sequences}'"), answer)
    terminal = launch()
    terminal.type("\x1b[I")  # It has the focus, so Gearshift rings no bell of its own.
    terminal.send("look")
    terminal.answer("y")
    terminal.see("[red]plain[/red]")
    terminal.idle()
    terminal.type(ctrl("o") + "/diff" + ENTER + "@b")
    terminal.see("+++ ", "› @b")
    for sequence in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e"):
        assert sequence.encode() not in terminal.raw


def test_a_narrow_terminal_without_colour_keeps_the_model_and_the_dollars(launch, sim, env):
    env["NO_COLOR"] = "1"
    sim.script(
        call("read", path="calc.py"), FIX, "```python\nimport os\n```\nThat is `all` for today, thank you."
    )
    terminal = launch(screen=pyte.Screen(30, 60))
    terminal.send("fix")
    terminal.see("That is all for today, thank\nyou.")
    terminal.idle()
    assert "claude-sonnet-5" in terminal.rows[-2]
    assert terminal.footer.endswith(dollars(sim.bill))
    cells = [cell for line in terminal.screen.buffer.values() for cell in line.values()]
    assert {cell.fg for cell in cells} | {cell.bg for cell in cells} == {"default"}


def test_sigterm_ends_the_task_and_restores_the_terminal(launch, sim):
    sim.script(held := Held("never"))
    terminal = launch()
    terminal.send("wait")
    terminal.until(held.reached.is_set)
    terminal.child.kill(signal.SIGTERM)
    assert terminal.exit_status() == 143
    assert "Interrupted." in terminal.text
    assert terminal.raw.rfind(b"\x1b[?2004l") > terminal.raw.rfind(b"\x1b[?2004h")


def test_undo_gets_past_a_file_that_has_changed_since(launch, sim, project):
    sim.script(FIX, "Fixed.", call("write", path="notes.txt", content="one"), "Noted.")
    terminal = launch()
    for task, answer in (("fix add", "Fixed."), ("take notes", "Noted.")):
        terminal.send(task)
        terminal.see(answer)
        terminal.idle()
    (project / "notes.txt").write_text("mine")
    terminal.send("/undo")
    terminal.see("Conflict in notes.txt", "restore the rest: /undo skip")
    terminal.send("/undo skip")
    terminal.send("/undo")
    terminal.see("Restored calc.py")
    assert "a - b" in (project / "calc.py").read_text()
    assert (project / "notes.txt").read_text() == "mine"
