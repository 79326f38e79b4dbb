"""The SQLite store: its format, sessions, kept outputs and activity."""
