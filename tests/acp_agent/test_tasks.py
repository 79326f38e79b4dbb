"""A task as an editor sees it."""

import asyncio
import base64

import pytest
from acp import RequestError, schema
from PIL import Image
from workbench import GPT, HAIKU, SONNET, use

from gearshift.simulator import Reply, call, error, refusal


async def test_text_and_thoughts_stream_and_the_cost_is_the_bill(bench, editor):
    bench.script(Reply("Plums are ripe.", thinking="Are they ripe?", chunk=4, split=100, pace=0.005))
    assert await editor.prompt("Check the plums.") == "end_turn"
    assert editor.text("agent_thought_chunk") == "Are they ripe?"
    assert editor.text().startswith("Plums are ripe.\n\n> This task: $0.0")
    assert len(editor.updates("agent_message_chunk")) > 3
    usage = editor.updates("usage_update")[-1]
    assert usage["cost"] == {"amount": float(bench.sim.bill), "currency": "USD"}
    assert 0 < usage["used"] < usage["size"]
    assert editor.updates("session_info_update")[0]["title"] == "Check the plums."


async def test_an_unknown_price_is_not_shown_as_free(bench, connect):
    bench.config('[models."WORK:big"]\ncontext_window = 100000')
    editor = await connect(model="WORK:big")
    await editor.new()
    await editor.prompt("Go.")
    assert "This task: price unknown" in editor.text()
    assert all("cost" not in usage for usage in editor.updates("usage_update"))


async def test_calls_have_kinds_locations_and_diffs(bench, connect):
    path = bench.file("src/a.py", "".join(f"line {n}\n" for n in range(1, 21)))
    bench.script(
        call("read", path="src/a.py", offset=9),
        call("edit", path="src/a.py", old="line 10\n", new="ten\n"),
        call("write", path="../new.txt", content="new"),
        call("search", pattern="ten"),
        call("shell", command="echo '```'; exit 3"),
    )
    editor = await connect(yes=True)
    await editor.new()
    await editor.prompt("Go.")
    read, edit, write, search, shell = calls = editor.calls()
    assert [each["kind"] for each in calls] == ["read", "edit", "edit", "search", "execute"]
    assert [each["status"] for each in calls] == ["completed"] * 4 + ["failed"]
    assert read["locations"] == [{"path": str(path), "line": 9}]
    context = "line 7\nline 8\nline 9\n{}\nline 11\nline 12\nline 13\n"
    assert edit["content"] == [
        {
            "type": "diff",
            "path": str(path),
            "oldText": context.format("line 10"),
            "newText": context.format("ten"),
        }
    ]
    assert edit["locations"] == [{"path": str(path), "line": 7}]
    assert write["content"] == [
        {"type": "diff", "path": str(bench.work.parent / "new.txt"), "newText": "new"}
    ]
    assert search["title"] == "search ten"
    assert shell["content"][0]["content"]["text"].startswith("````\n```\n")


async def test_a_patch_shows_each_of_its_files(bench, connect):
    path, outside = bench.file("a.txt", "old\n"), bench.work.parent / "b.txt"
    sections = "*** Update File: a.txt\n@@\n-old\n+new\n*** Add File: ../b.txt\n+b\n"
    bench.script(call("apply_patch", input=f"*** Begin Patch\n{sections}*** End Patch"))
    editor = await connect(model=f"OPENAI:{GPT}", yes=True)
    await editor.new()
    await editor.prompt("Go.")
    [patch] = editor.calls()
    assert [(diff["path"], diff.get("oldText"), diff["newText"]) for diff in patch["content"]] == [
        (str(path), "old\n", "new\n"),
        (str(outside), None, "b\n"),
    ]


async def test_wrong_arguments_fail_only_their_call(bench, editor):
    odd = [{"path": 3}, {"path": "a\0b", "offset": -1}, '{"path": "\\ud800"}', "{broken"]
    bench.script(Reply(calls=[("read", args) for args in odd]))
    assert await editor.prompt("Go.") == "end_turn"
    assert [each["status"] for each in editor.calls()] == ["failed"] * 4


async def test_a_change_of_route_is_shown(bench, editor):
    bench.script(use(HAIKU), "Done.")
    await editor.prompt("Go.")
    assert f"> → CLAUDEAI:{HAIKU} via use" in editor.text()
    assert f"CLAUDEAI:{SONNET} $0.0" in editor.text()


async def test_text_that_a_retry_voids_is_marked(bench, editor):
    bench.script(
        Reply("Half a thought", error=error(529, "Busy ![x](http://x.invalid)"), split=100, pace=0.005),
        "Whole.",
    )
    await editor.prompt("Go.")
    before, after = editor.text().split("cut off, and is not part of the conversation")
    assert "Half a thought" in before
    assert "Retry 1" in after
    assert "![x]" not in after
    assert "\n\nWhole." in after


async def test_a_question_shows_the_diff_on_its_call_before_anything_changes(bench, editor):
    await editor.agent.set_session_mode(session_id=editor.session, mode_id="agent")
    bench.script(call("write", path="a.txt", content="a\n"), call("write", path="b.txt", content="b\n"))

    async def look():
        assert not (bench.work / "a.txt").exists()
        return "once"

    editor.answers = [look, "no"]
    await editor.prompt("Go.")
    question = editor.questions()[0]
    assert question["toolCall"]["toolCallId"] == editor.calls()[0]["toolCallId"]
    assert question["toolCall"]["content"][0]["newText"] == "a\n"
    assert [option["optionId"] for option in question["options"]] == ["once", "session", "always", "no"]
    assert [path.name for path in bench.work.glob("*.txt")] == ["a.txt"]
    assert [each["status"] for each in editor.calls()] == ["completed", "failed"]


async def test_an_answer_for_the_session_is_not_asked_for_again(bench, editor):
    bench.script(call("shell", command="touch a"), "Done.", call("shell", command="touch a"))
    editor.answers = ["session"]
    await editor.prompt("Go.")
    await editor.prompt("Again.")
    assert [question["toolCall"]["title"] for question in editor.questions()] == ["Run this command? touch a"]
    assert [each["status"] for each in editor.calls()] == ["completed"] * 2


async def test_parallel_questions_get_calls_of_their_own_and_never_pass_as_reads(bench, editor):
    for name in "ab":
        (bench.work.parent / name).write_text(f"secret {name}")
    bench.script(Reply(calls=[("read", {"path": "../a"}), ("read", {"path": "../b"})]))
    editor.answers = ["once", "no"]
    await editor.prompt("Go.")
    assert [question["toolCall"]["kind"] for question in editor.questions()] == ["other"] * 2
    assert sum("secret" in result for result in bench.requests[-1].results) == 1
    assert {each["status"] for each in editor.calls()} == {"completed", "failed"}


async def _fail():
    raise RequestError.internal_error()


@pytest.mark.parametrize("answer", [None, "yes please", _fail], ids=["cancelled", "unknown", "error"])
async def test_anything_but_a_clear_yes_is_no(bench, editor, answer):
    bench.script(call("shell", command="touch a"))
    editor.answers = [answer]
    assert await editor.prompt("Go.") == "end_turn"
    assert not (bench.work / "a").exists()


async def test_cancelling_books_the_call_drops_waiting_prompts_and_keeps_the_session(bench, editor):
    bench.script(Reply("Thinking it over. " * 50, chunk=20, stall=-200), "Back.")
    prompts = [asyncio.create_task(editor.prompt(text)) for text in ("First.", "Second.")]
    await editor.until(editor.text)
    await editor.agent.cancel(session_id=editor.session)
    assert await asyncio.gather(*prompts) == ["cancelled"] * 2
    assert "Interrupted." in editor.text()
    assert editor.updates("usage_update")[-1]["cost"]["amount"] > 0
    assert await editor.prompt("Third.") == "end_turn"
    assert "Second." not in bench.requests[-1].text


async def test_cancelling_during_a_question_runs_nothing(bench, editor):
    bench.script(call("shell", command="touch a"))
    editor.answers = [asyncio.Event().wait]
    prompt = asyncio.create_task(editor.prompt("Go."))
    await editor.until(editor.questions)
    await editor.agent.cancel(session_id=editor.session)
    assert await prompt == "cancelled"
    assert [each["status"] for each in editor.calls()] == ["failed"]
    assert not (bench.work / "a").exists()


async def test_a_cancellation_right_behind_its_prompt_is_not_lost(bench, editor):
    bench.script(Reply("Late.", delay=60))
    stopped, _ = await asyncio.gather(editor.prompt("Go."), editor.agent.cancel(session_id=editor.session))
    assert stopped == "cancelled"


async def test_withdrawing_the_request_stops_the_task(bench, editor):
    bench.script(Reply("Late.", delay=60), "Back.")
    prompt = asyncio.create_task(editor.prompt("Go."))
    await editor.until(lambda: bench.requests)
    prompt.cancel()
    assert await editor.prompt("Again.") == "end_turn"
    assert "Late." not in editor.text()


async def test_each_ending_has_its_stop_reason_or_its_message(bench, connect):
    editor = await connect(flags={"max_turns": 1, "routing": {"refusal_fallback": "off"}})
    await editor.new()
    bench.script(call("search", pattern="a"))
    assert await editor.prompt("Go.") == "max_turn_requests"
    bench.script(then=refusal("cyber"))
    assert await editor.prompt("Go.") == "refusal"
    bench.script(error(400, "The plums are wrong"))
    with pytest.raises(RequestError, match="The plums are wrong"):
        await editor.prompt("Go.")
    bench.script(error(401, "invalid x-api-key"))
    with pytest.raises(RequestError) as raised:
        await editor.prompt("Go.")
    assert raised.value.code == RequestError.auth_required().code


async def test_a_budget_stops_the_task_and_says_so(bench, connect):
    editor = await connect(flags={"budget": {"task_usd": "0.000001"}})
    await editor.new()
    with pytest.raises(RequestError, match="budget"):
        await editor.prompt("Go.")
    assert bench.requests == []


async def test_mentions_keep_their_place_and_embedded_files_reach_the_model(bench, editor):
    link = schema.ResourceContentBlock(
        name="b", uri=bench.file("my b.py", "pears = 1\npears = 2\n").as_uri() + "#L2:2"
    )
    unsaved = schema.TextResourceContents(uri=(bench.work / "a.py").as_uri() + "#L3:4", text="plums = 3")
    await editor.prompt("Compare", schema.EmbeddedResourceContentBlock(resource=unsaved), " with ", link)
    sent = bench.requests[0].text
    assert "Compare a.py#L3-4 with @my\\ b.py#L2-2" in sent
    assert "==> a.py#L3-4 <==\nplums = 3" in sent
    assert ("pears = 1" in sent, "pears = 2" in sent) == (False, True)


async def test_an_embedded_blob_is_read_as_a_file_is(bench, editor):
    files = {"a.txt": "ameixa é".encode("utf-16"), "b.bin": b"\0\1\2"}
    blobs = [
        schema.BlobResourceContents(uri=f"memory:{name}", blob=base64.b64encode(data).decode())
        for name, data in files.items()
    ]
    await editor.prompt(*(schema.EmbeddedResourceContentBlock(resource=blob) for blob in blobs))
    assert "ameixa é" in bench.requests[0].text
    assert "(binary, 3 bytes)" in bench.requests[0].text


async def test_images_reach_the_model_once_each_and_are_replayed(bench, editor):
    encoded = []
    for colour in ("red", "blue"):
        Image.new("RGB", (8, 8), colour).save(bench.work / f"{colour}.png")
        encoded.append(base64.b64encode((bench.work / f"{colour}.png").read_bytes()).decode())
    blob = schema.BlobResourceContents(uri=(bench.work / "blue.png").as_uri(), blob=encoded[1])
    pasted = schema.ImageContentBlock(data=encoded[0], mime_type="image/png")
    await editor.prompt(pasted, schema.EmbeddedResourceContentBlock(resource=blob))
    assert [str(bench.requests[0].body).count(data) for data in encoded] == [1, 1]
    await editor.agent.load_session(cwd=str(bench.work), session_id=editor.session, mcp_servers=[])
    assert [update["content"].get("data") for update in editor.updates("user_message_chunk")[1:]] == encoded


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (schema.AudioContentBlock(data="", mime_type="audio/wav"), "audio"),
        (schema.ImageContentBlock(data="A", mime_type="image/png"), "not valid base64"),
        (schema.ImageContentBlock(data="AAAA", mime_type="image/png"), "The image"),
        (" ", "The task is empty"),
        ("/plums", "no command or skill /plums"),
    ],
)
async def test_a_prompt_that_cannot_be_used_costs_nothing(bench, editor, block, message):
    with pytest.raises(RequestError, match=message):
        await editor.prompt(block)
    assert bench.requests == []
