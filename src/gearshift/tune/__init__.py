"""Measures gears on a repository's own history, with its own tests as the judge."""
