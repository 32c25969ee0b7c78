"""What the log delivers: the hand-over, commit order, emitted events and huge transactions."""

import os
import uuid
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from harness.cdc import CdcOutbox
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.stream import Writers


def test_rows_older_than_the_slot_come_first_with_no_gap_and_no_duplicate(either, stream):
    old = either.publish(numbered(stream.topic, 500))
    with Writers(either, stream.topic) as writers, either.relay(stream.url, "--window-events", 64) as relay:
        either.wait_until_streaming(relay)
        relay.stop()
    either.run_once(stream.url)
    assert_complete_and_ordered(old + writers.committed, stream.ids())
    assert stream.count() == len(old + writers.committed)


def test_a_hand_over_goes_on_where_it_stopped_and_rows_deleted_meanwhile_keep_their_turn(either, stream):
    events = either.publish(numbered(stream.topic, 300, keys=1))
    with either.relay(stream.url, "--window-events", 16, "--max-rate", 200) as relay:
        relay.wait_for(lambda: stream.count() > 20, "the hand-over to begin")
        relay.stop()
    assert either.status()["pending"] == 300 - stream.count() > 0
    events += either.publish_and_delete(numbered(stream.topic, 5, keys=1))
    events += either.publish(numbered(stream.topic, 5, keys=1))
    either.run_once(stream.url)
    assert stream.ids() == [event.id for event in events]
    either.run_once(stream.url)
    assert either.sql("SELECT count(*) FROM outferry.handover") == [(0,)]


def test_start_now_leaves_the_old_rows(either, stream):
    either.publish(numbered(stream.topic, 5))
    either.run_once(stream.url, "--start", "now")
    events = either.publish(numbered(stream.topic, 5))
    either.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())


def test_a_new_slot_waits_for_an_open_transaction_and_names_it(fresh, stream):
    with fresh.connect() as slow:
        fresh.insert(slow, events := numbered(stream.topic, 3))
        with fresh.relay(stream.url) as relay:
            relay.wait_for_log(f"waits until backend {slow.info.backend_pid} ends")
            slow.commit()
            stream.wait_for(relay, events)


def test_a_slot_left_by_a_relay_that_died_at_its_start_is_kept(cdc, stream):
    events = cdc.emit(numbered(stream.topic, 3))
    cdc.sql("UPDATE outferry.leases SET position = ''")
    cdc.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    assert len(cdc.slots()) == 1


def test_events_come_in_commit_order_across_a_restart(either, stream):
    either.started()
    first, second, third = numbered(stream.topic, 3, keys=1)
    with either.connect() as slow:
        either.insert(slow, [second])
        either.publish([first])
        either.run_once(stream.url)
        assert stream.ids() == [first.id]
    either.publish([third])
    either.run_once(stream.url)
    assert stream.ids() == [first.id, second.id, third.id]


@pytest.fixture
def two_phase_cdc(two_phase_server):
    with CdcOutbox.on(two_phase_server) as outbox:
        yield outbox.started()


def test_a_prepared_transaction_is_sent_only_once_it_commits(two_phase_cdc, stream):
    cdc = two_phase_cdc
    with cdc.connect(autocommit=True) as connection:
        connection.execute("BEGIN")
        events = cdc.emit(numbered(stream.topic, 2), connection)
        connection.execute(f"PREPARE TRANSACTION '{cdc.database}'")
        cdc.run_once(stream.url)
        sent_early = stream.count()
        connection.execute(f"COMMIT PREPARED '{cdc.database}'")
    cdc.run_once(stream.url)
    assert sent_early == 0
    assert_complete_and_ordered(events, stream.ids())


def test_emitted_events_keep_every_field_and_their_place_and_write_no_row(cdc, stream):
    emitted = [
        Event(stream.topic, "ké", bytes(range(256)), "order.paid", {"tenant": "ü"}, "image/png"),
        Event(stream.topic, "ké", None),
        Event(stream.topic, None, b""),
    ]
    before, after = Event(stream.topic, "ké"), Event(stream.topic, "ké")
    with cdc.connect() as connection:
        cdc.insert(connection, [before])
        cdc.emit(emitted, connection)
        with connection.transaction(force_rollback=True):
            cdc.emit(numbered(stream.topic, 2), connection)
        cdc.insert(connection, [after])
        connection.commit()
        cdc.emit(numbered(stream.topic, 2), connection)
        connection.rollback()
    assert cdc.sql("SELECT count(*) FROM outferry.events") == [(2,)]
    cdc.run_once(stream.url)
    assert_complete_and_ordered([before, *emitted, after], stream.ids())
    arrived = {message.id: message for message in stream.broker.received(stream.topic)}
    for event in emitted:
        got = arrived[event.id]
        assert (got.key, got.payload, got.type) == (event.key, event.payload, event.type)
        assert (got.headers, got.content_type) == (event.headers or {}, event.content_type)
        assert abs(got.created_at - datetime.now(UTC)) < timedelta(minutes=5)


def test_emit_takes_the_arguments_of_publish(cdc):
    signatures = (
        "SELECT pg_get_function_arguments(oid) FROM pg_proc"
        " WHERE proname = %s AND pronamespace = 'outferry'::regnamespace ORDER BY 1"
    )
    assert cdc.sql(signatures, "emit") == cdc.sql(signatures, "publish")
    [(id_,)] = cdc.sql("""SELECT outferry.emit('orders', 'k', '{"a": 1}', type => 't', serialize => true)""")
    [line] = cdc.printed()
    assert (line["id"], line["payload"], line["type"]) == (str(uuid.UUID(id_)), {"a": 1}, "t")
    with pytest.raises(psycopg.errors.NotNullViolation):
        cdc.sql("SELECT outferry.emit(NULL, 'k', '{}')")


def test_with_no_slot_to_read_it_emit_writes_a_row(fresh, stream):
    events = fresh.emit(numbered(stream.topic, 3))
    fresh.polling().run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())


def test_other_messages_are_no_events_and_a_malformed_one_is_dead(cdc, stream):
    cdc.sql(
        "SELECT pg_logical_emit_message(true, 'other', 'x'), pg_logical_emit_message(false, 'outferry', 'x')"
    )
    cdc.sql("SELECT pg_logical_emit_message(true, 'outferry', '\\x0008ff00'::bytea)")
    events = cdc.emit(numbered(stream.topic, 3))
    cdc.run_once(stream.url, expect=3)
    assert_complete_and_ordered(events, stream.ids())
    assert [dead["id"].split("-")[0] for dead in cdc.dead()] == ["malformed"]


def test_an_oversize_event_that_is_in_no_table_is_parked_whole(cdc, stream):
    [big] = cdc.emit([Event(stream.topic, "a", os.urandom(100_000))])
    cdc.run_once(stream.url, "--max-event-bytes", "50kB", expect=3)
    cdc.command("dead", "retry", "--all")
    cdc.run_once(stream.url)
    assert [message.payload for message in stream.broker.received(stream.topic)] == [big.payload]


def test_stops_inside_one_transaction_send_and_park_nothing_twice(cdc, stream):
    good = numbered(stream.topic, 1500, keys=5)
    poison = Event(stream.topic, "blocked", headers=["not an object"])
    held = [Event(stream.topic, "blocked") for _ in range(150)]
    cdc.publish([poison, *(event for n in range(150) for event in (held[n], *good[n * 10 : n * 10 + 10]))])
    for _ in range(3):
        enough = stream.count() + 100
        with cdc.relay(stream.url, "--window-events", 32, "--max-rate", 300) as relay:
            relay.wait_for(lambda enough=enough: stream.count() >= enough, "progress")
            relay.stop()
    assert 0 < cdc.status()["pending"] < 1500
    cdc.run_once(stream.url, expect=3)
    assert cdc.has_counts(dead=1, held=150)
    cdc.command("dead", "discard", "--all")
    cdc.run_once(stream.url)
    assert_complete_and_ordered(good + held, stream.ids())
    assert stream.count() == len(good + held)


def test_a_transaction_far_larger_than_the_window_is_delivered(cdc, stream):
    cdc.sql(
        "INSERT INTO outferry.events (topic, key, id, payload)"
        " SELECT %s, n %% 1000, n, '{}' FROM generate_series(0, 49999) AS n",
        stream.topic,
    )
    cdc.run_once(stream.url, "--window-bytes", "256kB")
    assert_complete_and_ordered([Event("", n % 1000, id=str(n)) for n in range(50_000)], stream.ids())


def test_updates_make_no_events_and_leave_a_toasted_payload_whole(fresh, stream):
    fresh.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    fresh.started("--publication", "everything")
    [big] = fresh.publish([Event(stream.topic, "a", os.urandom(1 << 20))])
    fresh.sql("UPDATE outferry.events SET type = 'changed'")
    fresh.sql(
        "INSERT INTO outferry.events (id, topic, key, payload)"
        " SELECT 'again', topic, key, payload FROM outferry.events"
    )
    fresh.sql("DELETE FROM outferry.events WHERE id = 'again'; TRUNCATE outferry.events")
    fresh.run_once(stream.url, "--publication", "everything")
    arrived = [(message.id, message.payload) for message in stream.broker.received(stream.topic)]
    assert arrived == [(big.id, big.payload), ("again", big.payload)]
