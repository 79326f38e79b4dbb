"""How a call is written as text."""

SYNTAX = """<tool_call name="NAME" args='{"argument":"value"}' />"""
SHELL_TAGS = ("bash", "sh")
"""Tags that small models invent for running a command."""
