"""One ledger for many machines, on PostgreSQL. Only `database` imports `psycopg`, which is slow to load."""
