"""The snapshot cursor: late commits, order, and plans."""

import json

import psycopg
import pytest

from harness.outbox import Event, assert_complete_and_ordered, numbered

BULK = "INSERT INTO outferry.events (topic, key, payload) SELECT %s, 'bulk-' || n %% 50, n::text::bytea"
BULK += " FROM generate_series(1, %s) AS n"


@pytest.fixture(params=["postgres", "pooled"])
def cursor(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("commits", [True, False])
def test_a_transaction_that_ends_after_the_cursor_passed_it_and_a_restart(cursor, stream, commits):
    slow = Event(stream.topic, "slow")
    with cursor.connect() as open_transaction:
        cursor.insert(open_transaction, [slow])
        events = cursor.publish(numbered(stream.topic, 3))
        cursor.run_once(stream.url)
        assert_complete_and_ordered(events, stream.ids())
        open_transaction.commit() if commits else open_transaction.rollback()
    assert cursor.has_counts(pending=int(commits))
    events += [slow] * commits + cursor.publish([Event(stream.topic, "slow")])
    cursor.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    assert stream.count() == len(events)


def test_open_and_prepared_transactions_hold_up_nothing(two_phase_server, stream):
    postgres = two_phase_server.new_outbox().init()
    prepared = Event(stream.topic, "prepared")
    with postgres.connect() as here, psycopg.connect(postgres.server.url()) as elsewhere:
        here.execute("SELECT pg_current_xact_id()")
        elsewhere.execute("SELECT pg_current_xact_id()")
        with postgres.relay(stream.url) as relay:
            relay.wait_until_leading()
            two_phase = postgres.connect()
            two_phase.tpc_begin(postgres.database)
            postgres.insert(two_phase, [prepared])
            two_phase.tpc_prepare()
            events = postgres.publish(numbered(stream.topic, 20))
            stream.wait_for(relay, events)
            two_phase.tpc_commit()
            two_phase.close()
            stream.wait_for(relay, [*events, prepared])


def test_order_follows_the_aggregates_lock_and_not_transaction_ids(postgres, stream):
    postgres.sql("CREATE TABLE accounts AS SELECT 0 AS version")
    emit = "WITH v AS (UPDATE accounts SET version = version + 1 RETURNING version)"
    emit += " SELECT outferry.publish(%s, 'account', version::text) FROM v"
    with postgres.connect() as lower_id:
        lower_id.execute("SELECT pg_current_xact_id()")
        postgres.sql(emit, stream.topic)
        lower_id.execute(emit, [stream.topic])
    postgres.run_once(stream.url)
    assert [message.payload for message in stream.broker.received(stream.topic)] == [b"1", b"2"]


def test_an_event_written_under_a_savepoint_commits_late(postgres, stream):
    kept = Event(stream.topic, "a")
    with postgres.connect() as connection:
        connection.execute("SAVEPOINT kept")
        postgres.insert(connection, [kept])
        connection.execute("SAVEPOINT undone")
        postgres.insert(connection, [Event(stream.topic, "a")])
        connection.execute("ROLLBACK TO undone")
        events = postgres.publish(numbered(stream.topic, 2))
        postgres.run_once(stream.url)
    postgres.run_once(stream.url)
    assert_complete_and_ordered([*events, kept], stream.ids())


def test_a_late_set_larger_than_a_batch_is_paged_in_order_across_a_restart(cursor, stream):
    late = numbered(stream.topic, 600, keys=4)
    with cursor.connect() as first, cursor.connect() as second:
        for n, event in enumerate(late):
            cursor.insert(second if n % 2 else first, [event])
        early = cursor.publish([Event(stream.topic, "early")])
        cursor.run_once(stream.url)
    after = cursor.publish(numbered(stream.topic, 8, keys=4))
    with cursor.relay(stream.url, "--window-events", 80, "--max-rate", 500) as relay:
        relay.wait_for(lambda: stream.count() > 50, "some late events")
        relay.stop()
    assert cursor.has_counts(pending=609 - stream.count())
    cursor.run_once(stream.url, "--window-events", 80)
    assert_complete_and_ordered(early + late + after, stream.ids())
    assert stream.count() == 609


def test_a_huge_late_transaction_is_read_with_linear_work(postgres, tmp_path):
    to = f"file:{tmp_path}/events.jsonl"
    with postgres.connect() as huge:
        huge.execute(BULK, ["bulk", 100_000])
        postgres.publish([Event("other")])
        postgres.run_once(to)
    before = postgres.rows_read("events")
    postgres.run_once(to, "--ordering", "pipelined", "--window-events", 4000)
    lines = (tmp_path / "events.jsonl").read_bytes().splitlines()[1:]
    assert [json.loads(line)["payload"] for line in lines] == list(range(1, 100_001))
    assert 100_000 <= postgres.rows_read("events") - before < 400_000


@pytest.mark.parametrize("statistics", ["none", "of one huge transaction", "of an empty table"])
def test_a_poll_reads_few_rows_whatever_the_statistics(cursor, statistics):
    cursor.sql("ALTER TABLE outferry.events SET (autovacuum_enabled = off)")
    if statistics == "of an empty table":
        cursor.sql("ANALYZE outferry.events")
    cursor.sql(BULK, "history", 30_000)
    if statistics == "of one huge transaction":
        cursor.sql("ANALYZE outferry.events")
    cursor.run_once("stdout:", "--start", "now")
    with cursor.connect() as uncommitted:
        uncommitted.execute(BULK, ["unfinished", 5000])
        for _ in range(10):
            cursor.publish([Event("new")])
            assert len(cursor.run_once("stdout:").stdout.splitlines()) == 1
        uncommitted.rollback()
    cursor.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE application_name = 'outferry' AND datname = current_database()"
    )
    assert 10 <= cursor.rows_read("events") < 29_000


def test_an_idle_relay_writes_only_its_lease_and_an_old_snapshot_is_reported(postgres, stream):
    versions = " UNION ALL ".join(
        f"SELECT '{table}', xmin::text, xmax::text FROM outferry.{table}"
        for table in ("events", "pipelines", "parked", "intents", "incarnation", "outbox")
    )
    lease = "SELECT revision, pg_current_snapshot() FROM outferry.leases"
    with postgres.connect() as old, postgres.relay(stream.url, "--lease", "1s") as relay:
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        stream.wait_for(relay, postgres.publish(numbered(stream.topic, 5)))
        relay.wait_for(postgres.has_counts, "the position to be recorded")
        before, [(revision, _)] = postgres.sql(versions), postgres.sql(lease)
        relay.wait_for(lambda: postgres.sql(lease)[0][0] >= revision + 4, "four renewals")
        assert postgres.sql(versions) == before

        postgres.server.sql(
            "DO $$ BEGIN FOR n IN 1..1100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"
        )
        report = postgres.command("check", "--to", stream.url).stdout
        assert f"backend {old.info.backend_pid} has kept a transaction open" in report


def test_server_defaults_and_encodings_do_not_matter(postgres_server, stream):
    outbox = postgres_server.new_outbox("ENCODING 'LATIN1' TEMPLATE template0").init()
    for setting in (
        "default_transaction_isolation = serializable",
        "bytea_output = escape",
        "search_path = ''",
    ):
        outbox.sql(f"ALTER DATABASE {outbox.database} SET {setting}")
    outbox.publish([Event(stream.topic, "clé", b"\xe9\x00"), Event(stream.topic, "née", headers=[])])
    outbox.run_once(stream.url, expect=3)
    [message] = stream.broker.received(stream.topic)
    assert (message.key, message.payload) == ("clé", b"\xe9\x00")
    assert outbox.dead()[0]["key"] == "née"


def test_invalid_text_in_an_sql_ascii_database_is_parked(postgres_server, stream):
    outbox = postgres_server.new_outbox("ENCODING 'SQL_ASCII' TEMPLATE template0").init()
    outbox.sql(r"SELECT outferry.publish('orders', E'\xff', '{}')")
    good = outbox.publish([Event(stream.topic, "a")])
    outbox.run_once(stream.url, expect=3)
    assert_complete_and_ordered(good, stream.ids())
    assert "UTF-8" in outbox.dead()[0]["last_error"]
