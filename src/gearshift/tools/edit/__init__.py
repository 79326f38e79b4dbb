"""The `edit` tool, and the steps that every change to a file goes through."""
