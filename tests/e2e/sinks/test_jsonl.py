import contextlib
import fcntl
import json
import os
import resource
import subprocess
import termios

import pytest

from harness.brokers.jsonl import parse_line, read_lines
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.relay import OUTFERRY, outferry
from harness.sqlite import SqliteOutbox

QUICK = ("--retry-backoff", "20ms", "--outage-backoff", "100ms", "--max-attempts", "1")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.jsonl"


@pytest.fixture
def pipe():
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as reader, open(write_end, "wb") as writer:
        yield reader, writer


def ids(path):
    return [message.id for message in read_lines(path)]


def large(count, size=20_000):
    return [Event("t", f"key-{n % 7}", b'"%s"' % (b"x" * size)) for n in range(count)]


def is_full(reader):
    waiting = int.from_bytes(fcntl.ioctl(reader, termios.FIONREAD, bytes(4)), "little")
    return waiting > fcntl.fcntl(reader, fcntl.F_GETPIPE_SZ) * 0.75


def lines_for(sqlite, payloads):
    sqlite.publish([Event("t", "key", payload) for payload in payloads])
    return sqlite.run_once("stdout:").stdout.encode().splitlines()


def test_json_is_embedded_with_only_its_line_breaks_changed(sqlite):
    payloads = [
        b'{\r\n\t"a": [1,\n 2],  "b": "\\n"\n}\n',
        b"18446744073709551616",
        b"-1E+999",
        b'{"n": 123456789012345678901234567890.5e-400, "s": "\\"\\u0041 007 \\\\", "m": 1e999}',
        b' "text" ',
        b"true",
    ]
    for payload, line in zip(payloads, lines_for(sqlite, payloads), strict=True):
        assert line.endswith(b'"payload":' + payload.replace(b"\r", b" ").replace(b"\n", b" ") + b"}")


def test_what_is_not_json_travels_in_base64(sqlite):
    payloads = [
        *(b"", b" ", b"{", b"{} {}", b'1,"id":"forged"', b'{}}\n{"id":"forged"', b"[1,]", b"NaN", b"tru"),
        *(b"0123", b"[1e999, 00123]", b"1e", b"1.", b"-", b"12x", b"1\0", b"true\0", b"\xef\xbb\xbf{}"),
        *(b'"a\nb"', b'"\xff"', b'"\\x"', b'[1e999, "\\u12"]', b"[" * 5000 + b"]" * 5000),
    ]
    for payload, line in zip(payloads, lines_for(sqlite, payloads), strict=True):
        assert "payload" not in json.loads(line), payload
        assert parse_line(line).payload == payload


def test_a_tombstone_differs_from_a_json_null(sqlite):
    tombstone, null = map(json.loads, lines_for(sqlite, [None, b"null"]))
    assert tombstone["payload"] is null["payload"] is None
    assert tombstone["tombstone"]
    assert "tombstone" not in null


@pytest.mark.parametrize(
    "torn", [b'{"id":"to', b'{"id":"a","payload":{"x":"' + b"y" * 200_000, bytes(100)], ids=len
)
def test_a_torn_last_line_is_erased(sqlite, path, torn):
    events = sqlite.publish(numbered("t", 3))
    sqlite.run_once(f"file:{path}")
    with path.open("ab") as file:
        file.write(torn)
    events += sqlite.publish(numbered("t", 3))
    assert "torn line" in sqlite.run_once(f"file:{path}").stderr
    assert ids(path) == [event.id for event in events]


@pytest.mark.parametrize("last", [b'{"whole": true}', b"someone's notes"])
def test_an_unfinished_line_that_is_not_torn_json_is_kept(sqlite, path, last):
    path.write_bytes(last)
    [event] = sqlite.publish([Event("t")])
    sqlite.run_once(f"file:{path}")
    kept, line = path.read_bytes().splitlines()
    assert (kept, parse_line(line).id) == (last, event.id)


def test_standard_output_appended_to_a_torn_file_starts_a_new_line(sqlite, path):
    path.write_bytes(b'{"id":"to')
    [event] = sqlite.publish([Event("t")])
    with path.open("ab") as file, sqlite.relay("stdout:", "--once", stdout=file) as relay:
        assert relay.process.wait(30) == 0
    assert parse_line(path.read_bytes().splitlines()[1]).id == event.id


def test_relays_that_share_a_file_keep_every_line_whole_while_one_is_frozen(tmp_path, path):
    outboxes = [SqliteOutbox(tmp_path / f"{n}.db").init() for n in range(3)]
    events = [event for outbox in outboxes for event in outbox.publish(large(500))]
    with contextlib.ExitStack() as stack:
        frozen, *others = [stack.enter_context(outbox.relay(f"file:{path}", "--once")) for outbox in outboxes]
        frozen.wait_for(path.exists, "the first line")
        frozen.freeze()
        assert [relay.process.wait(60) for relay in others] == [0, 0]
        frozen.thaw()
        assert frozen.process.wait(60) == 0
    assert set(ids(path)) == {event.id for event in events}


@pytest.mark.parametrize("change", ["rotate", "delete", "truncate"])
def test_a_file_that_is_rotated_gets_no_more_lines(sqlite, path, change):
    sqlite.publish([Event("t")])
    with sqlite.relay(f"file:{path}") as relay:
        relay.wait_for(sqlite.has_counts, "the first event")
        if change == "rotate":
            path.rename(path.with_suffix(".1"))
        elif change == "delete":
            path.unlink()
        else:
            path.write_bytes(b"")
        [later] = sqlite.publish([Event("t")])
        relay.wait_for(sqlite.has_counts, "the second event")
    assert ids(path) == [later.id]


def test_a_full_device_is_an_outage(sqlite):
    sqlite.publish(numbered("t", 5))
    done = sqlite.run_once("file:/dev/full", *QUICK, "--stall-timeout", "1s", expect=1)
    assert "No space left" in done.stderr
    assert sqlite.has_counts(pending=5)


def test_a_write_that_runs_out_of_room_is_mended_once_there_is_room(sqlite, path):
    # The limit applies to the database too, so the file starts larger than that will be.
    events = sqlite.publish(large(1, size=8 << 20))
    sqlite.run_once(f"file:{path}")
    padding = path.read_bytes() * 4
    path.write_bytes(padding)
    with sqlite.relay(f"file:{path}", *QUICK) as relay:
        relay.wait_until_leading()
        unlimited = resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (len(padding) + 50_000, unlimited[1]))
        events += sqlite.publish(large(10))
        relay.wait_for_log("sink unavailable")
        resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, unlimited)
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(path))


def test_a_blocked_pipe_does_not_hang_a_shutdown(sqlite, pipe):
    reader, writer = pipe
    sqlite.publish(large(50))
    with sqlite.relay("stdout:", stdout=writer) as relay:
        relay.wait_for(lambda: is_full(reader), "the pipe to fill")
        relay.stop()
    writer.close()
    status = sqlite.status()
    assert status["pending"] + status["retrying"] + status["held"] >= 50 - reader.read().count(b"\n")


def test_a_reader_that_pauses_gets_whole_lines(sqlite, pipe):
    reader, writer = pipe
    events = sqlite.publish(large(50))
    with sqlite.relay("stdout:", "--once", *QUICK, "--sink-option", "timeout=200ms", stdout=writer) as relay:
        writer.close()
        relay.wait_for_log("sink unavailable")
        assert_complete_and_ordered(events, [parse_line(line).id for line in reader])
        assert relay.process.wait(30) == 0


def test_pipelines_that_share_a_pipe_keep_out_of_each_others_lines(sqlite, tmp_path):
    events = sqlite.publish(large(300, size=100_000))
    config = tmp_path / "outferry.toml"
    config.write_text(
        "".join(f'[[pipeline]]\nname = "{name}"\ndb = "{sqlite.url}"\nto = "stdout:"\n' for name in "abc")
    )
    lines = outferry("run", "--once", "--config", config).stdout.encode().splitlines()
    assert sorted(parse_line(line).id for line in lines) == sorted([event.id for event in events] * 3)


def test_a_closed_pipe_delivers_nothing(sqlite, pipe):
    reader, writer = pipe
    reader.close()
    sqlite.publish(numbered("t", 5))
    with sqlite.relay("stdout:", *QUICK, stdout=writer) as relay:
        relay.wait_for_log("Broken pipe")
        relay.stop()
    assert sqlite.has_counts(pending=5)


def test_a_closed_standard_output_is_refused(sqlite):
    sqlite.publish([Event("t")])
    command = [OUTFERRY, "run", "--once", "--db", sqlite.url, "--to", "stdout:"]
    done = subprocess.run(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1), timeout=60
    )
    assert done.returncode == 2
    assert "standard output is closed" in done.stderr


def test_a_named_pipe_waits_for_its_reader(sqlite, path):
    os.mkfifo(path)
    [event] = sqlite.publish([Event("t")])
    with sqlite.relay(f"file:{path}", *QUICK) as relay:
        relay.wait_for_log("sink unavailable")
        with path.open("rb") as reader:
            assert parse_line(reader.readline()).id == event.id


def test_check_creates_no_file(sqlite, path):
    sqlite.command("check", "--to", f"file:{path}")
    assert not path.exists()


@pytest.mark.parametrize(
    ("to", "cause"),
    [
        ("file:", "needs a path"),
        ("file:{folder}", "is a folder"),
        ("file:{folder}/missing/events.jsonl", "No such file"),
        ("stdout:events.jsonl", "file:PATH"),
    ],
)
def test_a_wrong_destination_gets_one_line(sqlite, tmp_path, to, cause):
    [line] = sqlite.run_once(to.format(folder=tmp_path), expect=2).stderr.splitlines()
    assert cause in line
