"""HTTP endpoints on loopback: one that tests script and read back, and a fast one for benchmarks."""

import contextlib
import http.client
import socket
import ssl
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.brokers import Received
from harness.outbox import Event
from harness.process import BUILD, Server, free_port

POISON = b'"unprocessable"'
TRANSPORT_HEADERS = {"host", "accept", "user-agent", "content-length", "authorization"}


@dataclass
class Answer:
    status: int = 204
    headers: dict = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # names as sent
    body: bytes
    client_port: int
    time: float
    status: int | None = None  # once answered

    @property
    def id(self):
        return self.headers.get("webhook-id")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        headers = {name: value.encode("latin-1").decode() for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, body, self.client_address[1], time.monotonic())
        self.server.endpoint.requests.append(request)
        answer = self.server.endpoint.respond(request)
        request.status = answer.status
        self.send_response(answer.status)
        for name, value in ({"Content-Length": len(answer.body)} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_POST = do_HEAD = do_GET = do_PUT = answer

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", endpoint.port), _Handler)
        self.endpoint = endpoint
        self.connections = set()

    def process_request(self, request, address):
        if self.endpoint.tls:
            request = self.endpoint.tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
        self.connections.add(request)
        super().process_request(request, address)

    def finish_request(self, request, address):
        # Clients hang up and fail handshakes on purpose.
        with contextlib.suppress(OSError):
            super().finish_request(request, address)
        self.connections.discard(request)


def _accept_all_but_poison(request):
    return Answer(413 if request.body == POISON else 204)


class Endpoint:
    """Records each request and answers with `respond(request)`. With certificates, it speaks TLS."""

    null_payload = b""

    def __init__(self, respond=_accept_all_but_poison, certificates=None, verifies_clients=False):
        self.port = free_port()
        self.respond = respond
        self.requests = []
        self.tls = None
        self._listener = None
        if certificates:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.ca)
            self.tls.load_cert_chain(certificates.server_cert, certificates.server_key)
            self.tls.verify_mode = ssl.CERT_REQUIRED if verifies_clients else ssl.CERT_NONE

    def url(self, port=None):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{port or self.port}/events"

    def start(self):
        self._listener = _Listener(self)
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def is_running(self):
        return self._listener is not None

    def stop(self):
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown()
            listener.server_close()
            for connection in list(listener.connections):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    kill = stop

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def new_topic(self):
        return f"topic-{uuid.uuid4().hex[:12]}"

    def accepted(self, topic):
        return [r for r in self.requests if r.headers.get("topic") == topic and 200 <= (r.status or 0) < 300]

    def count(self, topic):
        return len(self.accepted(topic))

    def received(self, topic):
        return [_received(request) for request in self.accepted(topic)]

    def poison(self, topic, key):
        return Event(topic, key, POISON)


def _received(request):
    headers = {
        name: value for name, value in request.headers.items() if name.lower() not in TRANSPORT_HEADERS
    }
    created_at = headers.pop("created-at", None)
    return Received(
        id=request.id,
        topic=headers.pop("topic"),
        key=headers.pop("key", None),
        payload=request.body,
        type=headers.pop("type", None),
        content_type=headers.pop("Content-Type", None),
        created_at=created_at and datetime.fromisoformat(created_at),
        headers={name: value for name, value in headers.items() if not name.startswith("webhook-")},
    )


class CountingEndpoint(Server):
    """bench/peers/webhook_receiver.cpp, which keeps nothing but a count for each topic."""

    def new_topic(self):
        return f"topic-{uuid.uuid4().hex[:12]}"

    def command(self):
        return [BUILD / "webhook_receiver", self.port]

    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def count(self, topic):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", f"/{topic}")
            return int(connection.getresponse().read())

    def delete_topic(self, topic):
        """There is nothing to free."""


BROKER = Endpoint
