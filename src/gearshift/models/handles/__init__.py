"""Turns what a user or a model names, such as `cheap` or `opus@high`, into a gear."""
