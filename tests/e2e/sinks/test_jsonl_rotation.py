"""A file that changes under a batch. The relay is frozen as soon as the batch's first lines show."""

import os
import signal

import pytest

from harness.brokers.jsonl import read_lines
from harness.outbox import Event
from harness.process import wait_until
from harness.sinks import ONE_ATTEMPT


def replace(path):
    path.with_suffix(".new").touch()
    path.with_suffix(".new").rename(path)


CHANGES = {
    "renamed": lambda path: path.rename(path.with_suffix(".1")),
    "removed": lambda path: path.unlink(),
    "replaced": replace,
    "truncated": lambda path: os.truncate(path, 0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_is_rotated_in_mid_batch_loses_no_line(sqlite, tmp_path, change):
    path = tmp_path / "events.jsonl"
    path.touch()
    payload = b"[%s0]" % (b"0," * 100_000)  # slow to encode
    events = sqlite.publish([Event("t", f"key-{n}", payload) for n in range(30)])
    with sqlite.relay(f"file:{path}", *ONE_ATTEMPT) as relay:
        wait_until(lambda: path.stat().st_size, "the first lines", interval=0)
        relay.process.send_signal(signal.SIGSTOP)
        wait_until(relay.is_frozen, "the relay to stop")
        # As a compressor does, this keeps what the file has now and never looks at it again.
        copied = read_lines(path)
        CHANGES[change](path)
        relay.thaw()
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert {message.id for message in copied + read_lines(path)} == {event.id for event in events}


def test_truncation_gets_a_warning(sqlite, tmp_path):
    path = tmp_path / "events.jsonl"
    sqlite.publish([Event("t")])
    with sqlite.relay(f"file:{path}") as relay:
        relay.wait_for(sqlite.has_counts, "the first event")
        assert "truncated" not in relay.log()
        os.truncate(path, 0)
        sqlite.publish([Event("t")])
        relay.wait_for_log("rotate it by renaming")


def test_standard_output_whose_file_is_removed_delivers_nothing(sqlite, tmp_path):
    path = tmp_path / "events.jsonl"
    with path.open("wb") as file, sqlite.relay("stdout:", *ONE_ATTEMPT, stdout=file) as relay:
        relay.wait_until_leading()
        path.unlink()
        sqlite.publish([Event("t")])
        relay.wait_for_log("has been removed")
        relay.stop()
    assert sqlite.has_counts(pending=1)
