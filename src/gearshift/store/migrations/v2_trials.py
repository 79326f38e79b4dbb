"""Format 2, for `gearshift tune`: what has been paid for, in money or in time."""

STATEMENTS = (
    # `task` and `candidate` are fingerprints of all that bears on a trial. `cost` is a decimal, in dollars.
    """CREATE TABLE trials (
        root TEXT NOT NULL, task TEXT NOT NULL, candidate TEXT NOT NULL, time REAL NOT NULL,
        solved INTEGER NOT NULL, cost TEXT NOT NULL, seconds REAL NOT NULL, ending TEXT NOT NULL,
        PRIMARY KEY (root, task, candidate)) WITHOUT ROWID""",
    # Commits on which a check was run twice each way: those that make a task, and the flaky ones.
    """CREATE TABLE checked_commits (
        root TEXT NOT NULL, fingerprint TEXT NOT NULL, flaky INTEGER NOT NULL,
        PRIMARY KEY (root, fingerprint)) WITHOUT ROWID""",
    """CREATE TABLE briefs (
        root TEXT NOT NULL, hash TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (root, hash))""",
)
