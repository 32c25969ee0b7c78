"""PostgreSQL, its standbys, and PgBouncer."""

import contextlib
import itertools
import os
import signal
from pathlib import Path

import psycopg

from harness.outbox import ServerOutbox
from harness.process import Server, program, wait_until

_database_numbers = itertools.count()


def postgres_program(name):
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    return program(name, *versions)


class _Endpoint(Server):
    unprivileged = True

    def url(self, database="postgres", user="postgres", port=None):
        return f"postgres://{user}@{self.host.address}:{port or self.port}/{database}"

    def is_ready(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url(), connect_timeout=5):
            return True
        return False

    def sql(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


class Postgres(_Endpoint):
    """A cluster. Every role is trusted but `guarded`, which needs its password."""

    stop_signal = signal.SIGINT

    def __init__(self, **settings):
        super().__init__()
        self.data = self.folder / "data"
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "fsync": "off",
            "wal_level": "logical",
            "max_replication_slots": 50,
            "max_connections": 200,
            "dynamic_shared_memory_type": "mmap",
        } | settings

    def prepare(self):
        options = ("--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
        self.run(postgres_program("initdb"), *options, self.data)
        rules = self.data / "pg_hba.conf"
        rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())

    def command(self):
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        return [postgres_program("postgres"), "-D", self.data, "-p", self.port, *settings]

    def kill(self):
        """An immediate shutdown: no checkpoint, and crash recovery at the next start."""
        if self.is_running():
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def crash_backend(self):
        """Makes the server recover from a crash while its first process lives on."""
        restarts = self.log().count("ready to accept connections")
        with psycopg.connect(self.url()) as victim:
            os.kill(victim.info.backend_pid, signal.SIGKILL)
            wait_until(lambda: self.log().count("ready to accept connections") > restarts, "recovery")
            victim.close()

    def next_id(self):
        return int(self.sql("SELECT pg_current_xact_id()::text")[0][0])

    def burn_ids(self, count):
        self.sql(
            f"DO $$ BEGIN FOR n IN 1..{count} LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"
        )

    def new_outbox(self, options=""):
        """An empty database, before `init`."""
        name = f"app{next(_database_numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return PostgresOutbox(self, name)

    def drop(self, outbox):
        """Frees the files of a database, unless a slot or a subscription still uses it."""
        with contextlib.suppress(psycopg.errors.ObjectInUse):
            self.sql(f"DROP DATABASE IF EXISTS {outbox.database} WITH (FORCE)")


class Standby(Postgres):
    """Streams from the primary, through `port` if it is given."""

    def __init__(self, primary, port=None, **settings):
        super().__init__(**settings)
        self.primary = primary
        self.source_url = primary.url(port=port)

    def prepare(self):
        options = ("--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        self.run(postgres_program("pg_basebackup"), "-d", self.source_url, "-D", self.data, *options)

    def wait_until_caught_up(self):
        [(written,)] = self.primary.sql("SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'")[0][0], "replay")

    def promote(self):
        assert self.sql("SELECT pg_promote()") == [(True,)]


class PgBouncer(_Endpoint):
    """Transaction pooling for every database of the server at `target_port`."""

    def __init__(self, target_port, pool_size=5, **settings):
        super().__init__()
        self.target_port, self.pool_size, self.settings = target_port, pool_size, settings

    def prepare(self):
        users = self.write("users.txt", '"postgres" ""\n')
        self.write(
            "pgbouncer.ini",
            f"[databases]\n* = host=127.0.0.1 port={self.target_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\nadmin_users = postgres\npool_mode = transaction\n"
            f"default_pool_size = {self.pool_size}\nserver_login_retry = 1\n"
            + "".join(f"{name} = {value}\n" for name, value in self.settings.items()),
        )

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]

    def admin(self, command):
        with psycopg.connect(self.url("pgbouncer"), autocommit=True) as console:
            result = console.pgconn.exec_(command.encode())
            assert not result.error_message, result.error_message


class PostgresOutbox(ServerOutbox):
    tables = "outferry."
    insert_sql = (
        "INSERT INTO outferry.events (id, topic, key, type, payload, content_type, headers)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s)"
    )

    def connect(self, **options):
        return psycopg.connect(self.server.url(self.database), **options)

    def rows_read(self, table):
        """Index entries and rows read by all scans of the table, once the relay's backends have reported."""
        sessions = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'outferry' AND datname = %s"
        wait_until(lambda: not self.sql(sessions, self.database), "the relay's sessions to end")
        entries = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = %s"
        total = f"SELECT ({entries}) + seq_tup_read FROM pg_stat_user_tables WHERE relname = %s"
        return self.sql(total, table, table)[0][0]

    def bell_is_held(self):
        return self.sql(
            "SELECT count(*) > 0 FROM pg_locks l JOIN pg_database d ON d.oid = l.database"
            " WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND (classid, objid) = (1869968486, 1)"
            " AND datname = current_database()"
        )[0][0]
