"""Row policies that bind the relay's role."""

import json

import pytest

from harness.cdc import DebeziumOutbox
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.postgres import PgBouncer
from harness.table import conforming_table

FIX = "BYPASSRLS"


def as_relay(outbox):
    """Makes the outbox's commands use a role of their own, which owns nothing. Returns the role."""
    role = f"relay_{outbox.database}"
    outbox.sql(f"CREATE ROLE {role} LOGIN REPLICATION")
    outbox.sql(f"GRANT USAGE ON SCHEMA outferry TO {role}")
    outbox.sql(f"GRANT ALL ON ALL TABLES IN SCHEMA outferry, public TO {role}")
    outbox.url = outbox.server.url(outbox.database, user=role)
    return role


def protect(outbox, table, *policies):
    statements = [f"CREATE POLICY p{n} ON {table} {policy}" for n, policy in enumerate(policies)]
    outbox.sql("; ".join([f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY", *statements]))


def assert_refused(outbox, *arguments):
    done = outbox.command(*arguments, expect=None)
    assert FIX in done.stdout + done.stderr, done
    # `status` shows the pipeline as broken, and goes on to the others.
    assert done.returncode != 0 or arguments == ("status",), done


def assert_cannot_run(outbox, stream):
    assert_refused(outbox, "check", "--to", stream.url, *outbox.run_arguments)
    assert_refused(
        outbox, "run", "--once", "--stall-timeout", "2s", "--to", stream.url, *outbox.run_arguments
    )


HIDING = {
    "no policy": [],
    "a condition": ["USING (key <> 'key-1')"],
    "another role's": ["TO postgres USING (true)"],
    "restrictive": ["USING (true)", "AS RESTRICTIVE USING (key <> 'key-1')"],
    "only restrictive": ["AS RESTRICTIVE USING (true)"],
    "another command's": ["FOR UPDATE USING (true)"],
    "only a check": ["WITH CHECK (true)"],
}
HARMLESS = {
    "true": ["USING (true)"],
    "true beside a condition": ["USING (key = 'none')", "TO {role} USING (true)"],
    "through a group": ["TO pg_monitor USING (true)"],
    "one for each command": ["FOR SELECT USING (true)", "FOR DELETE USING (true)"],
    "another role's restriction": ["USING (true)", "AS RESTRICTIVE TO postgres USING (false)"],
    "a restriction of inserts": ["USING (true)", "AS RESTRICTIVE FOR INSERT WITH CHECK (topic <> '')"],
}


@pytest.mark.parametrize("policies", HIDING.values(), ids=HIDING)
def test_a_policy_that_could_hide_events_stops_reading_counting_and_pruning(postgres, stream, policies):
    role = as_relay(postgres)
    postgres.run_once(stream.url)
    events = postgres.publish(numbered(stream.topic, 10))
    protect(postgres, "outferry.events", *policies)
    assert_cannot_run(postgres, stream)
    assert_refused(postgres, "status")
    assert_refused(postgres, "prune", "--older-than", "0s")
    postgres.sql(f"ALTER ROLE {role} {FIX}")
    postgres.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())


@pytest.mark.parametrize("policies", HARMLESS.values(), ids=HARMLESS)
def test_policies_that_hide_nothing_keep_working(postgres, stream, policies):
    role = as_relay(postgres)
    postgres.sql(f"GRANT pg_monitor TO {role}")
    protect(postgres, "outferry.events", *(policy.format(role=role) for policy in policies))
    events = postgres.publish(numbered(stream.topic, 10))
    postgres.command("check", "--to", stream.url)
    postgres.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())
    assert postgres.has_counts()
    postgres.command("prune", "--older-than", "0s")
    assert postgres.sql("SELECT count(*) FROM outferry.events") == [(0,)]


@pytest.mark.parametrize("before", ["no policy", "a harmless policy"])
@pytest.mark.parametrize("table", ["outferry.events", "outbox"])
def test_a_policy_that_is_added_under_a_running_relay_passes_nothing(postgres, stream, table, before):
    if table == "outbox":
        conforming_table(postgres)
    role = as_relay(postgres)
    if before == "a harmless policy":
        protect(postgres, table, "USING (true)")
    with postgres.relay(stream.url) as relay:
        events = postgres.publish(numbered(stream.topic, 10))
        stream.wait_for(relay, events)
        postgres.sql(f"DROP POLICY IF EXISTS p0 ON {table}")
        protect(postgres, table, "USING (id <> 'hidden')")
        events += postgres.publish([Event(stream.topic, "a", id="hidden"), Event(stream.topic, "a")])
        relay.wait_for_log("CREATE POLICY outferry ON")
        assert_cannot_run(postgres, stream)
        assert_refused(postgres, "status")
        postgres.sql(f"CREATE POLICY outferry ON {table} TO {role} USING (true)")
        stream.wait_for(relay, events)


def test_a_policy_is_noticed_through_a_pooler_and_binds_an_owner_only_by_force(postgres, stream):
    role = as_relay(postgres)
    postgres.sql(f"ALTER TABLE outferry.events OWNER TO {role}")
    protect(postgres, "outferry.events")
    with PgBouncer(postgres.server.port) as pooler:
        pooler.write("users.txt", f'"postgres" ""\n"{role}" ""\n')
        pooler.admin("RELOAD")
        postgres.url = pooler.url(postgres.database, user=role)
        with postgres.relay(stream.url) as relay:
            events = postgres.publish(numbered(stream.topic, 10))
            stream.wait_for(relay, events)
            postgres.sql("ALTER TABLE outferry.events FORCE ROW LEVEL SECURITY")
            events += postgres.publish(numbered(stream.topic, 10))
            relay.wait_for_log("CREATE POLICY outferry ON")
            postgres.sql("CREATE POLICY outferry ON outferry.events USING (true)")
            stream.wait_for(relay, events)


@pytest.mark.parametrize("table", ["parked", "leases", "pipelines", "intents", "replays"])
def test_a_policy_on_the_ledger_stops_the_relay_and_the_counts(postgres, stream, table):
    as_relay(postgres)
    postgres.publish([Event(stream.topic, "a", headers=[])])
    postgres.run_once(stream.url, expect=3)
    postgres.publish([Event(stream.topic, "a")])
    protect(postgres, f"outferry.{table}", "USING (false) WITH CHECK (true)")
    assert_cannot_run(postgres, stream)
    assert_refused(postgres, "status")
    assert stream.count() == 0


def test_a_policy_that_hides_a_pipeline_does_not_let_its_events_be_pruned(postgres, stream):
    as_relay(postgres)
    postgres.run_once(stream.url, "--pipeline", "behind")
    postgres.publish(numbered(stream.topic, 10))
    postgres.run_once(stream.url)
    protect(postgres, "outferry.pipelines", "USING (name = 'default')")
    assert_refused(postgres, "prune", "--older-than", "0s")
    assert postgres.sql("SELECT count(*) FROM outferry.events") == [(10,)]


def test_pruning_says_so_if_it_may_read_but_not_delete(postgres, stream):
    as_relay(postgres)
    protect(postgres, "outferry.events", "FOR SELECT USING (true)")
    postgres.publish(numbered(stream.topic, 10))
    postgres.run_once(stream.url)
    assert_refused(postgres, "prune", "--older-than", "0s")


def test_rows_that_can_be_read_but_not_marked_are_not_sent(postgres_table, stream):
    as_relay(postgres_table)
    protect(postgres_table, "outbox", "FOR SELECT USING (true)")
    postgres_table.publish(numbered(stream.topic, 10))
    assert_cannot_run(postgres_table, stream)
    assert stream.count() == 0


def test_policies_of_other_tables_and_of_partitions_do_not_matter(postgres, stream):
    postgres.sql("""
        CREATE TABLE outbox (id bigserial PRIMARY KEY, topic text, key text, payload json,
          published_at timestamptz) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF outbox DEFAULT;
        CREATE TABLE tenants (name text)""")
    as_relay(postgres)
    protect(postgres, "part")
    protect(postgres, "tenants")
    postgres.sql("INSERT INTO outbox (topic, payload) VALUES (%s, %s)", stream.topic, json.dumps({}))
    postgres.run_once(stream.url, "--table", "outbox")
    assert stream.count() == 1


def test_the_copy_before_the_log_needs_every_row(postgres_server, stream):
    with DebeziumOutbox.on(postgres_server).create() as outbox:
        outbox.sql("CREATE PUBLICATION events FOR TABLE outbox")
        outbox.run_arguments += ("--publication", "events")
        as_relay(outbox)
        events = outbox.publish(numbered(stream.topic, 10))
        protect(outbox, "outbox", "USING (aggregateid <> 'key-1')")
        assert_cannot_run(outbox, stream)
        outbox.sql("CREATE POLICY outferry ON outbox USING (true)")
        outbox.run_once(stream.url)
        assert_complete_and_ordered(events, stream.ids())
