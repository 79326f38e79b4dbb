"""The store's format. Format N is what the first N migrations build, and a released one is never edited."""

FORMAT = 2


def statements_after(found: int) -> list[str]:
    """The SQL that brings a store of this format up to `FORMAT`."""
    from gearshift.store.migrations import v1, v2_ledger, v2_outputs, v2_sessions, v2_snapshots, v2_trials

    migrations = [[v1], [v2_sessions, v2_ledger, v2_outputs, v2_snapshots, v2_trials]]
    return [statement for parts in migrations[found:] for part in parts for statement in part.STATEMENTS]
