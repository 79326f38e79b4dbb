"""`delegate`: single calls with no history, whose inputs and outputs go by reference."""

import asyncio
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Annotated

from msgspec import Meta, Struct

from gearshift.agent.context.history import room
from gearshift.agent.task import Task
from gearshift.catalog.model import Model
from gearshift.errors import ProviderError, ToolError
from gearshift.events import Progress
from gearshift.i18n import _
from gearshift.messages import Refusal
from gearshift.routing.router import refusal_cause
from gearshift.text import CHARS_PER_TOKEN
from gearshift.tools.base import Args, Output, all_of, reporting

MOST_INPUTS = 200
AT_ONCE = 8
_UNKNOWN_WINDOW_BYTES = 32 << 20
_FOR_A_FILE = "Your reply is saved to a file as it is, so give only the file's content."


class Delegation(Args, frozen=True):
    """The arguments of `delegate`."""

    model: str
    prompt: Annotated[str, Meta(min_length=1)]
    max_tokens: Annotated[int, Meta(gt=0)] | None = None
    inputs: tuple[str, ...] | str = ()
    each: bool = False
    output: str | None = None


class _Part(Struct, frozen=True):
    """One call: its inputs, and where its answer goes."""

    inputs: list[str]
    output: str | None


async def delegate(task: Task, model: Model, order: Delegation) -> Output:
    """Run a delegation on a model that has been permitted. Whatever can be declined is, before any call."""
    if not order.prompt.strip():
        raise ToolError("The prompt is blank. Say what the delegate should do.")
    patterns = [order.inputs] if isinstance(order.inputs, str) else list(order.inputs)
    names = await task.workspace.gather(patterns, MOST_INPUTS) if patterns else []
    if order.each and not names:
        raise ToolError("each needs inputs: paths, globs or output:N names.")
    groups = [[name] for name in names] if order.each else [names]
    parts = [_Part(group, _output_path(order, group)) for group in groups]
    await _approve_outputs(task, parts)
    if not order.each:
        return Output(f"{model.handle}: {await _run(task, model, order, parts[0])}")
    return await _fan_out(task, model, order, parts)


async def _fan_out(task: Task, model: Model, order: Delegation, parts: list[_Part]) -> Output:
    """One call for each input, a few at a time. Each fails alone."""
    slots, answers, failures = asyncio.Semaphore(AT_ONCE), dict[str, str](), dict[str, str]()
    names = [part.inputs[0] for part in parts]

    async def one(name: str, part: _Part) -> None:
        async with slots:
            try:
                answers[name] = await _run(task, model, order, part)
            except (ToolError, OSError) as error:
                failures[name] = str(error)
        task.emit(Progress(name, len(answers) + len(failures), len(parts), failures.get(name)))

    def report() -> str:
        tally = (
            _("{model}: {done} of {total} written to {path}.")
            if order.output
            else _("{model}: {done} of {total} answered.")
        )
        lines = [tally.format(model=model.handle, done=len(answers), total=len(parts), path=order.output)]
        if left := [name for name in names if name not in answers and name not in failures]:
            lines.append(_("Not done: {names}").format(names=", ".join(left)))
        lines += [f"FAILED {name}: {failures[name]}" for name in names if name in failures]
        lines += [f"## {name}\n{answers[name]}" for name in names if name in answers and not order.output]
        return "\n".join(lines)

    with reporting(report):
        await all_of(map(one, names, parts))
    return Output(report(), is_error=not answers)


def _output_path(order: Delegation, inputs: list[str]) -> str | None:
    if not order.output:
        return None
    if len(inputs) != 1:
        if "{path}" in order.output or "{stem}" in order.output:
            raise ToolError("{path} and {stem} in output need each=true, or a single input.")
        return order.output
    stem = PurePosixPath(inputs[0]).stem
    return inputs[0].join(piece.replace("{stem}", stem) for piece in order.output.split("{path}"))


async def _approve_outputs(task: Task, parts: list[_Part]) -> None:
    """Get leave to write before paying for the content, and see that no answer would overwrite another."""
    folder = task.settings.folder
    targets = {
        part.inputs[0]: _identity(folder, part.output) for part in parts if part.output and len(parts) > 1
    }
    if shared := [path for path, uses in Counter(targets.values()).items() if uses > 1]:
        names = [name for name, path in targets.items() if path == shared[0]]
        raise ToolError(
            f"{names[0]} and {names[1]} would share an output. Put {{path}} in output. Nothing was sent."
        )
    sources = {_identity(folder, name): name for name in targets}
    for name, path in targets.items():
        if sources.get(path, name) != name:
            raise ToolError(
                f"The output for {name} would overwrite the input {sources[path]}. Nothing was sent."
            )
    for part in parts:
        if part.output:
            await task.workspace.approve_write(part.output)


def _identity(folder: Path, name: str) -> str:
    """The same for any two names of one file, also where the file system ignores case."""
    return str((folder / name).resolve()).casefold()


async def _run(task: Task, model: Model, order: Delegation, part: _Part) -> str:
    """The answer of one call, or the receipt for writing it."""
    prompt = await _prompt(task, model, order.prompt, part)
    try:
        reply = (await task.ask(model, prompt, "delegate", order.max_tokens)).reply
    except ProviderError as error:
        raise ToolError(str(error)) from None
    if reply.outcome == "refusal":
        raise ToolError(refusal_cause(model, reply.refusal or Refusal()))
    cut_off = reply.outcome == "length"
    if not reply.text.strip():
        raise ToolError(f"{model.handle} gave no answer{' within max_tokens' if cut_off else ''}.")
    if not part.output:
        return f"{reply.text}\n[Cut off at the output limit.]" if cut_off else reply.text
    if cut_off:
        raise ToolError(f"The answer was cut off at the output limit, so {part.output} was not written.")
    change = await task.workspace.save(part.output, _file_content(reply.text, part.output), approved=True)
    return _("wrote {path} (+{added} -{removed} lines).").format(
        path=change.path, added=change.added, removed=change.removed
    )


async def _prompt(task: Task, model: Model, prompt: str, part: _Part) -> str:
    size = len(prompt) + sum(task.workspace.size(name) for name in part.inputs)
    window = model.context_window
    if size > (room(window) * CHARS_PER_TOKEN if window else _UNKNOWN_WINDOW_BYTES):
        limit = f"the {window:,}-token window of {model.handle}" if window else "the limit of 32 MiB"
        raise ToolError(
            f"The inputs are about {size // CHARS_PER_TOKEN:,} tokens, which with a reply does not fit "
            f"{limit}. Nothing was sent. Use each, fewer inputs, or a model with a larger window."
        )
    texts = {name: await task.workspace.load(name, exact=bool(part.output)) for name in part.inputs}
    attached = [f'<input name="{name}">\n{text}\n</input>' for name, text in texts.items()]
    instructions = [prompt, _FOR_A_FILE] if part.output else [prompt]
    return "\n\n".join([*attached, *instructions])


def _file_content(answer: str, path: str) -> str:
    """The answer without the code fence that models like to put round a whole file. Markdown may own one."""
    lines = answer.strip().split("\n")
    wrapped = len(lines) > 2 and lines[0].startswith("```") and not lines[-1].strip("`")
    language = lines[0].strip("` \r")
    if wrapped and (not path.lower().endswith((".md", ".mdx")) or language in ("markdown", "md")):
        return "\n".join(lines[1:-1]) + "\n"
    return answer
