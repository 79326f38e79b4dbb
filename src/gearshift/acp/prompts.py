"""Reads the content blocks of an editor's prompt."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema
from msgspec import Struct

from gearshift.errors import UsageError
from gearshift.i18n import _
from gearshift.images import media_type
from gearshift.workspace.files import is_binary, to_view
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
    images: tuple[bytes, ...] = ()


def read_prompt(blocks: Sequence[Block], folder: Path) -> EditorPrompt:
    """Join a prompt's blocks. Raises `UsageError` for one that cannot be used."""
    text = ""
    attachments: list[str] = []
    pictures: list[bytes] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                text = _joined(text, block.text)
            case schema.ImageContentBlock():
                pictures.append(_decoded(block.data, _("The image")))
            case schema.ResourceContentBlock():
                text = _joined(text, _mention(block.uri, folder))
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name = _name(resource.uri, folder)
                if isinstance(resource, schema.TextResourceContents):
                    content = resource.text
                elif media_type(data := _decoded(resource.blob, name)):
                    pictures.append(data)  # its name in the text would attach it a second time
                    continue
                else:
                    content = f"(binary, {len(data):,} bytes)" if is_binary(data) else to_view(data)
                text = _joined(text, name)
                attachments.append(f"==> {name} <==\n{content}")
            case _:
                raise UsageError(_("Gearshift cannot listen to audio. Send text, files or images."))
    if pictures and not text.strip():
        text = "See the attached image."
    return EditorPrompt(text.strip(), "\n\n".join(attachments), tuple(pictures))


def _joined(text: str, more: str) -> str:
    """Editors cut the user's text at each mention, and not all keep the spaces around it."""
    has_space = not text or text[-1].isspace() or more[:1].isspace()
    return text + more if has_space else f"{text} {more}"


def _mention(uri: str, folder: Path) -> str:
    """A link to a local file becomes an `@` mention, for which the task attaches the file."""
    name = _name(uri, folder)
    return uri if name == uri else "@" + name.replace(" ", "\\ ")


def _name(uri: str, folder: Path) -> str:
    """A local file's path, with the lines of a selection. Any other URI stays as it is."""
    if not re.match("file:(//(localhost)?)?/(?!/)", uri, re.IGNORECASE):
        return uri
    parts = urlsplit(uri)
    name = shown(Path(unquote(parts.path)), folder)
    lines = re.sub(r"^L(\d+):", r"L\1-", parts.fragment)  # Zed writes #L3:4
    return f"{name}#{lines}" if lines else name


def _decoded(encoded: str, name: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise UsageError(_("{name} is not valid base64. Attach it again.").format(name=name)) from None
