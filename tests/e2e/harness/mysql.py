"""MariaDB, or the MySQL whose mysqld is in OUTFERRY_TEST_PATH."""

import contextlib
import itertools
import os
import subprocess

import pymysql

from harness.outbox import ServerOutbox
from harness.process import Server, free_port, program

_database_numbers = itertools.count()


def packet(number, body):
    """A packet of MySQL's protocol, with its length and its sequence number."""
    return len(body).to_bytes(3, "little") + bytes([number]) + body


class Mysql(Server):
    """A server whose `root` has no password."""

    daemon_name = "mysqld"

    def __init__(self, **settings):
        super().__init__()
        self.daemon = program(self.daemon_name)
        self.is_mariadb = "MariaDB" in subprocess.check_output([self.daemon, "--version"], text=True)
        self.socket = self.folder / "mysql.sock"
        self.storage = ["--no-defaults", f"--datadir={self.folder / 'data'}", f"--tmpdir={self.folder}"]
        self.storage += ["--user=root"] if os.geteuid() == 0 and not self.unprivileged else []
        self.storage += ["--innodb-log-file-size=16M"] if self.is_mariadb else []
        self.settings = {
            "bind-address": "127.0.0.1",
            "socket": self.socket,
            "loose-mysqlx": "off",
            "innodb-flush-log-at-trx-commit": 2,
            "sync-binlog": 0,
            "performance-schema": "off",
        } | {name.replace("_", "-"): value for name, value in settings.items()}

    def prepare(self):
        if self.is_mariadb:
            options = ("--auth-root-authentication-method=normal", "--skip-test-db")
            self.run(program("mariadb-install-db"), *self.storage, *options)
        else:
            self.run(self.daemon, *self.storage, "--initialize-insecure")

    def command(self):
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        return [self.daemon, *self.storage, f"--port={self.port}", *settings]

    def url(self, database, user="root", port=None):
        return f"mysql://{user}@127.0.0.1:{port or self.port}/{database}"

    def connect(self, database=None, **options):
        return pymysql.connect(
            unix_socket=str(self.socket), user="root", database=database, ssl_disabled=True, **options
        )

    def is_ready(self):
        with contextlib.suppress(pymysql.OperationalError), self.connect():
            return True
        return False

    def sql(self, statement):
        with self.connect(autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def new_outbox(self, options=""):
        """An empty database, before `init`."""
        name = f"app{next(_database_numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return MysqlOutbox(self, name)


class Mariadb(Mysql):
    """MariaDB, even where the other tests run on MySQL."""

    daemon_name = "mariadbd"


class GaleraNode(Mariadb):
    """Starts a Galera cluster, or joins that of `first`."""

    # The rsync that fills a new node gives up root's rights, and could then not write root's folder.
    unprivileged = True

    def __init__(self, first=None):
        self.group_port = free_port()
        listening = f"gmcast.listen_addr=tcp://127.0.0.1:{self.group_port}"
        super().__init__(
            wsrep_on="on",
            wsrep_provider="/usr/lib/galera/libgalera_smm.so",
            wsrep_cluster_address=f"gcomm://127.0.0.1:{first.group_port}" if first else "gcomm://",
            wsrep_node_address=f"127.0.0.1:{self.group_port}",
            wsrep_provider_options=f"{listening};ist.recv_addr=127.0.0.1:{free_port()};gcache.size=16M",
            wsrep_sst_receive_address=f"127.0.0.1:{free_port()}",
            binlog_format="ROW",
            innodb_autoinc_lock_mode=2,
        )

    def is_ready(self):
        return super().is_ready() and self.sql("SHOW STATUS LIKE 'wsrep_ready'") == [("wsrep_ready", "ON")]


class MysqlOutbox(ServerOutbox):
    tables = "outferry_"
    insert_sql = (
        "INSERT INTO outferry_events (id, topic, `key`, type, payload, content_type, headers)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s)"
    )

    def connect(self, **options):
        return self.server.connect(self.database, binary_prefix=True, **options)

    def sql(self, statement, *parameters):
        rows = super().sql(statement, *parameters)
        return rows if rows is None else list(rows)
