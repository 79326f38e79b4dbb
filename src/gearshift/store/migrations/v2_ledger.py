"""Format 2, for the ledger: more about each call, a lease on its reservation, and running totals."""

_SUMS = "calls, input, cache_read, cache_write, output, cost, unpriced, estimated, alone, uncompared"
_SUM_COLUMNS = ", ".join(f"{name} INTEGER NOT NULL" for name in _SUMS.split(", "))
_ADDED_UP = ", ".join(f"sum({name})" for name in _SUMS.split(", "))
_ADD = ", ".join(f"{name} = {name} + excluded.{name}" for name in _SUMS.split(", "))
_BY_DAY = "day, project, model, effort, via, user"
_BY_SESSION = "session, model, effort, via"

STATEMENTS = (
    "ALTER TABLE calls ADD COLUMN effort TEXT",
    "ALTER TABLE calls ADD COLUMN agent TEXT",
    "ALTER TABLE calls ADD COLUMN user TEXT",
    # Why a call failed: the HTTP status, and the kind of fault.
    "ALTER TABLE calls ADD COLUMN status INTEGER",
    "ALTER TABLE calls ADD COLUMN fault TEXT",
    # The name of the lock that a process holds for as long as its reservations stand.
    "ALTER TABLE calls ADD COLUMN lease TEXT",
    "DROP TRIGGER add_to_daily",
    "DROP VIEW summands",
    """CREATE VIEW summands AS SELECT
        id, session, task, reserved, day, project, model, ifnull(effort, '') AS effort, via,
        ifnull(user, '') AS user, 1 AS calls, input, cache_read, cache_write, output, ifnull(cost, 0) AS cost,
        cost IS NULL AS unpriced, estimated, iif(cost IS NULL, 0, ifnull(alone, 0)) AS alone,
        cost IS NOT NULL AND alone IS NULL AS uncompared
        FROM calls""",
    # Closed calls are added up by day, session and task, so that no cap or report scans the whole ledger.
    "ALTER TABLE daily RENAME TO old_daily",
    f"""CREATE TABLE daily (
        day TEXT, project TEXT, model TEXT, effort TEXT, via TEXT, user TEXT, {_SUM_COLUMNS},
        PRIMARY KEY ({_BY_DAY})) WITHOUT ROWID""",
    f"INSERT INTO daily SELECT day, project, model, '', via, '', {_SUMS} FROM old_daily",
    "DROP TABLE old_daily",
    f"""CREATE TABLE session_totals (
        session TEXT, model TEXT, effort TEXT, via TEXT, {_SUM_COLUMNS},
        PRIMARY KEY ({_BY_SESSION})) WITHOUT ROWID""",
    f"""INSERT INTO session_totals SELECT {_BY_SESSION}, {_ADDED_UP}
        FROM summands WHERE reserved IS NULL GROUP BY {_BY_SESSION}""",
    # `own` is false for the calls of `doctor` and `tune`, which are not a person's tasks.
    """CREATE TABLE task_totals (
        session TEXT, task INTEGER, day TEXT, project TEXT, calls INTEGER, cost INTEGER, unpriced INTEGER,
        estimated INTEGER, own INTEGER, shifted INTEGER, retried INTEGER,
        PRIMARY KEY (session, task, day)) WITHOUT ROWID""",
    """INSERT INTO task_totals SELECT session, task, day, project, count(*), sum(cost), sum(unpriced),
        sum(estimated), 1, 0, 0 FROM summands WHERE reserved IS NULL GROUP BY session, task, day""",
    "CREATE INDEX task_totals_by_day ON task_totals (day)",
    f"""CREATE TRIGGER add_to_totals AFTER UPDATE OF reserved ON calls
        WHEN old.reserved IS NOT NULL AND new.reserved IS NULL BEGIN
        INSERT INTO daily SELECT {_BY_DAY}, {_SUMS} FROM summands WHERE id = new.id
        ON CONFLICT DO UPDATE SET {_ADD};
        INSERT INTO session_totals SELECT {_BY_SESSION}, {_SUMS} FROM summands WHERE id = new.id
        ON CONFLICT DO UPDATE SET {_ADD};
        INSERT INTO task_totals SELECT session, task, day, project, 1, cost, unpriced, estimated,
            via NOT IN ('doctor', 'tune'), via = 'shift', via = 'retry' FROM summands WHERE id = new.id
        ON CONFLICT DO UPDATE SET
            calls = calls + 1, cost = cost + excluded.cost, unpriced = unpriced + excluded.unpriced,
            estimated = estimated + excluded.estimated, own = own AND excluded.own,
            shifted = shifted OR excluded.shifted, retried = retried OR excluded.retried;
        END""",
    # The calls that a team's database has yet to confirm. `key` and `name` are the call's id and its
    # project's name there. A row with no call stands for a reservation that was never used.
    """CREATE TABLE outbox (
        key TEXT PRIMARY KEY, team TEXT NOT NULL, call INTEGER, name TEXT NOT NULL) WITHOUT ROWID""",
    "CREATE TABLE uncapped_teams (team TEXT PRIMARY KEY) WITHOUT ROWID",
    # The multiple of its list price that a model last charged, for the next task's reservations.
    "CREATE TABLE price_factors (model TEXT PRIMARY KEY, factor TEXT NOT NULL) WITHOUT ROWID",
)
