"""Chooses how to get the user's attention: a desktop notification through the terminal, or its bell."""

from collections.abc import Mapping

from gearshift.text import one_line, printable

BELL = "\a"
LONG_TASK_SECONDS = 30
"""The end of a task that took this long is worth a notification."""
_OSC_9_PROGRAMS = ("iTerm.app", "WezTerm", "ghostty")
_OSC_9_TERMS = ("xterm-kitty", "xterm-ghostty", "wezterm")


def notification(message: str, env: Mapping[str, str]) -> str:
    """Return what to write to the terminal. Nothing in the message can end the sequence or add a field."""
    term = env.get("TERM", "")
    text = printable(one_line(message)).replace(";", ",")
    # A multiplexer inherits the outer terminal's variables, but passes on only the bell.
    if term.startswith(("tmux", "screen")) or any(env.get(name) for name in ("TMUX", "STY", "ZELLIJ")):
        return BELL
    if env.get("TERM_PROGRAM") in _OSC_9_PROGRAMS or term in _OSC_9_TERMS:
        return f"\x1b]9;Gearshift: {text}\a"
    if term.startswith("foot"):
        return f"\x1b]777;notify;Gearshift;{text}\a"
    return BELL
