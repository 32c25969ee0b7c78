"""JetStream drops a repeat of an event, and never another event."""

import dataclasses

import pytest

from harness.brokers.nats import RELAY_LOGIN, nats_with_relay_user
from harness.outbox import Event, numbered
from harness.proxy import Proxy
from harness.sinks import ids
from harness.table import MINIMAL, Table, minimal_row

# All that the manual of release 0.1.0 asked for.
FIRST_RELEASE_RIGHTS = {
    "publish": ["orders", "$JS.API.INFO", "$JS.API.STREAM.NAMES"],
    "subscribe": ["_INBOX.>"],
}


@pytest.fixture
def nats(brokers):
    return brokers("nats")


def payloads(nats, topic):
    return [message.payload for message in nats.received(topic)]


def crash_after_sending(outbox, nats, topic, write, *arguments):
    """Kills a relay whose last events were stored, though it never heard so."""
    with (
        Proxy(nats.port) as proxy,
        outbox.relay(nats.url(proxy.port, "10m"), "--lease", "1s", *arguments) as relay,
    ):
        relay.wait_for(lambda: outbox.has_counts() and nats.count(topic) > 0, "the first events")
        before = nats.count(topic)
        proxy.drop_replies()
        written = len(write())
        relay.wait_for(lambda: nats.count(topic) == before + written, "the stream to store the last events")


def test_an_event_keeps_the_id_that_release_0_1_0_gave_it(sqlite, nats):
    topic = nats.new_topic("known-id")
    sqlite.sql("UPDATE outferry_outbox SET id = '0123456789abcdef'")
    sqlite.publish([Event(topic, "key", id="order-7")])
    sqlite.run_once(nats.url())
    assert nats.deduplication_ids(topic) == ["hRXD0ovpC0Uflq23MoOHSeKp"]


def test_events_that_share_an_id_are_all_stored(outbox, nats):
    topic = nats.new_topic()
    first = Event(topic, "key", b'{"total": 1}', id="order-7")
    changes = [{"payload": b'{"total": 2}'}, {"type": "paid"}, {"headers": {"tenant": "b"}}, {"key": "other"}]
    events = outbox.publish([first, *(dataclasses.replace(first, **change) for change in changes)])
    outbox.run_once(nats.url())
    # The same content, written later, is an event of its own too.
    events += outbox.publish([first])
    outbox.run_once(nats.url())

    def contents(messages):
        return sorted((one.key, one.payload, one.type or "", str(one.headers or {})) for one in messages)

    assert contents(nats.received(topic)) == contents(events)


def test_a_replay_stores_each_of_the_events_that_share_an_id(sqlite, nats):
    topic = nats.new_topic()
    sqlite.publish([Event(topic, "key", payload, id="order-7") for payload in (b"1", b"2")])
    sqlite.run_once(nats.url())
    sqlite.command("replay", "--since", "1h")
    sqlite.run_once(nats.url())
    assert payloads(nats, topic) == [b"1", b"2", b"1", b"2"]


def test_a_repeat_of_an_event_that_shares_its_id_is_stored_once(sqlite, nats):
    topic = nats.new_topic()
    sqlite.publish([Event(topic, "key", b"1", id="order-7")])
    second = Event(topic, "key", b"2", id="order-7")
    sendings = []

    def drop_the_last_answer(link, data):
        sendings.extend([link] * data.count(b"id: order-7"))
        link.drops_replies = len(sendings) == 3

    sqlite.publish([second])
    with Proxy(nats.port) as proxy:
        proxy.on_request = drop_the_last_answer
        with sqlite.relay(nats.url(proxy.port, "10m"), "--lease", "1s") as relay:
            relay.wait_for(lambda: nats.count(topic) == 2, "both events")
    assert not sqlite.has_counts()
    sqlite.run_once(nats.url())
    assert payloads(nats, topic) == [b"1", b"2"]


def test_repeats_with_awkward_content_are_recognised(sqlite, nats):
    topic = nats.new_topic()
    sqlite.publish([Event(topic)])
    awkward = [
        Event(topic, " spaced\t", None, headers={"empty": "", "colon": "a: 注 "}),
        Event(topic, "", bytes(range(256)) * 4000),
        *numbered(topic, 500, keys=500),
    ]
    crash_after_sending(sqlite, nats, topic, lambda: sqlite.publish(awkward))
    sqlite.run_once(nats.url(timeout="30s"))
    assert nats.count(topic) == 1 + len(awkward)


def test_a_shared_id_is_stored_when_the_first_message_is_gone(sqlite, nats):
    topic = nats.new_topic()
    sqlite.publish([Event(topic, "key", b"1", id="order-7")])
    sqlite.run_once(nats.url())
    nats.api(f"STREAM.MSG.DELETE.{topic}", {"seq": 1})
    sqlite.publish([Event(topic, "key", b"2", id="order-7")])
    sqlite.run_once(nats.url())
    assert nats.count(topic) == 2


def test_a_shared_id_is_stored_without_the_right_to_read_the_stream(sqlite):
    with nats_with_relay_user(**FIRST_RELEASE_RIGHTS) as nats:
        topic = nats.new_topic("orders")
        sqlite.publish([Event(topic, "key", payload, id="order-7") for payload in (b"1", b"2")])
        done = sqlite.run_once(nats.url(), *RELAY_LOGIN)
        assert payloads(nats, topic) == [b"1", b"2"]
    assert "STREAM.MSG.GET" in done.stderr


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mysql"])
def test_a_corrected_row_is_stored_and_an_unchanged_one_is_not(request, database, nats):
    outbox, topic = request.getfixturevalue(database), nats.new_topic()
    table = Table(outbox, MINIMAL)
    table.add(minimal_row(topic, n=1))
    outbox.run_once(nats.url())
    for change in ("""payload = '{"n": 2}', published_at = NULL""", "published_at = NULL"):
        outbox.sql(f"UPDATE outbox SET {change}")
        outbox.run_once(nats.url())
        assert table.unpublished() == []
        assert payloads(nats, topic) == [b'{"n": 1}', b'{"n": 2}']


def test_a_row_number_that_a_restored_database_gives_out_again_is_stored(sqlite, nats):
    topic = nats.new_topic()
    table = Table(sqlite, MINIMAL)
    for created_at in ("2026-01-01 10:00:00", "2026-01-01 10:00:05"):
        sqlite.sql("DELETE FROM outbox")
        table.add(minimal_row(topic, id=1, created_at=created_at))
        sqlite.run_once(nats.url())
    assert ids(nats, topic) == ["1", "1"]


@pytest.mark.parametrize("cloudevents", ["off", "structured"])
def test_a_repeat_of_a_row_with_no_time_is_stored_once_without_the_right_to_read(sqlite, cloudevents):
    table = Table(
        sqlite, "id {serial}, aggregate_id text, topic text, payload {json}, published_at {time} NULL"
    )
    arguments = (*RELAY_LOGIN, "--cloudevents", cloudevents)
    rows = [minimal_row("orders", f"key-{n}") for n in range(10)]
    with nats_with_relay_user(**FIRST_RELEASE_RIGHTS) as nats:
        topic = nats.new_topic("orders")
        table.add(minimal_row(topic))
        crash_after_sending(sqlite, nats, topic, lambda: table.add(*rows) or rows, *arguments)
        sqlite.run_once(nats.url(), *arguments)
        assert nats.count(topic) == 1 + len(rows)
    assert table.unpublished() == []
