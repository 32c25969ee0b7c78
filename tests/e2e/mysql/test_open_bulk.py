"""A reader leaves the rows of a large open transaction out of its polls, and still keeps each key's order."""

import contextlib

import pytest

from harness.outbox import Event
from harness.process import wait_until
from harness.sinks import ids

BULK_ROWS = 150_000
DIGITS = "(" + " UNION ALL ".join(f"SELECT {n} AS n" for n in range(50)) + ")"
# Their topic is not one that the relay sends.
BULK = f"""INSERT INTO outferry_events (id, topic, `key`) SELECT 'id', 'bulk', 'bulk'
    FROM {DIGITS} a, {DIGITS} b, {DIGITS} c, (SELECT 1 UNION ALL SELECT 2) d LIMIT {BULK_ROWS}"""
POLLS = """SELECT 1 FROM information_schema.processlist
    WHERE db = DATABASE() AND info LIKE %s AND id <> CONNECTION_ID()"""


@pytest.fixture
def beside_bulk(mysql, stream):
    """An open transaction with a bulk of rows, and amid them another with one event for each of two keys."""
    with contextlib.closing(mysql.connect()) as bulk, contextlib.closing(mysql.connect()) as slow:
        bulk.cursor().execute(BULK)
        cursor = bulk.cursor()
        cursor.execute("SELECT max(seq) FROM outferry_events")
        [(last,)] = cursor.fetchall()
        events = [Event(stream.topic, "a"), Event(stream.topic, "b")]
        for seq, event in enumerate(events, last + 1):
            statement = "INSERT INTO outferry_events (seq, id, topic, `key`) VALUES (%s, %s, %s, %s)"
            slow.cursor().execute(statement, (seq, event.id, event.topic, event.key))
        with mysql.relay(stream.url, "--topics", stream.topic) as relay:
            wait_until(lambda: mysql.sql(POLLS, f"%seq >= {last + 3}%"), "a short poll", 90, interval=0.003)
            yield relay, bulk, slow, events
        bulk.rollback()


def test_a_commit_among_the_rows_left_out_precedes_the_later_events_of_its_key(mysql, stream, beside_bulk):
    relay, _, slow, events = beside_bulk
    live = mysql.publish([Event(stream.topic, "other")])
    stream.wait_for(relay, live)
    slow.commit()
    stream.wait_for(relay, live + events + mysql.publish([Event(stream.topic, "b")]))


def test_a_commit_among_the_rows_left_out_is_found_with_no_later_event(stream, beside_bulk):
    relay, _, slow, events = beside_bulk
    slow.commit()
    stream.wait_for(relay, events)
    assert ids(stream.broker, stream.topic) == [event.id for event in events]
