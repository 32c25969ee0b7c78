"""Wherever a relay or a command is frozen or cut off, it holds no lock that the application needs."""

import contextlib

import pytest

from harness.history import ids_of, prune, publish_old, stored_ids
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.postgres import PgBouncer
from harness.proxy import Proxy
from harness.stalls import Stalls, impatient_connection
from harness.table import MINIMAL, Table, conforming_table, minimal_row


def deliver_around_a_dead_event(outbox, stream, publish):
    """Sends, parks, retries, discards, and sends from the parked table."""
    dead, *events = publish([Event("", "key-0"), *numbered(stream.topic, 6, keys=2)])
    outbox.run_once(stream.url, expect=3)
    outbox.command("dead", "retry", "--all")
    outbox.run_once(stream.url, expect=3)
    outbox.command("dead", "discard", dead.id)
    outbox.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    return dead


@pytest.mark.parametrize("name", ["postgres", "cdc", "mysql"])
def test_the_managed_table_stays_writable(request, name, stream):
    outbox = request.getfixturevalue(name)
    with Stalls(outbox, f"UPDATE {outbox.tables}events SET type = 'changed'") as stalls:
        deliver_around_a_dead_event(outbox, stream, lambda events: publish_old(outbox, events))
        outbox.command("replay", "--pipeline", "default", "--topic", stream.topic)
        outbox.run_once(stream.url)
        assert "Pruned 7 events" in prune(outbox, "--archive", "table").stdout
        outbox.command("pipeline", "remove", "default")
    assert stalls.count > 100
    assert stored_ids(outbox) == []


@pytest.mark.parametrize(
    ("name", "after_publish"),
    [
        ("postgres", "mark"),
        ("postgres", "delete"),
        ("mysql", "mark"),
        ("mysql", "delete"),
        ("pooled", "mark"),
    ],
)
def test_a_table_of_the_users_stays_writable(request, name, after_publish, stream):
    outbox = conforming_table(request.getfixturevalue("postgres" if name == "pooled" else name))
    outbox.run_arguments += ("--after-publish", after_publish)
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(PgBouncer(outbox.server.port)).port if name == "pooled" else None
        stack.enter_context(Stalls(outbox, "UPDATE outbox SET event_type = 'changed'", port=port))
        dead = deliver_around_a_dead_event(outbox, stream, outbox.publish)
        if after_publish == "mark":
            outbox.command("prune", "--table", "outbox", "--older-than", "now")
    assert outbox.sql("SELECT id FROM outbox") == [(dead.id,)]


def test_a_table_of_the_users_stays_writable_while_cdc_is_set_up_and_marks_it(cdc, stream):
    cdc.command("pipeline", "remove", "default")
    conforming_table(cdc).run_arguments += ("--mode", "cdc")
    with Stalls(cdc, "UPDATE outbox SET event_type = 'changed'"):
        dead = deliver_around_a_dead_event(cdc, stream, cdc.publish)
        cdc.command("pipeline", "remove", "default")
    assert cdc.sql("SELECT id FROM outbox WHERE published_at IS NULL") == [(dead.id,)]


def test_a_long_prune_leaves_the_managed_table_writable(postgres):
    rows = "SELECT 't', '2020-01-01' FROM generate_series(1, 16000)"
    postgres.sql(f"INSERT INTO outferry.events (topic, created_at) {rows}")
    postgres.run_once("stdout:", "--start", "now")
    with Stalls(postgres, "DELETE FROM outferry.events WHERE seq % 1000 = 0"):
        assert "Pruned 16000 events" in prune(postgres).stdout


@pytest.mark.parametrize("name", ["postgres", "mysql"])
def test_a_mark_that_finds_one_row_locked_lets_go_of_the_others(request, name, stream):
    outbox = request.getfixturevalue(name)
    table, marks = Table(outbox, MINIMAL), []
    table.add(*(minimal_row(stream.topic, key) for key in "abc"))
    with Proxy(outbox.server.port) as proxy, outbox.connect() as slow, impatient_connection(outbox) as other:
        proxy.on_request = lambda _, data: (
            b'SET "published_at"' in data and b"/i3/" in data and marks.append(data)
        )
        slow.cursor().execute("SELECT 1 FROM outbox WHERE id = 3 FOR UPDATE")
        with outbox.through(proxy.port).relay(stream.url) as relay:
            # MySQL cannot refuse to wait for a row.
            if getattr(outbox.server, "is_mariadb", True):
                relay.wait_for(lambda: len(marks) > 1, "the mark to be tried again")
                other.cursor().execute("UPDATE outbox SET payload = '{}' WHERE id = 1")
                other.commit()
            slow.commit()
            relay.wait_for(lambda: table.unpublished() == [], "the marks")
    assert sorted(stream.ids()) == ["1", "2", "3"]


def test_a_relay_that_was_replaced_marks_nothing(postgres_table, stream):
    outbox, depositions = postgres_table, []

    def depose_before_the_first_send(_link, data):
        if b"XADD" in data and not depositions:
            depositions.append(outbox.sql("UPDATE outferry.leases SET epoch = epoch + 1, holder = 'another'"))

    events = outbox.publish(numbered(stream.topic, 1))
    with Proxy(stream.broker.port) as proxy:
        proxy.on_request = depose_before_the_first_send
        with outbox.relay(stream.broker.url(proxy.port), "--lease", "1m") as relay:
            relay.wait_for_log("the lease was lost")
    assert stream.ids() == ids_of(events)
    assert outbox.sql("SELECT published_at FROM outbox") == [(None,)]
