"""A real PostgreSQL server of its own, on loopback, for tests and benchmarks of the team's ledger."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

NOBODY = 65534  # PostgreSQL refuses to run as root


def programs():
    """The folder of PostgreSQL's programs, or None where it is not installed."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    """With no locale and the SQL_ASCII encoding, which is the least convenient server that people have."""

    def __init__(self, folder, options):
        self._folder, self._numbers = folder, count()
        self._user = NOBODY if os.getuid() == 0 else None
        if self._user:
            os.chown(folder, self._user, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._options = f"-p {self.port} -k {folder} -h 127.0.0.1 {options}"
        self.run("initdb", "-A", "trust", "-U", "owner", "--no-sync")
        self.running = False

    def run(self, program, *arguments):
        done = subprocess.run(
            [programs() / program, *arguments],
            user=self._user,
            cwd=self._folder,
            env={"PGDATA": f"{self._folder}/data"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self):
        if not self.running:
            self.run("pg_ctl", "start", "-w", "-l", "log", "-o", self._options)
            self.running = True

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        if self.running:
            self.run("pg_ctl", "stop", "-m", mode)
            self.running = False

    def url(self, database="postgres", user="owner"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"team{next(self._numbers)}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


def sql(url, statement, *values):
    import psycopg

    with psycopg.connect(url, autocommit=True, client_encoding="UTF8") as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def running_postgres(options=""):
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder, options)
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")
