"""Real frameworks make their outbox tables and write to them, and the relay reads those with no mapping.

scripts/matrix/frameworks.sh installs the frameworks and runs this.
"""

import contextlib
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness.brokers.webhook import Endpoint
from harness.mysql import Mysql
from harness.postgres import Postgres
from harness.process import BUILD
from harness.sqlite import SqliteOutbox
from harness.table import engine_of, numbers, report, sent

WRITERS = Path(__file__).parent / "frameworks"
INSTALLED = BUILD / "tools/frameworks"


@pytest.fixture
def database(request, tmp_path):
    with {"postgres": Postgres, "mysql": Mysql, "sqlite": contextlib.nullcontext}[request.param]() as server:
        yield (server.new_outbox() if server else SqliteOutbox(tmp_path / "app.db")).init()


def write(*command):
    environment = os.environ | {"NODE_PATH": str(INSTALLED / "node_modules")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_just_written(line):
    assert abs(datetime.fromisoformat(line["created_at"]) - datetime.now(UTC)) < timedelta(minutes=5)


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_django_outbox_pattern(database, tmp_path):
    if engine_of(database) == "sqlite":
        entry = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "app.db")}
    else:
        entry = {"ENGINE": "django.db.backends.postgresql", "NAME": database.database, "USER": "postgres"}
        entry |= {"HOST": "127.0.0.1", "PORT": database.server.port}
    command = (INSTALLED / "venv/bin/python", WRITERS / "django_writer.py", json.dumps(entry))
    waiting = json.loads(write(*command))
    database.run_arguments = ("--table", "published")
    assert "is django-outbox-pattern's" in report(database)
    lines = sent(database)
    assert numbers(lines) == [1, 2] and lines[0]["topic"] == "/topic/orders.v1"
    assert lines[0]["headers"]["dop-msg-id"].replace("-", "") == lines[0]["id"].replace("-", "")
    assert_just_written(lines[0])
    assert [status.lower() for status in json.loads(write(*command, "read"))] == ["succeeded"] * 2 != waiting


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_pg_transactional_outbox(database):
    write("node", WRITERS / "node_writer.cjs", database.url)
    database.run_arguments = ("--table", "outbox")
    assert "2 waiting, and 1 not yet due" in report(database)
    lines = sent(database)
    assert numbers(lines) == [1, 3]
    assert [lines[0][name] for name in ("topic", "key", "type")] == ["order", "42", "paid"]
    assert lines[0]["headers"] == {"routing": '{"key":"a"}'}
    assert database.sql("SELECT payload FROM outbox WHERE processed_at IS NULL") == [({"n": 2},)]


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mysql"], indirect=True)
def test_symfony_messenger(database, tmp_path):
    url = f"sqlite:///{tmp_path}/app.db" if engine_of(database) == "sqlite" else database.url
    write("php", "-d", "date.timezone=UTC", WRITERS / "symfony_writer.php", url)
    database.run_arguments = ("--table", "messenger_messages")
    assert "is Symfony Messenger's" in report(database)
    with Endpoint() as endpoint:
        database.run_once(endpoint.url())
        as_json, serialized = sorted(endpoint.received("events"), key=lambda event: event.id)
    assert (json.loads(as_json.payload), as_json.type) == ({"n": 1}, "Paid")
    assert as_json.content_type == "application/json" and serialized.payload.startswith(b"O:36:")
    assert [id_ for (id_,) in database.sql("SELECT id FROM messenger_messages ORDER BY id")] == [2, 3]
