"""The tools that every agent has. A new one takes a file of its own, and a place in this list."""

from collections.abc import Callable
from typing import Any

from gearshift.tools.apply_patch.tool import ApplyPatch
from gearshift.tools.base import Tool, ToolContext
from gearshift.tools.edit.tool import Edit
from gearshift.tools.read.tool import Read
from gearshift.tools.search.tool import Search
from gearshift.tools.shell import Shell
from gearshift.tools.write import Write

BUILTIN_TOOLS: tuple[Callable[[ToolContext], Tool[Any]], ...] = (Read, Write, Edit, Search, Shell, ApplyPatch)
