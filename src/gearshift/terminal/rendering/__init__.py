"""Turns events, Markdown, code and diffs into the rows that a terminal shows."""
