"""One key's events go to Redis in runs, of which the server keeps a prefix and never a gap."""

import contextlib
import itertools
import random

import pytest

from harness.brokers.redis import Redis
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.proxy import Proxy
from harness.relay import outferry
from harness.sinks import QUICK_RETRIES, ids


@pytest.fixture
def redis():
    with Redis("appendonly no") as server:
        yield server


def calls(redis, command):
    return redis.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)


def one_key(count, topic="orders"):
    return numbered(topic, count, keys=1)


def test_one_key_takes_few_round_trips(sqlite, redis):
    events = sqlite.publish(one_key(5000))
    sqlite.run_once(redis.url())
    assert ids(redis, "orders") == [event.id for event in events]
    assert calls(redis, "wait") < 50


def test_an_event_that_is_rejected_within_a_run_holds_the_rest(sqlite, redis):
    bad = Event("orders", "key-0", headers={"payload": "a reserved name"})
    events = sqlite.publish([*one_key(100), bad, *one_key(100)])
    sqlite.run_once(redis.url(), expect=3)
    assert ids(redis, "orders") == [event.id for event in events[:100]]
    assert [event["id"] for event in sqlite.dead()] == [bad.id] and sqlite.has_counts(dead=1, held=100)


def test_a_stream_that_refuses_holds_the_later_events_of_other_streams(sqlite, redis):
    redis.client.set("refusing", "not a stream")
    before, refused, after = one_key(50), one_key(50, "refusing"), one_key(50)
    sqlite.publish(before + refused + after)
    with sqlite.relay(redis.url(), *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=1, held=99), "the parked events")
        assert ids(redis, "orders") == [event.id for event in before]
        redis.client.delete("refusing")
        relay.wait_for(sqlite.has_counts, "the retry")
    assert ids(redis, "refusing") == [event.id for event in refused]
    assert ids(redis, "orders") == [event.id for event in before + after]


FAULTS = {
    "full": (("CONFIG", "SET", "maxmemory", 1), ("CONFIG", "SET", "maxmemory", 0)),
    "forbidden": (("ACL", "SETUSER", "default", "resetkeys"), ("ACL", "SETUSER", "default", "allkeys")),
    "no replicas": (
        ("CONFIG", "SET", "min-replicas-to-write", 1),
        ("CONFIG", "SET", "min-replicas-to-write", 0),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_refusal_that_comes_and_goes_within_a_run_leaves_no_gap(sqlite, redis, fault):
    events = sqlite.publish(one_key(3000))
    marks = {events[n].id.encode() for n in (100, 900, 2500)}

    def refuse_one_command(link, data):
        """Makes the fault last for just the command of a marked entry."""
        for mark in [mark for mark in marks if mark in data]:
            marks.remove(mark)
            start = data.rfind(b"\r\n*", 0, data.rfind(b"XADD", 0, data.index(mark))) + 2
            end = data.find(b"XADD", data.index(mark))
            if start < 2 or end < 0:
                continue
            end = data.rfind(b"\r\n*", 0, end) + 2
            for part, change in zip((data[:start], data[start:end]), FAULTS[fault], strict=True):
                # The relay may have left already, and the fault must end all the same.
                with contextlib.suppress(OSError):
                    link.server.sendall(part)
                # Redis reads its clients in turn, so it has the part once it has answered twice.
                redis.client.ping(), redis.client.ping()
                redis.client.execute_command(*change)
            interrupted.append(mark)
            return data[end:]
        return data

    interrupted = []
    with Proxy(redis.port) as proxy:
        proxy.rewrite_request = refuse_one_command
        sqlite.run_once(f"redis://127.0.0.1:{proxy.port}", *QUICK_RETRIES)
    assert interrupted and redis.client.info("errorstats")
    assert_complete_and_ordered(events, ids(redis, "orders"))


def test_connections_that_are_cut_within_runs_leave_no_gap(sqlite, redis):
    events = sqlite.publish(one_key(5000))
    chance, cuts = random.Random(1), itertools.count()

    def cut_some(link, data):
        if data.count(b"XADD") > 20 and next(cuts) < 12:
            link.server.sendall(data[: chance.choice([len(data), chance.randrange(len(data))])])
            link.close()

    with Proxy(redis.port) as proxy:
        proxy.on_request = cut_some
        sqlite.run_once(f"redis://127.0.0.1:{proxy.port}", *QUICK_RETRIES)
    assert next(cuts) > 12
    assert_complete_and_ordered(events, ids(redis, "orders"))


@pytest.mark.parametrize("commands", ["+xadd", "+xadd +multi", "+xadd +exec"])
def test_a_user_without_transactions_sends_one_event_at_a_time(sqlite, redis, commands):
    redis.client.execute_command("ACL", "SETUSER", "relay", "on", ">pw", "~*", *commands.split())
    url = f"redis://relay:pw@127.0.0.1:{redis.port}"
    assert "+multi and +exec" in outferry("check", "--db", sqlite.url, "--to", url).stdout
    events = sqlite.publish(one_key(200))
    done = sqlite.run_once(url)
    assert ids(redis, "orders") == [event.id for event in events]
    assert calls(redis, "hello") >= len(events) and "failed" not in done.stderr
