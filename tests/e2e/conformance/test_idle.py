"""A pipeline with nothing to do gives up its threads, keeps its lease, and misses nothing."""

import pytest

from harness.admin import listening
from harness.outbox import Event, numbered
from harness.process import wait_until
from harness.schedule import schedule
from harness.stream import Writers
from harness.tenants import pipelines_of, wait_until_idle

AT_ONCE = ("--idle-after", "0s", "--lease", "3s")


@pytest.fixture(
    params=["sqlite", "postgres", "pooled", "mysql", "sqlite_table", "postgres_table", "mysql_table"]
)
def idling(request):
    return request.getfixturevalue(request.param)


def epoch_of(outbox):
    return outbox.sql(f"SELECT epoch FROM {outbox.tables}leases WHERE shard = 0")[0][0]


def wait_for_renewals(outbox, count=2):
    seen = set()
    query = f"SELECT expires_us FROM {outbox.tables}leases WHERE shard = 0"
    wait_until(lambda: seen.add(outbox.sql(query)[0][0]) or len(seen) > count, "renewals of the lease")


def test_it_wakes_for_events_and_only_for_them(idling, stream):
    with listening(idling, stream.url, *AT_ONCE) as relay:
        events = []
        for start in (0, 5):
            wait_until_idle(relay, 1)
            events += idling.publish(numbered(stream.topic, 5, start=start))
            stream.wait_for(relay, events)
        relay.wait_for(idling.has_counts, "the position")
        wait_until_idle(relay, 1)
        epoch = epoch_of(idling)
        wait_for_renewals(idling)
        assert epoch_of(idling) == epoch and idling.status()["state"] == "running"
        relay.stop()
        assert relay.log().count("leading as") == 1
    assert idling.status()["leader"] is None
    assert stream.count() == len(events)


def test_racing_writers_lose_nothing_while_it_wakes_and_rests(polled, stream):
    with listening(polled, stream.url, *AT_ONCE) as relay:
        events = []
        for _ in range(3):
            wait_until_idle(relay, 1)
            with Writers(polled, stream.topic) as writers:
                relay.wait_for(lambda written=writers.committed: len(written) > 60, "events")
            events += writers.committed
        stream.wait_for(relay, events)


@pytest.mark.parametrize("has_transaction_id_first", [True, False])
def test_it_wakes_for_a_row_that_commits_behind_its_position(postgres, stream, has_transaction_id_first):
    late = Event(stream.topic, "late")
    with listening(postgres, stream.url, *AT_ONCE) as relay, postgres.connect() as slow:
        [(seq,)] = postgres.sql("SELECT nextval(pg_get_serial_sequence('outferry.events', 'seq'))")
        if has_transaction_id_first:
            slow.execute("SELECT pg_current_xact_id()")
        early = postgres.publish([Event(stream.topic, "early")])
        stream.wait_for(relay, early)
        relay.wait_for(postgres.has_counts, "the position")
        wait_until_idle(relay, 1)
        insert = "INSERT INTO outferry.events (seq, id, topic) OVERRIDING SYSTEM VALUE VALUES (%s, %s, %s)"
        slow.execute(insert, (seq, late.id, late.topic))
        slow.commit()
        stream.wait_for(relay, [*early, late])


def test_it_wakes_for_a_retry_a_replay_and_a_dead_letter(database, stream):
    big = Event(stream.topic, "a", b"x" * 5000)
    letters = stream.broker.new_topic()
    arguments = (*AT_ONCE, "--max-event-bytes", "1kB", "--dead-letter-topic", letters)
    with listening(database, stream.url, *arguments) as relay:
        _, held = database.publish([big, Event(stream.topic, "a")])
        relay.wait_for(lambda: stream.broker.count(letters) == 1, "the dead letter")
        wait_until_idle(relay, 1)
        database.command("dead", "discard", big.id)
        stream.wait_for(relay, [held])
        wait_until_idle(relay, 1)
        database.command("replay", "--id", held.id)
        relay.wait_for(lambda: stream.ids() == [held.id] * 2, "the replay")


def test_it_wakes_for_a_scheduled_event(polled, stream):
    with listening(polled, stream.url, *AT_ONCE) as relay:
        wait_until_idle(relay, 1)
        stream.wait_for(relay, schedule(polled, numbered(stream.topic, 3), seconds=0.2))


def test_it_stays_awake_while_an_event_fails(sqlite, stream):
    stream.refuse()
    events = sqlite.publish(numbered(stream.topic, 3))
    with listening(sqlite, stream.url, *AT_ONCE, "--max-retry-backoff", "100ms") as relay:
        relay.wait_for(lambda: sqlite.status().get("retrying"), "a parked event")
        assert not pipelines_of(relay)["default"]["idle"]
        stream.accept()
        stream.wait_for(relay, events)


def test_an_idle_standby_takes_over_and_the_former_leader_does_not_send(database, stream):
    with listening(database, stream.url, *AT_ONCE) as first:
        wait_until_idle(first, 1)
        with listening(database, stream.url, *AT_ONCE) as second:
            second.wait_for_state("standby")
            database.freeze(first)
            events = database.publish(numbered(stream.topic, 5))
            stream.wait_for(second, events)
            second.wait_for(database.has_counts, "the position")
            first.thaw()
            first.wait_for_state("standby")
    assert stream.count() == len(events)


def test_a_counter_that_goes_back_under_an_idle_pipeline_skips_nothing(sqlite, stream):
    with listening(sqlite, stream.url, *AT_ONCE) as relay:
        events = sqlite.publish(numbered(stream.topic, 5))
        stream.wait_for(relay, events)
        relay.wait_for(sqlite.has_counts, "the position")
        wait_until_idle(relay, 1)
        sqlite.sql("DELETE FROM outferry_events")
        sqlite.sql("DELETE FROM sqlite_sequence")
        stream.wait_for(relay, events + sqlite.publish(numbered(stream.topic, 2, start=5)))


def test_a_sleeping_pipeline_leaves_the_database_alone_until_its_next_look(postgres, stream):
    def sessions():
        return postgres.server.sql(f"SELECT pid FROM pg_stat_activity WHERE datname = '{postgres.database}'")

    sleepy = (*AT_ONCE, "--sleep-after", "100ms", "--sleep-for")
    with listening(postgres, stream.url, *sleepy, "24h") as relay:
        relay.wait_for_state("asleep")
        relay.wait_for(lambda: not sessions(), "no connection")
        assert relay.request("GET", "/readyz").status == 200 and relay.metrics()["sample_stale"] == 0
        assert not sessions() and postgres.status()["leader"] is None
        relay.stop()
    with listening(postgres, stream.url, *sleepy, "1s") as relay:
        relay.wait_for_state("asleep")
        stream.wait_for(relay, postgres.publish(numbered(stream.topic, 5)))
        relay.wait_for_state("asleep")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--sleep-for", "1m"), "needs sleep_after"),
        (("--sleep-after", "1m", "--idle-after", "never"), "does not go with"),
        (("--sleep-after", "1m", "--shards", "2"), "one shard"),
        (("--sleep-after", "1m", "--mode", "cdc"), "polls"),
    ],
)
def test_sleep_is_refused_where_it_could_not_happen(postgres, arguments, cause):
    assert cause in postgres.run_once("stdout:", *arguments, expect=2).stderr
