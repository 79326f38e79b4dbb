"""Format 1, which version 0.1.0 released."""

STATEMENTS = (
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY, folder TEXT NOT NULL, model TEXT NOT NULL, title TEXT NOT NULL DEFAULT '',
        tasks INTEGER NOT NULL DEFAULT 0, created REAL NOT NULL, updated REAL NOT NULL)""",
    "CREATE INDEX sessions_by_time ON sessions (updated)",
    """CREATE TABLE entries (
        session TEXT NOT NULL, seq INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (session, seq))""",
    # An expired output keeps its row, with no body, so that its name is never given to another.
    """CREATE TABLE outputs (
        session TEXT NOT NULL, n INTEGER NOT NULL, time REAL, body BLOB, PRIMARY KEY (session, n))""",
    "CREATE INDEX outputs_by_time ON outputs (time)",
    """CREATE TABLE snapshots (
        session TEXT NOT NULL, task INTEGER NOT NULL, path BLOB NOT NULL, time REAL NOT NULL,
        digest TEXT NOT NULL, earlier_digest TEXT, before BLOB, PRIMARY KEY (session, task, path))""",
    "CREATE INDEX snapshots_by_time ON snapshots (time)",
    """CREATE TABLE seen (
        session TEXT NOT NULL, path BLOB NOT NULL, digest TEXT NOT NULL,
        PRIMARY KEY (session, path)) WITHOUT ROWID""",
    "CREATE TABLE grants (root TEXT NOT NULL, rule TEXT NOT NULL, PRIMARY KEY (root, rule)) WITHOUT ROWID",
    """CREATE TABLE activity (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, task INTEGER NOT NULL,
        time REAL NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL)""",
    "CREATE INDEX activity_by_session ON activity (session, kind)",
    # Money is in whole picodollars. A call is open while `reserved` is not null.
    """CREATE TABLE calls (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, task INTEGER NOT NULL, time REAL NOT NULL,
        day TEXT NOT NULL, project TEXT NOT NULL, requested TEXT NOT NULL, via TEXT NOT NULL,
        seconds REAL NOT NULL, model TEXT NOT NULL, outcome TEXT NOT NULL,
        input INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL,
        output INTEGER NOT NULL, cost INTEGER, estimated INTEGER NOT NULL, alone INTEGER,
        reserved INTEGER)""",
    "CREATE INDEX calls_by_session ON calls (session, task)",
    "CREATE INDEX open_calls ON calls (session) WHERE reserved IS NOT NULL",
    # Closed calls are also added up by day, so that a report never scans the whole ledger.
    """CREATE TABLE daily (
        day TEXT, project TEXT, model TEXT, via TEXT, calls INTEGER, input INTEGER, cache_read INTEGER,
        cache_write INTEGER, output INTEGER, cost INTEGER, unpriced INTEGER, estimated INTEGER,
        alone INTEGER, uncompared INTEGER, PRIMARY KEY (day, project, model, via)) WITHOUT ROWID""",
    """CREATE VIEW summands AS SELECT
        id, session, task, reserved, day, project, model, via, 1 AS calls, input, cache_read, cache_write,
        output, ifnull(cost, 0) AS cost, cost IS NULL AS unpriced, estimated,
        iif(cost IS NULL, 0, ifnull(alone, 0)) AS alone, cost IS NOT NULL AND alone IS NULL AS uncompared
        FROM calls""",
    """CREATE TRIGGER add_to_daily AFTER UPDATE OF reserved ON calls
        WHEN old.reserved IS NOT NULL AND new.reserved IS NULL BEGIN
        INSERT INTO daily SELECT day, project, model, via, calls, input, cache_read, cache_write, output,
            cost, unpriced, estimated, alone, uncompared FROM summands WHERE id = new.id
        ON CONFLICT (day, project, model, via) DO UPDATE SET
            calls = calls + 1, input = input + excluded.input, cache_read = cache_read + excluded.cache_read,
            cache_write = cache_write + excluded.cache_write, output = output + excluded.output,
            cost = cost + excluded.cost, unpriced = unpriced + excluded.unpriced,
            estimated = estimated + excluded.estimated, alone = alone + excluded.alone,
            uncompared = uncompared + excluded.uncompared;
        END""",
)
