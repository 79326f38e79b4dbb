"""Devin's command-line program, used as a plain model: it is asked for the next reply and nothing else."""

import asyncio
import json
import os
import re
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from gearshift.catalog.model import Listed, Price, Rates
from gearshift.errors import ProviderError
from gearshift.events import Text
from gearshift.i18n import _
from gearshift.messages import Json, Reply
from gearshift.providers import credentials
from gearshift.providers.codec import money, tokens
from gearshift.providers.configured import load_providers
from gearshift.providers.faults import from_payload
from gearshift.providers.stall import stall_timeout
from gearshift.providers.transport import MAX_REPLY, too_large
from gearshift.providers.wire.base import Adapter, PreparedRequest, stalled
from gearshift.providers.wire.transcript import transcript
from gearshift.text import well_formed

BEGIN, END = "<<<GEARSHIFT_REPLY_BEGIN>>>", "<<<GEARSHIFT_REPLY_END>>>"
_BRIEF = f"""Write only the assistant's next reply to the conversation above. Do not use your own \
tools, read files or run commands. Put the reply between these two lines:
{BEGIN}
{END}
"""
_ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\))")
_LOGGED_OUT = re.compile(r"not logged in|devin auth login", re.IGNORECASE)
_TRUST_FLAG = "--respect-workspace-trust"
_UNKNOWN_ARGUMENT = re.compile(
    rf"(unexpected|unknown|unrecognized) \w+\W+({_TRUST_FLAG}|false)", re.IGNORECASE
)
_RATE = r"\$\s*([\d.]+)\s*/\s*MTok\s+{}\b"


class Devin(Adapter):
    """The `devin` program. It reports no usage, and takes no output limit."""

    protocol = "devin"
    _takes_trust_flag = True

    async def send(self, prepared: PreparedRequest) -> Reply:
        """Make one attempt, in an empty folder that only this user can enter."""
        with tempfile.TemporaryDirectory(prefix="gearshift-") as private:
            prompt, folder = Path(private, "prompt.md"), Path(private, "empty")
            folder.mkdir()
            prompt.touch(0o600)
            prompt.write_text(well_formed(f"{transcript(prepared)}\n\n{_BRIEF}"), encoding="utf-8")
            prepared.stream.accepted = True
            try:
                text = _reply(await self._ask(folder, prompt, prepared.model_id))
            except ProviderError as error:
                prepared.stream.accepted = error.fault == "transient"
                raise
        prepared.stream.chars = len(text)
        if prepared.emit and text:
            prepared.emit(Text(text))
        return Reply(outcome="end", text=text)

    async def list_models(self) -> list[Listed]:
        """The models that the account may use, with their rates."""
        with tempfile.TemporaryDirectory(prefix="gearshift-") as folder:
            listing = _document(await self._run(Path(folder), "models", "list", "--format", "json"))
        if isinstance(listing, list):
            rows = listing
        else:
            rows = [*(listing.get("families") or ()), *(listing.get("models") or ())]
        return [model for row in rows for model in _family(row)]

    async def _ask(self, folder: Path, prompt: Path, model: str) -> str:
        """Run print mode. From 3000.6 on it refuses a new folder unless told not to ask for trust.

        The folder is empty, so there is nothing to trust. Older programs, and `models list`, reject the flag.
        See github.com/diillson/chatcli/pull/1552 and 1555
        """
        arguments = ("-p", "--prompt-file", str(prompt), "--model", model)
        if self._takes_trust_flag:
            try:
                return await self._run(folder, *arguments, _TRUST_FLAG, "false")
            except ProviderError as error:
                if not _UNKNOWN_ARGUMENT.search(str(error)):
                    raise
            self._takes_trust_flag = False
        return await self._run(folder, *arguments)

    async def _run(self, folder: Path, *arguments: str) -> str:
        """The program's output. It gets no other provider's key, and ends with all that it started."""
        env = self.settings.env
        if (program := credentials.devin_program(env)) is None:
            raise ProviderError(_("The devin program was not found."), "auth")
        hidden = credentials.secrets(load_providers(self.settings).values(), self.settings)
        withheld = {name.partition(".")[0] for name in hidden}  # `NAME.header` is a part of a variable
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                process = await asyncio.create_subprocess_exec(
                    program,
                    *arguments,
                    cwd=folder,
                    env={name: value for name, value in env.items() if name not in withheld}
                    | {"NO_COLOR": "1"},
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise ProviderError(_("Cannot run devin: {cause}").format(cause=error), "invalid") from None
            try:
                async with stall_timeout(2 * self.settings.stall_seconds):
                    await process.wait()
            except TimeoutError:
                raise stalled(2 * self.settings.stall_seconds) from None
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
            printed, complaints = _text(output), _text(errors)
        if (process.returncode or BEGIN not in printed) and _LOGGED_OUT.search(printed + complaints):
            raise ProviderError(_("Devin is not logged in. Run `devin auth login`."), "auth")
        if process.returncode:
            raise from_payload((complaints.strip() or printed.strip())[-500:])
        return printed


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    if len(data := file.read(MAX_REPLY + 1)) > MAX_REPLY:
        raise too_large()
    return _ANSI.sub("", data.decode(errors="replace")).replace("\r\n", "\n")


def _reply(output: str) -> str:
    """What stands between the last pair of sentinels, or all of it when the model ignored them."""
    _before, began, rest = output.rpartition(BEGIN)
    text, ended, _after = rest.partition(END)
    if began and not ended:
        raise ProviderError(_("The connection closed before the reply was complete."), "transient")
    return text.strip()


def _document(output: str) -> Any:
    """The JSON after any banner."""
    for start in list(re.finditer(r"^[ \t]*+(?=[\[{])", output, re.MULTILINE))[:20]:
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(output, start.end())[0]
    raise ValueError("no JSON in the output of `devin models list`")


def _family(row: Json) -> list[Listed]:
    """A family's variants, the first of which answers to the family's names; or one flat row."""
    names = tuple(filter(None, (row.get("slug"), *(row.get("aliases") or ()))))
    models: list[Listed] = []
    for variant in row.get("variants") or [row]:
        id = variant.get("model_uid") or variant.get("id") or row["slug"]
        models.append(
            Listed(
                id=id,
                aliases=() if models else tuple(name for name in names if name != id),
                price=_price(variant.get("cost_summary") or ""),
                context_window=tokens(variant.get("max_context_tokens")) or None,
                max_output=tokens(variant.get("max_output_tokens")) or None,
                capabilities=(),
            )
        )
    return models


def _price(summary: str) -> Price | None:
    found = (re.search(_RATE.format(side), summary, re.IGNORECASE) for side in ("In(?:put)?", "Out(?:put)?"))
    prompt, output = (money(rate[1]) if rate else None for rate in found)
    return None if prompt is None or output is None else Price(Rates(prompt, output, prompt, prompt, prompt))
