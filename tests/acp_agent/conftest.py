"""An editor made of the SDK's client side, connected to Gearshift by a real socket or by pipes."""

import asyncio
import socket
from contextlib import AsyncExitStack, aclosing

import pytest
from acp import connect_to_agent, run_agent, schema
from workbench import COMMAND

from gearshift.acp.handlers import EditorHandlers
from gearshift.acp.launch import EditorLaunch


class Editor:
    """Records what the agent sends, as it is on the wire. `answers` are option ids, or coroutine functions."""

    def __init__(self, bench, writer, reader):
        self.bench, self.messages, self.answers = bench, [], []
        self.agent = connect_to_agent(self, writer, reader, observers=[self._record])

    def _record(self, event):
        if event.direction == "incoming":
            self.messages.append(event.message)

    async def session_update(self, session_id, update, **other):
        pass

    async def request_permission(self, session_id, tool_call, options, **other):
        answer = self.answers.pop(0)
        chosen = await answer() if callable(answer) else answer
        outcome = schema.AllowedOutcome(option_id=chosen) if chosen else schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    async def new(self, folder=None, servers=()):
        self.opened = await self.agent.new_session(
            cwd=str(folder or self.bench.work), mcp_servers=list(servers)
        )
        self.session = self.opened.session_id
        return self.session

    async def prompt(self, *blocks, session=None):
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(session_id=session or self.session, prompt=blocks)).stop_reason

    async def choose(self, option, value):
        reply = await self.agent.set_config_option(session_id=self.session, config_id=option, value=value)
        return {menu.id: menu.current_value for menu in reply.config_options}

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)

    def sent(self, method, session=None):
        found = [message["params"] for message in self.messages if message.get("method") == method]
        return [params for params in found if session in (None, params["sessionId"])]

    def updates(self, kind, session=None):
        found = [params["update"] for params in self.sent("session/update", session)]
        return [update for update in found if update["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(update["content"].get("text", "") for update in self.updates(kind, session))

    def questions(self):
        return self.sent("session/request_permission")

    def calls(self):
        """Each tool call as its updates leave it."""
        calls = {call["toolCallId"]: call for call in self.updates("tool_call")}
        assert len(calls) == len(self.updates("tool_call"))
        for update in self.updates("tool_call_update"):
            calls[update["toolCallId"]] = calls[update["toolCallId"]] | update
        return list(calls.values())


@pytest.fixture
async def connect(bench):
    """Start an agent in this process, with the options of `EditorLaunch`."""
    async with AsyncExitStack() as stack:

        async def start(capabilities=None, **options):
            handlers = EditorHandlers(EditorLaunch(env=bench.env, **options))
            ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]

            async def serve():
                async with aclosing(handlers):
                    await run_agent(handlers, theirs[1], theirs[0], observers=[handlers.observe])
                theirs[1].close()

            serving, editor = asyncio.create_task(serve()), Editor(bench, ours[1], ours[0])

            async def leave():
                await editor.agent.close()
                ours[1].close()
                await serving

            editor.leave = leave
            stack.push_async_callback(leave)
            editor.hello = await editor.agent.initialize(protocol_version=1, client_capabilities=capabilities)
            return editor

        yield start
    assert bench.sim.rejections == []


@pytest.fixture
async def editor(connect):
    """An editor with one session open."""
    editor = await connect()
    await editor.new()
    return editor


@pytest.fixture
async def spawn(bench):
    """Start `gearshift acp` as an editor does, in a folder that is not the project."""
    async with AsyncExitStack() as stack:

        async def start(*flags):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
            process = await asyncio.create_subprocess_exec(
                *COMMAND, "acp", *flags, cwd=bench.home, env=bench.env, **pipes
            )
            editor = Editor(bench, process.stdin, process.stdout)
            editor.process = process

            async def leave():
                await editor.agent.close()
                process.stdin.close()
                await process.communicate()

            stack.push_async_callback(leave)
            await editor.agent.initialize(protocol_version=1)
            return editor

        yield start
