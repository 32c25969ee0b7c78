"""What the Python client's tests share between `make test` and the matrix."""

import os
import sys

import pytest

from harness import client_suite as suite
from harness.client_suite import BEGIN, COMMIT, ROLLBACK
from harness.schedule_suite import ClearScheduledSuite, ScheduleSuite
from harness.snippets import snippets

README = "clients/python/README.md"
# The README's headings whose examples are whole programs that need no library of the matrix.
PROGRAMS = ["Publish", "Schedule and cancel", "SQLAlchemy", "Handle once", "Another library"]
TESTED_APART = ["Django", "asyncpg", "A Kafka consumer", "With pytest", "With Django's test cases"]

# By the start of the agent's name for a library.
ADVICE = {
    "asyncpg": "`async with connection.transaction():`",
    "django-other": "`with transaction.atomic(using='other'):`",
    "django": "`with transaction.atomic():`",
    "psycopg-async": "`async with connection.transaction():`",
    "psycopg2": "`with connection:`",
    "psycopg": "`with connection.transaction():`",
    "pymysql": "begin()",
    "sqlalchemy-connection": "`connection.begin()`",
    "sqlalchemy": "`session.begin()`",
    "sqlite3": "BEGIN IMMEDIATE",
}


def examples(*headings):
    return [snippet for heading in headings for snippet in snippets(README, "python", heading)]


def python_path(*folders):
    return os.pathsep.join(map(str, folders))


def variables(postgres, *folders):
    """The environment of a README's example."""
    url = postgres.url.replace("postgres:", "postgresql:")
    return {"PYTHONPATH": python_path(*folders), "DATABASE_URL": url}


def agent_command(*folders):
    return ["env", f"PYTHONPATH={python_path(*folders)}", sys.executable, suite.AGENTS / "agent.py"]


class PythonSuite(
    ScheduleSuite,
    ClearScheduledSuite,
    suite.PoolSuite,
    suite.SurrogateSuite,
    suite.SkipSuite,
    suite.FrameworkSuite,
):
    instant_step_ns = delay_step_ns = 1000

    @pytest.fixture
    def advice(self, pairing):
        return next(text for library, text in ADVICE.items() if pairing.startswith(library))

    def test_the_test_helpers_list_and_clear_events(self, agent, database):
        full = {"id": "e1", "topic": "a", "key": "é", "type": "made", "headers": {"version": "1"}}
        bare = {"id": "e2", "topic": "b", "key": None, "type": None, "headers": {}}
        batch = {"batch": [full | {"payload_hex": "00ff"}, bare]}
        listed = [
            full | {"payload": "00ff", "content_type": "application/octet-stream"},
            bare | {"payload": None, "content_type": "application/json"},
        ]
        agent.do(BEGIN, batch, {"published": None, "result": listed}, ROLLBACK)
        agent.do({"published": None, "result": []})
        agent.do(BEGIN, batch, self.version(1), COMMIT, {"published": "b", "result": listed[1:]})
        agent.do({"clear": None})
        assert not suite.stored_events(database)
        agent.do(BEGIN, self.version(1, result="handled"), COMMIT)
