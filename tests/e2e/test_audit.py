"""The steps in docs/audit.md for which no other test shows that they spare an unsent event."""

import contextlib
import re
import shutil
import sqlite3

import pytest

from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.process import ROOT
from harness.proxy import Proxy

# No renewal falls inside a test, so a backup has the same revision as the leader's lease.
LONG_LEASE = ("--lease", "10m")


def test_every_test_that_the_audit_names_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/audit.md").read_text()))
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(named) > 30
    assert named - set(re.findall(r"def (test_\w+)", sources)) == set()


def back_up_sqlite(outbox, folder):
    """Returns the function that restores the backup into the open database."""

    def copy(source, target):
        with (
            contextlib.closing(sqlite3.connect(source)) as one,
            contextlib.closing(sqlite3.connect(target, timeout=30)) as other,
        ):
            one.backup(other)

    copy(outbox.path, folder / "backup.db")
    return lambda: copy(folder / "backup.db", outbox.path)


def back_up_mysql(outbox, _folder):
    [(counter,)] = outbox.sql("SELECT last_commit_order FROM outferry_outbox")
    outbox.sql("CREATE TABLE backup AS SELECT * FROM outferry_leases")

    def restore():
        with outbox.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM outferry_events WHERE commit_order > {counter}")
            cursor.execute("REPLACE INTO outferry_leases SELECT * FROM backup")
            cursor.execute(f"UPDATE outferry_outbox SET last_commit_order = {counter}")
            connection.commit()

    return restore


@pytest.mark.parametrize("written_since", [5, 40])
@pytest.mark.parametrize(("database", "back_up"), [("sqlite", back_up_sqlite), ("mysql", back_up_mysql)])
def test_a_restore_under_a_relay_that_has_read_ahead_skips_no_new_event(
    request, stream, tmp_path, database, back_up, written_since
):
    outbox = request.getfixturevalue(database)
    with (
        Proxy(stream.broker.port) as broker,
        outbox.relay(stream.broker.url(broker.port), *LONG_LEASE) as relay,
    ):
        events = outbox.publish(numbered(stream.topic, 10))
        stream.wait_for(relay, events)
        relay.wait_for(outbox.has_counts, "the position to be recorded")
        restore = back_up(outbox, tmp_path)
        broker.refusing = True
        broker.cut()
        outbox.publish(numbered("undone-by-the-restore", 20))
        relay.wait_for_log("sink unavailable")

        outbox.freeze(relay)
        restore()
        events += outbox.publish(numbered(stream.topic, written_since))
        relay.thaw()
        relay.wait_for(lambda: relay.log().count("leading") > 1, "the relay to start over")
        broker.refusing = False
        stream.wait_for(relay, events)


@pytest.mark.parametrize("how", ["a new folder", "a link"])
def test_a_relay_follows_an_sqlite_file_that_is_replaced(sqlite, stream, tmp_path, how):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        shutil.copy(sqlite.path, tmp_path / name / "app.db")
    live = tmp_path / "live"
    live.symlink_to("old") if how == "a link" else (tmp_path / "old").rename(live)
    outbox = type(sqlite)(live / "app.db")
    with outbox.relay(stream.url, *LONG_LEASE) as relay:
        events = outbox.publish(numbered(stream.topic, 20))
        stream.wait_for(relay, events)
        live.rename(tmp_path / "retired")
        live.symlink_to("new") if how == "a link" else (tmp_path / "new").rename(live)
        stream.wait_for(relay, events + outbox.publish(numbered(stream.topic, 5)))


@pytest.mark.parametrize("database", ["postgres", "mysql"])
def test_start_now_passes_no_event_that_commits_afterwards(request, stream, database):
    outbox = request.getfixturevalue(database)
    late = Event(stream.topic)
    with outbox.connect() as slow:
        outbox.insert(slow, [late])
        outbox.publish(numbered(stream.topic, 5))
        outbox.run_once(stream.url, "--start", "now")
        slow.commit()
    outbox.command("prune", "--older-than", "0s")
    outbox.run_once(stream.url)
    assert stream.ids() == [late.id]


def test_a_discard_takes_only_the_named_event_of_the_named_pipeline(polled, stream):
    dead = polled.publish([Event(stream.topic, key, headers=[]) for key in "ab"])
    followers = polled.publish([Event(stream.topic, key) for key in "ab"])
    for pipeline in ("default", "other"):
        polled.run_once(stream.url, "--pipeline", pipeline, expect=3)
    polled.command("dead", "discard", "--pipeline", "default", dead[0].id)
    for pipeline in ("default", "other"):
        polled.run_once(stream.url, "--pipeline", pipeline, expect=3)
    assert stream.ids() == [followers[0].id]
    assert polled.has_counts(dead=1, held=1)
    assert polled.has_counts("other", dead=2, held=2)


def test_removing_a_pipeline_leaves_the_others_their_pending_and_parked_events(polled, stream):
    polled.publish([Event(stream.topic, "a", headers=[])])
    for pipeline in ("default", "removed"):
        polled.run_once(stream.url, "--pipeline", pipeline, expect=3)
    events = polled.publish(numbered(stream.topic, 10))
    polled.run_once("stdout:", "--pipeline", "removed", expect=3)
    polled.command("pipeline", "remove", "removed", "--force")
    polled.command("prune", "--older-than", "0s")
    polled.run_once(stream.url, expect=3)
    assert_complete_and_ordered(events, stream.ids())
    assert polled.has_counts(dead=1)


DAMAGED = [
    "nonsense",
    "-7",
    "cursor",
    "cursor 5",
    "cursor x 1:1:",
    "cursor 5 9",
    "cursor 5 9:3:",
    "cursor 5 3:9:12",
    "cursor 5 1:1: late 2 ::",
    "cdc slot",
    "cdc s 0/0 0 - - 0 stay 0 | cursor 5 :",
]


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mysql"])
def test_a_damaged_position_is_refused_and_lets_nothing_be_pruned(request, stream, database):
    outbox = request.getfixturevalue(database)
    outbox.run_once(stream.url, "--shards", 2)
    outbox.publish(numbered(stream.topic, 10))
    for position in DAMAGED:
        outbox.sql(f"UPDATE {outbox.tables}leases SET position = '{position}' WHERE shard = 1")
        assert "damaged" in outbox.command("status").stdout, position
        done = outbox.command("prune", "--older-than", "0s", expect=None)
        assert done.returncode >= 0 and "damaged" in done.stdout + done.stderr, (position, done)
    assert outbox.sql(f"SELECT count(*) FROM {outbox.tables}events") == [(10,)]
