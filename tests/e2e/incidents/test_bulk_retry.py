"""A retry of many dead events, whose rows are rewritten only if they fail again or linger."""

import contextlib
import json
import threading

import pytest

from harness.brokers.webhook import Answer
from harness.incident import delivered_ids, doomed, kill
from harness.outbox import Event, assert_complete_and_ordered

COUNT = 150


@pytest.fixture
def events(outbox, endpoint):
    """Dead events with a key and without, and one event held behind each key."""
    dead = [doomed(key=f"key-{n}" if n % 3 else None) for n in range(COUNT)]
    held = [Event("orders", event.key) for event in dead if event.key]
    kill(outbox, endpoint, dead + held)
    outbox.command("dead", "retry", "--all")
    return dead + held


@contextlib.contextmanager
def hanging(endpoint):
    """Yields the requests that wait. They are answered when the block ends."""
    released, waiting = threading.Event(), []

    def respond(request):
        waiting.append(request)
        released.wait(60)
        return Answer(413 if request.body.startswith(b"bad") else 204)

    endpoint.respond = respond
    try:
        yield waiting
    finally:
        released.set()


def test_each_event_arrives_once_and_in_order(outbox, endpoint, events):
    endpoint.respond = lambda _: Answer()
    outbox.run_once(endpoint.url())
    assert_complete_and_ordered(events, delivered_ids(endpoint))
    assert len(delivered_ids(endpoint)) == len(events)
    assert outbox.has_counts()


def test_an_event_that_dies_again_was_sent_once_and_has_no_retry_left(outbox, endpoint, events):
    for _ in range(2):
        outbox.run_once(endpoint.url(), expect=3)
    assert len(endpoint.requests) == 2 * COUNT
    dead = outbox.dead("--limit", 1000)
    assert len(dead) == COUNT
    assert {(event["attempts"], event["queued_request"]) for event in dead} == {(1, None)}
    assert all(event["resent_at"] for event in dead)


def test_a_crash_during_the_retry_loses_no_request(outbox, endpoint, events):
    with hanging(endpoint) as waiting, outbox.relay(endpoint.url(), "--lease", "1s") as relay:
        relay.wait_for(lambda: waiting, "the first retry")
    endpoint.respond = lambda _: Answer()
    outbox.run_once(endpoint.url())
    assert_complete_and_ordered(events, delivered_ids(endpoint))
    assert outbox.has_counts()


@pytest.mark.parametrize("outbox", ["sqlite", "postgres", "mysql"], indirect=True)
def test_events_that_wait_for_a_slow_sink_stop_counting_as_dead(outbox, endpoint, events):
    with hanging(endpoint), outbox.relay(endpoint.url(), "--lease", "2s") as relay:
        relay.wait_for(lambda: outbox.status()["retrying"] == COUNT, "the events to count as retrying", 8)
        assert outbox.status()["dead"] == 0


@pytest.mark.parametrize("outbox", ["sqlite", "postgres", "mysql"], indirect=True)
def test_a_repair_is_refused_while_the_old_payload_is_on_its_way(outbox, endpoint, events, tmp_path):
    (tmp_path / "fixed").write_text("fixed")
    # With so long a lease, the relay commits nothing while the sink hangs.
    with hanging(endpoint) as waiting, outbox.relay(endpoint.url(), "--lease", "5m") as relay:
        first = relay.wait_for(lambda: waiting and waiting[0].id, "the first retry")
        repair = ("dead", "retry", first, "--payload", tmp_path / "fixed", "--request-id", "mend")
        for _ in ("the request", "its repeat"):
            refused = outbox.command(*repair, expect=1)
            assert "still being retried" in refused.stderr and "unknown" not in refused.stderr
    actions = json.loads(outbox.command("actions", "--json").stdout)["actions"]
    assert [recorded["action"] for recorded in actions] == ["retry"]


def test_no_later_event_of_a_key_is_stored_as_retrying_before_an_earlier_one(sqlite, endpoint):
    # Under `skip` a key has many dead events. These take two batches, of which the second is not deferred.
    kill(sqlite, endpoint, [doomed(key="key") for _ in range(1050)], "--on-dead", "skip")
    sqlite.command("dead", "retry", "--all")
    sqlite.command("pipeline", "pause", "default")
    with sqlite.relay(endpoint.url(), "--lease", "5m", "--on-dead", "skip") as relay:
        states = "SELECT state FROM outferry_parked ORDER BY ordinal"
        relay.wait_for(lambda: ("retrying",) in sqlite.sql(states), "a rewritten row")
        assert sqlite.sql(states)[0] == ("retrying",)


def test_a_retry_that_overlaps_another_keeps_each_keys_order(postgres, endpoint):
    first, last = doomed(key="key", type="second"), doomed(key="key", type="second")
    between = [doomed(key="other", type="first") for _ in range(COUNT)]
    # The relay reads requests a thousand at a time, and these keep it reading on past the first event.
    after = [doomed(key=f"other-{n % 5}", type="second") for n in range(2500)]
    kill(postgres, endpoint, [first, *between, last, *after], "--on-dead", "skip")
    postgres.command("dead", "retry", "--type", "first")
    flags = ("--lease", "5m", "--on-dead", "skip")
    # The lock stops the relay while it records the first request, so the second comes before its next look.
    postgres.sql("""
        CREATE FUNCTION wait_for_lock() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
        CREATE TRIGGER wait_for_lock AFTER UPDATE OF next_ordinal ON outferry.leases
        EXECUTE FUNCTION wait_for_lock()""")
    is_blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"
    with hanging(endpoint) as waiting, postgres.connect() as blocker:
        blocker.execute("SELECT pg_advisory_xact_lock(7)")
        with postgres.relay(endpoint.url(), *flags) as relay:
            relay.wait_for(lambda: postgres.sql(is_blocked), "the first request")
            postgres.command("dead", "retry", "--type", "second")
            blocker.rollback()
            sent = relay.wait_for(lambda: [r.id for r in waiting if r.id in (first.id, last.id)], "the key")
    assert sent[0] == first.id


@pytest.mark.parametrize("on_dead", ["block", "skip"])
def test_requests_are_read_with_linear_work_before_their_table_is_analysed(postgres, on_dead):
    count = 20_000
    postgres.sql("ALTER TABLE outferry.intents SET (autovacuum_enabled = off)")
    # The planner takes the table for one of a million rows, which would be slow to fill.
    postgres.sql("UPDATE pg_class SET relpages = 1, reltuples = 7000 WHERE relname = 'intents'")
    postgres.sql(f"INSERT INTO outferry.events (topic, key) SELECT 't', generate_series(1, {count})")
    postgres.run_once("stdout:", "--topic-template", "{type}", "--on-dead", on_dead, expect=3)
    postgres.command("dead", "retry", "--all")
    assert len(postgres.run_once("stdout:", "--on-dead", on_dead).stdout.splitlines()) == count
    assert count <= postgres.rows_read("intents") < 9 * count


def test_a_broker_that_drops_duplicates_is_sent_a_retry_only_once_it_is_stored(sqlite, endpoint, brokers):
    nats = brokers("nats")
    topic = nats.new_topic()
    sqlite.publish([Event(topic, f"key-{n}") for n in range(COUNT)])
    # The template makes an event with no type dead.
    sqlite.run_once(nats.url(), "--topic-template", "{type}", expect=3)
    sqlite.command("dead", "retry", "--all")
    with sqlite.relay(nats.url(), "--lease", "5m", "--max-rate", 1) as relay:
        relay.wait_for(lambda: nats.count(topic), "the first retry")
        assert sqlite.status()["dead"] == 0
