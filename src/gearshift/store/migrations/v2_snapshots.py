"""Format 2, for snapshots: where and when each task ran. What it changed is in the `snapshots` folder."""

STATEMENTS = (
    """CREATE TABLE task_snapshots (
        session TEXT NOT NULL, task INTEGER NOT NULL, folder TEXT NOT NULL, root BLOB NOT NULL,
        time REAL NOT NULL, PRIMARY KEY (session, task)) WITHOUT ROWID""",
    "CREATE INDEX task_snapshots_by_time ON task_snapshots (time)",
    # Format 1 kept the files themselves in the table `snapshots`, and knew only each session's folder.
    """INSERT INTO task_snapshots SELECT session, task, folder, CAST(folder AS BLOB), max(time)
        FROM snapshots JOIN sessions ON id = session GROUP BY session, task""",
)
