"""Reads that reach another server, and answers that no sound server gives."""

import contextlib
import struct

import pytest

from harness.outbox import Event, numbered
from harness.postgres import PgBouncer, Postgres, Standby
from harness.proxy import Proxy


def message(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


def first_column(frame):
    """A row, or the description of rows, with only its first column."""
    if frame[:1] == b"T":
        return message(b"T", b"\0\1" + frame[7 : frame.index(b"\0", 7) + 19])
    [size] = struct.unpack("!i", frame[7:11])
    return message(b"D", b"\0\1" + frame[7 : 11 + max(size, 0)])


class Tampering(Proxy):
    """Passes the frames of each result, from its description to its last row, through `change`."""

    change = None

    def _pump(self, link, source, target):
        if source is link.client:
            return super()._pump(link, source, target)
        with contextlib.suppress(OSError), source.makefile("rb") as replies:
            result = []
            while len(head := replies.read(5)) == 5:
                frame = head + replies.read(struct.unpack("!i", head[1:])[0] - 4)
                if frame[:1] in b"TD":
                    result.append(frame)
                    continue
                change = self.change
                target.sendall(b"".join(change(result) if change and result else result) + frame)
                result = []
        return link.close()


def holds_events(result):
    return sum(b"marked-payload" in frame for frame in result) > 2


CHANGES = {
    "reversed": lambda result: result[:1] + result[:0:-1] if holds_events(result) else result,
    "two rows swapped": lambda result: result[:-2] + result[:-3:-1] if holds_events(result) else result,
    "a row dropped": lambda result: result[:-2] + result[-1:] if holds_events(result) else result,
    "columns dropped from events": lambda result: (
        list(map(first_column, result)) if holds_events(result) else result
    ),
    "columns dropped everywhere": lambda result: list(map(first_column, result)),
    "rows dropped everywhere": lambda result: result[:1],
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_odd_answer_is_an_error_that_passes_no_event(postgres, stream, change):
    with Tampering(postgres.server.port) as proxy:
        postgres.through(proxy.port).url += "?sslmode=disable&gssencmode=disable"
        with postgres.relay(stream.url) as relay:
            relay.wait_until_leading()
            proxy.change = change
            events = postgres.publish([Event(stream.topic, "a", b'"marked-payload"') for _ in range(10)])
            relay.wait_for_log("the database answered with")
            assert postgres.command("status", expect=None).returncode >= 0
            proxy.change = None
            stream.wait_for(relay, events)


def test_nothing_is_read_from_a_standby_behind_a_pooler(stream):
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(Postgres())
        outbox = primary.new_outbox().init()
        outbox.run_once(stream.url)
        replication = stack.enter_context(Proxy(primary.port))
        standby = stack.enter_context(Standby(primary, replication.port))
        address = stack.enter_context(Proxy(primary.port))
        bouncer = stack.enter_context(PgBouncer(address.port))
        relay = stack.enter_context(outbox.through(bouncer.port).relay(stream.url, "--lease", "10m"))
        relay.wait_until_leading()
        replication.refusing = True
        replication.cut()

        def send_reads_to(server):
            bouncer.admin("PAUSE")
            address.target_port = server.port
            bouncer.admin("RESUME")

        send_reads_to(standby)
        events = outbox.publish(numbered(stream.topic, 20))
        relay.wait_for_log("standby")
        send_reads_to(primary)
        stream.wait_for(relay, events)
