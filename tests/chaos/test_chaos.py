"""A short run, and proof that a run fails when the delivery is wrong."""

import contextlib
import dataclasses
import itertools
import random
import subprocess
import sys
from collections import Counter

import pytest

from chaos.application import Application
from chaos.audit import audit
from chaos.rig import Rig, Servers
from chaos.scenario import Scenario
from chaos.waits import LIMIT_SECONDS, WaitRecorder
from harness.brokers.webhook import Answer
from harness.outbox import assert_complete_and_ordered, numbered
from harness.process import wait_until
from harness.proxy import Proxy
from harness.schedule import waiting


@pytest.fixture(scope="module")
def servers():
    with Servers() as started:
        yield started


@pytest.mark.parametrize(
    ("outbox", "sink", "seed"),
    [
        ("postgres-sharded", "redis", 1),
        ("postgres-cdc", "nats", 2),
        ("mysql-table", "webhook", 3),
        ("sqlite", "jsonl", 4),
    ],
)
def test_the_guarantees_hold_under_faults(servers, outbox, sink, seed):
    result = Scenario(servers, outbox, sink, seed).run(rounds=2)
    assert not result.violations, f"{result.violations}\n{result.log}"
    assert result.events > 0 and result.faults.total() >= 2


def test_a_relay_survives_a_cut_at_each_of_the_first_statements_of_a_term(servers):
    """Of all readers, this one asks the database the most while the term is being set up."""
    with Rig(servers, "postgres-cdc-table", "redis", random.Random(1)) as rig:
        outbox, broker = rig.open_outbox(), servers.get("redis")
        topic, proxy = broker.new_topic(), rig.enter_context(Proxy(rig.database_port))
        relay = rig.enter_context(outbox.through(proxy.port).relay(broker.url(), "--outage-backoff", "1ms"))
        requests, last_term = Counter(), 6

        def cut_nth_term_at_its_nth_request(link, data):
            term = relay.log().count("leading")
            requests[term] += 1
            if requests[term] == term <= last_term:
                proxy.cut()

        proxy.on_request = cut_nth_term_at_its_nth_request
        relay.wait_for(lambda: requests[last_term + 1], "a term that is not cut", 120)
        events = outbox.publish(numbered(topic, 20))
        relay.wait_for(lambda: broker.count(topic) == len(events), "the events", 60)
        assert_complete_and_ordered(events, [message.id for message in broker.received(topic)])


def test_a_scenario_fails_when_a_good_event_dies_or_another_is_invented(servers, monkeypatch):
    endpoint, refused = servers.get("webhook"), []

    def refuse_once_and_invent(request):
        # Probes have no padding, and are not audited.
        if b"pad" not in request.body or refused:
            return Answer()
        refused.append(request)
        endpoint.requests.append(dataclasses.replace(request, body=b"invented", status=204))
        return Answer(413)

    monkeypatch.setattr(endpoint, "respond", refuse_once_and_invent)
    result = Scenario(servers, "sqlite", "webhook", seed=1).run(rounds=0)
    assert set(result.violations) == {"blame", "phantom"}, result.log


@contextlib.contextmanager
def locked_by_another_program(outbox):
    if hasattr(outbox, "server"):
        with outbox.connect() as connection:
            connection.cursor().execute(f"SELECT 1 FROM {outbox.tables}events FOR UPDATE")
            yield
        return
    script = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1])"
    script += "; db.execute('BEGIN IMMEDIATE'); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", script, outbox.path], stdin=subprocess.PIPE):
        yield


@pytest.mark.parametrize("database", ["postgres", "mysql", "sqlite"])
def test_a_writer_notices_a_lock_that_is_kept_from_it(servers, database):
    with Rig(servers, database, "jsonl", random.Random(1)) as rig:
        outbox = rig.open_outbox()
        outbox.publish(numbered("orders", 1))
        with WaitRecorder(outbox, outbox.tables + "events") as waits:
            wait_until(lambda: waits.writes, "a write")
            assert waits.longest_seconds == 0
            with locked_by_another_program(outbox):
                wait_until(lambda: waits.longest_seconds > LIMIT_SECONDS, "a long wait")


@pytest.fixture
def written(servers):
    """A racing application's outbox that no relay has read yet, with its topic and its record."""
    outbox, topic = servers.get("postgres").new_outbox().init(), servers.get("redis").new_topic()
    with Application(outbox, topic, seed=1) as application:
        wait_until(lambda: sum(e.key == "account-0" for e in application.committed()) > 10, "events")
    return outbox, topic, application.committed()


FIRST = "(SELECT min(seq) FROM outferry.events WHERE key = 'account-0')"
# Each makes a faithful relay deliver what a faulty one would.
PLANTED = {
    "loss": f"DELETE FROM outferry.events WHERE seq = {FIRST}",
    "phantom": "INSERT INTO outferry.events (topic, payload) SELECT min(topic), '1' FROM outferry.events",
    "id": f"UPDATE outferry.events SET id = gen_random_uuid() WHERE seq = {FIRST}",
    "order": f"WITH moved AS (DELETE FROM outferry.events WHERE seq = {FIRST} RETURNING *)"
    " INSERT INTO outferry.events (id, topic, key, payload) SELECT id, topic, key, payload FROM moved",
}


@pytest.mark.parametrize("kind", PLANTED)
def test_the_audit_finds_a_planted_fault_and_nothing_else(servers, written, kind):
    outbox, topic, committed = written
    outbox.sql(PLANTED[kind])
    outbox.run_once(servers.get("redis").url())
    violations = audit(committed, servers.get("redis").received(topic))
    assert {name: len(cases) for name, cases in violations.items()} == {kind: 1}


ENTER = "INSERT INTO outferry.events (id, topic, type) SELECT id, 'other', 'timer' FROM"
# Each does to the outbox what a faulty mover would.
PLANTED_MOVES = {
    "cancel": f"{ENTER} cancels LIMIT 1",
    "twice": f"{ENTER} entries LIMIT 1",
    "early": "UPDATE timers SET due_at = due_at + interval '1 h' WHERE id = (SELECT min(id) FROM entries)",
}


def test_the_audit_of_timers_finds_each_planted_fault(servers):
    outbox = servers.get("postgres").new_outbox().init()
    with Application(outbox, "orders", seed=1, schedules=True) as application:
        application.begin_round(transactions=100_000)
        wait_until(lambda: application.timers.cancelled() and waiting(outbox) > 10, "timers and a cancel", 60)
    last_due = "SELECT max(due_at) < now() FROM timers"
    wait_until(lambda: outbox.sql(last_due)[0][0], "every timer to be due")
    outbox.run_once("stdout:")
    assert application.timers.audit() == {}
    for planted, (kind, statement) in enumerate(PLANTED_MOVES.items(), 1):
        outbox.sql(statement)
        violations = application.timers.audit()
        assert kind in violations and len(violations) == planted


def test_a_duplicate_may_come_at_any_time_but_only_with_its_id(servers, written):
    outbox, topic, committed = written
    outbox.run_once(servers.get("redis").url())
    received = servers.get("redis").received(topic)
    assert audit(committed, itertools.chain(received, reversed(received))) == {}
    renamed = dataclasses.replace(received[0], id="another")
    assert list(audit(committed, [*received, renamed])) == ["id"]
