import asyncio
import dataclasses
import enum
import importlib
import pickle
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import opentelemetry.propagate
import pytest
import sqlalchemy
from opentelemetry.sdk.trace import TracerProvider
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from harness import client_suite as suite
from harness import consuming, python_client
from harness.clients import OFFLINE, clone_clients, install_wheel
from harness.snippets import run, run_shell, snippets

PAIRINGS = [
    "psycopg on postgres",
    "psycopg-async on postgres",
    "sqlite3 on sqlite",
    "pymysql on mysql",
    "sqlalchemy-session on postgres",
    "sqlalchemy-session on sqlite",
    "sqlalchemy-connection on mysql",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def agent_command(site):
    return python_client.agent_command(site)


@pytest.fixture(scope="class", params=PAIRINGS)
def pairing(request):
    return request.param


class TestLibraries(python_client.PythonSuite):
    pass


@pytest.mark.parametrize("library", ["pymysql", "sqlalchemy-session"], ids=["driver", "orm"])
def test_races_have_answers_under_snapshot_isolation(agent_command, library, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, library, mysql)


@pytest.fixture(scope="module")
def site_from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    where = {"OUTFERRY": clone_clients(folder / "repository"), "PIP_TARGET": folder / "site"}
    path = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    run_shell(*snippets(python_client.README, "sh"), folder, OFFLINE | where | path)
    return folder / "site"


@pytest.mark.parametrize("snippet", python_client.examples(*python_client.PROGRAMS), ids=str)
def test_the_readme_works_when_installed_from_git(snippet, site_from_git, postgres_server, tmp_path):
    outboxes = suite.shop(postgres_server, tmp_path)
    variables = python_client.variables(outboxes[0], site_from_git)
    run(sys.executable, "-c", snippet.code, cwd=tmp_path, env=variables)
    suite.assert_snippet_took_effect(snippet, outboxes)


def test_every_example_in_the_readme_has_a_test():
    headings = {snippet.heading for snippet in snippets(python_client.README, "python")}
    assert headings == {*python_client.PROGRAMS, *python_client.TESTED_APART}


def test_the_pytest_fixture_gives_each_test_an_empty_outbox(site_from_git, postgres_server, tmp_path):
    outbox, _ = suite.shop(postgres_server, tmp_path)
    outbox.sql("SELECT outferry.publish('orders', 'left over', '{}')")
    [example] = python_client.examples("With pytest")
    for name in ("test_one.py", "test_two.py"):
        (tmp_path / name).write_text(example.code)
    output = run(
        sys.executable, "-m", "pytest", cwd=tmp_path, env=python_client.variables(outbox, site_from_git)
    )
    assert "2 passed" in output and not suite.stored_events(outbox)


def test_the_readmes_kafka_consumer_sets_failures_aside_and_goes_on(site, postgres, brokers):
    [example] = python_client.examples("A Kafka consumer")
    command = [sys.executable, "-c", example.code]
    consuming.assert_kafka_consumer_sets_failures_aside(command, postgres, brokers("kafka"), PYTHONPATH=site)


@pytest.fixture
def client(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    return importlib.import_module("outferry")


def test_values_become_json_and_bytes_are_marked_as_such(client, postgres):
    with postgres.connect() as connection, connection.transaction():
        client.publish_batch(connection, [client.Event("t", None, {"é": [1]}), client.Event("t", None, b"1")])
        for lossy in (float("nan"), Decimal("NaN"), {1}, object()):
            with pytest.raises(client.InvalidEvent, match="not JSON"):
                client.publish(connection, client.Event("t", None, {"total": lossy}))
    assert [(event["payload"], event["content_type"]) for event in suite.stored_events(postgres)] == [
        ('{"é":[1]}', "application/json"),
        ("1", "application/octet-stream"),
    ]


def test_ordinary_values_keep_every_digit(client, postgres):
    class Topic(str, enum.Enum):  # noqa: UP042 - its str() is its name, not its value
        ORDERS = "orders"

    @dataclasses.dataclass
    class Line:
        price: Decimal
        colour: enum.Enum

    name = uuid.UUID("f81d4fae-7dec-41d0-a765-00a0c91e6bf6")
    line = Line(Decimal("12345678901234567890.100"), enum.Enum("Colour", {"RED": 1}).RED)
    moment = datetime(2030, 1, 2, 3, 4, 5, 6, UTC)
    values = [line, 2**70 + 1, name, moment, date(2030, 1, 2), time(3, 4), -timedelta(1, 2, 3)]
    with postgres.connect() as connection, connection.transaction():
        assert client.publish(connection, client.Event(Topic.ORDERS, 2**63 + 1, values, id=name)) == str(name)
        client.publish(connection, client.Event("t", name, None, id=0))
        for key in (True, 1.5, b"k"):
            with pytest.raises(client.InvalidEvent, match="key"):
                client.publish(connection, client.Event("t", key, None))
        assert client.inbox_claim(connection, "billing", name)
        assert not client.inbox_claim(connection, "billing", str(name))
    first, second = suite.stored_events(postgres)
    assert (first["topic"], first["key"]) == ("orders", "9223372036854775809")
    assert (second["key"], second["id"]) == (str(name), "0")
    assert first["payload"] == (
        f'[{{"price":"12345678901234567890.100","colour":1}},1180591620717411303425,"{name}",'
        '"2030-01-02T03:04:05.000006+00:00","2030-01-02","03:04:00","-P1DT2.000003S"]'
    )


def test_a_due_time_is_one_zoned_datetime_or_one_timedelta(client, postgres):
    event, moment = client.Event("t", None, {}, id=7), datetime(2099, 1, 2, tzinfo=UTC)
    refusals = [
        ({"at": moment.replace(tzinfo=None)}, "no time zone"),
        ({"at": moment.date()}, "must be a datetime"),
        ({"at": datetime.min.replace(tzinfo=timezone.max)}, "1970 to 9999"),
        ({"at": datetime.max.replace(tzinfo=UTC)}, "1970 to 9999"),
        ({"after": float("nan")}, "must be a timedelta"),
        ({"after": timedelta.max}, "100 years"),
        ({"at": moment, "after": timedelta()}, "either"),
        ({}, "either"),
    ]
    with postgres.connect() as connection, connection.transaction():
        for due, message in refusals:
            with pytest.raises(client.InvalidEvent, match=message):
                client.schedule(connection, event, **due)
        assert client.schedule(connection, event, at=moment) == "7"
        assert client.cancel(connection, 7) is True


def test_an_unknown_field_is_an_error(client, postgres):
    with pytest.raises(TypeError, match="contentType"):
        client.Event("t", None, {}, contentType="text/plain")
    with (
        postgres.connect() as connection,
        connection.transaction(),
        pytest.raises(client.InvalidEvent, match="Event, not dict"),
    ):
        client.publish(connection, {"topic": "t"})


def test_the_applications_serializer_encodes_all_but_bytes_and_text(client, postgres):
    events = [client.Event("t", None, {1}, headers={"a": "b"}), client.Event("t", None, "{}")]
    client.set_serializer(pickle.dumps, "application/x-pickle")
    try:
        with postgres.connect() as connection, connection.transaction():
            client.publish_batch(connection, events)
            with pytest.raises(client.InvalidEvent, match="serializer refused"):
                client.publish(connection, client.Event("t", None, (n for n in ())))
    finally:
        client.set_serializer(None)
    pickled, text = suite.stored_events(postgres)
    assert pickle.loads(bytes.fromhex(pickled["payload_hex"])) == {1}
    assert (pickled["content_type"], pickled["headers"]) == ("application/x-pickle", {"a": "b"})
    assert (text["payload"], text["content_type"]) == ("{}", "application/json")


def test_an_opentelemetry_span_travels_with_the_event(client, postgres):
    client.set_trace_injector(opentelemetry.propagate.inject)
    tracer = TracerProvider().get_tracer("shop")
    with (
        tracer.start_as_current_span("order") as span,
        postgres.connect() as connection,
        connection.transaction(),
    ):
        client.publish(connection, client.Event("t", None, {}))
    client.set_trace_injector(None)
    assert f"{span.context.trace_id:032x}-{span.context.span_id:016x}" in postgres.run_once("stdout:").stdout


@pytest.mark.parametrize("database", ["postgres", "sqlite", "mysql"])
def test_sqlalchemy_in_autocommit_is_refused(client, database, request):
    outbox = request.getfixturevalue(database)
    engine = sqlalchemy.create_engine(suite.address_of(outbox)["sqlalchemy"], isolation_level="AUTOCOMMIT")
    with engine.begin() as connection, pytest.raises(client.NotInTransaction, match="AUTOCOMMIT"):
        client.publish(connection, client.Event("t", None, {}))
    engine.dispose()
    assert not suite.stored_events(outbox)


def test_a_session_writes_the_aggregate_before_its_event(client, postgres):
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[str] = orm.mapped_column(primary_key=True)

    engine = sqlalchemy.create_engine(suite.address_of(postgres)["sqlalchemy"])
    Base.metadata.create_all(engine)
    statements = []
    sqlalchemy.event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    session = orm.scoped_session(orm.sessionmaker(engine))
    session.add(Order(id="ORD-1"))
    client.publish(session, client.Event("orders", "ORD-1", {}))
    session.commit()
    engine.dispose()
    assert [statement.split()[0] for statement in statements] == ["INSERT", "VALUES"]


def test_a_session_with_several_databases_must_name_the_events(client, postgres, sqlite):
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    class Visit(Base):
        __tablename__ = "visits"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    shop, log = (
        sqlalchemy.create_engine(suite.address_of(each)["sqlalchemy"]) for each in (postgres, sqlite)
    )
    Base.metadata.create_all(shop)
    sessions = [orm.Session(binds={Order: shop, Visit: log}), orm.Session(log, binds={Order: shop})]
    for number, session in enumerate(sessions):
        with session, session.begin():
            session.add(Order(id=number))
            with pytest.raises(client.NotInTransaction, match="bound_to"):
                client.publish(session, client.Event("t", None, {}))
            for bind in (Order, Order.__table__, shop):
                client.publish(client.bound_to(session, bind), client.Event("t", number, {}))
    shop.dispose()
    log.dispose()
    assert [event["key"] for event in suite.stored_events(postgres)] == list("000111")
    assert not suite.stored_events(sqlite)


def test_the_wrong_kind_of_function_names_the_right_one(client, postgres):
    session = AsyncSession(create_async_engine(suite.address_of(postgres)["sqlalchemy"]))
    with pytest.raises(client.NotInTransaction, match="await the function whose name ends in _async"):
        client.handle_once(session, "billing", client.Message("m1"), print)
    with postgres.connect() as connection, pytest.raises(client.NotInTransaction, match="is blocking"):
        asyncio.run(client.publish_async(connection, client.Event("t", None, {})))


def test_an_async_session_publishes_through_run_sync(client, postgres):
    async def place_order():
        engine = create_async_engine(suite.address_of(postgres)["sqlalchemy"])
        async with AsyncSession(engine) as session, session.begin():
            id = await session.run_sync(client.publish, client.Event("t", None, {}))
        await engine.dispose()
        return id

    id = asyncio.run(place_order())
    assert [event["id"] for event in suite.stored_events(postgres)] == [id]


def test_a_handler_that_would_never_be_awaited_claims_nothing(client, postgres):
    never_run = asyncio.sleep(0)
    with postgres.connect() as connection, connection.transaction():
        with pytest.raises(TypeError, match="handle_once_async"):
            client.handle_once(connection, "billing", client.Message("m1"), lambda: never_run)
        assert client.inbox_claim(connection, "billing", "m1")
    never_run.close()
