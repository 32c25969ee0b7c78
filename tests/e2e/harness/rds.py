"""Stands in for RDS's IAM login: takes a token as a clear password, and then joins a trusting server."""

import contextlib
import socket
import struct
import threading
from datetime import UTC, datetime
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import boto3

from harness.aws import REGION
from harness.mysql import packet
from harness.proxy import Front, splice


@contextlib.contextmanager
def signing_at(query):
    """Makes botocore sign at the time that a signed URL's query has."""
    moment = datetime.strptime(query["X-Amz-Date"], "%Y%m%dT%H%M%SZ")
    assert abs((datetime.now(UTC).replace(tzinfo=None) - moment).total_seconds()) < 900
    with mock.patch("botocore.auth.get_current_datetime", return_value=moment):
        yield


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class IamFront(Front):
    """`secrets` has the secret and the session token of each key that is valid."""

    def __init__(self, server, secrets):
        self._server, self._secrets, self._lock = server, secrets, threading.Lock()
        self.used_keys = []
        super().__init__()

    def _is_genuine(self, token, user):
        """Whether boto3 would have made the same token."""
        query = query_of(token)
        key_id = query.get("X-Amz-Credential", "").partition("/")[0]
        if key_id not in self._secrets:
            return False
        with self._lock, signing_at(query):
            rds = boto3.Session(key_id, *self._secrets[key_id], region_name=REGION).client("rds")
            genuine = rds.generate_db_auth_token("127.0.0.1", self.port, user)
        self.used_keys.append(key_id)
        return (token.partition("?")[0], query) == (genuine.partition("?")[0], query_of(genuine))

    def serve(self, client):
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._server.port)) as server,
        ):
            if self.log_in(client, server):
                splice(client, server)


def _read(link, size):
    if len(data := link.recv(size, socket.MSG_WAITALL)) < size:
        raise ConnectionAbortedError
    return data


class PostgresIamFront(IamFront):
    def log_in(self, client, server):
        def read_message():
            return _read(client, int.from_bytes(_read(client, 4)) - 4)

        while len(startup := read_message()) == 4:
            client.sendall(b"N")  # to a request for encryption
        words = startup[4:].decode().split("\0")
        client.sendall(b"R" + struct.pack(">ii", 8, 3))
        _read(client, 1)
        if self._is_genuine(read_message()[:-1].decode(), words[words.index("user") + 1]):
            server.sendall((len(startup) + 4).to_bytes(4) + startup)
            return True
        error = b"SFATAL\0C28000\0MPAM authentication failed\0\0"
        client.sendall(b"E" + (len(error) + 4).to_bytes(4) + error)


class MysqlIamFront(IamFront):
    def log_in(self, client, server):
        def read(link):
            return _read(link, int.from_bytes(_read(link, 4)[:3], "little"))

        def write(link, number, body):
            link.sendall(packet(number, body))

        write(client, 0, read(server))
        response = read(client)
        write(client, 2, b"\xfemysql_clear_password\0")
        user, _, rest = response[32:].partition(b"\0")
        if not self._is_genuine(read(client).rstrip(b"\0").decode(), user.decode()):
            return write(client, 4, b"\xff\x15\x04#28000Access denied")
        # The server's user has no password, so the client's proof of one is left out.
        write(server, 1, response[:32] + user + b"\0\0" + rest[1 + rest[0] :])
        write(client, 4, read(server))
        return True
