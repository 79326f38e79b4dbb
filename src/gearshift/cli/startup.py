"""Shortens the command's imports, which are most of the time to its first request.

asyncio loads OpenSSL, and click loads Python's parser and disassembler. Neither is likely to use them. While
such a library is imported, those modules are replaced by stand-ins that import the real one when it is first
used, so the library can still do all that it could. Only the command does this: a program that imports
Gearshift keeps its own way of importing.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from io import FileIO
from types import ModuleType
from typing import Any

# The HTTP client's allocator reads this as it loads. By default it asks for huge pages, which add 8 MiB to
# the process, and of which a virtual machine can take 10 ms to supply each.
_ALLOCATOR_SETTING = "MIMALLOC_ARENA_EAGER_COMMIT"


class _StandIn(ModuleType):
    """A module that has not been imported yet. `shortcuts` are attributes that it can give without that."""

    def __init__(self, name: str, **shortcuts: object) -> None:
        super().__init__(name)
        vars(self).update(shortcuts)

    def __getattr__(self, attribute: str) -> object:
        if attribute == "__path__":  # each `from` import asks whether a module is a package
            raise AttributeError(attribute)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), attribute)


class _LoggerStandIn:
    """A logger, likewise. Until something imports `logging`, nothing can have turned debug messages on."""

    def __init__(self, name: str) -> None:
        self._name = name

    def debug(self, *args: object, **options: object) -> None:
        if "logging" in sys.modules:
            self.__getattr__("debug")(*args, **options)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module("logging").getLogger(self._name), attribute)


class _UnbufferedLoader(SourceFileLoader):
    """Reads a module's file whole, without the buffer that Python would set up for it."""

    def get_data(self, path: str) -> bytes:
        with FileIO(path) as file:
            return file.readall()


class OwnModuleFinder:
    """For `sys.meta_path`: goes straight to the file of a module of Gearshift's, which Python then loads.

    The usual search asks every other finder first, and lists each package's folder.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """The module's source file, or None to leave it to the usual search."""
        if not (path and name.startswith("gearshift.")):
            return None
        stem = f"{path[0]}/{name.rpartition('.')[2]}"
        for file, folders in ((f"{stem}.py", None), (f"{stem}/__init__.py", [stem])):
            if os.access(file, os.F_OK):
                spec = ModuleSpec(name, _UnbufferedLoader(name, file), origin=file)
                spec.has_location, spec.submodule_search_locations = True, folders
                return spec
        return None


def import_common_libraries() -> None:
    """Import the libraries that nearly every command needs."""
    platform = _StandIn("platform", system=lambda: os.uname().sysname)  # for `uuid`
    _import_with("pathlib", {"urllib.parse": _StandIn("urllib.parse", quote_from_bytes=_quote_from_bytes)})
    _import_with("click", {"inspect": _StandIn("inspect", cleandoc=_cleandoc), "platform": platform})
    # msgspec takes from `typing` what it cannot find in the backport, and Python 3.11 has all of that.
    _import_with("msgspec", {"textwrap": _StandIn("textwrap"), "typing_extensions": None})
    # The HTTP client brings its own TLS, so asyncio needs none.
    unused = ("asyncio.sslproto", "inspect", "linecache", "locale", "ssl", "textwrap")
    logging = _StandIn("logging", getLogger=_LoggerStandIn, DEBUG=10)
    _import_with("asyncio", {"logging": logging, **{name: _StandIn(name) for name in unused}})
    if _ALLOCATOR_SETTING not in os.environ:
        os.environ[_ALLOCATOR_SETTING] = "0"
        import_module("pyreqwest")
        del os.environ[_ALLOCATOR_SETTING]


def _import_with(library: str, stand_ins: Mapping[str, _StandIn | None]) -> None:
    """Import a library, which alone sees the stand-ins. None makes a module look as if it were missing."""
    placed = {name: stand_in for name, stand_in in stand_ins.items() if name not in sys.modules}
    sys.modules.update(placed)  # type: ignore[arg-type]
    try:
        import_module(library)
    finally:
        for name, stand_in in placed.items():
            if name in sys.modules and sys.modules[name] is stand_in:
                del sys.modules[name]


def _quote_from_bytes(path: bytes) -> str:
    from urllib.parse import quote_from_bytes

    return quote_from_bytes(path)


def _cleandoc(text: str) -> str:
    """click tidies the help of each option as it is declared. A single line needs no tidying."""
    if text.isprintable() and not text.startswith(" "):
        return text
    import inspect

    return inspect.cleandoc(text)
