"""Answers an editor's requests. The SDK calls each public method for the request of the same name."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from gearshift import __version__
from gearshift.acp import commands, login
from gearshift.acp.conversation import EditorConversation
from gearshift.acp.launch import EditorLaunch, EditorServer
from gearshift.acp.prompts import Block
from gearshift.agent.runtime import Runtime
from gearshift.errors import GearshiftError, HandleError, UsageError
from gearshift.events import Result
from gearshift.i18n import _, speaking
from gearshift.models.start import starting_gear
from gearshift.settings.load import user_paths
from gearshift.store.database import Store
from gearshift.store.sessions import SessionInfo, find_session, list_sessions
from gearshift.text import one_line, well_formed

_PAGE = 100
_NOT_FOUND = RequestError.resource_not_found().code


class EditorHandlers:
    """Holds the sessions that one editor has open."""

    def __init__(self, launch: EditorLaunch) -> None:
        self._launch = launch
        self._talks: dict[str, EditorConversation] = {}
        self._closing: dict[str, asyncio.Task[None]] = {}

    def on_connect(self, client: Client) -> None:
        """Take the connection to the editor."""
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """Offer a new session's commands right after the response that tells the editor its id."""
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        if result and (talk := self._talks.get(result.get("sessionId"))):
            _offer_commands(talk)

    async def aclose(self) -> None:
        """Stop every task, wait until its calls are booked, and close the sessions."""
        for session_id in list(self._talks):
            self._close(session_id)
        await asyncio.gather(*self._closing.values())

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_other: Any
    ) -> schema.InitializeResponse:
        """`initialize`."""
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            agent_info=schema.Implementation(name="gearshift", title="Gearshift", version=__version__),
            auth_methods=login.auth_methods(client_capabilities),
        )

    async def authenticate(self, **_other: Any) -> None:
        """`authenticate`. The user logs in elsewhere, so this only checks that they have."""
        with _as_request_errors():
            settings = self._launch.settings(str(Path.cwd()))
            async with Runtime(settings) as runtime:
                try:
                    await starting_gear(runtime.registry, self._launch.model)
                except HandleError as error:
                    login.check_logged_in(runtime.registry, error)

    async def new_session(
        self, cwd: str, mcp_servers: list[EditorServer] | None = None, **_other: Any
    ) -> schema.NewSessionResponse:
        """`session/new`."""
        talk = await self._open(cwd, mcp_servers or (), None)
        with speaking(talk.settings.language):
            return schema.NewSessionResponse(
                session_id=talk.session.id, modes=talk.mode_state(), config_options=talk.config_options()
            )

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: list[EditorServer] | None = None, **_other: Any
    ) -> schema.ResumeSessionResponse:
        """`session/resume`. A session that is open already stays as it is."""
        if closing_task := self._closing.get(session_id):
            await asyncio.wait([closing_task])
        talk = self._talks.get(session_id)
        if talk is None:
            with _as_request_errors(), closing(await self._store()) as store:
                _check_stored(store, session_id)
            talk = await self._open(cwd, mcp_servers or (), session_id)
        _offer_commands(talk)
        with speaking(talk.settings.language):
            return schema.ResumeSessionResponse(modes=talk.mode_state(), config_options=talk.config_options())

    async def load_session(self, session_id: str, **request: Any) -> schema.LoadSessionResponse:
        """`session/load`, which is a resume that also shows the conversation."""
        resumed = await self.resume_session(session_id, **request)
        talk = self._talk(session_id)
        with _as_request_errors():
            await talk.respond(talk.replay)
        return schema.LoadSessionResponse(modes=resumed.modes, config_options=resumed.config_options)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_other: Any
    ) -> schema.ListSessionsResponse:
        """`session/list`. A cursor counts the sessions on the earlier pages."""
        with _as_request_errors():
            if cursor and not (cursor.isdecimal() and len(cursor) < 10):
                raise UsageError(_("That cursor is not from this list. Start again without one."))
            start, folder = int(cursor or 0), Path(cwd).resolve() if cwd else None
            with closing(await self._store()) as store:
                found = list_sessions(store, folder, start + _PAGE + 1, conversations=True)[start:]
        return schema.ListSessionsResponse(
            sessions=[_listed(info, cwd) for info in found[:_PAGE]],
            next_cursor=str(start + _PAGE) if len(found) > _PAGE else None,
        )

    async def close_session(self, session_id: str, **_other: Any) -> None:
        """`session/close`. The session stays in the store, and a terminal can now resume it."""
        self._talk(session_id)
        with _as_request_errors():
            await asyncio.shield(self._close(session_id))

    async def prompt(self, session_id: str, prompt: list[Block], **_other: Any) -> schema.PromptResponse:
        """`session/prompt`."""
        talk = self._talk(session_id)

        async def work() -> Result | None:
            try:
                return await commands.run(talk, prompt)
            finally:
                _offer_commands(talk)  # a task or the user may have added a skill

        with _as_request_errors():
            return schema.PromptResponse(stop_reason=await talk.respond(work))

    async def cancel(self, session_id: str, **_other: Any) -> None:
        """`session/cancel`."""
        if talk := self._talks.get(session_id):
            talk.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_other: Any) -> None:
        """`session/set_mode`."""
        await self.set_config_option(session_id, "mode", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_other: Any
    ) -> schema.SetSessionConfigOptionResponse:
        """`session/set_config_option`."""
        talk = self._talk(session_id)
        with _as_request_errors(), speaking(talk.settings.language):
            await talk.choose(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=talk.config_options())

    async def _open(
        self, cwd: str, servers: Sequence[EditorServer], resume: str | None
    ) -> EditorConversation:
        with _as_request_errors():
            settings = self._launch.settings(cwd, servers)
            with speaking(settings.language):
                talk = await EditorConversation(self._launch, settings, resume).open(self._client)
        self._talks[talk.session.id] = talk
        return talk

    def _close(self, session_id: str) -> asyncio.Task[None]:
        """Close a session in an asyncio task of its own, which outlasts a request that is cancelled."""
        task = self._closing[session_id] = asyncio.create_task(self._talks.pop(session_id).aclose())
        task.add_done_callback(lambda _task: self._closing.pop(session_id))
        return task

    def _talk(self, session_id: str) -> EditorConversation:
        if talk := self._talks.get(session_id):
            return talk
        message = _("Session {id} is not open. Load it, or start a new one.")
        raise RequestError(_NOT_FOUND, message.format(id=one_line(well_formed(session_id))))

    async def _store(self) -> Store:
        return await Store.open(user_paths(self._launch.env).data)


@contextmanager
def _as_request_errors() -> Iterator[None]:
    """Give the editor an error's own message, which it shows, rather than a bare "Internal error"."""
    try:
        yield
    except (GearshiftError, OSError) as error:
        kind = RequestError.invalid_params if isinstance(error, UsageError) else RequestError.internal_error
        raise RequestError(kind().code, well_formed(str(error))) from None


def _offer_commands(talk: EditorConversation) -> None:
    with speaking(talk.settings.language):
        talk.view.send(commands.available(talk))


def _check_stored(store: Store, session_id: str) -> None:
    """Clients start a new session when they get "not found". One that never had a task is not kept."""
    with suppress(UsageError):
        if find_session(store, session_id).id == session_id:
            return
    message = _("There is no session {id}. `gearshift sessions --all` lists them.")
    raise RequestError(_NOT_FOUND, message.format(id=one_line(well_formed(session_id))))


def _listed(info: SessionInfo, cwd: str | None) -> schema.SessionInfo:
    """The folder keeps the editor's spelling, which may go through a symbolic link."""
    updated = datetime.fromtimestamp(info.updated, UTC).isoformat(timespec="seconds")
    return schema.SessionInfo(
        session_id=info.id, cwd=cwd or info.folder, title=info.title, updated_at=updated
    )
