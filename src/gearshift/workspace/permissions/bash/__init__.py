"""Reads a bash command line to tell what it would run, read and write. Nothing here runs it."""
