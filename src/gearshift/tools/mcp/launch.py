"""Decides where a stdio server starts, and with which program and environment.

`python -m`, `npx` and many others load code from the folder that they start in. Until the user trusts the
working folder, a server therefore starts in an empty one, and no search path leads it into the project.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.load import project_file
from gearshift.settings.schema import McpServer, Settings
from gearshift.settings.trust import is_folder_trusted, is_trusted
from gearshift.text import read_text
from gearshift.tools.mcp.status import McpServerError
from gearshift.workspace.places import Boundary

_CODE_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB")
_SCRIPTS = (".py", ".pyz", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb", ".pl", ".php", ".jar", ".go")


class ServerProgram(Struct, frozen=True):
    """A program to start. `outside` says that it was kept out of a folder that is not trusted."""

    command: tuple[str, ...]
    env: dict[str, str]
    folder: Path
    outside: bool


def plan_launch(server: McpServer, settings: Settings, inherited: Mapping[str, str]) -> ServerProgram:
    """How to start a server whose variables have been expanded. This blocks."""
    program, *args = server.command
    program = _with_home(program, settings)
    folder = settings.folder / _with_home(server.cwd or ".", settings)
    env, outside = {**inherited, **server.env}, False
    boundary = None if _is_trusted(settings) else Boundary(settings)
    if boundary:
        env = _without_project(inherited, boundary) | server.env
        env |= {name: _outside_entries(env[name], boundary) for name in _CODE_PATHS if name in env}
        env = {name: value for name, value in env.items() if value or name not in _CODE_PATHS}
        if not server.cwd or boundary.supplies(str(folder)):
            folder, outside = _empty_folder(settings, boundary), True
    if not folder.is_dir():
        raise McpServerError(_("its folder {path} does not exist").format(path=folder), _("Correct its cwd."))
    found = _find(program, env, folder)
    if boundary:
        scripts = [arg for arg in args if arg.startswith("/") and arg.endswith(_SCRIPTS)]
        meant = found or _find(program, {**inherited, **server.env}, settings.folder)
        if supplied := next(filter(boundary.supplies, filter(None, (meant, *scripts))), None):
            problem = _("{path} comes from this folder, which is not trusted").format(path=supplied)
            raise McpServerError(problem, _("If you trust the folder's code, run `gearshift trust`."))
    if not found:
        problem = _("the program {name} was not found").format(name=program)
        raise McpServerError(problem, _("Install it, or give its full path in the server's command."))
    return ServerProgram((found, *args), env | {"PWD": str(folder)}, folder, outside)


def _is_trusted(settings: Settings) -> bool:
    """Whoever trusted the project's settings, which can run any command, has trusted its folder too."""
    if is_folder_trusted(settings):
        return True
    with suppress(SettingsError):
        if file := project_file(settings.folder, settings.root):
            return is_trusted(settings.paths, file, read_text(file))
    return False


def _with_home(path: str, settings: Settings) -> str:
    return settings.env.get("HOME", "~") + path[1:] if path.startswith("~/") else path


def _find(program: str, env: Mapping[str, str], folder: Path) -> str | None:
    """The absolute path of the program that a shell in `folder` would run."""
    if "/" in program:
        return shutil.which(str(folder / program))
    entries = env.get("PATH", os.defpath).split(os.pathsep)
    return shutil.which(program, path=os.pathsep.join(str(folder / entry) for entry in entries))


def _without_project(env: Mapping[str, str], boundary: Boundary) -> dict[str, str]:
    """The environment without variables that point into the project, such as `VIRTUAL_ENV`."""
    return {
        name: value
        for name, value in env.items()
        if name in _CODE_PATHS or not (value.startswith("/") and boundary.supplies(value))
    }


def _outside_entries(search_path: str, boundary: Boundary) -> str:
    return os.pathsep.join(entry for entry in search_path.split(os.pathsep) if not boundary.supplies(entry))


def _empty_folder(settings: Settings, boundary: Boundary) -> Path:
    """A folder with nothing of the project in it or above it, since `npx` and `uv` search upwards."""
    folder = settings.paths.data / "mcp-servers"
    if not boundary.supplies(str(folder)):
        with suppress(OSError):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            return folder
    temporary = tempfile.gettempdir()
    return Path("/") if boundary.supplies(temporary) else Path(tempfile.mkdtemp(prefix="gearshift-mcp-"))
