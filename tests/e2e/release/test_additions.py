"""The schema grows by additions, which stop no older relay and which no newer relay needs."""

import re

import pytest

from harness.outbox import numbered
from harness.process import ROOT
from harness.releases import first_release_roles, install_up_to, run_script
from harness.table import engine_of, sent


def additions_of(engine):
    return sorted(path.name for path in ROOT.glob(f"sql/{engine}/additions/*.sql"))


def recorded(outbox):
    names = [name for (name,) in outbox.sql(f"SELECT name FROM {outbox.tables}additions ORDER BY name")]
    return [name.decode() if isinstance(name, bytes) else name for name in names]


def version(outbox):
    return outbox.sql(f"SELECT max(version) FROM {outbox.tables}migrations")[0][0]


def test_every_database_has_the_same_additions():
    assert additions_of("postgres") == additions_of("mysql") == additions_of("sqlite") != []


def test_an_upgrade_records_its_additions_and_leaves_the_version_that_older_relays_check(empty):
    install_up_to(empty)
    assert "001_sinks.sql, 002_actions.sql, 003_scheduled.sql applied" in empty.command("init").stderr
    assert recorded(empty) == additions_of(engine_of(empty))
    assert version(empty) == (4 if engine_of(empty) == "postgres" else 3)
    assert "already" in empty.command("init").stderr


def test_the_printed_upgrade_has_the_additions_and_may_run_twice(empty):
    install_up_to(empty)
    script = empty.command("init", "--print", "--from", version(empty)).stdout
    assert not re.search(r"outferry[._]events", script)
    run_script(empty, script)
    empty.run_once("stdout:")
    run_script(empty, script)
    assert "already" in empty.command("init").stderr
    assert empty.status()["sink"] == "stdout:"


def test_a_relay_delivers_on_the_first_releases_schema_and_names_init(empty, stream):
    outbox = install_up_to(empty)
    assert re.search(r"warn .*outferry init", outbox.command("check", "--to", stream.url).stdout)
    with outbox.relay(stream.url) as relay:
        events = outbox.publish(numbered(stream.topic, 20))
        stream.wait_for(relay, events)
        relay.wait_for(outbox.has_counts, "the position")
        assert "outferry init" in relay.log()
        assert "outferry init" in outbox.command("status").stderr
        assert outbox.status()["sink"] is None

        outbox.init()
        relay.wait_for(lambda: outbox.status()["sink"], "the sink to be recorded with no restart")
        stream.wait_for(relay, events + outbox.publish(numbered(stream.topic, 20)))
        assert relay.log().count("leading") == 1


def test_additions_of_a_later_release_are_ignored(empty):
    outbox, tables = empty.init(), empty.tables
    outbox.sql(f"INSERT INTO {tables}additions VALUES ('999_later.sql')")
    outbox.sql(f"CREATE TABLE {tables}later (id integer)")
    for table in ("pipelines", "leases", "parked", "events"):
        outbox.sql(f"ALTER TABLE {tables}{table} ADD later integer")
    outbox.publish(numbered("orders", 3) + numbered("", 1, keys=1))
    assert len(sent(outbox, expect=3)) == 3
    assert outbox.has_counts(dead=1)
    assert "already" in outbox.command("init").stderr


@pytest.mark.parametrize("empty", ["postgres", "mysql"], indirect=True)
def test_the_first_releases_grants_suffice_to_notice_a_change_of_sink(empty, tmp_path):
    relay, operator = first_release_roles(install_up_to(empty))
    assert "outferry init" in relay.run_once("stdout:").stderr
    empty.init()
    assert "GRANT" not in relay.run_once(f"file:{tmp_path}/events").stderr
    assert "another sink" in relay.run_once("stdout:").stderr
    assert operator.status()["previous_sink"] == f"file:{tmp_path}/events"


@pytest.mark.parametrize("empty", ["postgres", "mysql"], indirect=True)
def test_a_role_that_cannot_record_the_sink_delivers_and_names_the_grant(empty):
    relay, _ = first_release_roles(empty.init())
    empty.sql(f"REVOKE UPDATE ON {empty.tables}pipelines FROM {relay.user}")
    empty.sql(f"GRANT UPDATE (source, retention_us, archive) ON {empty.tables}pipelines TO {relay.user}")
    empty.publish(numbered("orders", 1))
    done = relay.run_once("stdout:", expect=None)
    # PostgreSQL's check of privileges has always asked for the whole table.
    assert len(done.stdout.splitlines()) == (engine_of(empty) == "mysql")
    empty.sql(re.search(r"GRANT [^;]*;", done.stderr)[0])
    relay.run_once("stdout:")
    assert empty.status()["sink"] == "stdout:"
