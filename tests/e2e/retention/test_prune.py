"""Pruning removes what has expired, and nothing that anyone still needs."""

import contextlib
import subprocess

import pytest

from harness.history import backdate, ids_of, prune, publish_old, stored_ids
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import free_port, wait_until
from harness.relay import OUTFERRY, Relay, outferry
from harness.stream import Stream, Writers


def test_only_expired_and_delivered_events_go(managed, stream):
    old = publish_old(managed, numbered(stream.topic, 30))
    young = managed.publish(numbered(stream.topic, 5))
    old += publish_old(managed, numbered(stream.topic, 3))
    managed.run_once(stream.url)
    unsent = publish_old(managed, numbered(stream.topic, 4))

    assert "Would prune 33 events" in prune(managed, "--dry-run").stdout
    assert len(stored_ids(managed)) == 42
    report = prune(managed).stdout
    assert "Pruned 33 events" in report and "4 are held back by pipeline default" in report
    assert stored_ids(managed) == ids_of(young + unsent)


def test_nothing_goes_while_no_pipeline_exists(polled, stream):
    events = publish_old(polled, numbered(stream.topic, 5))
    assert "no pipeline" in prune(polled).stdout
    polled.run_once(stream.url)
    polled.command("pipeline", "remove", "default")
    assert "no pipeline" in prune(polled).stdout
    assert stored_ids(polled) == ids_of(events)


def test_a_sink_that_is_down_for_longer_than_retention_gets_everything(managed, stream, brokers):
    slow = Stream(brokers("redis"))
    slow_route = ("--pipeline", "slow", "--topic-template", slow.topic, "--retention", "1s")
    poison = stream.broker.poison(stream.topic, "poisoned")
    with (
        managed.relay(stream.url, "--retention", "1s") as fast,
        managed.relay(f"redis://127.0.0.1:{free_port()}", *slow_route) as down,
    ):
        fast.wait_until_leading()
        down.wait_until_leading()
        events = managed.publish([*numbered(stream.topic, 50), poison])
        fast.wait_for(lambda: managed.has_counts(dead=1), "the fast pipeline")
        fast.wait_for_log("held back by pipeline slow")
        assert stored_ids(managed) == ids_of(events)
        down.stop()
        with managed.relay(slow.url, *slow_route) as recovered:
            slow.wait_for(recovered, events[:-1])
            recovered.wait_for(lambda: not stored_ids(managed), "the table to empty")
        assert fast.log().count("held back by pipeline slow") == 1
    # A dead event has its own copy, which pruning leaves alone.
    assert [event["id"] for event in managed.dead("--pipeline", "default")] == [poison.id]


@pytest.mark.parametrize("database", ["postgres", "mysql"])
def test_an_event_that_commits_late_is_kept_until_it_is_sent(request, database, stream):
    outbox = request.getfixturevalue(database)
    with contextlib.closing(outbox.connect()) as slow:
        first = outbox.publish(numbered(stream.topic, 3))
        outbox.insert(slow, late := [Event(stream.topic, "late")])
        last = outbox.publish(numbered(stream.topic, 3))
        outbox.run_once(stream.url)
        # It neither waits for the open transaction nor touches its row.
        report = outbox.command("prune", "--older-than", "0", "--archive", "table", timeout=20).stdout
        assert "Pruned 6 events" in report
        slow.commit()
    assert "1 are held back by pipeline default" in outbox.command("prune", "--older-than", "0").stdout
    outbox.run_once(stream.url)
    assert_complete_and_ordered(first + late + last, stream.ids())


def test_the_slowest_shard_holds_its_events(polled, stream):
    polled.run_once(stream.url, "--shards", 3)
    publish_old(polled, [stream.broker.poison(stream.topic, "bad")])
    with polled.relay(stream.url, "--max-blocked-keys", 1) as relay:
        relay.wait_for_log("not reading")
        events = publish_old(polled, numbered(stream.topic, 60, keys=30))
        relay.wait_for(lambda: stream.count() > 20, "the other shards")
        relay.stop()
    prune(polled)
    polled.command("dead", "discard", "--all")
    polled.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())


def test_an_oversize_dead_event_keeps_its_payload(managed, stream):
    large = Event(stream.topic, "large", b'"%s"' % (b"x" * 5000))
    publish_old(managed, [*numbered(stream.topic, 3), large, *numbered(stream.topic, 3)])
    managed.run_once(stream.url, "--max-event-bytes", "1kB", expect=3)
    report = prune(managed).stdout
    # From the log, it is parked whole. Otherwise its row has the only copy.
    if "cdc" not in managed.run_arguments:
        assert "1 are held back by the oversize dead events of pipeline default" in report
        assert stored_ids(managed) == [large.id]
    managed.command("dead", "retry", "--all")
    managed.run_once(stream.url)
    assert stream.broker.received(stream.topic)[-1].payload == large.payload
    prune(managed)
    assert stored_ids(managed) == []


def test_a_pipeline_created_during_a_prune_loses_nothing(postgres, stream):
    events = publish_old(postgres, numbered(stream.topic, 20))
    postgres.run_once("stdout:")

    def wait_for_waiters(count):
        query = (
            "SELECT count(*) FROM pg_stat_activity"
            " WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
        wait_until(lambda: postgres.sql(query) == [(count,)], f"{count} to wait for the lock")

    # The pruner chooses its rows before the pipeline exists, and gets to delete only afterwards.
    with postgres.connect() as gate:
        gate.execute("SELECT FROM outferry.pruning FOR UPDATE")
        with postgres.relay(f"redis://127.0.0.1:{free_port()}", "--pipeline", "new"):
            wait_for_waiters(1)
            command = [OUTFERRY, "prune", "--db", postgres.url, "--older-than", "7d"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pruner:
                try:
                    wait_for_waiters(2)
                finally:
                    gate.rollback()
                assert "20 are held back by pipeline new" in pruner.communicate(timeout=30)[0]
    assert stored_ids(postgres) == ids_of(events)


def test_a_large_table_goes_in_batches_with_gaps_and_all(polled, stream):
    polled.publish(numbered(stream.topic, 11_000))
    polled.sql(f"DELETE FROM {polled.tables}events WHERE seq IN (7, 8, 6000)")
    polled.run_once("file:/dev/null")
    assert "Pruned 10997 events" in polled.command("prune", "--older-than", "now").stdout
    assert polled.sql(f"SELECT batches FROM {polled.tables}pruning")[0][0] > 1
    assert stored_ids(polled) == []
    # The sequence does not start again.
    events = polled.publish(numbered(stream.topic, 3))
    polled.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())


def test_rows_that_must_stay_survive_amid_thousands_that_go(postgres):
    def add(count, payload="'{}'", created="'2020-03-01'", connection=None):
        insert = (
            "INSERT INTO outferry.events (topic, payload, created_at)"
            f" SELECT 'orders', convert_to({payload}, 'UTF8'), {created} FROM generate_series(1, {count})"
        )
        (connection.execute if connection else postgres.sql)(insert)

    with postgres.connect() as slow:
        add(16_000)
        add(1, connection=slow)
        add(1, created="now()")
        add(1, payload="repeat('1', 1500)")
        add(12_000)
        postgres.run_once("file:/dev/null", "--max-event-bytes", "1kB", expect=3)
    add(2)
    assert "Pruned 28000 events" in prune(postgres).stdout
    remaining = [seq for (seq,) in postgres.sql("SELECT seq FROM outferry.events ORDER BY seq")]
    assert remaining == [16_001, 16_002, 16_003, 28_004, 28_005]


def test_a_running_relay_prunes_under_load_and_loses_nothing(managed, stream):
    with managed.relay(stream.url, "--retention", "1s") as relay:
        with Writers(managed, stream.topic) as writers:
            relay.wait_for(
                lambda: len(writers.committed) > 2 * len(stored_ids(managed)) > 0, "half to be pruned"
            )
        stream.wait_for(relay, writers.committed)
        relay.wait_for(lambda: not stored_ids(managed), "the table to empty")


def test_a_row_dated_in_the_future_does_not_stop_retention(sqlite, stream):
    future = sqlite.publish(numbered(stream.topic, 5001))
    sqlite.sql("UPDATE outferry_events SET created_at = '2999-01-01T00:00:00Z'")
    publish_old(sqlite, numbered(stream.topic, 5))
    sqlite.run_once("file:/dev/null", "--retention", "1d")
    assert stored_ids(sqlite) == ids_of(future)


def test_a_pipeline_that_names_no_retention_keeps_seven_days(sqlite, stream):
    expired, kept = sqlite.publish(numbered(stream.topic, 2))
    for event, age in ((expired, "-169 hours"), (kept, "-167 hours")):
        backdate(sqlite, [event], sqlite.sql(f"SELECT datetime('now', '{age}')")[0][0])
    sqlite.run_once("stdout:", "--pipeline", "plain")
    assert len(stored_ids(sqlite)) == 2
    log = sqlite.run_once(stream.url, "--retention", "1h").stderr
    assert "keeping events for 7d00h, as pipeline plain asks" in log
    assert stored_ids(sqlite) == [kept.id]


def test_off_on_one_pipeline_outlasts_relays_that_say_nothing(sqlite):
    events = publish_old(sqlite, numbered("orders", 3))
    sqlite.run_once("stdout:", "--pipeline", "audit", "--retention", "off")
    sqlite.run_once("stdout:", "--pipeline", "audit")
    assert "keeping events for ever" in sqlite.run_once("stdout:", "--retention", "1s").stderr
    assert stored_ids(sqlite) == ids_of(events)
    sqlite.run_once("stdout:", "--pipeline", "audit", "--retention", "1d")
    assert stored_ids(sqlite) == []


def test_a_configured_pipeline_that_has_yet_to_start_holds_everything(sqlite, tmp_path):
    events = publish_old(sqlite, numbered("orders", 3))
    (tmp_path / "blocked").touch()
    config = tmp_path / "outferry.toml"
    config.write_text(
        f'db = "{sqlite.url}"\nretention = "1s"\n[[pipeline]]\nname = "up"\nto = "stdout:"\n'
        f'[[pipeline]]\nname = "stuck"\nto = "stdout:"\narchive = "{tmp_path}/blocked/archive"\n'
    )
    with Relay("--config", config) as relay:
        relay.wait_for_log("not pruning: pipeline stuck has yet to start")
        assert stored_ids(sqlite) == ids_of(events)


def test_databases_that_differ_only_in_their_service_are_each_pruned(postgres, tmp_path, monkeypatch):
    outboxes = {"shop": postgres, "bank": postgres.server.new_outbox().init()}
    services, config = tmp_path / "services.conf", tmp_path / "outferry.toml"
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    with services.open("w") as named, config.open("w") as pipelines:
        for name, outbox in outboxes.items():
            publish_old(outbox, numbered("orders", 3))
            named.write(f"[{name}]\nhost=127.0.0.1\nport={outbox.server.port}\nuser=postgres\n")
            named.write(f"dbname={outbox.database}\n")
            pipelines.write(f'[[pipeline]]\nname = "{name}"\ndb = "postgres://?service={name}"\n')
            pipelines.write('to = "stdout:"\nretention = "1s"\n')
    outferry("run", "--once", "--config", config)
    assert [stored_ids(outbox) for outbox in outboxes.values()] == [[], []]


def test_a_standby_prunes_nothing(sqlite, stream):
    sqlite.run_once(stream.url, "--retention", "1s")
    with sqlite.relay(stream.url) as leader:
        leader.wait_until_leading()
        with sqlite.relay(stream.url, "--retention", "1s") as standby:
            stream.wait_for(leader, sqlite.publish(numbered(stream.topic, 3)))
            standby.wait_for(lambda: sqlite.status()["pending"] == 0, "the position")
            aged = "SELECT julianday('now') - julianday(max(created_at)) > 2.0 / 86400 FROM outferry_events"
            standby.wait_for(lambda: sqlite.sql(aged) == [(1,)], "the events to expire, and stay")
            leader.stop()
            standby.wait_for(lambda: not stored_ids(sqlite), "the new leader to prune")


def test_a_role_without_delete_gets_one_warning_and_keeps_relaying(postgres, stream, tmp_path):
    role = f"relay_{postgres.database}"
    postgres.sql(
        f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA outferry TO {role};"
        f"GRANT ALL ON ALL TABLES IN SCHEMA outferry TO {role}; REVOKE DELETE ON outferry.events FROM {role}"
    )
    postgres.url = postgres.server.url(postgres.database, user=role)
    events = publish_old(postgres, numbered(stream.topic, 3))
    with postgres.relay(stream.url, "--retention", "1s", "--archive", tmp_path / "archive") as relay:
        relay.wait_for_log("not pruning")
        refusals = postgres.server.log().count("permission denied")
        relay.wait_for(lambda: postgres.server.log().count("permission denied") > refusals + 1, "more passes")
        stream.wait_for(relay, events + postgres.publish(numbered(stream.topic, 3)))
        assert relay.log().count("not pruning") == 1 and "GRANT" in relay.log()
        assert not list((tmp_path / "archive").iterdir())
        postgres.sql(f"GRANT DELETE ON outferry.events TO {role}")
        relay.wait_for(lambda: not stored_ids(postgres), "pruning to begin")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "--older-than 7d"),
        (("--older-than", "7"), "an age such as"),
        (("--older-than", "6M"), "an age such as"),
        (("--older-than", "2999-01-01"), "future"),
        (("--older-than", "7d", "--archive", "s3://bucket"), "must be a folder"),
        (("--older-than", "7d", "--archive", "events.jsonl.gz"), "not a file"),
    ],
)
def test_an_unclear_request_is_refused(sqlite, arguments, complaint):
    events = publish_old(sqlite, numbered("orders", 3))
    sqlite.run_once("stdout:")
    assert complaint in sqlite.command("prune", *arguments, expect=2).stderr
    assert stored_ids(sqlite) == ids_of(events)


@pytest.mark.parametrize("period", ["0", "7", "6M", "soon"])
def test_an_unclear_retention_is_refused(sqlite, period):
    assert "must be `off`" in sqlite.run_once("stdout:", "--retention", period, expect=2).stderr


# What puts an unsent row in the place of row 2, as a restore may, and what shows a session
# that waits for a lock.
REPLACEMENTS = {
    "postgres": (
        "UPDATE outferry.events SET txid = pg_current_xact_id() WHERE seq = 2",
        "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()",
    ),
    "mysql": (
        "UPDATE outferry_events SET commit_order = NULL WHERE seq = 2",
        "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'UPDATE%pruning%'",
    ),
}


@pytest.mark.parametrize("database", REPLACEMENTS)
def test_an_unsent_row_that_takes_a_chosen_rows_number_stays(request, database, stream):
    outbox, (replace, waiting) = request.getfixturevalue(database), REPLACEMENTS[database]
    events = publish_old(outbox, numbered(stream.topic, 3))
    outbox.run_once(stream.url)
    with contextlib.closing(outbox.connect()) as operator:
        operator.cursor().execute(f"SELECT * FROM {outbox.tables}pruning FOR UPDATE")
        command = [OUTFERRY, "prune", "--db", outbox.url, "--older-than", "7d"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pruner:
            try:
                wait_until(lambda: outbox.sql(waiting), "the pruner to have chosen its rows")
                operator.cursor().execute(replace)
            finally:
                operator.commit()
            assert "Pruned 2 events" in pruner.communicate(timeout=30)[0]
    assert stored_ids(outbox) == [events[1].id]
