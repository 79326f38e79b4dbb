"""Format 2, for `gearshift tune`: the trials that have been paid for."""

STATEMENTS = (
    """CREATE TABLE trials (
        root TEXT NOT NULL, task TEXT NOT NULL, candidate TEXT NOT NULL, time REAL NOT NULL,
        solved INTEGER NOT NULL, cost INTEGER, seconds REAL NOT NULL, PRIMARY KEY (root, task, candidate))""",
)
