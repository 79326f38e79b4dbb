"""The `search` tool, and the programs that it searches with."""
