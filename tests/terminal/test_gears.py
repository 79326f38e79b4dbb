"""Gears, policies, retries, plans, workers and the idle cache, in the real program."""

import time

import pytest
from terminal.driver import DOWN, ENTER, ESC, ctrl, patched
from workbench import HAIKU, OPUS_5_5, SONNET, words

from gearshift.simulator import Reply, call
from gearshift.text import dollars

GEARS = f'[gears]\nfirst = "{SONNET}@high"\ntop = "{OPUS_5_5}@xhigh"\ncheap = "{HAIKU}"\n'
FIX = call("edit", path="calc.py", old="a - b", new="a + b")


@pytest.fixture
def config(env, home):
    del env["GEARSHIFT_MODEL"]
    (file := home / "config.toml").write_text(GEARS)
    return file


def test_the_gear_and_the_policy_are_chosen_shown_and_saved(launch, sim, config):
    terminal = launch()
    assert f"{SONNET}@high" in terminal.footer
    terminal.type("/effort m")
    terminal.see("medium", "Thinks most")
    terminal.do("edium", f"Session model: CLAUDEAI:{SONNET}@medium", "/model first lets them shift")
    terminal.do("hello", "Done.")
    assert sim.requests[0].body["output_config"]["effort"] == "medium"
    terminal.do("/effort huge", "There is no effort named huge")

    terminal.send("/policy")
    terminal.see("› auto", "Hands over to the cheap gear")
    terminal.type(DOWN + ctrl("s"))
    terminal.see("Policy: relay.", "Saved as your default")
    terminal.until(lambda: f"{SONNET}@medium · relay" in terminal.footer)
    terminal.do("/policy wild", "There is no policy named wild")

    terminal.send("/model")
    terminal.see(f"› CLAUDEAI:{SONNET}@medium", f"first: {SONNET}@high", f"cheap: {HAIKU}")
    terminal.type("top:" + ctrl("s"))
    terminal.until(lambda: terminal.text.count("Saved as your default") == 2)
    assert f'model = "CLAUDEAI:{OPUS_5_5}@xhigh"' in config.read_text()
    terminal.send("/model first --save")
    terminal.until(lambda: terminal.text.count("Saved as your default") == 3)
    assert 'model = "first"' in config.read_text()
    terminal.do("/new", f"A new session, on CLAUDEAI:{SONNET}@high.")
    assert " · relay" in terminal.footer
    terminal.do("/gears", "(from [gears] in your settings)")
    terminal.do("/model gpt-4o-mini@high", "This model takes no effort.")


def test_retry_takes_the_task_back_and_runs_it_in_top(launch, sim, config, project):
    sim.script(call("write", path="wrong.py", content="x\n"), "A bad try.", FIX, "A good try.")
    terminal = launch()
    terminal.do("/retry", "There is no task to retry yet.")
    terminal.do("fix add", "A bad try.")
    terminal.do("/retry", f"→ CLAUDEAI:{OPUS_5_5}@xhigh via retry", "A good try.")
    assert not (project / "wrong.py").exists()
    assert "a + b" in (project / "calc.py").read_text()
    assert "A bad try." not in sim.requests[-1].text
    assert f"{SONNET}@high" in terminal.footer
    assert terminal.footer.endswith(dollars(sim.bill))


def test_enter_carries_out_a_plan_by_relay_unless_the_policy_is_manual(launch, sim, config, project):
    offer = "Enter carries out the plan"
    sim.script(FIX, "1. Flip the sign.", FIX, "Flipped.")
    terminal = launch()
    terminal.type("/pl")
    terminal.see("/plan TASK", "Work out a plan")
    terminal.do("an fix add", "Flip the sign.", offer)
    assert "a - b" in (project / "calc.py").read_text()
    terminal.do("/cost", "session")
    terminal.do("", f"→ CLAUDEAI:{HAIKU} via relay", "Flipped.")
    assert "a + b" in (project / "calc.py").read_text()
    assert offer not in terminal.text

    sim.script("Second plan.", "Other talk.", "Third plan.", "Fourth plan.")
    terminal.do("/plan again", "Second plan.", offer)
    terminal.do("something else", "Other talk.")
    terminal.type(ENTER)
    terminal.do("/plan more", "Third plan.", offer)
    terminal.type(ESC)
    terminal.until(lambda: offer not in terminal.text)
    terminal.type(ENTER)
    terminal.do("/policy manual", "Policy: manual.")
    terminal.do("/plan last", "Fourth plan.", offer)
    sim.script(call("write", path="new.py", content="x\n"), "Written.")
    terminal.do("", "Written.")
    assert [request.model for request in sim.requests[4:]] == [SONNET] * 6


def test_workers_side_by_side_are_told_apart(launch, sim, project):
    (project / "other.py").write_text("x = 1\n")
    jobs = [call("model", cmd="task", model=HAIKU, prompt=f"Look {n}", read_only=True) for n in (1, 2)]

    def reply(request):
        turns = sum(block.role == "assistant" for block in request.blocks)
        if request.model != HAIKU:
            return "Both looked." if turns else Reply(calls=[job.calls[0] for job in jobs])
        return "Seen." if turns else call("read", path="calc.py" if "Look 1" in request.text else "other.py")

    sim.script(*[reply] * 6)
    terminal = launch()
    terminal.do("look around", "Both looked.")
    terminal.see(f"[worker-1] → CLAUDEAI:{HAIKU}", f"[worker-2] → CLAUDEAI:{HAIKU}")
    terminal.see("[worker-1] • read calc.py", "[worker-2] • read other.py")
    assert "cut off" not in terminal.text


def test_an_idle_cache_is_kept_warm_until_the_gear_changes(launch, sim, project):
    (project / "notes.txt").write_text(words(20_000))
    terminal = launch(command=patched("gearshift.agent.keep_alive", "MARGIN_SECONDS", 299))
    terminal.do("read @notes.txt", "Done.")
    terminal.type("half a thought")
    terminal.see("Kept the cache of")
    assert terminal.style_of("Kept the cache").fg == "default"
    assert terminal.prompt == "› half a thought"
    terminal.until(lambda: terminal.footer.endswith(dollars(sim.bill)))
    terminal.do(ctrl("u") + "/model haiku", "Session model:")
    sent = len(sim.requests)
    time.sleep(1.5)
    assert 1 < len(sim.requests) == sent < 6  # it would have gone on to more than that
