"""Format 2, for sessions: their gears, their branches and where each task begins."""

STATEMENTS = (
    "ALTER TABLE sessions ADD COLUMN effort TEXT",
    # Whether the user named the gear. No policy shifts away from a named one, and format 1 had no other kind.
    "ALTER TABLE sessions ADD COLUMN named INTEGER NOT NULL DEFAULT 1",
    # A rewind keeps the conversation that it leaves as a new session, whose `parent` is the rewound one.
    "ALTER TABLE sessions ADD COLUMN parent TEXT",
    """CREATE TABLE tasks (
        session TEXT NOT NULL, task INTEGER NOT NULL, first_entry INTEGER NOT NULL,
        PRIMARY KEY (session, task)) WITHOUT ROWID""",
    # The files of waiting writes that have been applied, so that none is applied twice.
    "CREATE TABLE replayed (name TEXT PRIMARY KEY) WITHOUT ROWID",
    # Format 1 dropped a session that never had a task, but kept the output of the user's own commands.
    "DELETE FROM entries WHERE session NOT IN (SELECT id FROM sessions)",
    "DELETE FROM outputs WHERE session NOT IN (SELECT id FROM sessions)",
)
