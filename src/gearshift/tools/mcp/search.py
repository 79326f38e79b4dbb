"""Ranks tools by how well they match a few words, with SQLite's full-text search."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from gearshift.tools.mcp.tool import McpTool

_MOST_WORDS = 40
# A word counts most in a tool's name, less in its description, and least among its arguments.
_QUERY = "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 6, 2, 0.5), rowid"


def words(text: str) -> list[str]:
    """The words of a text, with `snake_case` and `camelCase` names taken apart."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def ranked(tools: Sequence[McpTool], query: str) -> list[McpTool]:
    """The tools that match any word of the query, best first. This blocks."""
    asked = list(dict.fromkeys(words(query)))[:_MOST_WORDS]
    if not asked:
        return []
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE tools USING fts5(name, about, arguments, tokenize='porter')")
        index.executemany("INSERT INTO tools VALUES (?, ?, ?)", map(_row, tools))
        rows = index.execute(_QUERY, (" OR ".join(f'"{word}"' for word in asked),)).fetchall()
    found = [tools[number - 1] for (number,) in rows]
    # Long descriptions lower a tool's score, so one that is named by just these words is put first.
    found.sort(key=lambda tool: not _is_named_by(tool, asked))
    # Parts of words, and languages that are written without spaces, are found only as plain text.
    return found or [tool for tool in tools if any(word in tool.definition.lower() for word in asked)]


def _is_named_by(tool: McpTool, asked: Sequence[str]) -> bool:
    server = set(words(tool.server.name))
    return set(words(tool.own_name)) - server == set(asked) - server


def _row(tool: McpTool) -> tuple[str, ...]:
    properties = tool.spec.parameters["properties"]
    arguments = " ".join(properties) if isinstance(properties, dict) else ""
    texts = (f"{tool.server.name} {tool.own_name}", tool.spec.description, arguments)
    return tuple(" ".join(words(text)) for text in texts)
