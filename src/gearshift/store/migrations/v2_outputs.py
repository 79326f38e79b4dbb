"""Format 2: the file that a kept output was read from, so that an old copy is not taken for the file."""

STATEMENTS = (
    """CREATE TABLE output_sources (
        session TEXT NOT NULL, n INTEGER NOT NULL, path BLOB NOT NULL, version TEXT NOT NULL,
        PRIMARY KEY (session, n)) WITHOUT ROWID""",
)
