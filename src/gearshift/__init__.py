"""Gearshift: a coding agent that routes itself."""

__version__ = "0.1.0"
