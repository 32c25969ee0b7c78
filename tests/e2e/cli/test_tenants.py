"""One block of config serves a database or a schema for each tenant."""

import itertools
import json
import resource
import signal
import subprocess
import uuid
from urllib.parse import quote

import pytest
from psycopg import sql

from harness.brokers.webhook import Endpoint
from harness.outbox import Event, numbered
from harness.postgres import Postgres, PostgresOutbox
from harness.proxy import Proxy
from harness.relay import OUTFERRY, outferry, outferry_json
from harness.sinks import ids
from harness.sqlite import SqliteOutbox
from harness.tenants import (
    pipelines_of,
    process_status,
    relay_connections,
    serving,
    wait_until_idle,
    write_config,
)

COLUMNS = "id bigserial PRIMARY KEY, topic text, key text, payload text, published_at timestamptz"


class Shop:
    """Tenants with an SQLite file each, whose events go to the stream TOPIC.TENANT."""

    def __init__(self, folder, redis):
        self.folder, self.redis, self.topic = folder, redis, redis.new_topic()
        self.list = folder / "tenants.txt"

    def outbox(self, tenant):
        return SqliteOutbox(self.folder / f"{tenant}.db")

    def config(self, top=None, **settings):
        block = {
            "name": "shop",
            "db": f"sqlite:{self.folder}/{{tenant}}.db",
            "to": self.redis.url(),
            "topic_template": "{topic}.{tenant}",
        }
        return write_config(self.folder / "outferry.toml", block | settings, **(top or {}))

    def set_list(self, content):
        (self.folder / "new").write_bytes(content)
        (self.folder / "new").replace(self.list)

    def delivers(self, relay, tenant, outbox=None):
        [event] = (outbox or self.outbox(tenant)).publish([Event(self.topic)])
        relay.wait_for(lambda: event.id in self.arrived(tenant), f"an event of {tenant}")

    def arrived(self, tenant):
        return ids(self.redis, f"{self.topic}.{tenant}")


@pytest.fixture
def shop(tmp_path, brokers):
    return Shop(tmp_path, brokers("redis"))


@pytest.fixture(scope="module")
def server():
    with Postgres(max_connections=100) as own:
        yield own


def listing_problem(relay):
    prefix = "tenant_listing_failed:"
    return next(name.removeprefix(prefix) for name in relay.metrics("shop") if name.startswith(prefix))


def test_tenants_come_and_go_and_a_bad_list_removes_nothing(shop):
    for tenant in "abc":
        shop.outbox(tenant).init()
    shop.set_list(b"\xef\xbb\xbfa\r\n\r\n# a comment\r\n  b \r\na\r\n")
    with serving(shop.config(tenants_file=shop.list, tenants_interval="100ms")) as relay:
        wait_until_idle(relay, 2)
        shop.set_list(b"b\nc")
        shop.delivers(relay, "c")
        assert {entry["tenant"] for entry in pipelines_of(relay).values()} == {"b", "c"}
        relay.wait_for(lambda: shop.outbox("a").status("shop.a")["leader"] is None, "the release")
        [waiting] = shop.outbox("a").publish([Event(shop.topic)])

        faults = [
            (b"\n", "is empty"),
            ("b".encode("utf-16"), "UTF-8"),
            (b"../b", "not served"),
            (None, "tenants.txt:"),
        ]
        for content, cause in faults:
            shop.set_list(content) if content else shop.list.unlink()
            relay.wait_for(lambda cause=cause: cause in listing_problem(relay), cause)
            assert set(pipelines_of(relay)) == {"shop.b", "shop.c"}
        relay.process.send_signal(signal.SIGHUP)
        relay.wait_for_log("0 new, 0 changed, 0 removed, 2 unchanged")
        shop.delivers(relay, "b")
        assert shop.arrived("a") == []

        shop.set_list(b"a\nb\nc\n")
        relay.wait_for(lambda: shop.arrived("a") == [waiting.id], "the event that waited")
        relay.wait_for_metrics("shop", published_events_total=3)
        shop.set_list(b"a\n")
        relay.wait_for(lambda: set(pipelines_of(relay)) == {"shop.a"}, "the removal")
        assert relay.metrics("shop")["published_events_total"] == 3
        assert listing_problem(relay) == "" and relay.log().count("leading as") == 4


def test_a_query_lists_the_tenants(shop, database):
    database.sql("CREATE TABLE tenants (id integer)")
    database.sql("INSERT INTO tenants VALUES (1), (NULL)")
    for tenant in "12":
        shop.outbox(tenant).init()
    query = "SELECT id FROM tenants WHERE '?' <> '{events}' -- all of them;"
    config = shop.config(tenants_query=query, tenants_db=database.url, tenants_interval="100ms")
    with serving(config) as relay:
        shop.delivers(relay, "1")
        database.sql("INSERT INTO tenants VALUES (2)")
        shop.delivers(relay, "2")
        database.sql("DROP TABLE tenants")
        relay.wait_for(lambda: "the former ones are served" in listing_problem(relay), "the failure")
        shop.delivers(relay, "1")


ODD_NAMES = [
    "Ünï code",
    "a?host=evil&x",
    'q"; DROP--',
    "100%41",
    "a@b:c#d",
    "dbname=x",
    "a.b",
    "a_b",
    str(uuid.UUID(int=7)) + "x" * 20,
]


def test_a_name_stays_text_in_the_url_the_topic_and_the_headers(shop, server):
    for name in ODD_NAMES:
        server.sql(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    config = shop.config(db=server.url("{tenant}"), tenants=ODD_NAMES, headers={"tenant": "<{tenant}>"})
    outferry("init", "--config", config)
    with serving(config) as relay:
        for name in ODD_NAMES:
            shop.delivers(relay, name, PostgresOutbox(server, quote(name, safe="")))
            [message] = shop.redis.received(f"{shop.topic}.{name}")
            assert message.headers["tenant"] == f"<{name}>"
        # Positions are stored under these names, so they can never change.
        assert {"shop.a_b", "shop.a_b.2e7336dc8e"} < set(pipelines_of(relay))


@pytest.mark.parametrize("name", ["..", "../a", "a\\b", "{topic}", "a\tb", " a", "x" * 201, "a b"])
def test_a_name_that_cannot_be_text_is_refused_and_the_others_are_served(shop, name):
    [event] = shop.outbox("good").init().publish([Event(shop.topic)])
    done = outferry("run", "--once", "--config", shop.config(tenants=[name, "good"]), expect=1)
    assert "is not served" in done.stderr and shop.arrived("good") == [event.id]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tenants": ["a"], "db": "sqlite:one.db"}, "every tenant would send the same events"),
        ({"tenants": ["a"], "topics": "{tenant}"}, "cannot have {tenant}"),
        ({"tenants": ["a"], "tenants_file": "x"}, "keep one"),
        ({}, "needs tenants"),
        ({"tenants": []}, "is empty"),
        ({"tenants_query": "SELECT 1"}, "needs tenants_db"),
        ({"tenants_file": "missing", "leese": "1s"}, 'the nearest is "lease"'),
        ({"tenants": ["a"], "name": "n" * 33}, "32 characters"),
    ],
)
def test_a_wrong_block_is_refused_with_its_cause(shop, settings, cause):
    assert cause in outferry("run", "--config", shop.config(**settings), expect=2).stderr


@pytest.mark.parametrize(
    ("db", "names", "cause"),
    [
        ("sqlite:///{folder}/{{tenant}}.db", ["a b"], "only ASCII letters"),
        ("sqlite:{folder}/{{tenant}}.db", ["acme", "ACME"], "only in letter case"),
        ("postgres://127.0.0.1:1/app_{{tenant}}", ["x" * 60], "over 63 bytes"),
    ],
)
def test_a_name_that_could_lead_to_another_database_is_refused(shop, db, names, cause):
    config = shop.config(db=db.format(folder=shop.folder))
    assert (
        cause
        in outferry("init", "--config", config, env={"OUTFERRY_TENANTS": ",".join(names)}, expect=1).stderr
    )
    assert not list(shop.folder.glob("*.db"))


def test_a_table_that_is_found_only_under_another_letter_case_is_not_served(shop, postgres):
    postgres.sql("CREATE SCHEMA acme")
    postgres.sql(f"CREATE TABLE acme.outbox ({COLUMNS})")
    config = shop.config(db=postgres.url, table="{tenant}.outbox", tenants=["ACME"])
    assert "with its letter case" in outferry("check", "--config", config, expect=2).stdout


def test_tenants_take_turns_when_more_than_max_awake_have_work(shop):
    names = ["a", "b", "c", "healthy"]
    config = shop.config({"max_awake": 2}, tenants=names, max_retry_backoff="100ms")
    outferry("init", "--config", config)
    with serving(config) as relay:
        wait_until_idle(relay, len(names))
        for name in "abc":
            shop.redis.client.set(f"{shop.topic}.{name}", "not a stream")
            shop.outbox(name).publish([Event(shop.topic)])

        def epochs():
            return [shop.outbox(name).sql("SELECT epoch FROM outferry_leases")[0][0] for name in "abc"]

        # Its start and its waking make two terms, so a third follows a turn that it gave up.
        relay.wait_for(lambda: min(epochs()) >= 2 and max(epochs()) >= 3, "turns")
        shop.delivers(relay, "healthy")
        shop.redis.client.delete(*(f"{shop.topic}.{name}" for name in "abc"))
        relay.wait_for(lambda: all(len(shop.arrived(name)) == 1 for name in "abc"), "the retries")
        wait_until_idle(relay, len(names))


def test_pruning_goes_on_while_the_list_keeps_changing(shop):
    shop.outbox("b").init()
    outbox = shop.outbox("a").init()
    shop.set_list(b"a")
    lists = itertools.cycle([b"a\nb", b"a"])
    with serving(shop.config(tenants_file=shop.list, tenants_interval="100ms", retention="6s")) as relay:
        shop.delivers(relay, "a")

        def change_and_look():
            changes = relay.log().count("listed the tenants")
            shop.set_list(next(lists))
            relay.wait_for(lambda: relay.log().count("listed the tenants") > changes, "the change")
            return not outbox.sql("SELECT 1 FROM outferry_events")

        relay.wait_for(change_and_look, "the pruning")


def test_commands_cover_every_tenant_and_go_on_past_a_broken_one(shop):
    (shop.folder / "broken.db").write_text("not a database, " * 100)
    config = shop.config(tenants=["a", "broken", "c"], max_event_bytes="1kB")
    assert "1 of 3 databases failed" in outferry("init", "--config", config, expect=1).stderr
    checked = outferry("check", "--config", config, expect=2).stdout
    assert "all 3 pipelines, of which 1 failed" in checked
    for tenant, count in (("a", 1), ("c", 2)):
        shop.outbox(tenant).publish([Event(shop.topic, None, b"x" * 2000) for _ in range(count)])

    with serving(config) as relay:
        metrics = relay.wait_for_metrics("shop", dead_events=3, deaths_total=3, **{"tenants:running": 2})
        assert (metrics["ready"], metrics["tenants:blocked"], relay.metrics("shop.a")) == (0, 1, {})
        status = json.loads(outferry("status", "--config", config, "--json", expect=1).stdout)["pipelines"]
        assert [(each["name"], each["state"], each["dead"]) for each in status] == [
            ("shop.a", "running", 1),
            ("shop.broken", "broken", 0),
            ("shop.c", "running", 2),
        ]
    summary = json.loads(outferry("dead", "summary", "--config", config, "--json", expect=1).stdout)
    assert [(group["pipeline"], group["count"]) for group in summary["groups"]] == [
        ("shop.c", 2),
        ("shop.a", 1),
    ]
    assert outferry_json("dead", "summary", "--config", config, "--pipeline", "shop.a")["total"] == 1

    with serving(config, "--tenant-metrics", "each") as relay:
        relay.wait_for_metrics("shop.c", dead_events=2)
    only = outferry("status", "--db", shop.outbox("a").url, env={"OUTFERRY_CONFIG": str(config)}).stdout
    assert "shop.a" in only and "shop.c" not in only


@pytest.fixture(scope="module")
def databases(server):
    template = server.new_outbox().init().database
    names = [f"t{number}" for number in range(20)]
    for name in names:
        server.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
    return names


@pytest.mark.parametrize("form", ["tenants", "plain"])
def test_idle_databases_take_one_connection_and_no_thread_each(shop, server, databases, form):
    common = {"to": shop.redis.url(), "start": "now"}
    blocks = [{"name": n, "db": server.url(n), "topic_template": f"{{topic}}.{n}"} for n in databases]
    if form == "tenants":
        blocks = [{"db": server.url("{tenant}"), "tenants": databases, "topic_template": "{topic}.{tenant}"}]
    with serving(write_config(shop.folder / "many.toml", *blocks, **common)) as relay:
        wait_until_idle(relay, len(databases))
        shop.delivers(relay, "t7", PostgresOutbox(server, "t7"))
        one_each = dict.fromkeys(databases, 1)
        relay.wait_for(lambda: relay_connections(server, databases) == one_each, "one connection each")
        relay.wait_for(lambda: process_status(relay, "Threads") < 2 * len(databases), "few threads")
        relay.stop()


def test_check_compares_the_connections_and_the_memory_with_their_limits(shop, server, databases):
    def warnings(*arguments, data=resource.RLIM_INFINITY):
        config = shop.config(db=server.url("{tenant}"), tenants=databases)
        return subprocess.run(
            [OUTFERRY, "check", "--config", config, *arguments],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (data, data)),
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    assert "connections" not in warnings()
    assert "may need 120 connections" in warnings("--shards", "3")
    assert "the limit on memory is 280" in warnings(data=280 << 20)
    assert "limit on memory" not in warnings("--total-window-bytes", "64MB", data=280 << 20)


def test_schemas_share_connections_and_a_locked_or_missing_table_stops_no_other(shop, server):
    outbox = server.new_outbox().init()
    schemas = [f"s{number}" for number in range(30)] + ['We.ird "one"']

    def execute(connection, statement, schema, *values):
        connection.execute(sql.SQL(statement).format(sql.Identifier(schema)), values or None)

    def publish(schema):
        with outbox.connect() as connection:
            execute(
                connection,
                "INSERT INTO {}.outbox (topic, payload) VALUES (%s, %s)",
                schema,
                shop.topic,
                schema,
            )

    def wait_for_rows(schema, count):
        topic = f"{shop.topic}.{schema}"
        relay.wait_for(lambda: shop.redis.count(topic) == count, f"{count} rows of {schema}")
        assert {message.payload for message in shop.redis.received(topic)} == {schema.encode()}

    with outbox.connect() as connection:
        for schema in schemas:
            execute(connection, "CREATE SCHEMA {}", schema)
            execute(connection, f"CREATE TABLE {{}}.outbox ({COLUMNS})", schema)
    query = "SELECT schemaname FROM pg_tables WHERE tablename = 'outbox' AND schemaname <> 'outferry'"
    with serving(shop.config(db=outbox.url, table="{tenant}.outbox", tenants_query=query)) as relay:
        wait_until_idle(relay, len(schemas))
        relay.wait_for(lambda: relay_connections(server, [outbox.database])[outbox.database] <= 4, "sharing")
        for schema in schemas:
            publish(schema)
        for schema in schemas:
            wait_for_rows(schema, 1)
        wait_until_idle(relay, len(schemas))
        with outbox.connect() as migration:
            outbox.sql("DROP TABLE s1.outbox")
            migration.execute("LOCK TABLE s0.outbox")
            relay.wait_for(lambda: outbox.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "a look to wait")
            for schema in schemas[2:]:
                publish(schema)
            for schema in schemas[2:]:
                wait_for_rows(schema, 2)
            relay.wait_for_state("broken", "shop.s1")
        publish("s0")
        wait_for_rows("s0", 2)


def test_tenants_whose_databases_hang_stop_no_other(shop, server, databases):
    with Proxy(server.port) as proxy:
        common = {"to": shop.redis.url(), "topic_template": "{topic}.{tenant}", "start": "now", "lease": "1h"}
        far = {"name": "far", "db": server.url("{tenant}", port=proxy.port), "tenants": databases[1:]}
        near = {"name": "near", "db": server.url("{tenant}"), "tenants": databases[:1]}
        with serving(write_config(shop.folder / "two.toml", far, near, **common)) as relay:
            wait_until_idle(relay, len(databases))
            proxy.blackhole()
            for _ in range(3):
                shop.delivers(relay, "t0", PostgresOutbox(server, "t0"))
            proxy.cut()
            shop.delivers(relay, "t5", PostgresOutbox(server, "t5"))


def test_relays_divide_the_tenants_and_take_over_those_of_one_that_dies(shop):
    names = [f"t{number}" for number in range(24)]
    config = shop.config(tenants=names, lease="3s")
    outferry("init", "--config", config)

    def led_by(relay):
        return {name for name, entry in pipelines_of(relay).items() if entry["leading"]}

    with serving(config) as first:
        wait_until_idle(first, len(names))
        with serving(config) as second:

            def are_divided():
                one, other = led_by(first), led_by(second)
                return one and other and len(one) + len(other) == len(one | other) == len(names)

            second.wait_for(are_divided, "a share for each relay")
            for name in names:
                shop.outbox(name).publish(numbered(shop.topic, 3))
            second.wait_for(lambda: all(len(shop.arrived(name)) >= 3 for name in names), "the events")
            first.stop()
            wait_until_idle(second, len(names))
            assert [len(shop.arrived(name)) for name in names] == [3] * len(names)
            with serving(config) as third:
                third.wait_for(lambda: led_by(third), "a share")
                second.kill()
                wait_until_idle(third, len(names))


def test_flooded_tenants_share_one_budget_of_memory(shop):
    names = [f"t{number}" for number in range(8)]
    config = shop.config({"total_window_bytes": "1MB"}, tenants=names, max_rate=20)
    outferry("init", "--config", config)
    for name in names:
        shop.outbox(name).publish([Event("orders", f"k{n}", b"x" * 50_000) for n in range(300)])
    with serving(config, "--topic-template", shop.topic) as relay:
        relay.wait_for(lambda: shop.redis.count(shop.topic) > 160, "a second of sends")
        # Their own windows would take 8 times 15 MB.
        assert process_status(relay, "RssAnon") < 60_000


@pytest.mark.parametrize("arguments", [("--idle-after", "never"), ("--once",)], ids=["awake", "once"])
def test_busy_schemas_are_served_over_fewer_connections_than_they_are(shop, server, arguments):
    """With two each, they would need more than the server's 100."""
    outbox, schemas = server.new_outbox().init(), [f"s{number}" for number in range(60)]
    for schema in schemas:
        outbox.sql(
            f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.outbox ({COLUMNS});"
            f" INSERT INTO {schema}.outbox (topic, key, payload)"
            f" SELECT '{shop.topic}', 'k', '{schema} ' || n FROM generate_series(1, 20) AS n"
        )
    config = shop.config(db=outbox.url, table="{tenant}.outbox", tenants=schemas)
    if "--once" in arguments:
        outferry("run", "--config", config, *arguments)
    else:
        with serving(config, *arguments) as relay:
            relay.wait_for(lambda: all(shop.redis.count(f"{shop.topic}.{s}") >= 20 for s in schemas), "all")
            relay.wait_for(lambda: relay_connections(server, [outbox.database])[outbox.database] <= 25, "few")
            relay.stop()
    for schema in schemas:
        payloads = dict.fromkeys(m.payload.decode() for m in shop.redis.received(f"{shop.topic}.{schema}"))
        assert list(payloads) == [f"{schema} {n}" for n in range(1, 21)]
    assert "connections" not in outferry("check", "--config", config).stdout


def test_a_name_stays_text_in_the_sinks_url(shop, server):
    names = ["plain", "a b?c#d"]
    for name in names:
        server.sql(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    with Endpoint() as endpoint:
        config = shop.config(db=server.url("{tenant}"), to=endpoint.url() + "/{tenant}", tenants=names)
        outferry("init", "--config", config)
        events = [PostgresOutbox(server, quote(name, safe="")).publish([Event("t")])[0] for name in names]
        outferry("run", "--once", "--config", config)
    paths = {request.id: request.path for request in endpoint.requests}
    assert [paths[event.id] for event in events] == ["/events/plain", "/events/a%20b%3Fc%23d"]


def test_a_command_shows_its_progress_while_a_tenant_keeps_it_waiting(shop, server, databases):
    config = shop.config(db=server.url("{tenant}"), tenants=databases[:3])
    with PostgresOutbox(server, databases[0]).connect() as migration:
        migration.execute("LOCK TABLE outferry.migrations")
        command = [OUTFERRY, "dead", "summary", "--config", config]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as running:
            assert "2 of 3 done\n" in running.stderr
            migration.rollback()
            running.communicate()
