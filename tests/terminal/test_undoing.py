"""`/diff`, `/undo`, `/redo` and `/rewind`, in the real program."""

import subprocess

from terminal.driver import DOWN, ENTER, ESC, ctrl

from gearshift.simulator import call

FIX = call("edit", path="calc.py", old="a - b", new="a + b")
NOTE = call("write", path="notes.txt", content="noted\n")


def test_diffs_of_the_task_the_tree_and_the_branch_and_a_redo(launch, sim, project, env):
    def git(*args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *args], cwd=project, env=env, check=True, capture_output=True)

    git("init", "-b", "main")
    git("add", "-A")
    git("commit", "-m", "Start")
    git("switch", "-c", "work")
    (project / "committed.txt").write_text("on the branch\n")
    git("add", "-A")
    git("commit", "-m", "More")
    sim.script(FIX, "Fixed.")
    terminal = launch()
    terminal.do("/diff tree", "Nothing has changed since the last commit.")
    terminal.do("fix add", "Fixed.")
    terminal.do("/undo", "Restored calc.py")
    assert "a - b" in (project / "calc.py").read_text()
    terminal.send("/redo")
    terminal.do("/diff", "+++ b/calc.py")
    assert "a + b" in (project / "calc.py").read_text()
    terminal.do("/redo", "There is nothing to redo.")

    (project / "mine.txt").write_text("not committed\n")
    terminal.do("/diff tree", "+not committed")
    assert "+on the branch" not in terminal.text
    terminal.do("/diff branch main", "+on the branch")
    terminal.do("/diff all", "Type /diff, /diff tree, or")
    (project / "long.txt").write_text("".join(f"row {n}\n" for n in range(2100)))
    terminal.do("/diff tree", "more lines (Ctrl-O)")
    terminal.type(ctrl("o"))
    terminal.see("+row 2099")


def test_rewind_takes_back_what_is_picked_and_returns_the_message(launch, sim, project):
    sim.script(FIX, "Fixed.", NOTE, "Noted.", "Afresh.")
    terminal = launch()
    terminal.do("/rewind", "There is no message to go back to yet.")
    terminal.do("fix @calc.py", "Fixed.")
    terminal.do("take notes", "Noted.")
    terminal.do("/rewind 3", "The last number is 2.")

    terminal.send("/rewind")
    terminal.see("› 2  take notes", "1  fix @calc.py\n")
    terminal.type(ENTER)
    terminal.see("Take back:")
    terminal.type(ESC)
    terminal.until(lambda: "Take back:" not in terminal.text)
    assert (project / "notes.txt").exists()
    terminal.do("/rewind 2 files", "Removed notes.txt")
    assert (terminal.prompt, (project / "notes.txt").exists()) == ("›", False)

    terminal.send("/rewind")
    terminal.see("1/2 ")
    terminal.type(DOWN + ENTER)
    terminal.see("› both")
    terminal.type(ENTER)
    terminal.see("Restored calc.py", "The conversation went back.")
    terminal.until(lambda: terminal.prompt == "› fix @calc.py")
    assert "a - b" in (project / "calc.py").read_text()
    terminal.do(" properly", "Afresh.")
    assert "Fixed." not in sim.requests[-1].text
    assert sim.requests[-1].text.count("<file path=") == 1
