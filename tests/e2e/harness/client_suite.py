"""What every client does the same, with every database library. Each language's tests inherit it.

An agent is a small program around the installed client. It takes steps as lines of JSON, the same that
clients/cases.json holds, and answers each with a `result` or an `error`.
"""

import contextlib
import json
import os
import select
import subprocess
import uuid
from urllib.parse import urlsplit

import pytest

from harness.java import jdbc_url
from harness.process import ROOT, wait_until
from harness.sqlite import SqliteOutbox

AGENTS = ROOT / "tests/e2e/clients/agents"
CASES = json.loads((ROOT / "clients/cases.json").read_text())
BEGIN, COMMIT, ROLLBACK = ({"sql": word} for word in ("BEGIN", "COMMIT", "ROLLBACK"))


def address_of(outbox):
    if isinstance(outbox, SqliteOutbox):
        jdbc = f"{jdbc_url(outbox)}?transaction_mode=IMMEDIATE"
        return {"path": str(outbox.path), "sqlalchemy": f"sqlite:///{outbox.path}", "jdbc": jdbc}
    url = urlsplit(outbox.url)
    scheme = {"postgres": "postgresql+psycopg", "mysql": "mysql+pymysql"}[url.scheme]
    login = {"host": url.hostname, "port": url.port, "user": url.username, "database": url.path[1:]}
    sqlalchemy = url._replace(scheme=scheme).geturl()
    return {"url": outbox.url, "login": login, "sqlalchemy": sqlalchemy, "jdbc": jdbc_url(outbox)}


class Agent(contextlib.AbstractContextManager):
    def __init__(self, command, library, outbox):
        arguments = [*map(str, command), library, json.dumps(address_of(outbox))]
        # Far from UTC, so that a time which is converted by the process's zone comes out wrong.
        variables = os.environ | {"TZ": "America/St_Johns"}
        self.process = subprocess.Popen(
            arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd="/", env=variables
        )

    def send(self, step):
        print(json.dumps(step), file=self.process.stdin, flush=True)

    def has_answered(self, timeout=0):
        return bool(select.select([self.process.stdout], [], [], timeout)[0])

    def receive(self):
        assert self.has_answered(60), "the agent is stuck"
        return json.loads(self.process.stdout.readline())

    def ask(self, step):
        self.send(step)
        return self.receive()

    def do(self, *steps):
        """Checks each step's `error`, and its `result` if it has one. Returns the results."""
        results = []
        for step in steps:
            reply = self.ask(step)
            assert reply.get("error") == step.get("error"), f"{step} gave {reply}"
            assert "result" not in step or reply["result"] == step["result"], f"{step} gave {reply}"
            results.append(reply.get("result"))
        return results

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def stored_events(outbox, table="events"):
    names = ["id", "topic", "key", "type", "content_type", "headers", "payload"]
    columns = ", ".join(f"e.{name}" for name in names)
    events = []
    for row in outbox.sql(f"SELECT {columns} FROM {outbox.tables}{table} e ORDER BY seq"):
        event = dict(zip(names, row, strict=True))
        if isinstance(event["id"], bytes):
            event["id"] = event["id"].decode()
        if isinstance(event["headers"], str):
            event["headers"] = json.loads(event["headers"])
        if event["payload"] is not None:
            event |= {
                "payload": event["payload"].decode(errors="replace"),
                "payload_hex": event["payload"].hex(),
            }
        events.append(event)
    return events


def effects(outbox):
    return sorted(name for (name,) in outbox.sql("SELECT name FROM effects"))


def charge(effect, id="m1", **message):
    handler = [{"sql": f"INSERT INTO effects VALUES ('{effect}')"}]
    return {"handle": {"id": id} | message, "consumer": "billing", "handler": handler}


def wait_until_blocked(outbox, agent):
    """SQLite shows no waiters; there the agent waits in BEGIN IMMEDIATE."""
    waiting = {
        "postgres": "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        " AND datname = current_database()",
        "mysql": "SELECT count(*) FROM information_schema.processlist WHERE db = database()"
        " AND id <> connection_id() AND info RLIKE 'INSERT|UPDATE|DELETE'",
    }[urlsplit(outbox.url).scheme]
    wait_until(lambda: agent.has_answered() or outbox.sql(waiting)[0][0], "the second consumer to wait")
    assert not agent.has_answered(), f"it did not wait: {agent.receive()}"


class ClientSuite:
    """A subclass has the fixtures `agent_command` and `pairing`, which is "library on database"."""

    @pytest.fixture(scope="class")
    @classmethod
    def database(cls, request, pairing, tmp_path_factory):
        kind = pairing.split()[-1]
        if kind == "sqlite":
            outbox = SqliteOutbox(tmp_path_factory.mktemp("client") / "app.db").init()
            outbox.sql("PRAGMA journal_mode = WAL")
        else:
            outbox = request.getfixturevalue(f"{kind}_server").new_outbox().init()
        outbox.sql("CREATE TABLE effects (name varchar(20))")
        return outbox

    @pytest.fixture(scope="class")
    @classmethod
    def agents(cls, agent_command, pairing, database):
        library = pairing.split()[0]
        with Agent(agent_command, library, database) as one, Agent(agent_command, library, database) as two:
            yield one, two

    @pytest.fixture
    def agent(self, agents, database):
        names = ("events", "scheduled", "inbox", "inbox_versions")
        for table in ("effects", *(database.tables + name for name in names)):
            database.sql(f"DELETE FROM {table}")
        yield agents[0]
        # Or one failure would leave locks that hang the tests after it.
        for each in agents:
            each.ask(ROLLBACK)

    @pytest.mark.parametrize("name", CASES)
    def test_shared_case(self, agent, database, name):
        case = CASES[name]
        agent.do(*case["steps"])
        stored, expected = stored_events(database), case.get("events", [])
        assert len(stored) == len(expected)
        assert [
            {name: got[name] for name in fields} for got, fields in zip(stored, expected, strict=True)
        ] == expected
        assert effects(database) == case.get("effects", [])

    def test_a_large_batch_is_delivered_in_order_under_fresh_ids(self, agent, database):
        payloads = [{"n": n, "note": "x" * (600_000 if n % 90 == 0 else 5)} for n in range(250)]
        batch = [{"topic": "t", "key": "k", "payload": json.dumps(payload)} for payload in payloads]
        _, ids, _ = agent.do(BEGIN, {"batch": batch}, COMMIT)
        assert len(set(ids)) == 250 and all(str(uuid.UUID(id, version=4)) == id for id in ids)
        sent = map(json.loads, database.run_once("stdout:").stdout.splitlines())
        assert [(line["id"], line["payload"]) for line in sent] == list(zip(ids, payloads, strict=True))

    def race(self, database, agents, first, second, ending):
        """Returns the answer to `second`, which must wait until the transaction of `first` has ended."""
        one, two = agents
        one.do(BEGIN, first)
        if isinstance(database, SqliteOutbox):
            one.do(ending)
            return two.do(BEGIN, second, COMMIT)[1]
        two.do(BEGIN, {"sql": "SELECT count(*) FROM effects"})
        two.send(second)
        wait_until_blocked(database, two)
        one.do(ending)
        reply = two.receive()
        two.do(COMMIT)
        return reply.get("result", reply)

    @pytest.mark.parametrize(
        ("ending", "outcome", "winner"), [(COMMIT, "duplicate", "one"), (ROLLBACK, "handled", "two")]
    )
    def test_racing_duplicates_have_one_effect(self, agent, agents, database, ending, outcome, winner):
        assert self.race(database, agents, charge("one"), charge("two"), ending) == outcome
        assert effects(database) == [winner]

    def test_a_version_waits_for_the_one_before_it(self, agent, agents, database):
        first, second, third = (
            charge(n, n, key="k", headers={"version": n}) | {"versioned": True} for n in "123"
        )
        agent.do(BEGIN, first, COMMIT)
        assert self.race(database, agents, second, third, COMMIT) == "handled"
        assert effects(database) == ["1", "2", "3"]

    def test_serialize_locks_the_key_or_is_refused(self, agent, agents, database):
        one, two = (
            {"publish": {"topic": "t", "key": "k", "id": id, "serialize": True}} for id in ("one", "two")
        )
        if database.url.startswith("mysql"):
            agent.do(BEGIN, one | {"error": "InvalidEvent"})
        else:
            assert self.race(database, agents, one, two, COMMIT) == "two"


class SurrogateSuite:
    """For the languages whose text can hold what UTF-8 cannot."""

    @pytest.mark.parametrize("field", ["id", "payload"])
    def test_half_a_surrogate_pair_stops_the_whole_batch(self, agent, database, field):
        batch = [{"topic": "t", "key": "\U0001f511"}] * 100 + [{"topic": "t", field: "\ud83d"}]
        agent.do(BEGIN, {"batch": batch, "error": "InvalidEvent"}, {"publish": batch[0]}, COMMIT)
        assert len(stored_events(database)) == 1


class PoolSuite:
    """For the languages in which passing a pool is not already a compile error."""

    def test_a_pool_is_refused(self, agent, database):
        steps = [{"publish": {"topic": "t"}}, {"claim": "m1", "consumer": "billing"}, charge("a")]
        steps += [{"schedule": {"topic": "t"}, "after": (60, 0)}, {"unschedule": "e1"}]
        agent.do(BEGIN, *(step | {"on": "pool", "error": "NotInTransaction"} for step in steps), COMMIT)
        assert not stored_events(database) and not effects(database)


class SkipSuite:
    """For agents that take the step {"skip": message, "consumer": name}."""

    @staticmethod
    def version(number, **step):
        message = {"key": "k", "headers": {"version": str(number)}}
        return charge(number, f"m{number}", **message) | {"versioned": True} | step

    def skip(self, number, **step):
        return {"skip": self.version(number)["handle"], "consumer": "billing"} | step

    def test_skipping_a_version_lets_the_later_ones_through(self, agent, database):
        agent.do(BEGIN, self.version(1), self.version(3, error="VersionGap"), COMMIT)
        agent.do(self.skip(2, error="NotInTransaction"))
        agent.do(BEGIN, self.skip(2), ROLLBACK, BEGIN, self.version(3, error="VersionGap"), COMMIT)
        agent.do(BEGIN, self.skip(2), self.skip(2), COMMIT)
        agent.do(BEGIN, self.version(2, result="duplicate"), self.version(3, result="handled"), COMMIT)
        assert effects(database) == ["1", "3"]

    def test_skipping_crosses_a_gap_and_never_goes_back(self, agent, database):
        last = 10**17  # where a double cannot tell neighbours apart
        agent.do(BEGIN, self.skip(last), self.skip(last + 1), self.skip(9), COMMIT)
        agent.do(BEGIN, self.version(8, result="stale"), self.version(last + 2, result="handled"), COMMIT)
        agent.do(BEGIN, self.version(1, consumer="stock", result="handled"), COMMIT)

    def test_a_message_with_no_usable_version_can_be_skipped(self, agent, database):
        messages = [
            {"id": "a"},
            {"id": "b", "key": "k", "headers": {"version": "1.5"}},
            {"id": "c", "headers": {"version": "1"}},
        ]
        agent.do(BEGIN, *({"skip": message, "consumer": "billing"} for message in messages), COMMIT)
        agent.do(BEGIN, *(charge("x", id) | {"result": "duplicate"} for id in "abc"), COMMIT)
        assert database.sql(f"SELECT count(*) FROM {database.tables}inbox_versions") == [(0,)]


class FrameworkSuite:
    """For a class with the fixture `advice`, a part of the library's refusal, whose agent takes these steps:

    {"savepoint": steps} runs them in the library's own savepoint, which an error rolls back.
    {"change": state, "then": steps} changes the row of `aggregates` as the library's users do, and runs them.
    """

    @staticmethod
    def event(id):
        return {"publish": {"topic": "t", "key": "k", "id": id}}

    def test_the_refusal_gives_the_librarys_own_remedy(self, agent, advice):
        reply = agent.ask(self.event("e1"))
        assert reply["error"] == "NotInTransaction" and advice in reply["message"]

    @pytest.mark.parametrize(("ending", "count"), [(COMMIT, 1), (ROLLBACK, 0)])
    def test_an_event_can_be_the_first_statement(self, agent, database, ending, count):
        agent.do(BEGIN, self.event("e1"), {"sql": "INSERT INTO effects VALUES ('a')"})
        assert not stored_events(database)
        agent.do(ending)
        assert (len(stored_events(database)), len(effects(database))) == (count, count)

    def test_an_event_goes_with_its_savepoint(self, agent, database):
        undone = {"savepoint": [self.event("undone"), charge("undone"), {"throw": "no"}], "error": "other"}
        kept = {"savepoint": [self.event("kept"), charge("kept")]}
        agent.do(BEGIN, self.event("before"), undone, kept, COMMIT)
        assert [event["id"] for event in stored_events(database)] == ["before", "kept"]
        assert effects(database) == ["kept"]

    def test_racing_writers_number_their_events_in_the_order_of_their_commits(self, agent, agents, database):
        database.sql("CREATE TABLE aggregates (id integer PRIMARY KEY, state varchar(20))")
        database.sql("INSERT INTO aggregates VALUES (1, 'new')")
        one, two = agents
        paid, cancelled = ({"change": state, "then": [self.event(state)]} for state in ("paid", "cancelled"))
        one.do(BEGIN, paid)
        if isinstance(database, SqliteOutbox):
            one.do(self.event("shipped"), COMMIT)
            two.do(BEGIN, cancelled)
        else:
            two.do(BEGIN)
            two.send(cancelled)
            wait_until_blocked(database, two)
            one.do(self.event("shipped"), COMMIT)
            assert "error" not in two.receive()
        two.do(COMMIT)
        assert [event["id"] for event in stored_events(database)] == ["paid", "shipped", "cancelled"]
        assert database.sql("SELECT state FROM aggregates") == [("cancelled",)]


@contextlib.contextmanager
def snapshot_isolation(outbox):
    """For the whole server, so that it holds for whichever connection a library's pool lends."""
    outbox.sql("SET GLOBAL innodb_snapshot_isolation = ON")
    try:
        yield
    finally:
        outbox.sql("SET GLOBAL innodb_snapshot_isolation = DEFAULT")


def assert_races_have_answers_under_snapshot_isolation(command, library, outbox):
    """On MariaDB, where a transaction that has read before the race would end in error 1020."""
    outbox.sql("CREATE TABLE effects (name varchar(20))")
    suite, skipping = ClientSuite(), SkipSuite()
    with (
        snapshot_isolation(outbox),
        Agent(command, library, outbox) as one,
        Agent(command, library, outbox) as two,
    ):

        def race(first, second):
            return suite.race(outbox, (one, two), first, second, COMMIT)

        assert race(charge("one", "d"), charge("two", "d")) == "duplicate"
        assert race(skipping.version(1), skipping.version(2)) == "handled"
        assert race(skipping.version(3), skipping.skip(4)) is None
        two.do(BEGIN, skipping.version(5, result="handled"), COMMIT)
        one.do(BEGIN, {"schedule": {"topic": "t", "id": "e1"}, "after": (3600, 0)}, COMMIT)
        assert race({"unschedule": "e1", "result": True}, {"unschedule": "e1"}) is False
        # The application's own statements keep the setting.
        setting = "INSERT INTO effects SELECT IF(@@innodb_snapshot_isolation, 'on', 'off')"
        two.do(BEGIN, charge("x", "d"), {"sql": setting}, COMMIT)
    assert effects(outbox) == ["1", "2", "3", "5", "on", "one"]


def shop(server, folder):
    """The tables that the READMEs assume, in PostgreSQL and in `app.db`."""
    outboxes = server.new_outbox().init(), SqliteOutbox(folder / "app.db").init()
    for outbox in outboxes:
        outbox.sql("CREATE TABLE orders (id text PRIMARY KEY, total text)")
        outbox.sql("CREATE TABLE charges (order_id text)")
    return outboxes


def assert_snippet_took_effect(snippet, outboxes):
    """A snippet writes an order with its published or scheduled event, or charges an order under a claim."""

    def count(table):
        return sum(each.sql(f"SELECT count(*) FROM {table.format(each.tables)}")[0][0] for each in outboxes)

    written = "{}scheduled" if snippet.heading == "Schedule and cancel" else "{}events"
    tables = ("charges", "{}inbox") if "charges" in snippet.code else ("orders", written)
    assert [count(table) for table in tables] == [1, 1], str(snippet)
