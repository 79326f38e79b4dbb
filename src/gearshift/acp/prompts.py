"""Reads the content blocks of an editor's prompt."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema
from msgspec import Struct

from gearshift import images
from gearshift.errors import ToolError, UsageError
from gearshift.i18n import _
from gearshift.messages import Image
from gearshift.workspace.places import shown

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


class EditorPrompt(Struct, frozen=True):
    """The user's words with the name of each file where it was mentioned, and what came with them."""

    text: str
    attachment: str = ""
    images: tuple[Image, ...] = ()


def read_prompt(blocks: Sequence[Block], folder: Path) -> EditorPrompt:
    """Join a prompt's blocks. Raises `UsageError` for one that cannot be used. Decoding pictures blocks."""
    text = ""
    attachments: list[str] = []
    pictures: list[Image] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                text = _joined(text, block.text)
            case schema.ImageContentBlock():
                name = _("Image {number}").format(number=len(pictures) + 1)
                pictures.append(_picture(_decoded(block.data, name), name))
            case schema.ResourceContentBlock():
                text = _joined(text, _name(block.uri, folder))
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name = _name(resource.uri, folder)
                text = _joined(text, name)
                if isinstance(resource, schema.TextResourceContents):
                    attachments.append(f"==> {name} <==\n{resource.text}")
                elif images.media_type(data := _decoded(resource.blob, name)):
                    pictures.append(_picture(data, name))
                else:
                    attachments.append(f"==> {name} <==\n{_as_text(data)}")
            case _:
                raise UsageError(_("Gearshift cannot listen to audio. Send text, files or images."))
    if pictures and not text.strip():
        text = "See the attached image."
    return EditorPrompt(text.strip(), "\n\n".join(attachments), tuple(pictures))


def _joined(text: str, more: str) -> str:
    """Editors cut the user's text at each mention, and not all keep the spaces around it."""
    has_space = not text or text[-1].isspace() or more[:1].isspace()
    return text + more if has_space else f"{text} {more}"


def _name(uri: str, folder: Path) -> str:
    """A local file's path, with the lines of a selection. Any other URI stays as it is."""
    if not re.match("file:(//(localhost)?)?/(?!/)", uri, re.I):
        return uri
    parts = urlsplit(uri)
    name = shown(Path(unquote(parts.path)), folder)
    return f"{name}#{parts.fragment}" if parts.fragment else name


def _decoded(encoded: str, name: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise UsageError(_("{name} is not valid base64. Attach it again.").format(name=name)) from None


def _picture(data: bytes, name: str) -> Image:
    try:
        return images.checked_image(data, name)
    except ToolError as error:
        raise UsageError(str(error)) from None


def _as_text(data: bytes) -> str:
    return f"(binary, {len(data):,} bytes)" if b"\0" in data else data.decode("utf-8-sig", "replace")
