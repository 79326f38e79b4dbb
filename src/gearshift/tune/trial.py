"""One trial: an ordinary lead agent works on a task in a private copy, and the hidden tests judge it."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack

from gearshift.agent import loop
from gearshift.agent.lead import begin, new_lead, update_prefix
from gearshift.agent.lifecycle.open_session import OpenSession
from gearshift.agent.runtime import Runtime
from gearshift.agent.session_gear import SessionGear
from gearshift.errors import LimitError, ProviderError, RefusedError, TaskError, UsageError
from gearshift.i18n import _
from gearshift.messages import User
from gearshift.settings.schema import Settings
from gearshift.store.log import SessionLog
from gearshift.store.trials import Trial
from gearshift.text import one_line
from gearshift.tune.candidates import Candidate
from gearshift.tune.copies import Copies
from gearshift.tune.spending import Spending, TuneGateway, unheard
from gearshift.tune.tasks import CommitTask
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rulebook import Rulebook


async def run_trial(
    copies: Copies, spending: Spending, task: CommitTask, candidate: Candidate, seconds: float
) -> Trial:
    """Run and judge a trial. If a cap or a provider's failure stops it, that error is raised."""
    async with copies.of(task.parent) as copy:
        if failed := await copy.set_up():
            message = _("The set-up command failed on {commit}: {output}")
            raise UsageError(
                message.format(commit=task.parent[:10], output=one_line(failed.text[-400:], 400))
            )
        gateway, began = spending.gateway(candidate.gear.model), time.monotonic()
        settings = copy.settings(candidate.settings)
        ending = await _ending(_work(copies.runtime, settings, gateway, candidate, task), seconds)
        took = time.monotonic() - began
        await copy.reset_tests(task.commit.hash)
        ran = await copy.check(task.check)
    return Trial(ran.exit_code == 0, gateway.spent, round(took, 3), ending)


async def _ending(working: Awaitable[None], seconds: float) -> str:
    """Why the agent stopped. Whatever is the gear's own doing ends a trial that counts."""
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            await working
    except TimeoutError:
        if not deadline.expired():
            raise
        return "time"
    except LimitError as error:
        if error.limit in ("budget", "pause"):
            raise
        return error.limit
    except ProviderError as error:
        if error.fault != "overflow":
            raise
        return "overflow"
    except RefusedError:
        return "refused"
    except TaskError:
        return "failed"
    return "done"


async def _work(
    shared: Runtime, settings: Settings, gateway: TuneGateway, candidate: Candidate, task: CommitTask
) -> None:
    """Run the agent in a session whose store is beside the copy. Only the ledger is the user's own."""
    async with AsyncExitStack() as stack:
        runtime = stack.enter_context(Runtime(settings))
        runtime.providers, runtime.registry = shared.providers, shared.registry
        store = await runtime.open_store()
        log = SessionLog.create(store, settings.folder)
        stack.callback(log.close)
        log.begin_task(task.brief.subject)
        rulebook, start = Rulebook(settings, store), SessionGear(candidate.gear)
        session = OpenSession(stack, runtime, rulebook, log, start)
        permissions = Permissions(rulebook, approve=None, sandbox=session.worktree.sandbox)
        begun = await session.equip(start, permissions, (), unheard)
        begun.gateway = gateway
        lead = new_lead(begun, session.history, via="tune")
        await update_prefix(lead)
        begin(lead, User(begun.mask(task.brief.text)))  # as plain text: a commit's message attaches nothing
        await loop.run(lead)
