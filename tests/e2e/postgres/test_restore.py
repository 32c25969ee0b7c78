"""A position that moves to a cluster with other transaction ids."""

import pytest

from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.postgres import Postgres, PostgresOutbox, postgres_program


@pytest.fixture(scope="module")
def clusters():
    with Postgres() as old, Postgres() as new:
        yield old, new


def restored(source, server, *parts):
    """Each part holds the arguments of one pg_dump."""
    dump = "".join(
        source.server.run(postgres_program("pg_dump"), *part, source.url) for part in parts or [()]
    )
    target = server.new_outbox()
    server.run(
        postgres_program("psql"), "-v", "ON_ERROR_STOP=1", "-f", server.write("dump.sql", dump), target.url
    )
    return target


def half_delivered(outbox, stream):
    """Leaves history, an undelivered late event, undelivered new ones, and a blocked key."""
    late = Event(stream.topic, "late")
    with outbox.connect() as slow:
        outbox.insert(slow, [late])
        history = [event for n in range(10) for event in outbox.publish(numbered(stream.topic, 2, start=n))]
        held = outbox.publish([Event(stream.topic, "blocked", headers=[]), Event(stream.topic, "blocked")])[1]
        outbox.run_once(stream.url, expect=3)
    return [*history, late, held, *outbox.publish(numbered(stream.topic, 30))]


@pytest.mark.parametrize("ahead", ["old", "new"])
def test_after_a_restore_pending_events_come_first_and_history_never_comes_again(clusters, stream, ahead):
    old, new = clusters
    leader, other = (old, new) if ahead == "old" else (new, old)
    leader.burn_ids(max(other.next_id() - leader.next_id(), 0) + 3000)
    source = old.new_outbox().init()
    events = half_delivered(source, stream)
    target = restored(source, new)
    events += target.publish([*numbered(stream.topic, 10), Event(stream.topic, "late")])
    assert target.has_counts(pending=42, dead=1, held=1)

    with target.relay(stream.url, "--window-events", 16, "--max-rate", 100) as relay:
        relay.wait_for(lambda: stream.count() > 25, "part of the backlog")
        relay.stop()
    target.command("dead", "discard", "--all")
    with target.relay(stream.url) as relay:
        stream.wait_for(relay, events)
        new.burn_ids(4000)
        events += target.publish(numbered(stream.topic, 5))
        stream.wait_for(relay, events)
        relay.wait_for(target.has_counts, "the position to be recorded")
    assert stream.count() == len(events)


def test_a_migration_that_leaves_the_sequence_behind_loses_nothing(clusters, stream):
    old, new = clusters
    source = old.new_outbox().init()
    events = source.publish(numbered(stream.topic, 50))
    source.run_once(stream.url)
    source.sql("DELETE FROM outferry.events")
    events += source.publish(numbered(stream.topic, 10))
    target = restored(source, new)
    target.sql("ALTER TABLE outferry.events ALTER seq RESTART")
    events += target.publish(numbered(stream.topic, 10))
    target.run_once(stream.url)
    events += target.publish(numbered(stream.topic, 10))
    target.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    assert stream.count() == len(events)


def test_vacuum_full_and_freezing_are_not_taken_for_a_restore(postgres, stream):
    events = postgres.publish(numbered(stream.topic, 10))
    postgres.run_once(stream.url)
    for table in ("events", "leases"):
        postgres.server.sql(f"VACUUM (FULL, FREEZE) outferry.{table}", postgres.database)
    postgres.run_once(stream.url)
    assert stream.count() == len(events)


@pytest.mark.parametrize("ahead", ["old", "new"])
def test_a_restore_that_writes_the_events_after_the_leases_repeats_nothing(clusters, stream, ahead):
    old, new = clusters
    leader, other = (old, new) if ahead == "old" else (new, old)
    leader.burn_ids(max(other.next_id() - leader.next_id(), 0) + 3000)
    source = old.new_outbox().init()
    events = source.publish(numbered(stream.topic, 20))
    source.run_once(stream.url)
    events += source.publish(numbered(stream.topic, 20))
    target = restored(
        source, new, ["--exclude-table-data=outferry.events"], ["--data-only", "--table=outferry.events"]
    )
    target.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    assert stream.count() == len(events)


def test_a_row_that_is_copied_by_hand_after_a_restore_is_sent(clusters, stream):
    old, new = clusters
    source = old.new_outbox().init()
    late = Event(stream.topic, "late")
    with source.connect() as slow:
        source.insert(slow, [late])
        events = source.publish(numbered(stream.topic, 20))
        source.run_once(stream.url)
        target = restored(source, new)
    target.run_once(stream.url)
    [row] = source.sql("SELECT txid::text, seq, id, topic FROM outferry.events WHERE id = %s", late.id)
    insert = (
        "INSERT INTO outferry.events (txid, seq, id, topic) OVERRIDING SYSTEM VALUE VALUES (%s, %s, %s, %s)"
    )
    target.sql(insert, *row)
    target.run_once(stream.url)
    assert stream.ids()[len(events) :] == [late.id]


@pytest.mark.parametrize(("epoch", "next_id"), [(0, 3 << 30), (1, 1 << 20)])
def test_rows_from_a_cluster_with_billions_of_ids_are_replayed_and_pruned(clusters, stream, epoch, next_id):
    with Postgres(autovacuum="off") as old:
        old.sql("VACUUM FREEZE")
        old.stop()
        old.run(postgres_program("pg_resetwal"), "-e", epoch, "-x", next_id, "-u", next_id, old.data)
        old.write(f"data/pg_xact/{next_id >> 20:04X}", bytes(256 << 10))
        old.start()
        source = PostgresOutbox(old, "postgres").init()
        events = source.publish(numbered(stream.topic, 20))
        source.run_once(stream.url)
        events += source.publish(numbered(stream.topic, 5))
        target = restored(source, clusters[1])
    events += target.publish(numbered(stream.topic, 5))
    target.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    assert stream.count() == len(events)
    target.command("replay", "--since", "1h")
    target.run_once(stream.url)
    assert stream.count() == 2 * len(events)
    target.command("prune", "--older-than", "0s")
    assert target.sql("SELECT count(*) FROM outferry.events") == [(0,)]
