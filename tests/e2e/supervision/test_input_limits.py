"""Files that are too large or damaged are refused as such, by a process that has little memory."""

import gzip
import json

import pytest

from harness.outbox import Event
from harness.relay import in_little_memory

MB = 1 << 20
LINE = {"version": 1, "seq": 1, "created_at": "2024-01-01T00:00:00Z", "id": "e1", "topic": "orders"}
LINE |= dict.fromkeys(("key", "type", "content_type", "headers", "payload"))


def compressed(before, filler, megabytes, after):
    """A gzip file may be several joined, which makes a large one cheap to write."""
    block = gzip.compress(filler * (MB // len(filler)))
    return gzip.compress(before) + block * megabytes + gzip.compress(after)


def with_long(field, megabytes, filler=b"x"):
    before, after = json.dumps(LINE | {field: "HERE"}, separators=(",", ":")).encode().split(b"HERE")
    return compressed(before, filler, megabytes, after + b"\n")


def replay(sqlite, tmp_path, content, expect):
    (tmp_path / "events.jsonl.gz").write_bytes(content)
    sqlite.run_once("stdout:")
    arguments = ("--db", sqlite.url, "--from", tmp_path / "events.jsonl.gz", "--since", "2020-01-01")
    return in_little_memory("replay", *arguments, expect=expect)


WHOLE = gzip.compress(json.dumps(LINE).encode() + b"\n")
DAMAGED = {
    "zeros": lambda: compressed(b"", b"\0", 1000, b""),
    "numbers": lambda: compressed(b'{"version":[', b"0,", 1000, b""),
    "open string": lambda: compressed(b'{"', b"x", 1000, b""),
    "long key": lambda: with_long("key", 500),
    "long time": lambda: with_long("created_at", 500),
    "cut short": lambda: WHOLE[:-10],
    "corrupt": lambda: WHOLE[:-8] + b"\0" * 8,
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_archive_is_refused_as_damaged(sqlite, tmp_path, damage):
    assert "is damaged" in replay(sqlite, tmp_path, DAMAGED[damage](), expect=1).stderr


@pytest.mark.parametrize("field", ["payload", "headers"])
def test_an_archived_event_over_the_limit_is_dead_unread(sqlite, tmp_path, field):
    following = gzip.compress(json.dumps(LINE | {"seq": 2, "id": "e2"}).encode() + b"\n")
    replay(sqlite, tmp_path, with_long(field, 100) + following, expect=0)
    run = in_little_memory("run", "--once", "--db", sqlite.url, "--to", "stdout:", expect=3)
    assert [json.loads(line)["id"] for line in run.stdout.splitlines()] == ["e2"]
    [dead] = sqlite.dead()
    assert dead["id"] == "e1" and "over the limit" in dead["last_error"]


@pytest.mark.parametrize("payload", [b"\0" * 3 * MB, b"\xff" * 15 * MB], ids=["escaped", "base64"])
def test_an_event_within_the_limit_is_replayed_however_long_its_line(sqlite, stream, tmp_path, payload):
    sqlite.publish([Event(stream.topic, payload=payload, content_type="application/octet-stream")])
    sqlite.run_once(stream.url)
    sqlite.sql("UPDATE outferry_events SET created_at = '2024-01-01T00:00:00Z'")
    sqlite.command("prune", "--older-than", "1h", "--archive", tmp_path / "archive")
    sqlite.command("replay", "--from", tmp_path / "archive", "--since", "2020-01-01")
    sqlite.run_once(stream.url)
    assert [message.payload == payload for message in stream.broker.received(stream.topic)] == [True, True]


REQUESTS = {"no JSON": "'{'", "deep": f"printf('%.*c', {15 * MB}, '[')", "huge": f"zeroblob({300 * MB})"}
REQUESTS["huge text"] = f"printf('%.*c', {210 * MB}, 'x')"


@pytest.mark.parametrize("damage", REQUESTS)
def test_a_damaged_replay_sends_nothing_and_can_be_cancelled(sqlite, stream, damage):
    events = sqlite.publish([Event(stream.topic)])
    sqlite.run_once(stream.url)
    sqlite.command("replay", events[0].id)
    sqlite.sql(f"UPDATE outferry_replays SET request = {REQUESTS[damage]}")
    assert "damaged" in in_little_memory("replay", "--list", "--db", sqlite.url, expect=0).stdout
    events += sqlite.publish([Event(stream.topic)])
    with sqlite.relay(stream.url) as relay:
        relay.wait_for_log("replay --cancel 1")
        stream.wait_for(relay, events)
        sqlite.command("replay", "--cancel", 1)
        relay.stop()
    sqlite.run_once(stream.url)
    assert stream.count() == len(events)


CONFIGS = {
    "endless secret": ('to = "${file:/dev/zero}"', "over the limit"),
    "repeated secret": ('to = "%s"' % ("${file:secret}" * 500), "grows to over"),
    "many secrets": ("".join(f'k{n} = "${{file:secret}}"\n' for n in range(20_000)), "come to over"),
    "long prefix": (f"[{'t' * 8000}]\n" + "".join(f"k{n}=1\n" for n in range(90_000)), "come to over"),
    "deep tables": (f"{'a.' * 4000}a=[\n" + f"{{{'a.' * 4000}a=[\n" * 100 + "]}" * 100 + "]", "too deeply"),
    "endless schema": ('to = "stdout:"\n[schemas]\nt = "/dev/zero"', "over the limit"),
    "endless authority": ('to = "rediss://127.0.0.1:1?ca_file=/dev/zero"', "not a regular file"),
    "endless credentials": ('to = "nats://127.0.0.1:1?credentials_file=/dev/zero"', "not a regular file"),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_a_config_that_stands_for_too_much_is_refused(sqlite, tmp_path, case):
    text, complaint = CONFIGS[case]
    (tmp_path / "secret").write_text("s" * 60_000)
    (tmp_path / "outferry.toml").write_text(f'db = "{sqlite.url}"\n{text}\n')
    assert complaint in in_little_memory("check", "--config", tmp_path / "outferry.toml", expect=2).stderr
