"""Format 2, for snapshots: the states of the files before and after each task."""

STATEMENTS = (
    """CREATE TABLE task_snapshots (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, task INTEGER NOT NULL, root BLOB NOT NULL,
        time REAL NOT NULL, before TEXT, after TEXT, UNIQUE (session, task))""",
)
