"""A TCP proxy on loopback that loses traffic on request."""

import contextlib
import itertools
import select
import socket
import ssl
import struct
import threading


class _Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.drops_requests = self.drops_replies = False
        self.dropped_replies = 0

    def close(self):
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def reset(self):
        """Like `close`, but the client sees a reset and no end of file. Call it from `on_request`."""
        self.client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.client.close()
        self.close()


class Proxy:
    """Forwards its own port to `target_port`, which may be changed. Use it in a `with`.

    Faults apply to the connections that are open at the time. New ones work unless `refusing` is set.
    """

    def __init__(self, target_port):
        self.target_port = target_port
        self.refusing = False
        self.links = []
        # Called with each chunk from a client, before it is forwarded.
        self.on_request = lambda link, data: None
        # Gives what the server gets in place of each chunk from a client.
        self.rewrite_request = lambda link, data: data
        # Gives what the client gets in place of each chunk from the server.
        self.rewrite_reply = lambda data: data
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def next_target(self):
        return self.target_port

    def drop_replies(self):
        """The server still gets requests, but its answers vanish."""
        for link in self.links:
            link.drops_replies = True

    def dropped_replies(self):
        return sum(link.dropped_replies for link in self.links)

    def blackhole(self):
        for link in self.links:
            link.drops_requests = link.drops_replies = True

    def cut(self):
        links, self.links = self.links, []
        for link in links:
            link.close()

    def end_tls_handshakes(self, how):
        """Ends each link when its client starts TLS, with "close" or "reset"."""
        self.on_request = lambda link, data: b"\x16\x03" in data and getattr(link, how)()

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                if self.refusing:
                    raise ConnectionRefusedError
                link = _Link(client, socket.create_connection(("127.0.0.1", self.next_target())))
            except OSError:
                client.close()
                continue
            # Before anything else can close the link.
            for end in (link.client, link.server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.links.append(link)
            # A cut that came during the connect has missed this link.
            if self.refusing:
                link.close()
            for ends in ((link.client, link.server), (link.server, link.client)):
                threading.Thread(target=self._pump, args=(link, *ends), daemon=True).start()

    def _pump(self, link, source, target):
        is_request = source is link.client
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if is_request:
                    self.on_request(link, data)
                if not (link.drops_requests if is_request else link.drops_replies):
                    target.sendall(
                        self.rewrite_request(link, data) if is_request else self.rewrite_reply(data)
                    )
                elif not is_request:
                    link.dropped_replies += 1
        # A blackhole swallows the close as well.
        if not link.drops_requests:
            link.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


class Balancer(Proxy):
    """Gives each new connection to the next of the ports."""

    def __init__(self, *ports):
        self._turns = itertools.cycle(ports)
        super().__init__(ports[0])

    def next_target(self):
        return next(self._turns)


class Front:
    """Calls a subclass's `serve` with each client of its port, on a thread of its own. Use it in a `with`."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=(self._listener.accept()[0],), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class TlsFront(Front):
    """Gives a plain server a TLS port that wants a client certificate, if asked to."""

    def __init__(self, target_port, certificates, verifies_clients=True):
        self._target = ("127.0.0.1", target_port)
        self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.ca)
        self._context.load_cert_chain(certificates.server_cert, certificates.server_key)
        self._context.verify_mode = ssl.CERT_REQUIRED if verifies_clients else ssl.CERT_NONE
        self._context.set_alpn_protocols(["h2", "http/1.1"])
        super().__init__()

    def serve(self, plain):
        with plain, contextlib.suppress(OSError):
            client = self._context.wrap_socket(plain.dup(), server_side=True, do_handshake_on_connect=False)
            with client, socket.create_connection(self._target) as server:
                try:
                    client.do_handshake()
                except ssl.SSLError:
                    # Closing with unread bytes would reset the link before the client has read the alert.
                    plain.shutdown(socket.SHUT_WR)
                    while plain.recv(65536):
                        pass
                    return
                splice(client, server)


def splice(one, other):
    """Passes bytes both ways on one thread, as a TLS socket needs, until either end closes."""
    for end in (one, other):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with select.epoll() as watch:
        for end in (one, other):
            watch.register(end, select.EPOLLIN)
        while True:
            for descriptor, _ in watch.poll():
                source, target = (one, other) if descriptor == one.fileno() else (other, one)
                if not (data := source.recv(65536)):
                    return
                target.sendall(data)
