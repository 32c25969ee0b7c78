"""What a stream's settings, and where the stream is, mean for an event."""

import asyncio
import contextlib

import pytest

from harness.brokers.nats import RELAY_LOGIN, Nats, nats_with_relay_user
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import free_port, wait_until
from harness.proxy import Proxy
from harness.sinks import ONE_ATTEMPT, QUICK_RETRIES, ids, last_errors


@pytest.fixture
def nats(brokers):
    return brokers("nats")


def retrying(outbox):
    return {event["id"]: event["last_error"] for event in outbox.dead("--state", "retrying")}


def test_check_names_each_stream_that_can_drop_what_it_acknowledged(sqlite):
    risky = {
        "oldest": ({"max_msgs": 10}, "set discard to new"),
        "subject": ({"discard": "new", "max_msgs_per_subject": 10}, "discard_new_per_subject"),
        "bytes": ({"discard": "new", "max_bytes": 10_000}, "max_bytes"),
        "interest": ({"retention": "interest"}, "no consumer"),
        "memory": ({"storage": "memory"}, "file storage"),
        "silent": ({"no_ack": True}, "no_ack"),
    }
    safe = {
        "safe-unlimited": {},
        "safe-full": {"discard": "new", "max_msgs": 10},
        "safe-subject": {"discard": "new", "max_msgs_per_subject": 10, "discard_new_per_subject": True},
        "safe-bucket": {"subjects": ["$KV.bucket.>"], "max_msgs_per_subject": 1},
    }
    with Nats() as nats:
        for name, config in ({name: config for name, (config, _) in risky.items()} | safe).items():
            nats.new_topic(name, **config)
        shown = sqlite.command("check", "--to", nats.url()).stdout
    for name, (_, advice) in risky.items():
        [line] = [line for line in shown.splitlines() if f'"{name}"' in line]
        assert advice in line
    assert "safe-" not in shown


def test_check_says_when_it_may_not_see_the_streams(sqlite):
    with nats_with_relay_user(publish={"deny": "$JS.API.STREAM.LIST"}) as nats:
        nats.new_topic()
        assert "STREAM.LIST" in sqlite.command("check", "--to", nats.url(), *RELAY_LOGIN).stdout


def test_a_running_relay_warns_of_a_stream_that_was_replaced_by_a_risky_one(sqlite):
    with Nats() as nats:
        topic = nats.new_topic()
        sqlite.publish(numbered(topic, 10))
        with sqlite.relay(nats.url()) as relay:
            relay.wait_for(sqlite.has_counts, "the first events")
            nats.delete_topic(topic)
            nats.new_topic(topic, retention="interest")
            sqlite.publish([Event(topic)])
            relay.wait_for_log("no consumer")


@pytest.mark.parametrize("discard", ["new", "old"])
def test_a_message_that_no_empty_stream_could_keep_is_dead_until_the_limit_is_raised(sqlite, nats, discard):
    topic = nats.new_topic(max_bytes=10_000, discard=discard)
    large, small = sqlite.publish([Event(topic, "large", b"1" * 9_900), Event(topic, "small")])
    with sqlite.relay(nats.url()) as relay:
        relay.wait_for(lambda: sqlite.has_counts(dead=1), "the large event's death")
        assert "max_bytes" in last_errors(sqlite)[large.id]
        nats.update(topic, max_bytes=100_000)
        sqlite.command("dead", "retry", "--all")
        relay.wait_for(sqlite.has_counts, "the retry")
    [last] = nats.api(f"STREAM.INFO.{topic}", None)
    assert last["state"]["messages"] == len([large, small])


@pytest.mark.parametrize("subject", ['no"stream', "no\\stream"])
def test_a_missing_subject_is_recognised_whatever_its_characters(sqlite, nats, subject):
    topic = nats.new_topic()
    [lost] = sqlite.publish([Event(subject, "lost")])
    with sqlite.relay(nats.url(), *ONE_ATTEMPT) as relay:
        relay.wait_for(lambda: sqlite.publish([Event(topic)]) and sqlite.status().get("dead"), "its death")
    assert "no stream takes" in last_errors(sqlite)[lost.id]


@pytest.mark.parametrize("domains", [("hub", "leaf"), ("hub", None), (None, None)])
def test_events_for_a_stream_behind_a_cut_leaf_link_wait_while_local_ones_pass(sqlite, domains):
    leaf_port = free_port()
    with contextlib.ExitStack() as stack:
        hub = stack.enter_context(Nats(f"leafnodes {{ listen: 127.0.0.1:{leaf_port} }}", domain=domains[0]))
        link = stack.enter_context(Proxy(leaf_port))
        remote = f'leafnodes {{ reconnect: 1, remotes: [{{url: "nats://127.0.0.1:{link.port}"}}] }}'
        leaf = stack.enter_context(Nats(remote, domain=domains[1]))
        far, near = hub.new_topic(), leaf.new_topic()
        wait_until(lambda: "Leafnode connection created" in hub.log(), "the leaf to connect")
        events = sqlite.publish(numbered(far, 5))
        relay = stack.enter_context(sqlite.relay(leaf.url(timeout="1s"), *ONE_ATTEMPT))
        relay.wait_for(sqlite.has_counts, "the first events")

        link.refusing = True
        link.cut()
        wait_until(lambda: "Leafnode connection closed" in leaf.log(), "the leaf to notice")
        events += sqlite.publish(numbered(far, 20, keys=5, start=5))
        relay.wait_for(lambda: sqlite.publish([Event(near)]) and len(retrying(sqlite)) == 5, "the parking")
        relay.wait_for(lambda: sqlite.publish([Event(near)]) and leaf.count(near) > 30, "local events")
        assert sqlite.dead() == []
        link.refusing = False
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
        assert_complete_and_ordered(events, ids(hub, far))


def test_a_forbidden_subject_is_parked_without_waiting_for_the_timeout(sqlite):
    with nats_with_relay_user(publish={"deny": "forbidden.>"}) as nats:
        topic = nats.new_topic()
        nats.new_topic("forbidden")
        forbidden = [Event(f'forbidden.a"{n}', f"large-{n}", b"1" * 1_000_000) for n in range(8)]
        good = numbered(topic, 200)
        sqlite.publish(forbidden + good)
        with sqlite.relay(nats.url(timeout="10m"), *ONE_ATTEMPT, *RELAY_LOGIN) as relay:
            relay.wait_for(lambda: sqlite.has_counts(retrying=len(forbidden)), "the others to pass")
        assert all("Permissions Violation" in error for error in retrying(sqlite).values())
        assert_complete_and_ordered(good, ids(nats, topic))


def test_large_sends_that_hang_neither_stop_nor_fail_the_others(sqlite, nats):
    topic, silent = nats.new_topic(), nats.new_topic(no_ack=True)
    hanging = [Event(silent, f"large-{n}", b"1" * 1_000_000) for n in range(8)]
    good = numbered(topic, 200)
    sqlite.publish(hanging + good)
    with sqlite.relay(nats.url(timeout="10m"), *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: nats.count(topic) == len(good), "the others to pass")
    assert_complete_and_ordered(good, ids(nats, topic))


def test_a_subscriber_that_imitates_an_acknowledgement_is_warned_of(sqlite, nats):
    sqlite.publish([Event("imitated")])

    async def run_beside_a_service():
        async def reply(request):
            await client.publish(request.reply, b'{"stream": "absent", "seq": 1}')

        client = await nats.connect()
        await client.subscribe("imitated", cb=reply)
        await client.flush()
        done = await asyncio.to_thread(sqlite.run_once, nats.url())
        await client.close()
        return done

    assert "no plain subscriber" in asyncio.run(run_beside_a_service()).stderr


def test_the_event_for_which_the_server_drops_the_connection_is_found(sqlite):
    with Nats("max_control_line: 512") as nats:
        topic = nats.new_topic()
        good, culprit = numbered(topic, 200, keys=200), Event(f"{topic}.{'a' * 1000}", "culprit")
        sqlite.publish([*good[:100], culprit, *good[100:]])
        with sqlite.relay(nats.url(timeout="30s"), *ONE_ATTEMPT) as relay:
            relay.wait_for(lambda: sqlite.has_counts(dead=1), "the others to pass")
        assert "control line" in last_errors(sqlite)[culprit.id]
        assert_complete_and_ordered(good, ids(nats, topic))
