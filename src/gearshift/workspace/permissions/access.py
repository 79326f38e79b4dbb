"""What a call can need permission for. A tool declares these, and the toolbox asks for them."""

from pathlib import Path

from msgspec import Struct


class ReadAccess(Struct, frozen=True):
    """Reading a file or a folder."""

    path: Path


class WriteAccess(Struct, frozen=True):
    """Changing a file. With `reading`, the one answer also covers reading it."""

    path: Path
    diff: str = ""
    reading: bool = False


class ShellAccess(Struct, frozen=True):
    """Running a command line. With `outside`, it asks to run outside the sandbox."""

    command: str
    outside: bool = False


class WebAccess(Struct, frozen=True):
    """Fetching a URL. Each host is asked for, so a redirect to another host needs an access of its own."""

    url: str


class ModelAccess(Struct, frozen=True):
    """Calling a model. One that is `free` needs no approval, though a rule can still deny it."""

    handle: str
    free: bool
    detail: str = ""


class McpAccess(Struct, frozen=True):
    """Calling a tool of an MCP server. `detail` shows the arguments."""

    name: str
    detail: str


Access = ReadAccess | WriteAccess | ShellAccess | WebAccess | ModelAccess | McpAccess
