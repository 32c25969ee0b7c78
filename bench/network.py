"""Servers that are a round trip of 2 ms away."""

import socket
import statistics
import threading
import time

from bench.measure import TunedKafka
from harness.process import BUILD, Server

ONE_WAY_MICROSECONDS = 1000


class DelayProxy(Server):
    """bench/peers/delay_proxy.cpp. It runs from its construction, as the harness's own proxy does."""

    def __init__(self, target_port: int) -> None:
        super().__init__()
        self._target_port = target_port
        self.start()

    def command(self) -> list[object]:
        return [BUILD / "delay_proxy", self.port, self._target_port, ONE_WAY_MICROSECONDS]

    def __enter__(self) -> "DelayProxy":
        return self


class FarKafka(TunedKafka):
    proxy_class = DelayProxy

    @property
    def far_port(self) -> int:
        return int(self._proxy.port)


def _answer_short_reads(listener: socket.socket) -> None:
    """Answers each read that ends in a full stop with one byte."""
    buffer, received = bytearray(1 << 20), 0
    # The first connection only looks whether the proxy is up.
    while not received:
        with listener.accept()[0] as link:
            while size := link.recv_into(buffer):
                received += size
                if buffer[size - 1] == ord("."):
                    link.sendall(b".")


def describe_proxy() -> str:
    """Measures the proxy by itself."""
    with socket.create_server(("127.0.0.1", 0)) as listener, DelayProxy(listener.getsockname()[1]) as proxy:
        threading.Thread(target=_answer_short_reads, args=(listener,), daemon=True).start()
        with socket.create_connection(("127.0.0.1", proxy.port)) as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

            def seconds(megabytes: int) -> float:
                started = time.perf_counter()
                for _ in range(megabytes):
                    link.sendall(bytes(1_000_000))
                link.sendall(b".")
                link.recv(1)
                return time.perf_counter() - started

            round_trip, rate = statistics.median(seconds(0) for _ in range(200)), 2000 / seconds(2000)
    return f"The delaying proxy has a round trip of {1000 * round_trip:.2f} ms, and carries {rate:,.0f} MB/s"
