"""The full terminal, built on prompt_toolkit: the prompt, its keys, completion and dialogs."""
