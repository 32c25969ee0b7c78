"""What the TypeScript client's tests share between `make test` and the matrix."""

import shutil

import pytest

from harness import client_suite as suite
from harness.client_suite import BEGIN, COMMIT, ROLLBACK
from harness.schedule_suite import ClearScheduledSuite, ScheduleSuite
from harness.snippets import snippets

README = "clients/typescript/README.md"
# The README's headings whose examples write an order or a charge, by whether they need the matrix.
PROGRAMS = ["Publish", "Schedule and cancel", "Handle once", "Another library"]
FRAMEWORK_PROGRAMS = ["Prisma", "Drizzle", "Knex", "TypeORM", "Kysely", "postgres.js"]
TESTED_APART = ["A Kafka consumer", "Test"]

# By the start of the agent's name for a library.
ADVICE = {
    "better-sqlite3": "database.transaction()",
    "drizzle": "db.transaction(",
    "knex": "knex.transaction(",
    "kysely": "db.transaction().execute(",
    "mysql2": "beginTransaction()",
    "pg": 'client.query("BEGIN")',
    "postgres.js": "sql.begin(",
    "prisma": "prisma.$transaction(",
    "typeorm": "dataSource.transaction(",
}


def examples(*headings):
    return [snippet for heading in headings for snippet in snippets(README, "ts", heading)]


def write_examples(project, *headings):
    files = {project / f"line{snippet.line}.ts": snippet.code for snippet in examples(*headings)}
    for file, code in files.items():
        file.write_text(code)
    return list(files)


def install_agent(project):
    shutil.copytree(suite.AGENTS / "node", project, dirs_exist_ok=True)
    return project / "agent.js"


class TypeScriptSuite(
    ScheduleSuite,
    ClearScheduledSuite,
    suite.PoolSuite,
    suite.SurrogateSuite,
    suite.SkipSuite,
    suite.FrameworkSuite,
):
    instant_step_ns = 1_000_000
    clear_argument = {"inbox": False}

    @pytest.fixture
    def advice(self, pairing):
        return next(text for library, text in ADVICE.items() if pairing.startswith(library))

    def test_the_test_helpers_list_and_clear_events(self, agent, database):
        full = {"id": "e1", "topic": "a", "key": "é", "type": "made", "headers": {"version": "1"}}
        bare = {"id": "e2", "topic": "b", "key": None, "type": None, "headers": {}}
        batch = {"batch": [full | {"payload_hex": "00ff"}, bare | {"payload": "[1]"}]}
        listed = [
            full | {"payload": "00ff", "contentType": "application/octet-stream"},
            bare | {"payload": b"[1]".hex(), "contentType": "application/json", "json": [1]},
        ]
        agent.do(BEGIN, batch, {"published": None, "result": listed}, ROLLBACK)
        agent.do(
            BEGIN, batch, self.version(1), COMMIT, {"published": "b", "on": "pool", "result": listed[1:]}
        )
        agent.do({"clear": {"inbox": True}, "on": "pool"})
        assert not suite.stored_events(database)
        agent.do(BEGIN, self.version(1, result="handled"), COMMIT)
