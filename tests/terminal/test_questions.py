"""The answers that say more than yes or no, in the terminal and in `gearshift run`."""

from terminal.driver import ENTER, ESC, ctrl, patched, program

from gearshift.simulator import call

SCRIPT = "python3 - <<'END'\nopen('made.txt', 'w').write('a marker ' * 2)\nEND"


def touch(name):
    return call("shell", command=f"touch {name}")


def test_a_rule_can_be_edited_and_a_no_can_say_what_to_do(launch, sim, project):
    sim.script(touch("a.txt"), "Understood.", touch("a.txt"), touch("b.txt"), "Both made.")
    terminal = launch()
    terminal.send("make it")
    terminal.answer("i")
    terminal.see("What should the model do instead?")
    terminal.type(ESC)
    terminal.until(lambda: "What should" not in terminal.text)
    terminal.answer("i")
    terminal.see("What should the model do instead?")
    terminal.do("ask me tomorrow", "no, instead: ask me tomorrow", "Understood.")
    assert "ask me tomorrow" in sim.requests[-1].text
    assert not (project / "a.txt").exists()

    terminal.send("make both")
    terminal.answer("e")
    terminal.until(lambda: terminal.prompt == "› touch a.txt")
    terminal.type(ctrl("w") + "*" + ENTER)
    terminal.see("The rule is now: shell(touch *)")
    assert not (project / "a.txt").exists()
    terminal.answer("t")
    terminal.see("this session: shell(touch *)", "Both made.")
    assert (project / "b.txt").exists()


def test_a_script_is_shown_once_and_a_page_by_its_address(launch, sim, project):
    url = sim.base_url("OPENAI") + "/page"
    sim.script(call("shell", command=SCRIPT), call("read", path=url), "Ended.")
    terminal = launch()
    terminal.send("make it")
    terminal.see("allow: exactly this script", "[i] no, do this instead")
    assert "[e]" not in terminal.text
    terminal.answer("y")
    terminal.see(url, "allow: web(127.0.0.1", "Fetch from 127.0.0.1")
    terminal.answer("n")
    terminal.see("Ended.")
    assert terminal.text.count("a marker") == 1
    assert (project / "made.txt").exists()


def test_run_asks_in_the_same_way_and_rings(launch, sim, project):
    sim.script(touch("no.txt"), touch("no.txt"), touch("a.txt"), touch("b.txt"), "Both made.")
    command = patched("gearshift.terminal.notifications", "LONG_TASK_SECONDS", 0)
    terminal = launch("run", "make them", ready=False, command=command)

    def reply(prompt, count, line):
        terminal.until(lambda: terminal.text.count(prompt) == count)
        terminal.send(line)

    reply("[e] edit the rule:", 1, "actually no")  # which must not be read as `a`, for always
    reply("[e] edit the rule:", 2, "i")
    reply("Enter accepts", 1, "name it a.txt")
    reply("[e] edit the rule:", 3, "e")
    reply("Enter keeps this", 1, "touch *")
    reply("[e] edit the rule:", 4, "t")
    assert terminal.exit_status() == 0
    assert sorted(path.name for path in project.glob("*.txt")) == ["a.txt", "b.txt"]
    assert "name it a.txt" in sim.requests[2].text
    assert terminal.raw.count(b"\a") == 4  # three questions, and the end


def test_the_footer_says_whether_commands_are_confined(launch, sim, env, tmp_path):
    # This stands in for both systems' programs. It fails the probe, as a real one does in a container.
    for name in ("bwrap", "sandbox-exec"):
        program(tmp_path / "bin", name, "exit 1")
    env |= {"GEARSHIFT_SANDBOX": "auto", "PATH": f"{tmp_path}/bin:{env['PATH']}"}
    terminal = launch("--yes")
    assert " · no sandbox · " in terminal.footer
    terminal.send("/ask")
    terminal.until(lambda: " · sandbox · " in terminal.footer)
    sim.script(call("shell", command="python3 -V"), "Could not.")
    terminal.do("look", "There is no sandbox", "Could not.")
    assert " · no sandbox · " in terminal.footer
