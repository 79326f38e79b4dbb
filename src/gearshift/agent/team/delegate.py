"""`delegate`: single calls with no history, whose inputs and outputs go by reference."""

import asyncio
from collections import Counter
from pathlib import Path, PurePosixPath

from msgspec import Struct

from gearshift.agent.context.history import room
from gearshift.agent.task import Task
from gearshift.agent.team.delegation import Delegation
from gearshift.agent.team.inputs import Inputs
from gearshift.concurrency import all_of, in_daemon_thread
from gearshift.errors import LimitError, ProviderError, ToolError
from gearshift.events import Progress
from gearshift.i18n import _
from gearshift.messages import Refusal
from gearshift.models.gear import Gear
from gearshift.routing.router import refusal_cause
from gearshift.text import CHARS_PER_TOKEN, well_formed
from gearshift.tools.base import Pending
from gearshift.tools.edit.editor import Editor
from gearshift.tools.outputs import Output
from gearshift.workspace import files
from gearshift.workspace.text.lines import line_count

AT_ONCE = 8
_UNKNOWN_WINDOW_BYTES = 32 << 20
_FOR_A_FILE = (
    "Your reply is saved to a file as it is, so give only the file's whole content, with nothing left out."
)


class _Part(Struct, frozen=True):
    """One call: its inputs, and where its answer goes."""

    inputs: list[str]
    output: str | None


async def delegate(task: Task, gear: Gear, delegation: Delegation) -> Pending:
    """The steps of a delegation to a permitted gear. Whatever can be declined is, before any call is made."""
    if not delegation.prompt.strip():
        raise ToolError("The prompt is blank. Say what the delegate should do.")
    patterns = [delegation.inputs] if isinstance(delegation.inputs, str) else delegation.inputs
    inputs = Inputs(task.context, patterns)
    return Pending(inputs.access(), _Delegate(task, gear, delegation, inputs).plan)


class _Delegate:
    """One delegation under way."""

    def __init__(self, task: Task, gear: Gear, delegation: Delegation, inputs: Inputs) -> None:
        self._task, self._gear, self._wanted, self._inputs = task, gear, delegation, inputs
        self._editor = Editor(task.context)
        self._parts: list[_Part] = []
        self._approved: dict[str, str] = {}  # the digest of each output when writing it was approved
        self._warnings: list[str] = []  # about inputs that are old copies of files
        self._answers: dict[str, str] = {}
        self._failures: dict[str, str] = {}

    async def plan(self) -> Pending:
        """Work out the calls, and get permission to write their outputs before paying for the content."""
        wanted, names = self._wanted, await self._inputs.names()
        outdated = self._task.context.outputs.outdated
        if wanted.each and not names:
            raise ToolError("each needs inputs: paths, globs or output:N names.")
        self._warnings = [warning for name in names if (warning := await outdated(name))]
        if self._warnings and wanted.output:
            raise ToolError(f"Nothing was sent. {self._warnings[0]}.")
        groups = [[name] for name in names] if wanted.each else [names]
        self._parts = [_Part(group, _output_path(wanted, group)) for group in groups]
        _check_outputs(self._task.settings.folder, self._parts)
        access = []
        for output in filter(None, (part.output for part in self._parts)):
            before = await self._editor.current(output)
            self._approved[output] = files.digest(before)
            access.append(self._editor.access(output, before))
        if wanted.output:
            await self._task.before_edits(self._gear)
        return Pending(access, self._fan_out, self._report) if wanted.each else Pending(access, self._single)

    async def _single(self) -> Output:
        answer = await self._run(self._parts[0])
        return Output(f"{self._gear.handle}: {answer}").noted(". ".join(self._warnings))

    async def _fan_out(self) -> Output:
        """One call for each input, a few at a time. Each fails alone.

        At a limit no more calls begin, but those under way are paid for, so they finish and are kept.
        """
        slots, limits = asyncio.Semaphore(AT_ONCE), list[LimitError]()

        async def one(part: _Part) -> None:
            name = part.inputs[0]
            async with slots:
                if limits:
                    return
                try:
                    self._answers[name] = await self._run(part)
                except (ToolError, OSError) as error:
                    self._failures[name] = str(error)
                except LimitError as limit:
                    limits.append(limit)
                    return
            done = len(self._answers) + len(self._failures)
            self._task.emit(Progress(name, done, len(self._parts), self._failures.get(name)))

        await all_of(map(one, self._parts))
        if limits:
            raise limits[0]
        return Output(self._report(), is_error=not self._answers).noted(". ".join(self._warnings))

    def _report(self) -> str:
        names, answers, failures = [part.inputs[0] for part in self._parts], self._answers, self._failures
        output = self._wanted.output
        tally = (
            _("{model}: {done} of {total} written to {path}.")
            if output
            else _("{model}: {done} of {total} answered.")
        )
        lines = [tally.format(model=self._gear.handle, done=len(answers), total=len(names), path=output)]
        if left := [name for name in names if name not in answers and name not in failures]:
            lines.append(_("Not done: {names}").format(names=", ".join(left)))
        lines += [f"FAILED {name}: {failures[name]}" for name in names if name in failures]
        lines += [
            answers[name] if output else f"## {name}\n{answers[name]}" for name in names if name in answers
        ]
        return "\n".join(lines)

    async def _run(self, part: _Part) -> str:
        """The answer of one call, or the receipt for writing it."""
        model, texts = self._gear.model, await self._load(part)
        try:
            served = await self._task.ask(
                self._gear, self._prompt(part, texts), "delegate", self._wanted.max_tokens
            )
        except ProviderError as error:
            raise ToolError(str(error)) from None
        reply = served.reply
        if reply.outcome == "refusal":
            raise ToolError(refusal_cause(model, reply.refusal or Refusal()))
        cut_off = reply.outcome == "length"
        if not reply.text.strip():
            raise ToolError(f"{model.handle} gave no answer{' within max_tokens' if cut_off else ''}.")
        if not part.output:
            return f"{reply.text}\n[Cut off at the output limit.]" if cut_off else reply.text
        if cut_off:
            raise ToolError(f"The answer was cut off at the output limit, so {part.output} was not written.")
        return await self._save(part.output, reply.text, texts)

    async def _save(self, path: str, answer: str, texts: dict[str, str]) -> str:
        """Write an answer that is a whole file. Any other has been paid for, and is kept under a name."""
        from gearshift.agent.team.delegate_answers import file_content

        before = await self._editor.current(path)
        original, in_place = self._original(path, texts)
        had = line_count(files.utf8_view(before or b""))
        try:
            if files.digest(before) != self._approved[path]:
                raise ToolError("the file changed after it was approved")
            content = await in_daemon_thread(file_content, answer, path, original, in_place=in_place)
            if in_place and content == original:
                return _("left {path} as it was ({count} lines).").format(path=path, count=had)
            if not content.endswith("\n") and files.utf8_view(before or b"").endswith(b"\n"):
                content += "\n"  # a reply says nothing by having no line ending at its end
            copy = await self._inputs.bytes_of(next(iter(texts)), content) if original else None
            if copy and before is None:
                proposal = await self._editor.propose(path, before, copy)
            else:
                proposal = await self._editor.propose_text(path, before, content)
        except ToolError as error:
            _text, number = self._task.context.outputs.keep(Output(answer))
            raise ToolError(
                f"{path} ({had} lines) was not written. The answer ({line_count(answer.encode())} lines) is "
                f"kept as output:{number}: {error}"
            ) from None
        await self._editor.apply(proposal)
        change = proposal.change
        receipt = _("wrote {path} (+{added} -{removed} lines, from {before} to {after}).")
        counts = {"before": had, "after": had + change.added - change.removed}
        return receipt.format(path=change.path, added=change.added, removed=change.removed, **counts)

    def _original(self, path: str, texts: dict[str, str]) -> tuple[str, bool]:
        """The input that an output is a new version of, if there is one, and whether it takes its place."""
        target = self._editor.target(path)
        for name, text in texts.items():
            if files.real_path(self._task.context.worktree.path(name)) == files.real_path(target):
                return text, True
        alike = len(texts) == 1 and all(PurePosixPath(name).suffix == target.suffix for name in texts)
        return "".join(texts.values()) if alike and target.suffix else "", False

    async def _load(self, part: _Part) -> dict[str, str]:
        """The text of each input, if they fit the model's window together."""
        model, exact = self._gear.model, bool(part.output)
        # A notebook's cells are far smaller than its file, so they are loaded to be measured.
        notebooks = filter(files.is_notebook, part.inputs)
        texts = {name: await self._inputs.load(name, exact=exact) for name in notebooks}
        sizes = [len(texts[name]) if name in texts else self._inputs.size(name) for name in part.inputs]
        size, window = len(self._wanted.prompt) + sum(sizes), model.context_window
        if size > (room(window) * CHARS_PER_TOKEN if window else _UNKNOWN_WINDOW_BYTES):
            limit = f"the {window:,}-token window of {model.handle}" if window else "the limit of 32 MiB"
            raise ToolError(
                f"The inputs are about {size // CHARS_PER_TOKEN:,} tokens, which with a reply does not fit "
                f"{limit}. Nothing was sent. Use each, fewer inputs, or a model with a larger window."
            )
        return {name: texts.get(name) or await self._inputs.load(name, exact=exact) for name in part.inputs}

    def _prompt(self, part: _Part, texts: dict[str, str]) -> str:
        attached = [f'<input name="{name}">\n{text}\n</input>' for name, text in texts.items()]
        prompt = self._task.mask(well_formed(self._wanted.prompt))
        return "\n\n".join([*attached, prompt, *([_FOR_A_FILE] if part.output else [])])


def _output_path(wanted: Delegation, inputs: list[str]) -> str | None:
    if not wanted.output:
        return None
    if len(inputs) != 1:
        if "{path}" in wanted.output or "{stem}" in wanted.output:
            raise ToolError("{path} and {stem} in output need each=true, or a single input.")
        return wanted.output
    stem = PurePosixPath(inputs[0]).stem
    return inputs[0].join(piece.replace("{stem}", stem) for piece in wanted.output.split("{path}"))


def _check_outputs(folder: Path, parts: list[_Part]) -> None:
    """Raise `ToolError` if one answer would overwrite another, or another's input."""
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


def _identity(folder: Path, name: str) -> str:
    """The same for any two names of one file, also where the file system ignores case."""
    return str((folder / name).resolve()).casefold()
