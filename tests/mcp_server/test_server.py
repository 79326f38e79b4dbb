"""The official client drives the command over stdio, in both eras of the protocol."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from decimal import Decimal

import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from workbench import COMMAND, GEMINI, GPT, HAIKU, OPUS, SONNET, TIERS

from gearshift.simulator import Reply, call, error, refusal

both_eras = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])


@asynccontextmanager
async def connect(bench, *flags, **options):
    program, *args = COMMAND
    server = StdioServerParameters(
        command=program, args=[*args, "mcp", *flags], env=bench.env, cwd=bench.work
    )
    log = bench.home / "stderr.txt"
    with log.open("w") as errors:
        async with Client(stdio_client(server, errors), **options) as client:
            yield client
    assert "Traceback" not in log.read_text(), log.read_text()
    assert bench.sim.rejections == []


async def works(client, tool, **args):
    result = await client.call_tool(tool, args)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def fails(client, tool, **args):
    result = await client.call_tool(tool, args)
    assert result.is_error
    return result.content[0].text


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_the_tools_say_what_they_can_change_and_list_the_models(bench):
    bench.config(TIERS)
    bench.sim.served["WORK"] = [f"model-{n}" for n in range(30)]
    async with connect(bench) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
            "list_providers": True,
            "ask": True,
            "run_task": False,
            "delegate": False,
            "cost": True,
        }
        listed = await works(client, "list_providers")
        (whole,) = (await works(client, "list_providers", provider="work"))["providers"]
        assert "no provider named NOPE" in await fails(client, "list_providers", provider="NOPE")
    assert listed["default_model"] == f"CLAUDEAI:{SONNET}"
    assert listed["tiers"]["fast-cheap"] == f"CLAUDEAI:{HAIKU}"
    providers = {provider["name"]: provider for provider in listed["providers"]}
    haiku = next(m for m in providers["CLAUDEAI"]["models"] if m["handle"] == f"CLAUDEAI:{HAIKU}")
    assert (haiku["tier"], haiku["output_usd_per_1m"], haiku["context_window"]) == ("fast-cheap", 5, 200_000)
    assert (len(providers["WORK"]["models"]), providers["WORK"]["more"], len(whole["models"])) == (25, 5, 30)
    assert bench.requests == []


async def test_a_provider_or_model_holds_for_that_call_only(bench):
    async with connect(bench) as client:
        first = await works(client, "ask", prompt="Remember plum.", provider="google", model=GEMINI)
        session = first["session"]
        await works(client, "ask", prompt="Go on.", session=session)
        await works(client, "run_task", task="Go on.", session=session, model=OPUS)
        await works(client, "ask", prompt="Go on.", session=session, provider="OPENAI")
        await works(client, "ask", prompt="Go on.", session=session, provider="openai", model=f"OPENAI:{GPT}")
        await works(client, "ask", prompt="Go on.", session=session, model=None)
    models = bench.models()
    assert models[:3] + models[4:] == [GEMINI, SONNET, OPUS, GPT, SONNET]
    assert bench.requests[3].provider == "OPENAI"
    assert "Remember plum." in bench.requests[-1].text
    assert [share["model"] for share in first["models"]] == [f"GOOGLEAI:{GEMINI}"]


async def test_a_named_model_works_when_the_session_model_is_not_configured(bench):
    session = (await bench.run()).session
    key = bench.env.pop("ANTHROPIC_API_KEY")
    async with connect(bench, "--deny", "model(GOOGLEAI:*)") as client:
        assert "ANTHROPIC_API_KEY" in await fails(client, "ask", prompt="Hi")
        await works(client, "ask", prompt="Hi", model=f"OPENAI:{GPT}")
        await works(client, "ask", prompt="Hi", model=f"OPENAI:{GPT}", session=session)
        await works(client, "delegate", prompt="Hi", provider="OPENAI", model=GPT)
        denied = await client.call_tool("ask", {"prompt": "Hi", "provider": "GOOGLEAI"})
        assert (denied.is_error, denied.structured_content["session"]) == (True, None)
        assert "ANTHROPIC_API_KEY" in (await works(client, "list_providers"))["warnings"][0]
    bench.env["ANTHROPIC_API_KEY"] = key
    del bench.env["GEARSHIFT_MODEL"]
    await bench.run(resume=session)
    assert bench.models() == [SONNET, GPT, GPT, GPT, SONNET]


async def test_fifty_concurrent_calls_are_each_served_and_booked_by_their_own_model(bench):
    handles = [
        f"CLAUDEAI:{SONNET}",
        f"CLAUDEAI:{HAIKU}",
        f"CLAUDEAI:{OPUS}",
        f"OPENAI:{GPT}",
        f"GOOGLEAI:{GEMINI}",
    ]
    wanted, everyone = handles * 10, asyncio.Barrier(50)

    async def echo(request):
        async with asyncio.timeout(60):
            await everyone.wait()
        return f"{request.provider}:{request.model} got {request.text.partition('<<')[2].partition('>>')[0]}"

    bench.script(then=echo)
    async with connect(bench) as client:
        calls = (works(client, "ask", prompt=f"<<{n}>>", model=handle) for n, handle in enumerate(wanted))
        reports = await asyncio.gather(*calls)
        spend = await works(client, "cost")
    assert [report["text"] for report in reports] == [f"{h} got {n}" for n, h in enumerate(wanted)]
    ledger = bench.ledger()
    booked = {row["session"]: (row["model"], float(row["cost_usd"])) for row in ledger["calls"]}
    assert booked == {r["session"]: (h, r["cost_usd"]) for r, h in zip(reports, wanted, strict=True)}
    assert len(booked) == len(ledger["calls"]) == 50
    assert ledger["total_usd"] == bench.sim.bill == Decimal(str(spend["total_usd"]))
    assert {row["key"]: row["calls"] for row in spend["totals"]} == dict.fromkeys(handles, 10)


async def test_calls_on_one_session_queue_up(bench):
    bench.script(then=Reply("Noted.", delay=0.02))
    async with connect(bench) as client:
        session = (await works(client, "ask", prompt="Begin."))["session"]
        assert "no session" in await fails(client, "ask", prompt="Made up.", session=session[0])
        names = [session, f" {session} ", session.upper(), session]
        await asyncio.gather(
            *(works(client, "ask", prompt=f"Step {n}.", session=name) for n, name in enumerate(names))
        )
        assert (await works(client, "cost", session=session, days=1, by="via"))["totals"][0]["calls"] == 5
    assert [request.text.count("Noted.") for request in bench.requests] == [0, 1, 2, 3, 4]


async def test_ask_changes_nothing_and_run_task_reports_files_and_denials(bench):
    write = call("write", path="a.txt", content="a\n")
    bench.script(write, "Could not.", write, call("shell", command="touch made"), "Did half.")
    async with connect(bench) as client:
        asked = await works(client, "ask", prompt="Write it.")
        assert (asked["files"], (bench.work / "a.txt").exists()) == ([], False)
        result = await client.call_tool("run_task", {"task": "Write it."})
    report, text = result.structured_content, result.content[0].text
    assert (report["status"], report["text"], report["files"]) == ("done", "Did half.", ["a.txt"])
    assert [denial["call"] for denial in report["denied"]] == ["shell touch made"]
    assert not (bench.work / "made").exists()
    for fact in ("Did half.", "a.txt", "--allow", report["session"], f"CLAUDEAI:{SONNET} via session", "$0."):
        assert fact in text


async def test_delegate_reads_and_writes_by_reference(bench):
    bench.config(TIERS)
    bench.file("notes/a.md", "apple"), bench.file("notes/b.md", "banana"), bench.file(".env", "SECRET=1")
    bench.script(then=lambda request: "Fruit A." if "apple" in request.text else "Fruit B.")
    progress = []

    async def note(step, _total, message):
        progress.append((step, message))

    async with connect(bench) as client:
        args = {"prompt": "Name it.", "inputs": ["notes/*.md"], "each": True, "output": "out/{stem}.txt"}
        report = (await client.call_tool("delegate", args, progress_callback=note)).structured_content
        assert "--allow 'read(.env)'" in await fails(client, "delegate", prompt="Show it.", inputs=[".env"])
        assert "nothing.md" in await fails(client, "delegate", prompt="Show it.", inputs=["nothing.md"])
    assert [(bench.work / name).read_text() for name in sorted(report["files"])] == ["Fruit A.", "Fruit B."]
    assert [(m["model"], m["via"], m["calls"]) for m in report["models"]] == [
        (f"CLAUDEAI:{HAIKU}", ["delegate"], 2)
    ]
    assert "Fruit" not in report["text"]
    assert len(bench.requests) == 2
    assert [step for step, _ in progress] == list(range(1, len(progress) + 1))
    assert report["session"] in progress[0][1]
    assert any("[2/2]" in message for _, message in progress)


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only UTF-8 names")
async def test_a_file_name_that_is_not_utf8_does_not_end_the_connection(bench):
    bench.file(os.fsdecode(b"caf\xe9.md"), "coffee")
    async with connect(bench) as client:
        args = {"prompt": "Copy.", "inputs": ["*.md"], "each": True, "output": "{stem}.txt"}
        result = await client.call_tool("delegate", args, progress_callback=lambda *_: asyncio.sleep(0))
        assert "caf" in result.content[0].text
        await works(client, "cost")


async def test_failures_are_tool_errors_that_name_the_cause_and_the_fix(bench):
    bench.config('[routing]\nallow = ["CLAUDEAI:*", "XAI:*"]\nrefusal_fallback = "off"')
    async with connect(bench, "--deny", "model(*opus*)", "--yes") as client:
        for args, expected in [
            ({"model": "CLAUDEAI:claude-sonet-5"}, "Nearest: CLAUDEAI:claude-sonnet-5"),
            ({"model": f"OPENAI:{GPT}"}, "outside routing.allow"),
            ({"model": OPUS}, "deny rule"),
            ({"provider": "XAI"}, "XAI_API_KEY"),
            ({"provider": "nope", "model": HAIKU}, "The providers are CLAUDEAI"),
            ({"provider": "OPENAI", "model": f"CLAUDEAI:{HAIKU}"}, "Leave provider out"),
            ({"session": "abcdef"}, "There is no session abcdef"),
            ({"modle": HAIKU}, "The arguments are: "),
            ({"prompt": 5}, "prompt"),
        ]:
            for tool in ("ask", "delegate"):
                assert expected in await fails(client, tool, **{"prompt": "Hi"} | args)
        assert "empty" in await fails(client, "run_task", task=" ")
        with pytest.raises(MCPError, match="The tools are: list_providers"):
            await client.call_tool("run", {})
        assert bench.requests == []

        bench.script(error(401, "invalid x-api-key"), then=refusal("cyber"))
        assert "invalid x-api-key" in await fails(client, "ask", prompt="Hi")
        refused = await client.call_tool("ask", {"prompt": "Hi"})
        assert (refused.is_error, refused.structured_content["status"]) == (True, "refused")
        assert refused.structured_content["session"] in refused.content[0].text


async def test_the_budget_holds_for_a_model_that_the_caller_names(bench):
    async with connect(bench, "--budget", "0.015", "--model", HAIKU) as client:
        await works(client, "ask", prompt="Hi")
        result = await client.call_tool("ask", {"prompt": "Hi", "model": OPUS})
    assert (result.is_error, result.structured_content["status"]) == (True, "limit")
    assert "--budget" in result.content[0].text
    assert bench.models() == [HAIKU]


@both_eras
async def test_questions_go_to_the_client_and_only_a_clear_yes_approves(bench, mode):
    replies = {
        "touch once": types.ElicitResult(action="accept", content={"allow": "once"}),
        "mkdir no": types.ElicitResult(action="accept", content={"allow": "no"}),
        "mkdir declined": types.ElicitResult(action="decline"),
        "mkdir unseen": types.ElicitResult(action="accept", content={}),
        "touch always": types.ElicitResult(action="accept", content={"allow": "always"}),
    }
    asked = []

    async def elicit(_context, params):
        asked.append(next(command for command in replies if command in params.message.split("\n")))
        return replies[asked[-1]]

    commands = [call("shell", command=command) for command in replies]
    bench.script(*commands, "Finished.", commands[-1], "Again.")
    async with connect(bench, mode=mode, elicitation_callback=elicit) as client:
        report = await works(client, "run_task", task="Run them.")
        assert (await works(client, "run_task", task="Run it again."))["denied"] == []
    assert asked == list(replies)
    assert sorted(path.name for path in bench.work.iterdir()) == [".git", "always", "once"]
    assert (report["text"], len(report["denied"]), report["models"][0]["calls"]) == ("Finished.", 3, 6)


async def test_an_answer_is_good_for_its_own_question_only(bench):
    bench.script(call("shell", command="touch first"), call("shell", command="mkdir second"))
    yes = {"approval": types.ElicitResult(action="accept", content={"allow": "once"})}
    async with connect(bench, mode="2026-07-28", elicitation_callback=print) as client:

        async def send(**reply):
            return await client.session.call_tool(
                "run_task", {"task": "Go."}, allow_input_required=True, **reply
            )

        first = await send()
        await send(input_responses=yes, request_state=first.request_state)
        again = await send(input_responses=yes, request_state=first.request_state)
    assert "No task is waiting" in again.content[0].text
    assert ((bench.work / "first").exists(), (bench.work / "second").exists()) == (True, False)


@both_eras
async def test_a_cancelled_call_stops_is_booked_and_can_be_continued(bench, mode):
    bench.script(Reply("x" * 4000, stall=2000), "Back again.")
    messages = []

    async def note(_step, _total, message):
        messages.append(message)

    async with connect(bench, mode=mode) as client:
        running = asyncio.create_task(client.call_tool("run_task", {"task": "Go."}, progress_callback=note))
        await until(lambda: bench.requests and messages)
        running.cancel()
        await asyncio.wait([running])
        session = messages[0].split()[1].rstrip(",")
        assert (await works(client, "ask", prompt="Well?", session=session))["text"] == "Back again."
    stopped, continued = bench.ledger()["calls"]
    assert (stopped["outcome"], stopped["estimated"], continued["outcome"]) == ("interrupted", True, "end")
    assert stopped["cost_usd"] > 0
