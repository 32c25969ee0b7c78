"""What the Redis sink takes for proof, and how it keeps one entry's trouble from the others."""

import os

import pytest

from harness.brokers.redis import Redis
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import free_port, wait_until
from harness.proxy import Proxy
from harness.sinks import ONE_ATTEMPT, QUICK_RETRIES, ids


@pytest.fixture
def redis():
    with Redis("repl-diskless-sync-delay 0") as server:
        yield server


def parked(sqlite):
    return [event["id"] for event in sqlite.dead() + sqlite.dead("--state", "retrying")]


@pytest.mark.parametrize("wait", ["+wait", "-wait"])
def test_entries_that_a_writable_replica_takes_are_not_delivered(sqlite, redis, wait):
    redis.client.config_set("replica-read-only", "no")
    redis.client.execute_command("ACL", "SETUSER", "relay", "on", ">secret", "+xadd", wait, "~orders")
    sqlite.publish([Event("orders")])
    with sqlite.relay(f"redis://relay:secret@127.0.0.1:{redis.port}", *ONE_ATTEMPT) as relay:
        relay.wait_for(sqlite.has_counts, "the first event")
        redis.client.replicaof("127.0.0.1", free_port())
        events = sqlite.publish(numbered("orders", 20))
        relay.wait_for_log("is a replica")
        assert sqlite.has_counts(pending=20)
        redis.client.delete("orders")  # as its first sync would
        redis.client.replicaof("NO", "ONE")
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(redis, "orders"))


def test_a_server_without_wait_or_hello_takes_events(sqlite):
    with Redis('rename-command HELLO ""', 'rename-command WAIT ""') as old:
        events = sqlite.publish(numbered("orders", 20))
        sqlite.run_once(old.url())
        assert_complete_and_ordered(events, ids(old, "orders"))


def test_another_server_at_the_address_is_reviewed_again(sqlite, redis):
    sqlite.publish([Event("orders")])
    with (
        Redis("appendonly no") as other,
        Proxy(redis.port) as proxy,
        sqlite.relay(redis.url(proxy.port)) as relay,
    ):
        relay.wait_for(sqlite.has_counts, "the first event")
        proxy.target_port = other.port
        proxy.cut()
        sqlite.publish([Event("orders")])
        relay.wait_for(lambda: other.count("orders") == 1, "the second event")
        assert "another server" in relay.log()
        assert "appendonly yes" in relay.log()


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("proto-max-bulk-len", "1mb", "invalid bulk length"),
        ("client-query-buffer-limit", "1mb", "client-query-buffer-limit"),
        ("maxmemory", "6mb", "OOM"),
    ],
)
def test_an_entry_too_large_for_the_server_fails_alone(sqlite, redis, setting, value, cause):
    redis.client.config_set(setting, value)
    huge, good = Event("orders", "huge", b"x" * (8 << 20)), numbered("orders", 400, keys=400)
    sqlite.publish([*good[:100], huge, *good[100:]])
    with sqlite.relay(redis.url(), "--max-rate", "400") as relay:
        relay.wait_for(lambda: redis.count("orders") >= len(good), "the other events")
        assert relay.wait_for(lambda: parked(sqlite), "the large event to be parked") == [huge.id]
        assert cause in relay.log()
    assert ids(redis, "orders") == [event.id for event in good]


def test_a_small_entry_that_ends_its_connection_fails_alone(sqlite, redis):
    culprit, good = Event("orders", "culprit"), numbered("orders", 100, keys=100)
    sqlite.publish([*good[:50], culprit, *good[50:]])
    with Proxy(redis.port) as proxy:
        proxy.on_request = lambda link, data: culprit.id.encode() in data and link.close()
        with sqlite.relay(redis.url(proxy.port), *QUICK_RETRIES) as relay:
            assert relay.wait_for(lambda: parked(sqlite), "the culprit to be parked") == [culprit.id]
            relay.wait_for(lambda: redis.count("orders") >= len(good), "the other events")
    assert_complete_and_ordered(good, ids(redis, "orders"))


def test_entries_that_fit_before_memory_runs_out_are_not_sent_again(sqlite, redis):
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + (1 << 20))
    events = sqlite.publish([Event("orders", f"key-{n}", b"x" * 1000) for n in range(3000)])
    with sqlite.relay(redis.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for_log("OOM")
        assert not parked(sqlite)
        redis.client.config_set("maxmemory", 0)
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    stored, written = ids(redis, "orders"), [event.id for event in events]
    assert set(stored) == set(written)
    # Memory can come free between two commands. An entry that got in behind a refused one is sent again.
    in_turn = os.path.commonprefix([stored, written])
    assert len(in_turn) > 100 and not set(in_turn) & set(stored[len(in_turn) :])


def test_check_warns_of_replicas_that_are_not_waited_for(sqlite, redis):
    def findings(url):
        done = sqlite.command("check", "--to", url)
        return done.stdout + done.stderr

    with Redis(f"replicaof 127.0.0.1 {redis.port}"):
        wait_until(lambda: redis.client.wait(1, 50) == 1, "the replica to catch up")
        assert "set wait=1" in findings(redis.url())
        assert "set wait=1" not in findings(redis.url() + "&wait=1")
