"""An SQLite file and a PostgreSQL server of the tests' own, behind one interface."""

import contextlib
import glob
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import psycopg2

from amqp_support import eventually
from server import HOST, PATIENCE, SHARED_OFFSET

PASSWORD = "pg-s3cret"


class Database:
    """In statements, ? is a parameter, and SERIAL_KEY and BYTES are the database's words for those types."""

    def run(self, sql, *parameters):
        """Commits one statement on a connection of its own, and returns its rows."""
        with contextlib.closing(self.connect()) as connection:
            rows = self.execute(connection, sql, *parameters)
            connection.commit()
            return rows

    def execute(self, connection, sql, *parameters):
        for word, own in self.words.items():
            sql = sql.replace(word, own)
        cursor = connection.cursor()
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None

    def count(self, rows):
        return self.run(f"SELECT count(*) FROM {rows}")[0][0]

    def add_numbers(self, table, last):
        """Rows whose bodies are the numbers from 1."""
        self.run(
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
            f"INSERT INTO {table} (body) SELECT CAST(i AS text) FROM n",
            last,
        )


class Sqlite(Database):
    words = {"SERIAL_KEY": "INTEGER PRIMARY KEY AUTOINCREMENT", "BYTES": "BLOB"}

    def __init__(self, path):
        self.path, self.uri = path, f"sqlite:{path}"
        self.run("PRAGMA journal_mode = WAL")

    def connect(self):
        return sqlite3.connect(self.path, timeout=PATIENCE)

    @contextlib.contextmanager
    def locked(self, table):
        """Others can read, and must wait to write."""
        with contextlib.closing(self.connect()) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


class Postgres(Database):
    words = {"SERIAL_KEY": "bigserial PRIMARY KEY", "BYTES": "bytea", "?": "%s"}

    def __init__(self):
        self.programs = Path(
            shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        ).parent
        # It refuses to run as root, and nobody else may enter pytest's directories.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.home = Path(tempfile.mkdtemp())
        (self.home / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.home, self.user)
            shutil.chown(self.home / "password", self.user)
        self.port = 25432 + SHARED_OFFSET
        self.uri = f"postgresql://shop:{PASSWORD}@{HOST}:{self.port}/postgres"
        options = "--username=shop --pwfile=password --auth=md5 --encoding=UTF8 --no-locale --no-sync"
        assert self._launch("initdb", *options.split()).wait() == 0
        self.start()

    def _launch(self, program, *options):
        command = [self.programs / program, "-D", "data", *options]
        return subprocess.Popen(command, cwd=self.home, user=self.user, stdout=subprocess.DEVNULL)

    def _answers(self):
        assert self.process.poll() is None, "PostgreSQL has ended"
        with contextlib.suppress(psycopg2.OperationalError):
            return self.run("SELECT 1")

    def start(self):
        """Without syncs: the tests end processes, and not the machine."""
        self.process = self._launch("postgres", "-F", "-h", HOST, "-p", str(self.port), "-k", "")
        eventually(self._answers, timeout=PATIENCE)

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.crash()
        shutil.rmtree(self.home)

    def connect(self):
        return psycopg2.connect(self.uri)

    def empty(self):
        if self.process.poll() is not None:
            self.start()
        self.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self

    def hang_up_on_the_broker(self):
        sessions = "pg_stat_activity WHERE application_name = 'headrace'"
        self.run(f"SELECT pg_terminate_backend(pid, 30000) FROM {sessions}")

    @contextlib.contextmanager
    def locked(self, table):
        """Others can read, and must wait to write."""
        with contextlib.closing(self.connect()) as connection:
            self.execute(connection, f"LOCK TABLE {table} IN SHARE MODE")
            yield
