"""Due events enter the outbox once, in order and never early, whatever else is going on."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.proxy import Proxy
from harness.releases import first_release_roles, install_up_to
from harness.schedule import HOUR, cancel, mark_of, outbox_ids, schedule, time_from_now, waiting
from harness.sqlite import SqliteOutbox
from harness.table import engine_of

on_servers = pytest.mark.parametrize("database", ["postgres", "mysql"], indirect=True)


def test_an_event_waits_for_its_time_holds_up_nothing_and_arrives_unchanged(managed, stream):
    later = Event(stream.topic, "k", b"\x00\xff", "order.expired", {"v": "é"}, "image/png", id="é 'x\"")
    schedule(managed, [Event(stream.topic, "k")], HOUR)
    with managed.relay(stream.url) as relay:
        live = managed.publish([Event(stream.topic, "k")])
        stream.wait_for(relay, live)
        due_at = time_from_now(managed, 0.7)
        stream.wait_for(relay, live + schedule(managed, [later], at=due_at))
        relay.stop()
    message = stream.broker.received(stream.topic)[-1]
    assert (message.id, message.key, message.payload) == (later.id, "k", later.payload)
    [(created_at, *rest)] = managed.sql(
        f"SELECT created_at, type, content_type FROM {managed.tables}events ORDER BY seq DESC LIMIT 1"
    )
    assert created_at >= due_at and rest == [later.type, later.content_type]
    assert managed.status()["scheduled"] == 1


def test_once_moves_what_is_due_by_time_and_then_by_scheduling(polled, stream):
    # More than a batch holds, in rows and in bytes.
    large = [Event(stream.topic, "key-0", bytes([n]) * (1 << 20)) for n in range(6)]
    last = schedule(polled, numbered(stream.topic, 2100) + large, -60)
    first = schedule(polled, numbered(stream.topic, 50), -HOUR)
    schedule(polled, [Event(stream.topic)], HOUR)
    polled.run_once(stream.url, "--shards", 2)
    assert outbox_ids(polled) == [event.id for event in first + last]
    assert_complete_and_ordered(first + last, stream.ids())
    assert waiting(polled) == 1


def test_racing_movers_and_cancels_put_each_event_in_the_outbox_once_or_never(managed):
    database = managed
    events = schedule(database, numbered("orders", 6000), HOUR)
    wanted = {event.id for event in events[::20]}

    def cancel_some(ids):
        cancelled = set()
        with contextlib.closing(database.connect()) as connection:
            for id_ in ids:
                if cancel(database, connection, id_):
                    cancelled.add(id_)
                connection.commit()
        return cancelled

    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        relays = [stack.enter_context(database.relay("stdout:", "--pipeline", name)) for name in "abc"]
        for relay in relays:
            relay.wait_until_leading()
        cancelled = cancel_some([events[0].id])
        now = time_from_now(database, 0)
        database.sql(f"UPDATE {database.tables}scheduled SET due_at = {mark_of(database)}", now)
        ordered = [event.id for event in events if event.id in wanted]
        cancelled = cancelled.union(*pool.map(cancel_some, [ordered, ordered[::-1]]))
        relays[0].wait_for(lambda: waiting(database) == 0, "the schedule to empty")
        assert not any("cannot enter" in relay.log() for relay in relays)
    assert outbox_ids(database) == [event.id for event in events if event.id not in cancelled]


# Each makes the move of the event "gate" wait, inside its transaction, for a row that a test has locked.
GATES = {
    "postgres": [
        "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN UPDATE public.gate SET n = n + 1; RETURN NEW; END'",
        "CREATE TRIGGER gate BEFORE INSERT ON outferry.events FOR EACH ROW WHEN (NEW.id = 'gate')"
        " EXECUTE FUNCTION pass()",
    ],
    "mysql": [
        "CREATE TRIGGER gate BEFORE INSERT ON outferry_events FOR EACH ROW"
        " IF NEW.id = 'gate' THEN UPDATE gate SET n = n + 1; END IF"
    ],
}
WAITING_SESSIONS = {
    "postgres": "SELECT count(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND wait_event_type = 'Lock'",
    "mysql": "SELECT count(*) FROM information_schema.processlist"
    " WHERE db = DATABASE() AND info LIKE 'UPDATE gate%'",
}


@contextlib.contextmanager
def stopped_in_a_move(outbox, events):
    """Yields a relay whose move of these events has begun, and the function that lets the move end."""
    for statement in [
        "CREATE TABLE gate (n integer)",
        "INSERT INTO gate VALUES (0)",
        *GATES[engine_of(outbox)],
    ]:
        outbox.sql(statement)
    with outbox.relay("stdout:", "--lease", "2m") as relay, contextlib.closing(outbox.connect()) as gate:
        gate.cursor().execute("UPDATE gate SET n = 1")
        schedule(outbox, events, -60)
        relay.wait_for(lambda: outbox.sql(WAITING_SESSIONS[engine_of(outbox)])[0][0], "the move to begin")
        yield relay, gate.rollback


@on_servers
def test_a_move_under_way_holds_up_no_writer_and_no_second_mover_overtakes_it(database):
    moving = [Event("orders", "k"), Event("orders", "k", id="gate")]
    [_, far] = schedule(database, numbered("orders", 2), HOUR)
    with stopped_in_a_move(database, moving) as (relay, go_on):
        follower = schedule(database, [Event("orders", "k")], -1)
        [live] = database.publish([Event("orders")])
        with contextlib.closing(database.connect()) as connection:
            assert cancel(database, connection, far.id)
            connection.commit()
        assert "leaving scheduled events" in database.run_once("stdout:", "--pipeline", "other").stderr
        assert outbox_ids(database) == [live.id]
        go_on()
        relay.wait_for(lambda: waiting(database) == 1, "the move to end")
    assert [id_ for id_ in outbox_ids(database) if id_ != live.id] == [e.id for e in moving + follower]


@on_servers
def test_a_cancel_of_an_event_that_is_being_moved_is_false_and_needs_no_word_from_the_relay(database):
    with stopped_in_a_move(database, [Event("orders", id="gate")]) as (relay, go_on):
        with contextlib.closing(database.connect()) as connection, ThreadPoolExecutor() as pool:
            relay.freeze()
            answer = pool.submit(cancel, database, connection, "gate")
            go_on()
            assert answer.result(30) is False
        assert outbox_ids(database) == ["gate"]


@on_servers
def test_an_open_cancel_holds_up_only_its_own_events(database, stream):
    locked = schedule(database, [Event(stream.topic) for _ in range(2100)], -60)
    free = schedule(database, numbered(stream.topic, 5), -1)
    with contextlib.closing(database.connect()) as connection:
        assert all(cancel(database, connection, event.id) for event in locked)
        with database.relay(stream.url) as relay:
            stream.wait_for(relay, free)
            connection.rollback()
            stream.wait_for(relay, free + locked)


def test_a_move_whose_answer_is_lost_is_not_repeated(postgres, stream):
    with Proxy(postgres.server.port) as proxy, postgres.through(proxy.port).relay(stream.url) as relay:
        cuts = []

        def cut_after_the_move(link, data):
            if b"WITH locked" in data and not cuts:
                cuts.append(link)
                link.drops_replies = True

        proxy.on_request = cut_after_the_move
        events = schedule(postgres, numbered(stream.topic, 20))
        relay.wait_for(lambda: waiting(postgres) == 0, "the move")
        proxy.cut()
        events += schedule(postgres, numbered(stream.topic, 20))
        stream.wait_for(relay, events)
    assert cuts and outbox_ids(postgres) == [event.id for event in events]


def test_a_locked_schedule_does_not_hold_up_live_events(postgres, stream):
    with postgres.relay(stream.url) as relay, postgres.connect() as maintenance:
        relay.wait_until_leading()
        maintenance.execute("LOCK outferry.scheduled")
        relay.wait_for(lambda: postgres.sql(WAITING_SESSIONS["postgres"])[0][0], "a look at the schedule")
        stream.wait_for(relay, postgres.publish(numbered(stream.topic, 5)))
        # The connection that records progress is also the one that looks for due events.
        relay.wait_for(
            lambda: postgres.sql("SELECT published FROM outferry.leases") == [(5,)], "the position"
        )
        assert relay.log().count("leading") == 1


def test_an_idle_relay_keeps_no_connection_for_the_schedule(postgres, stream):
    sessions = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    schedule(postgres, [Event(stream.topic)], HOUR)
    with postgres.relay(stream.url) as relay:
        stream.wait_for(relay, schedule(postgres, [Event(stream.topic)]))
        relay.wait_for(lambda: postgres.sql(sessions) == [(2,)], "only the ledger's and the reader's")


RULES = {
    "postgres": (
        "ALTER TABLE outferry.events ADD CONSTRAINT no_bad CHECK (type <> 'bad')",
        "ALTER TABLE outferry.events DROP CONSTRAINT no_bad",
    ),
    "mysql": (
        "ALTER TABLE outferry_events ADD CONSTRAINT no_bad CHECK (type <> 'bad')",
        "ALTER TABLE outferry_events DROP CONSTRAINT no_bad",
    ),
    "sqlite": (
        "CREATE TRIGGER no_bad BEFORE INSERT ON outferry_events WHEN new.type = 'bad'"
        " BEGIN SELECT RAISE(ABORT, 'no_bad'); END",
        "DROP TRIGGER no_bad",
    ),
}


def test_an_event_that_the_outbox_refuses_holds_up_only_its_key_and_says_why(database, stream):
    add_rule, drop_rule = RULES[engine_of(database)]
    database.sql(add_rule)
    stuck = [Event(stream.topic, "k", type="bad"), Event(stream.topic, "k"), Event(stream.topic, type="bad")]
    before, after = numbered(stream.topic, 30), [*numbered(stream.topic, 30), Event(stream.topic)]
    schedule(database, before + stuck + after, -1)
    with database.relay(stream.url) as relay:
        stream.wait_for(relay, before + after)
        assert re.search(f"scheduled event {stuck[0].id} .* cannot enter the outbox: .*no_bad", relay.log())
        listed = database.json("scheduled", "list")["events"]
        assert [(e["id"], "no_bad" in (e["last_error"] or "")) for e in listed] == [
            (event.id, event.type == "bad") for event in stuck
        ]
        database.sql(drop_rule)
        stream.wait_for(relay, before + after + stuck)


def test_once_fails_if_a_due_event_stays_but_delivers_the_rest(sqlite, stream):
    sqlite.sql(RULES["sqlite"][0])
    [_, good] = schedule(sqlite, [Event(stream.topic, type="bad"), Event(stream.topic)], -1)
    done = sqlite.run_once(stream.url, "--stall-timeout", "4s", expect=1)
    assert "cannot enter the outbox" in done.stderr.splitlines()[-1]
    assert stream.ids() == [good.id]


def test_a_flood_enters_the_outbox_no_faster_than_it_is_delivered(postgres, stream):
    postgres.sql(
        "INSERT INTO outferry.scheduled (due_at, topic) SELECT now(), %s FROM generate_series(1, 200000)",
        stream.topic,
    )
    with postgres.relay(stream.url, "--max-rate", 1000, "--window-events", 500) as relay:
        relay.wait_for(stream.count, "the first of the flood")
        [live] = postgres.publish([Event(stream.topic)])
        relay.wait_for(lambda: live.id in stream.ids(), "the live event", 60)
        assert waiting(postgres) > 0


def test_a_paused_pipeline_still_moves_events_for_the_others(sqlite):
    sqlite.run_once("stdout:")
    sqlite.command("pipeline", "pause", "default")
    schedule(sqlite, numbered("orders", 4500), -1)
    with sqlite.relay("stdout:", "--window-events", 64) as relay:
        relay.wait_for(lambda: sqlite.has_counts(pending=4500), "every event to be pending")


def test_a_relay_on_an_older_schema_begins_to_move_events_after_init(tmp_path, stream):
    outbox = install_up_to(SqliteOutbox(tmp_path / "app.db"), "additions/003")
    with outbox.relay(stream.url) as relay:
        live = outbox.publish(numbered(stream.topic, 3))
        stream.wait_for(relay, live)
        assert "cannot see scheduled events" in relay.log()
        assert "scheduled events; run `outferry init`" in outbox.command("check", "--to", stream.url).stdout
        assert outbox.status()["scheduled"] is None
        assert "outferry init" in outbox.command("scheduled", "list", expect=2).stderr
        stream.wait_for(relay, live + schedule(outbox.init(), [Event(stream.topic)]))


@on_servers
def test_a_relay_without_the_grants_delivers_as_before_and_names_them(database, stream):
    role, operator = first_release_roles(database)
    due = schedule(database, [Event(stream.topic)], -1)
    [warning] = re.findall(
        r"warn .*cannot send scheduled events.*", role.command("check", "--to", stream.url).stdout
    )
    with role.relay(stream.url) as relay:
        live = database.publish([Event(stream.topic)])
        stream.wait_for(relay, live)
        assert re.search("warning .* cannot (see|send) scheduled events", relay.log())
        # On MySQL, a role cannot tell whether a table that it was not granted has rows.
        if engine_of(database) == "postgres":
            assert "1 event is scheduled" in warning
            relay.wait_for(lambda: "GRANT" in (operator.status()["problem"] or ""), "the problem in `status`")
        for grant in re.findall("GRANT [^;]*;", warning):
            database.sql(grant)
        stream.wait_for(relay, live + due)
