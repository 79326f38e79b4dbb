"""Images, command files and MCP servers, in the real program."""

import asyncio
import random
import shlex

import pytest
from PIL import Image
from terminal.driver import ctrl, program

from gearshift.agent.context.mentions import named_pictures
from gearshift.errors import UsageError
from gearshift.settings.load import load_settings
from gearshift.simulator import Reply
from gearshift.terminal.full.clipboard import clipboard_picture
from gearshift.terminal.pictures import PastedPictures, dropped_pictures


@pytest.fixture
def shot(tmp_path):
    Image.new("RGB", (8, 8), "red").save(path := tmp_path / "Bob's shot.png")
    return path


def images(request):
    return sum(block.kind == "image" for block in request.blocks)


def test_an_image_is_pasted_dropped_or_named(launch, sim, env, project, tmp_path, shot):
    clipboard = tmp_path / "clipboard"
    program(tmp_path / "bin", "xclip", f"cat {clipboard}")
    program(project / "bin", "xclip", f"touch {project}/ran")
    env |= {"DISPLAY": ":99", "PATH": f"{project}/bin:{tmp_path}/bin:{env['PATH']}"}
    terminal = launch()
    clipboard.write_text("only words")
    terminal.type("see " + ctrl("v"))
    terminal.see("The clipboard holds no image.")
    assert terminal.prompt == "› see"

    clipboard.write_bytes(shot.read_bytes())
    sim.script("Pasted.", Reply("Dropped.", delay=0.5), "Queued.", "Named.")
    terminal.do(ctrl("v"), "› see [pasted image ", "Pasted.")
    terminal.paste(shlex.quote(str(shot)) + " ")
    terminal.see("› [image '")
    terminal.send("and this")
    terminal.do(ctrl("v") + " too", "Dropped.", "Queued.")
    shot.rename(named := shot.with_name("named.png"))
    terminal.do(f"and {named}", "Named.")
    assert [images(request) for request in sim.requests] == [1, 2, 3, 4]
    assert not (project / "ran").exists()


@pytest.mark.parametrize("name", ["wl-paste", "pngpaste", "osascript"])
def test_each_system_s_clipboard_program_is_read(name, env, project, tmp_path, shot):
    as_hex = f"echo '«data PNGf{shot.read_bytes().hex().upper()}»'"
    env |= {"WAYLAND_DISPLAY": "none", "PATH": str(tmp_path / "bin")}
    with pytest.raises(UsageError, match="Install wl-clipboard or xclip"):
        clipboard_picture(load_settings(project, env=env))
    program(tmp_path / "bin", name, as_hex if name == "osascript" else f"/bin/cat {shlex.quote(str(shot))}")
    assert clipboard_picture(load_settings(project, env=env)) == shot.read_bytes()


def test_a_drop_in_any_terminal_s_form_names_its_picture(env, project, tmp_path):
    settings, rng = load_settings(project, env=env), random.Random(1)
    for _round in range(100):
        path = tmp_path / ("a" + "".join(rng.choices("ab é'\"(]&#%\u202f", k=6)) + ".PNG")
        path.touch()
        escaped = "".join(c if c.isalnum() or c in "/.\u202f" else "\\" + c for c in str(path))
        for form in (str(path), shlex.quote(str(path)) + " ", escaped, path.as_uri() + "\n"):
            assert named_pictures(f"what's {dropped_pictures(form)} here", settings) == [path], form
    for text in (f"{path} is broken", str(project / "calc.py"), "/no/such.png", "'", ""):
        assert dropped_pictures(text) is None


def test_a_placeholder_from_an_earlier_run_is_refused():
    with pytest.raises(UsageError, match="no longer kept"):
        asyncio.run(PastedPictures().named_in("see [pasted image 0a1b]"))


def test_command_files_a_focus_and_mcp_servers(launch, sim, project, home):
    (project / ".claude/commands/git").mkdir(parents=True)
    (project / ".claude/commands/git/fix.md").write_text(
        "---\nargument-hint: ISSUE\n---\nMend $ARGUMENTS now.\n"
    )
    terminal = launch()
    terminal.type("/git")
    terminal.see("/git:fix ISSUE")
    terminal.do(ctrl("u") + "/fix issue 7", "Done.")
    assert "Mend issue 7 now." in sim.requests[0].text
    terminal.send("/compact the failing test")
    terminal.do("/help", "\n/plan TASK", "\n/review ", "\n/init ", "Ctrl-V")
    terminal.until(lambda: len(sim.requests) == 2)
    assert "the failing test" in sim.requests[1].text

    terminal.do("/mcp", "No MCP server is set up.")
    (home / "config.toml").write_text('[mcp_servers.broken]\ncommand = ["no-such-program"]\n')
    terminal.do("/new", "A new session")
    terminal.do("/mcp", "✗ broken  failed")
    terminal.do("/mcp other", "The servers are: broken.")
