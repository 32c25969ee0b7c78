"""An answer proves a delivery only if it is the answer to this whole request."""

import contextlib
import socket
import ssl
import threading

import pytest

from harness.certificates import Certificates
from harness.outbox import Event
from harness.sinks import QUICK_RETRIES, sink_options

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


@contextlib.contextmanager
def receiver(serve, certificates=None):
    """Calls serve(link, id, length, body_reader) for each request's head. Yields the URL and its options."""
    tls = certificates and ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if tls:
        tls.load_cert_chain(certificates.server_cert, certificates.server_key)

    def session(link):
        with contextlib.suppress(OSError), tls.wrap_socket(link, server_side=True) if tls else link as link:
            reader = link.makefile("rb")
            while reader.readline():
                headers = dict(
                    line.decode().lower().rstrip().split(": ", 1) for line in iter(reader.readline, b"\r\n")
                )
                serve(link, headers["webhook-id"], int(headers["content-length"]), reader)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=session, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}/"
        yield (url, *(sink_options(ca_file=certificates.ca) if tls else ()))
        listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture(params=["http", "https"])
def certificates(request, tmp_path):
    return Certificates(tmp_path) if request.param == "https" else None


# The smaller body fits the sender's socket buffer, so libcurl counts all of it as uploaded.
@pytest.mark.parametrize("size", [1_500_000, 12_000_000])
def test_a_success_before_the_end_of_the_upload_is_no_delivery(sqlite, certificates, size):
    is_mended, stored = threading.Event(), []

    def serve(link, id_, length, reader):
        if is_mended.is_set():
            stored.append(len(reader.read(length)))
            return link.sendall(OK)
        reader.read(100_000)
        link.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
        is_mended.wait(0.2)
        raise ConnectionAbortedError

    sqlite.publish([Event("t", payload=b"1" * size)])
    with receiver(serve, certificates) as to, sqlite.relay(*to, *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=1), "the event to be kept")
        is_mended.set()
        relay.wait_for(sqlite.has_counts, "the delivery")
    assert size in stored


def test_a_second_answer_is_not_taken_for_the_next_event(sqlite, certificates):
    may_repeat, has_repeated, stored = threading.Event(), threading.Event(), []

    def serve(link, id_, length, reader):
        reader.read(length)
        stored.append(id_)
        link.sendall(OK)
        if id_ == "first":
            may_repeat.wait(30)
            link.sendall(OK)
            has_repeated.set()
            # Whatever comes next on this connection is dropped.
            reader.read()

    with receiver(serve, certificates) as to, sqlite.relay(*to, *QUICK_RETRIES) as relay:
        sqlite.publish([Event("t", id="first")])
        relay.wait_for(lambda: stored and sqlite.has_counts(), "the first event")
        may_repeat.set()
        assert has_repeated.wait(30)
        sqlite.publish([Event("t", id="second")])
        relay.wait_for(sqlite.has_counts, "the second event")
    assert stored == ["first", "second"]


def test_without_keep_alive_each_request_has_its_own_connection(sqlite):
    links = []

    def serve(link, id_, length, reader):
        reader.read(length)
        links.append(link)
        link.sendall(OK)

    sqlite.publish([Event("t", "key") for _ in range(5)])
    with receiver(serve) as to:
        sqlite.run_once(*to, *sink_options(keep_alive="false"))
    assert len(set(links)) == 5
