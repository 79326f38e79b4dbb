"""The SQLite store: sessions, the ledger, kept outputs and file snapshots."""
