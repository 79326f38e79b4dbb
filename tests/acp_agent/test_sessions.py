"""Sessions as an editor opens, sets up, lists and resumes them."""

import asyncio

import pytest
from acp import RequestError, schema
from workbench import HAIKU, OPUS, SONNET, words

from gearshift.settings.load import user_paths
from gearshift.settings.trust import set_trust
from gearshift.simulator import Reply, call

GEARS = f'[gears]\nfirst = "{SONNET}@medium"\ntop = "{OPUS}@high"\ncheap = "{HAIKU}"\n'


async def test_load_replays_the_whole_conversation_even_after_compaction(bench, connect):
    bench.file("a.txt", "old\n")
    bench.script(call("edit", path="a.txt", old="old", new="new"), "Edited. " + words(60_000), "Second.")
    first = await connect()
    session = await first.new()
    for prompt in ("Edit it.", "And then?"):
        await first.prompt(prompt)
    bench.script("A summary.")
    await first.prompt("/compact the edit")
    await first.leave()

    editor = await connect()
    await editor.agent.load_session(cwd=str(bench.work), session_id=session, mcp_servers=[])
    assert editor.text("user_message_chunk") == "Edit it.And then?"
    assert editor.text().startswith("Edited. ")
    assert editor.text().endswith("Second.")
    [edit] = editor.calls()
    assert (edit["title"], edit["status"], edit["content"][0]["newText"]) == (
        "edit a.txt",
        "completed",
        "new",
    )
    assert editor.updates("usage_update")[-1]["cost"]["amount"] == float(bench.sim.bill)
    await editor.prompt("Go on.", session=session)
    assert "A summary." in bench.requests[-1].text
    assert "Edited." not in bench.requests[-1].text


async def test_close_frees_a_session_and_resume_keeps_its_gear_and_read_only_mode(bench, editor):
    await editor.choose("model", f"{OPUS}@low")
    await editor.choose("mode", "ask")
    await editor.prompt("Look.")
    await editor.agent.close_session(session_id=editor.session)
    async with bench.session(resume=editor.session):
        with pytest.raises(RequestError, match="open in another Gearshift"):
            await editor.agent.resume_session(session_id=editor.session, cwd=str(bench.work))
    resumed = await editor.agent.resume_session(session_id=editor.session, cwd=str(bench.work))
    values = [menu.current_value for menu in resumed.config_options]
    assert values == ["ask", f"CLAUDEAI:{OPUS}", "low", "auto"]
    assert editor.updates("user_message_chunk") == []


async def test_sessions_are_listed_by_folder_in_pages(bench, editor, monkeypatch):
    monkeypatch.setattr("gearshift.acp.handlers._PAGE", 2)
    for folder, title in ((bench.work, "A"), (bench.home, "B"), (bench.work, "C")):
        await editor.prompt(title, session=await editor.new(folder))
    here = await editor.agent.list_sessions(cwd=str(bench.work))
    assert ([info.title for info in here.sessions], here.next_cursor) == (["C", "A"], None)
    first = await editor.agent.list_sessions()
    second = await editor.agent.list_sessions(cursor=first.next_cursor)
    assert [info.title for info in first.sessions + second.sessions] == ["C", "B", "A"]
    with pytest.raises(RequestError, match="cursor"):
        await editor.agent.list_sessions(cursor="-1")


async def test_unknown_sessions_and_folders_are_named(bench, editor):
    await editor.prompt("Go.")
    for name in ("plums", editor.session[:6], ""):
        with pytest.raises(RequestError, match="There is no session") as raised:
            await editor.agent.load_session(cwd=str(bench.work), session_id=name, mcp_servers=[])
        assert raised.value.code == RequestError.resource_not_found().code
    for folder in ("work", bench.work / "gone", bench.file("a", "a")):
        with pytest.raises(RequestError, match="absolute path of a folder"):
            await editor.new(folder)


async def test_folders_run_at_once_each_with_its_own_settings_and_trust(bench, connect):
    del bench.env["GEARSHIFT_MODEL"]
    bench.config(f'model = "{SONNET}"')
    own, editor, sessions = f'model = "{HAIKU}"\n', await connect(), {}
    for name in ("trusted", "unknown"):
        file = bench.work.parent / name / ".gearshift" / "config.toml"
        file.parent.mkdir(parents=True)
        file.write_text(own)
        if name == "trusted":
            set_trust(user_paths(bench.env), file, own)
        sessions[name] = await editor.new(file.parents[1])

    async def once_both_have_asked(request):
        while len(bench.requests) < 2:
            await asyncio.sleep(0.01)
        return call("write", path="model.txt", content=request.model)

    bench.script(once_both_have_asked, once_both_have_asked)
    await asyncio.gather(*(editor.prompt("Go.", session=session) for session in sessions.values()))
    assert [(bench.work.parent / name / "model.txt").read_text() for name in sessions] == [HAIKU, SONNET]
    assert ["gearshift trust" in editor.text(session=each) for each in sessions.values()] == [False, True]


async def test_the_menus_choose_the_gear_effort_and_policy(bench, connect):
    del bench.env["GEARSHIFT_MODEL"]
    bench.config(GEARS)
    editor = await connect()
    await editor.new()
    menu = editor.opened.config_options[1]
    assert (menu.category, menu.current_value) == ("model", "first")
    values = [option.value for group in menu.options for option in group.options]
    assert values[:3] == ["first", "top", "cheap"]
    assert f"CLAUDEAI:{HAIKU}" in values
    assert len(values) == len(set(values))
    assert (await editor.choose("model", "top"))["effort"] == "high"
    assert (await editor.choose("effort", "low"))["model"] == f"CLAUDEAI:{OPUS}"
    assert (await editor.choose("policy", "manual"))["policy"] == "manual"
    await editor.prompt("Go.")
    assert (bench.requests[-1].model, bench.requests[-1].effort) == (OPUS, "low")
    for option in ("mode", "model", "effort", "policy"):
        with pytest.raises(RequestError, match="plums"):
            await editor.choose(option, "plums")
    with pytest.raises(RequestError, match="mode, model, effort, policy"):
        await editor.choose("plums", "1")


async def test_an_editor_that_sends_the_defaults_back_does_not_stop_shifts(bench, connect):
    del bench.env["GEARSHIFT_MODEL"]
    bench.config(GEARS)
    editor = await connect()
    await editor.new()
    for menu in editor.opened.config_options:
        await editor.choose(menu.id, menu.current_value)
    bench.script(then=lambda request: "Done." if request.model == OPUS else call("read", path="missing"))
    await editor.prompt("Go.")
    assert f"> → CLAUDEAI:{OPUS}@high via shift" in editor.text()


async def test_read_only_leaves_no_way_to_another_mode(bench, connect):
    editor = await connect(read_only=True, yes=True)
    await editor.new()
    assert [mode.id for mode in editor.opened.modes.available_modes] == ["ask"]
    commands = ("/coder Write.", "/agent", "/undo", "/redo", "/retry")
    for attempt in (editor.choose("mode", "coder"), *map(editor.prompt, commands)):
        with pytest.raises(RequestError, match="--read-only"):
            await attempt
    bench.script(call("write", path="a", content="a"))
    await editor.prompt("Write.")
    assert not (bench.work / "a").exists()


async def test_a_change_during_a_task_says_when_it_applies(bench, editor):
    bench.script(Reply("Slow. " * 100, chunk=20, stall=-200))
    prompt = asyncio.create_task(editor.prompt("Go."))
    await editor.until(editor.text)
    await editor.choose("mode", "ask")
    await editor.agent.close_session(session_id=editor.session)
    assert await prompt == "cancelled"
    assert "applies from the next task" in editor.text()


@pytest.mark.parametrize("model", [None, f"CLAUDEAI:{SONNET}"])
async def test_with_no_key_the_editor_is_told_how_to_log_in(bench, connect, model):
    with_keys = dict(bench.env)
    for name in [name for name in bench.env if name.endswith(("KEY", "TOKEN", "MODEL"))]:
        del bench.env[name]
    (bench.home / "config.toml").write_text('[routing]\nallow = ["CLAUDEAI:*"]')
    editor = await connect(model=model)
    assert "gearshift login" in editor.hello.auth_methods[0].description
    for attempt in (editor.new(), editor.agent.authenticate(method_id="login")):
        with pytest.raises(RequestError, match="gearshift login") as raised:
            await attempt
        assert raised.value.code == RequestError.auth_required().code
    bench.env |= with_keys
    await editor.agent.authenticate(method_id="login")
    await editor.new()
    assert await editor.prompt("Go.") == "end_turn"


async def test_an_editor_with_a_terminal_is_given_the_login_to_run(connect):
    editor = await connect(schema.ClientCapabilities(auth=schema.AuthCapabilities(terminal=True)))
    [method] = editor.hello.auth_methods
    assert (method.type, method.args) == ("terminal", ["--login"])
