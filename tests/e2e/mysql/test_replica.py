"""A proxy that sends some reads to a server which lacks the newest rows."""

import contextlib
import socket
import socketserver
import threading

import pytest

from harness.mysql import Mysql, MysqlOutbox
from harness.outbox import Event, numbered
from harness.table import conforming_table

PREPARE = 0x16
NAMES_A_STATEMENT = (0x17, 0x18, 0x19, 0x1A)
REFUSAL = "sent a read to another server"


def read_packet(connection):
    head = connection.recv(4, socket.MSG_WAITALL)
    if len(head) < 4:
        raise ConnectionResetError
    return bytearray(head + connection.recv(int.from_bytes(head[:3], "little"), socket.MSG_WAITALL))


class Session(socketserver.BaseRequestHandler):
    """Logs in to both servers. The highest bit of a statement's id tells which of them prepared it."""

    def handle(self):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            links = [
                stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                for port in self.server.ports
            ]
            for link in (self.request, *links):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.request.sendall(read_packet(links[0]))
            read_packet(links[1])
            login = read_packet(self.request)
            for link in links:
                link.sendall(login)
            read_packet(links[1])
            self.awaits_id = False
            for link in links:
                stack.callback(link.shutdown, socket.SHUT_RDWR)
                threading.Thread(target=self.reply, args=(link, link is links[1]), daemon=True).start()
            while True:
                self.route(read_packet(self.request), links)

    def route(self, packet, links):
        to_replica = False
        if packet[4] == PREPARE:
            table = self.server.table
            to_replica = self.awaits_id = bool(table) and packet[5:].startswith(b"SELECT") and table in packet
        elif packet[4] in NAMES_A_STATEMENT:
            to_replica = packet[8] >= 0x80
            packet[8] &= 0x7F
        links[to_replica].sendall(packet)

    def reply(self, link, is_replica):
        with contextlib.suppress(OSError):
            while True:
                packet = read_packet(link)
                if is_replica and self.awaits_id:
                    self.awaits_id = False
                    packet[8] |= 0x80 if packet[4] == 0 else 0
                self.request.sendall(packet)


class SplittingProxy(socketserver.ThreadingTCPServer):
    """Sends each SELECT that names `table` to the replica, and all else to the primary."""

    daemon_threads = True

    def __init__(self, primary, replica, table):
        super().__init__(("127.0.0.1", 0), Session)
        self.ports, self.table = (primary.port, replica.port), table.encode()
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="module")
def replica():
    with Mysql(sql_mode="ANSI_QUOTES,PIPES_AS_CONCAT", character_set_server="utf8mb4") as server:
        yield server


@pytest.fixture
def stale(mysql, replica):
    """The same database on a replica that never gets another row."""
    replica.sql(f"CREATE DATABASE {mysql.database}")
    return MysqlOutbox(replica, mysql.database).init()


@pytest.mark.parametrize("table", ["commit_order > ", "outferry_events", "outferry_parked"])
def test_the_relay_passes_nothing_that_a_replica_lacks(mysql, stale, stream, table):
    mysql.publish([Event(stream.topic, "blocked", headers=[])])
    mysql.run_once(stream.url, expect=3)
    events = mysql.publish(numbered(stream.topic, 20))
    mysql.publish([Event(stream.topic, "blocked")])
    with (
        SplittingProxy(mysql.server, stale.server, table) as proxy,
        mysql.through(proxy.port).relay(stream.url) as relay,
    ):
        relay.wait_for_log(REFUSAL)
        proxy.table = None
        stream.wait_for(relay, events)
        relay.wait_for(lambda: mysql.has_counts(dead=1, held=1), "the follower to be held")


def test_a_table_of_the_users_is_not_taken_for_empty(mysql, stale, stream):
    conforming_table(stale)
    conforming_table(mysql).publish(numbered(stream.topic, 20))
    with SplittingProxy(mysql.server, stale.server, '"outbox" AS t') as proxy:
        done = mysql.through(proxy.port).run_once(stream.url, "--stall-timeout", "2s", expect=None)
    assert done.returncode != 0 and REFUSAL in done.stderr


@pytest.mark.parametrize("table", ["outferry_pipelines", "outferry_leases", "outferry_events"])
@pytest.mark.parametrize("command", ["status", "prune --older-than 0s"])
def test_nothing_is_counted_or_pruned_by_what_a_replica_has(mysql, stale, stream, table, command):
    mysql.run_once(stream.url)
    mysql.publish(numbered(stream.topic, 20))
    with SplittingProxy(mysql.server, stale.server, table) as proxy:
        done = mysql.through(proxy.port).command(*command.split(), expect=None)
    assert REFUSAL in done.stdout + done.stderr
    assert mysql.sql("SELECT count(*) FROM outferry_events") == [(20,)]
