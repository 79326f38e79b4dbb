"""Gearshift inside an editor, over the Agent Client Protocol. A bare `acp` in an import is the SDK."""
