"""Carries one session's updates and questions to the editor, in the order in which they arose."""

import asyncio
import logging
from collections.abc import Callable

from acp import Client, RequestError, schema
from pydantic import ValidationError

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)


class Channel:
    """Queues updates, so that an editor which reads slowly holds up neither a task nor its cancellation.

    `lost` is called when the editor turns out to have gone.
    """

    def __init__(self, client: Client, session: str, lost: Callable[[], None]) -> None:
        self._client, self._session, self._lost = client, session, lost
        self._updates: asyncio.Queue[Update] = asyncio.Queue()
        self._sender = asyncio.create_task(self._deliver())

    def send(self, update: Update) -> None:
        """Queue an update."""
        self._updates.put_nowait(update)

    async def flush(self) -> None:
        """Wait until every queued update has been written."""
        await self._updates.join()

    async def ask(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str | None:
        """The id of the option that the user chose. None if the editor cancelled, failed or has gone."""
        await self.flush()
        try:
            reply = await self._client.request_permission(
                session_id=self._session, tool_call=call, options=options
            )
        except (RequestError, ValidationError, ConnectionError):
            return None
        return reply.outcome.option_id if isinstance(reply.outcome, schema.AllowedOutcome) else None

    async def aclose(self) -> None:
        """Send what is still queued, and stop."""
        await self.flush()
        self._sender.cancel()

    async def _deliver(self) -> None:
        while True:
            update = await self._updates.get()
            try:
                await self._client.session_update(session_id=self._session, update=update)
            except OSError:
                self._lost()
            except ValueError:  # such as arguments that are nested too deeply to encode
                logging.getLogger(__name__).exception("An update could not be sent.")
            finally:
                self._updates.task_done()
