"""The `read` tool: text from a file of any size, a kept output or a web page, and pictures."""

import io
import os
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta
from msgspec.structs import replace

from gearshift import images
from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.messages import Json
from gearshift.store.outputs import SourceFile
from gearshift.text import CHARS_PER_TOKEN, one_line
from gearshift.tools.arguments import UNLISTED, Args
from gearshift.tools.base import BuiltinTool, Effect, Pending
from gearshift.tools.outputs import MOST_WHOLE, READ_TOKENS, Output, output_number
from gearshift.tools.read.paging import CHUNK, Page, read_page
from gearshift.workspace import files
from gearshift.workspace.capture import Excerpt
from gearshift.workspace.permissions.access import Access, ReadAccess, WebAccess
from gearshift.workspace.text.lookalikes import existing_path

_ROOM = READ_TOKENS * CHARS_PER_TOKEN
_END = _ROOM // 16
_SNIFFED_BYTES = 8000
_MOST_LISTED = 1000
_LONGEST_WAIT = 600
_LARGEST_NOTEBOOK = 128 << 20
_MOST_REDIRECTS = 10


class _Args(Args, frozen=True):
    path: str
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=0)] = 0
    wait: Annotated[float, Meta(ge=0)] = 0
    column: Annotated[int, Meta(ge=0), UNLISTED] = 0  # offered by the note on a line that is too long


def is_url(name: str) -> bool:
    """Whether a `path` is the address of a web page."""
    return name.strip().lower().startswith(("http://", "https://"))


class Read(BuiltinTool[_Args]):
    """Reads a file, a folder's entries, a kept output or a web page."""

    name = "read"
    description = (
        "Read a file, image, URL or kept output:N. offset (from 1) and limit count lines. "
        "wait: seconds for a background command to end."
    )
    arguments = _Args

    def effect(self, args: Json) -> Effect:
        return "read"

    def summary(self, args: Json) -> str:
        return one_line(f"{args.get('path', '')}" + (f":{args['offset']}" if args.get("offset") else ""))

    def access(self, args: _Args) -> list[Access]:
        if output_number(args.path) is not None or is_url(args.path):
            return []
        return [ReadAccess(existing_path(self.context.worktree.path(args.path)))]

    async def run(self, args: _Args) -> Output | Pending:
        if is_url(args.path):
            from gearshift.tools.read.web import checked_url

            url = checked_url(args.path.strip(), self.context.worktree.masker)
            return Pending([WebAccess(url)], partial(self._web_page, url, args, _MOST_REDIRECTS))
        if (number := output_number(args.path)) is not None:
            return await self._kept_output(number, args)
        named = self.context.worktree.path(args.path)
        path = existing_path(named)
        if not path.exists():
            raise files.missing(path, args.path)
        output = self._folder(path) if path.is_dir() else await self._file(path, args)
        if path != named:
            exact = files.spelled_out(self.context.worktree.name(path))
            output = output.noted(f'Its exact name is "{exact}"')
        return output

    async def _kept_output(self, number: int, args: _Args) -> Output:
        if args.wait:
            await self.context.worktree.commands.wait(number, min(args.wait, _LONGEST_WAIT))
        outputs = self.context.outputs
        output = await self._bytes(outputs.named(args.path) or b"", args)
        if outputs.stored.source(number):
            output = replace(output, kept=number)  # a copy under a new name would not know its file
        return output.noted(await outputs.outdated(args.path))

    async def _web_page(self, url: str, args: _Args, redirects_left: int) -> Output | Pending:
        from gearshift.tools.read import web

        worktree = self.context.worktree
        page = await web.fetch(url, worktree.settings.env)
        if isinstance(page, web.Redirect):
            if not redirects_left:
                raise ToolError(f"{args.path} redirects more than {_MOST_REDIRECTS} times.")
            target = web.checked_url(page.url, worktree.masker)
            access = [] if web.same_host(url, target) else [WebAccess(target)]
            return Pending(access, partial(self._web_page, target, args, redirects_left - 1))
        output = (await self._bytes(page.content, args)).noted(page.note)
        return output.noted(f"Redirected to {url}" if redirects_left < _MOST_REDIRECTS else "")

    async def _bytes(self, data: bytes, args: _Args) -> Output:
        if images.media_type(data[:_SNIFFED_BYTES]):
            return await _picture(io.BytesIO(data), args.path)
        return self._shown(await _page(io.BytesIO(data), len(data), args), args)

    async def _file(self, path: Path, args: _Args) -> Output:
        with files.open_file(path, args.path) as file:
            size, start = os.fstat(file.fileno()).st_size, file.read(_SNIFFED_BYTES)
            file.seek(0)
            if images.media_type(start):
                return await _picture(file, args.path)
            if files.is_binary(start):
                raise ToolError(f"{args.path} is binary ({size:,} bytes). Inspect it with shell.")
            if files.is_notebook(args.path) and size <= _LARGEST_NOTEBOOK:
                page = await in_daemon_thread(self._notebook_page, file, args)
            else:
                page = await _page(file, size, args)
        output, real = self._shown(page, args), files.real_path(path)
        if page.digest:
            self.context.seen.saw(real, page.digest)
        return replace(output, source=SourceFile(real, page.digest or files.version(real)))

    def _notebook_page(self, file: BinaryIO, args: _Args) -> Page:
        from gearshift.workspace.text.notebook import Notebook

        data = file.read()
        notebook = Notebook.of(data)
        text = notebook.text(self.context.worktree.masker).encode() if notebook else data
        page = read_page(io.BytesIO(text), len(text), args.offset, args.limit)
        return replace(page, digest=files.digest(data) if len(data) <= files.MOST_EDITED else None)

    def _folder(self, path: Path) -> Output:
        with os.scandir(os.path.realpath(path)) as entries:
            visible = (entry for entry in entries if not self.context.permissions.hides(entry.path))
            names = sorted(f"{e.name}/" if e.is_dir() else e.name for e in islice(visible, _MOST_LISTED + 1))
        more = ["[and more; use search]"] if len(names) > _MOST_LISTED else []
        return Output("\n".join([*names[:_MOST_LISTED], *more]) or "(empty folder)")

    def _shown(self, page: Page, args: _Args) -> Output:
        """A page as the model gets it. One that is too long is kept, and its note says how to read on."""
        if page.total == 0:
            return Output("(empty)")
        if page.first > page.last:
            raise ToolError(f"offset is past the end: {args.path} has {page.total} lines.")
        masker = self.context.worktree.masker
        data = page.capture.value(lambda part: masker.data(part.replace(b"\r\n", b"\n")), masker.longest)
        data = data[args.column :]
        is_part = page.first > 1 or page.last != page.total
        of_total = f" of {page.total}" if page.total else ""
        header = f"[lines {page.first}-{page.last}{of_total}]\n" if is_part else ""
        if len(data) <= _ROOM:
            return Output(header + data.decode(errors="replace"), limit=None)
        number = output_number(args.path) or self.context.outputs.stored.keep(data)
        excerpt = Excerpt.of(data, _ROOM - _END, _END)
        offset = page.first + excerpt.start.count(b"\n")
        resume = f"offset {offset}"
        if b"\n" not in excerpt.start:
            resume += f", column {args.column + len(excerpt.start)}"
        note = f"cut from {page.capture.size:,} bytes, kept as output:{number}; read on at {resume}"
        cut = header + excerpt.around(note)
        if len(data) > MOST_WHOLE:
            return Output(cut, limit=None, kept=number)
        return Output(header + data.decode(errors="replace"), excerpt=cut, kept=number)


async def _page(file: BinaryIO, size: int, args: _Args) -> Page:
    if size <= CHUNK:
        return read_page(file, size, args.offset, args.limit)
    return await in_daemon_thread(read_page, file, size, args.offset, args.limit)


async def _picture(file: BinaryIO, name: str) -> Output:
    image = await in_daemon_thread(lambda: images.checked_image(file.read(images.MAX_FILE_BYTES + 1), name))
    return Output(f"{image.media_type}, {len(image.data):,} bytes", images=(image,))
