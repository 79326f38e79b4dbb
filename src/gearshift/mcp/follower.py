"""Follows a job for one request: progress and questions go to the client, and cancellation to the job."""

import asyncio
import secrets
from itertools import count

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from pydantic import ValidationError

from gearshift.display.lines import describe
from gearshift.errors import UsageError
from gearshift.events import Answer, Call, Event, Question, Started
from gearshift.i18n import _
from gearshift.mcp.jobs import ClientJob, PendingQuestion
from gearshift.mcp.questions import answer_in, form
from gearshift.mcp.reports import task_result
from gearshift.text import dollars, one_line, well_formed

Outcome = types.CallToolResult | types.InputRequiredResult
_HEARTBEAT_SECONDS = 10  # clients that time a call out start counting again at each notification
_ANSWER_MINUTES = 15
_QUESTION = "approval"


class JobFollower:
    """Carries jobs' updates to the client.

    From protocol 2026-07-28 on, a server sends no requests. It answers the call with its question, and the
    client calls again with the reply. The job waits in between, under a token that is good for one reply.
    """

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[ClientJob, PendingQuestion, asyncio.TimerHandle]] = {}

    async def follow(self, context: ServerRequestContext, job: ClientJob) -> Outcome:
        """The job's result, or the question that it waits on. Cancelling this stops the job."""
        try:
            return await self._follow(context, job)
        except BaseException:
            job.stop()
            raise

    async def resume(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> Outcome:
        """Give a waiting job its answer, and follow it on."""
        if params.request_state not in self._waiting:
            message = _(
                "No task is waiting for this answer: one stops after {minutes} minutes without. Call again."
            )
            raise UsageError(message.format(minutes=_ANSWER_MINUTES))
        job, asked, expiry = self._waiting.pop(params.request_state)
        expiry.cancel()
        asked.settle(answer_in((params.input_responses or {}).get(_QUESTION)))
        return await self.follow(context, job)

    async def _follow(self, context: ServerRequestContext, job: ClientJob) -> Outcome:
        steps = count(1)
        while True:
            try:
                async with asyncio.timeout(_HEARTBEAT_SECONDS):
                    update = await job.updates.get()
            except TimeoutError:
                await context.session.report_progress(next(steps))
                continue
            if update is None:
                return task_result(job.result(), job.warnings)
            if not isinstance(update, PendingQuestion):
                if message := _progress(update):
                    await context.session.report_progress(next(steps), message=well_formed(message))
            elif context.session.can_send_request:
                update.settle(await _elicit(context, update.question))
            else:
                return self._hand_back(job, update)

    def _hand_back(self, job: ClientJob, asked: PendingQuestion) -> types.InputRequiredResult:
        """A client that gives up between two calls cannot say so, hence the expiry."""
        token = secrets.token_urlsafe()

        def expire() -> None:
            del self._waiting[token]
            job.stop()

        self._waiting[token] = job, asked, asyncio.get_running_loop().call_later(_ANSWER_MINUTES * 60, expire)
        request = types.ElicitRequest(params=form(asked.question))
        return types.InputRequiredResult(input_requests={_QUESTION: request}, request_state=token)


async def _elicit(context: ServerRequestContext, question: Question) -> Answer:
    shown = form(question)
    try:
        return answer_in(
            await context.session.elicit_form(shown.message, shown.requested_schema, context.request_id)
        )
    except (MCPError, ValidationError):
        return "no"


def _progress(event: Event) -> str:
    """One line about an event. The first names the session, which a cancelled call can be continued in."""
    if isinstance(event, Started):
        return _("Session {id}, on {model}").format(id=event.session, model=event.model)
    if isinstance(event, Call):
        return f"{event.model} via {event.via}: {dollars(event.cost_usd)}"
    return one_line(" ".join(line.text for line in describe(event)), 200)
