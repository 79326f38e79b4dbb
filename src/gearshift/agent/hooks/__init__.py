"""Hooks: code that runs before and after each tool call, after each turn and at the end, and may veto."""
