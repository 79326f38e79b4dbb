"""Policies: each sees what happened in a task, and names the next route."""
