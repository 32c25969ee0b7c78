"""The Python client with the libraries that `make test` leaves out. Run scripts/matrix/python.sh."""

import asyncio
import importlib
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness import client_suite as suite
from harness import python_client
from harness.clients import install_wheel
from harness.outbox import Event
from harness.process import ROOT, TOOLS
from harness.snippets import run

pytest_plugins = ["conftest"]

LIBRARIES = TOOLS / "python-libraries"
PAIRINGS = [
    "asyncpg on postgres",
    "asyncpg-pooled on postgres",
    "psycopg2 on postgres",
    "psycopg2-autocommit on postgres",
    "django on postgres",
    "django on mysql",
    "django on sqlite",
    "django-other on postgres",
    "django-psycopg2 on postgres",
    "django-raw on postgres",
    "sqlalchemy-session on mysql",
    "sqlalchemy-session+mysqldb on mysql",
    "sqlalchemy-session+psycopg2 on postgres",
    "sqlalchemy-binds on postgres",
    "sqlalchemy-connection on postgres",
    "sqlalchemy-connection on sqlite",
    "sqlalchemy-session-async on postgres",
    "sqlalchemy-session-async+asyncpg on postgres",
    "sqlalchemy-session-async+aiomysql on mysql",
    "sqlalchemy-session-async+aiosqlite on sqlite",
    "sqlalchemy-binds-async+asyncpg on postgres",
    "sqlalchemy-connection-async+asyncpg on postgres",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def agent_command(site):
    return python_client.agent_command(site, LIBRARIES)


@pytest.fixture(scope="class", params=PAIRINGS)
def pairing(request):
    return request.param


class TestLibraries(python_client.PythonSuite):
    pass


@pytest.mark.parametrize("library", ["django", "sqlalchemy-session-async+aiomysql"])
def test_races_have_answers_under_snapshot_isolation(agent_command, library, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, library, mysql)


def django_settings(outbox):
    """Django's test runner uses the outbox's own database, as if a migration had set it up."""
    address = suite.address_of(outbox)
    if "path" in address:
        backend, login = "sqlite3", {"NAME": address["path"]}
    else:
        backend = "mysql" if outbox.url.startswith("mysql") else "postgresql"
        login = {name.upper(): value for name, value in address["login"].items()}
        login["NAME"] = login.pop("DATABASE")
    return login | {"ENGINE": f"django.db.backends.{backend}", "TEST": {"NAME": login["NAME"]}}


@pytest.mark.parametrize(
    ("first", "second"), [("postgres", "mysql"), ("mysql", "sqlite"), ("sqlite", "postgres")]
)
def test_a_django_projects_own_tests_pass_and_leave_no_events(site, request, first, second):
    default, other = map(request.getfixturevalue, (first, second))
    for outbox in (default, other):
        outbox.publish([Event("orders", "left over")])
    databases = {
        "default": django_settings(default) | {"ATOMIC_REQUESTS": True},
        "other": django_settings(other),
    }
    variables = {"PYTHONPATH": python_client.python_path(site, LIBRARIES), "DATABASES": json.dumps(databases)}
    output = run(sys.executable, ROOT / "tests/matrix/python/django_project.py", env=variables)
    assert "Found 6 test(s)" in output
    assert not suite.stored_events(default) and not suite.stored_events(other)


@pytest.fixture
def project(site, postgres_server, tmp_path):
    """A Django app `shop` with the README's examples. Returns the outboxes and the environment."""
    outboxes = suite.shop(postgres_server, tmp_path)
    (tmp_path / "settings.py").write_text(
        f"DATABASES = { ({'default': django_settings(outboxes[0])}) }\nINSTALLED_APPS = ['shop']\n"
    )
    shop = tmp_path / "shop"
    shop.mkdir()
    (shop / "__init__.py").touch()
    (shop / "models.py").write_text(
        "from django.db import models\n"
        "class Order(models.Model):\n"
        "    id, total = models.TextField(primary_key=True), models.TextField()\n"
        "    class Meta:\n"
        "        db_table, managed = 'orders', False\n"
    )
    for name, heading in (("orders.py", "Django"), ("tests.py", "With Django's test cases")):
        (shop / name).write_text(python_client.examples(heading)[0].code)
    variables = python_client.variables(outboxes[0], site, LIBRARIES, tmp_path)
    return outboxes, variables | {"DJANGO_SETTINGS_MODULE": "settings"}


def test_the_readmes_django_example_works(project):
    outboxes, variables = project
    call = "import decimal, shop.orders; shop.orders.place_order('ORD-1', decimal.Decimal('149.95'))"
    run(sys.executable, "-m", "django", "shell", "-c", call, env=variables)
    suite.assert_snippet_took_effect(*python_client.examples("Django"), outboxes)


def test_the_readmes_django_test_passes(project, tmp_path):
    output = run(sys.executable, "-m", "django", "test", "--keepdb", cwd=tmp_path, env=project[1])
    assert "Found 1 test(s)" in output


def test_the_fixture_finds_pytest_djangos_database(project, tmp_path):
    outboxes, variables = project
    (tmp_path / "test_shop.py").write_text(
        "import pytest, shop.orders\n"
        "@pytest.mark.parametrize('key', 'ab')\n"
        "@pytest.mark.django_db(transaction=True)\n"
        "def test_committing(outferry_outbox, key):\n"
        "    shop.orders.place_order(key, 1)\n"
        "    assert [message.key for message in outferry_outbox.published()] == [key]\n"
        "def test_rolling_back(outferry_outbox):\n"
        "    shop.orders.place_order('c', 1)\n"
        "    assert len(outferry_outbox.published()) == 1\n"
    )
    assert "3 passed" in run(sys.executable, "-m", "pytest", "--reuse-db", cwd=tmp_path, env=variables)
    assert not suite.stored_events(outboxes[0])


def test_the_readmes_asyncpg_example_works(project):
    outboxes, variables = project
    [example] = python_client.examples("asyncpg")
    run(sys.executable, "-c", example.code, env=variables)
    suite.assert_snippet_took_effect(example, outboxes)


@pytest.fixture
def client(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.syspath_prepend(LIBRARIES)
    return importlib.import_module("outferry")


def test_a_pydantic_model_keeps_every_digit(client, postgres):
    import pydantic

    class Order(pydantic.BaseModel, extra="allow"):
        total: Decimal
        at: datetime
        count: int

    order = Order(
        total="0.100000000000000000010", at=datetime(2030, 1, 2, 0, 0, 0, 6, UTC), count=2**70, note="a"
    )
    with postgres.connect() as connection, connection.transaction():
        client.publish_batch(connection, [client.Event("t", 1, order), client.Event("t", 1, [order])])
    text = (
        f'{{"total":"0.100000000000000000010","at":"2030-01-02T00:00:00.000006Z","count":{2**70},"note":"a"}}'
    )
    assert [event["payload"] for event in suite.stored_events(postgres)] == [text, f"[{text}]"]


def read_with_kafka_python(message, broker, topic):
    import kafka

    consumer = kafka.KafkaConsumer(bootstrap_servers=f"127.0.0.1:{broker.port}", auto_offset_reset="earliest")
    consumer.subscribe([topic])
    record = next(consumer)
    consumer.close()
    return message.from_kafka(record)


def read_with_aio_pika(message, broker, topic):
    import aio_pika

    async def get():
        async with await aio_pika.connect(broker.url().partition("?")[0]) as connection:
            queue = await (await connection.channel()).get_queue(topic)
            return await queue.get(no_ack=True)

    return message.from_rabbitmq(asyncio.run(get()))


@pytest.mark.parametrize(
    ("sink", "read"), [("kafka", read_with_kafka_python), ("rabbitmq", read_with_aio_pika)]
)
def test_other_libraries_records_become_messages(client, sqlite, brokers, sink, read):
    broker = brokers(sink)
    topic = broker.new_topic()
    [event] = sqlite.publish([Event(topic, "clé", b"\x00\xff", "made", {"version": "2"}, "image/png")])
    sqlite.run_once(broker.url())
    got = read(client.Message, broker, topic)
    assert (got.id, got.topic, got.key, got.payload) == (event.id, topic, "clé", event.payload)
    assert (got.type, got.content_type, got.header("version")) == ("made", "image/png", "2")
