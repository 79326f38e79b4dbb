"""Format 2, for the ledger: each call's effort, agent and user, and the lease on its reservation."""

STATEMENTS = (
    "ALTER TABLE calls ADD COLUMN effort TEXT",
    "ALTER TABLE calls ADD COLUMN agent TEXT",
    "ALTER TABLE calls ADD COLUMN user TEXT",
    "ALTER TABLE calls ADD COLUMN lease REAL",
)
