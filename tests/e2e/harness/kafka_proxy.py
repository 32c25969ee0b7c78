"""A proxy that knows enough of Kafka's protocol to delay answers, and to have batches refused."""

import contextlib
import queue
import struct
import threading
import time

from harness.proxy import Proxy

PRODUCE = 0
FIRST_COMPACT_VERSION = 9
NOT_LEADER, NOT_ENOUGH_REPLICAS, INVALID_ACKS, DUPLICATE_SEQUENCE = 6, 19, 21, 46
INVALID_RECORD = 87


def read_frame(stream):
    size = stream.read(4)
    return size and size + stream.read(int.from_bytes(size))


def parse_produce(frame):
    """The position of `acks`, the topic and the partition. librdkafka sends one partition in a request."""
    version, _, client_bytes = struct.unpack_from(">hih", frame, 6)
    acks_at = 14 + client_bytes + 2
    if version >= FIRST_COMPACT_VERSION:
        name_at, name_bytes, count_bytes = acks_at + 8, frame[acks_at + 7] - 1, 1
    else:
        name_at, name_bytes, count_bytes = acks_at + 12, struct.unpack_from(">h", frame, acks_at + 10)[0], 4
    [partition] = struct.unpack_from(">i", frame, name_at + name_bytes + count_bytes)
    return acks_at, frame[name_at : name_at + name_bytes].decode(), partition


def refusal(code):
    """An error code in an answer to Produce, and the offset that goes with it."""
    return struct.pack(">hq", code, -1)


class KafkaProxy(Proxy):
    """`on_produce(topic, partition, frame)` may return an error code, which the batch gets instead of being
    stored. Answers pass `delay` seconds late, and only while `answering` is set."""

    def __init__(self, target_port):
        self.delay = 0
        self.on_produce = lambda topic, partition, frame: None
        self.answering = threading.Event()
        self.answering.set()
        self._codes = {}
        super().__init__(target_port)

    def _pump(self, link, source, target):
        with contextlib.suppress(OSError, ValueError), source.makefile("rb") as stream:
            (self._pass_requests if source is link.client else self._pass_answers)(link, stream)
        link.close()

    def _pass_requests(self, link, stream):
        while frame := read_frame(stream):
            if int.from_bytes(frame[4:6]) == PRODUCE:
                acks_at, topic, partition = parse_produce(frame)
                if code := self.on_produce(topic, partition, frame):
                    # The broker refuses this value of acks, so only the code of its answer must be changed.
                    frame = frame[:acks_at] + struct.pack(">h", 5) + frame[acks_at + 2 :]
                    self._codes[link, frame[8:12]] = code
            link.server.sendall(frame)

    def _pass_answers(self, link, stream):
        late = queue.SimpleQueue()
        threading.Thread(target=self._send_late, args=(link, late), daemon=True).start()
        try:
            while frame := read_frame(stream):
                if code := self._codes.pop((link, frame[4:8]), None):
                    frame = frame.replace(refusal(INVALID_ACKS), refusal(code), 1)
                late.put((time.monotonic() + self.delay, frame))
        finally:
            late.put(None)

    def _send_late(self, link, late):
        with contextlib.suppress(OSError):
            for due, frame in iter(late.get, None):
                time.sleep(max(0, due - time.monotonic()))
                self.answering.wait()
                link.client.sendall(frame)
