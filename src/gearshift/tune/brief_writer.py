"""Has the top gear write a task's request from its diff, for a commit whose message says too little."""

from msgspec.structs import replace

from gearshift.messages import Request, User
from gearshift.metering.order import Order
from gearshift.models.gear import Gear
from gearshift.text import CHARS_PER_TOKEN, estimated_tokens
from gearshift.tune.briefs import gives_away, writing_prompt
from gearshift.tune.copies import Copies
from gearshift.tune.spending import Spending
from gearshift.tune.tasks import CommitTask
from gearshift.workspace.mask import Masker

_MOST_DIFF_TOKENS = 15_000


async def write_request(copies: Copies, spending: Spending, gear: Gear, task: CommitTask) -> str:
    """The model's request, or nothing if it did not finish one or gave the solution away."""
    runtime, repository = copies.runtime, copies.repository
    names = [change.name for change in task.changes]
    tests = await repository.patch(task.commit, [name for name in names if copies.judge.is_test(name)])
    change = await repository.patch(task.commit, [name for name in names if not copies.judge.is_test(name)])
    window = gear.model.context_window or 4 * _MOST_DIFF_TOKENS
    most = min(_MOST_DIFF_TOKENS, window // 4) * CHARS_PER_TOKEN
    prompt = writing_prompt(task.brief.request, tests[:most], change[:most])
    request = Request(messages=(User(Masker(runtime.providers.secrets()).text(prompt)),), effort=gear.effort)
    order = Order(gear.model, "tune", request, estimated_tokens(len(prompt)))
    reply = (await spending.gateway(gear.model).call(order)).reply
    return reply.text.strip() if reply.outcome == "end" and not gives_away(reply.text, change) else ""


def with_request(task: CommitTask, request: str | None) -> CommitTask:
    """The task with a model-written request, if there is one, in place of its commit's message."""
    return (
        replace(task, brief=replace(task.brief, request=request, is_model_written=True)) if request else task
    )
