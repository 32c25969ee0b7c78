"""The TypeScript client with the libraries that `make test` leaves out. Run scripts/matrix/typescript.sh."""

import shutil

import pytest

from harness import client_suite as suite
from harness import consuming, typescript_client
from harness.clients import PRISMA_OFFLINE, compile_typescript, install_tarball
from harness.process import ROOT, TOOLS
from harness.snippets import run
from harness.typescript_client import FRAMEWORK_PROGRAMS, examples

pytest_plugins = ["conftest"]

SOURCES = ROOT / "tests/matrix/typescript"
PROVIDERS = {"postgres": "postgresql", "mysql": "mysql", "sqlite": "sqlite"}
PAIRINGS = [
    *(f"{name} on postgres" for name in ("pg-8.16", "postgres.js", "postgres.js-3", "drizzle-postgres.js")),
    *(
        f"{name} on {kind}"
        for name in ("prisma", "drizzle", "knex", "typeorm", "kysely")
        for kind in PROVIDERS
    ),
]
PRISMA_SCHEMA = """
generator client {{
  provider = "prisma-client-js"
  output   = "prisma-{}"
}}
datasource db {{
  provider = "{}"
}}
model Order {{
  id    String @id
  total String
  @@map("orders")
}}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = install_tarball(tmp_path_factory.mktemp("tarball"), TOOLS / "typescript/node_modules")
    for name in ("frameworks.js", "records.js"):
        shutil.copy(SOURCES / name, project)
    for kind, provider in PROVIDERS.items():
        (project / f"{kind}.prisma").write_text(PRISMA_SCHEMA.format(kind, provider))
        run(
            "../node_modules/.bin/prisma",
            "generate",
            f"--schema={kind}.prisma",
            cwd=project,
            env=PRISMA_OFFLINE,
        )
    (project / "generated").symlink_to("prisma-postgres")
    return project


@pytest.fixture(scope="module")
def agent_command(project):
    return ["node", typescript_client.install_agent(project)]


@pytest.fixture(scope="class", params=PAIRINGS)
def pairing(request):
    return request.param


class TestLibraries(typescript_client.TypeScriptSuite):
    pass


@pytest.mark.parametrize("library", ["prisma", "drizzle", "knex", "typeorm", "kysely"])
def test_races_have_answers_under_snapshot_isolation(agent_command, library, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, library, mysql)


@pytest.fixture(scope="module")
def readme_project(project):
    files = typescript_client.write_examples(project, *FRAMEWORK_PROGRAMS, "A Kafka consumer")
    compile_typescript(project, *files)
    return project


@pytest.mark.parametrize("snippet", examples(*FRAMEWORK_PROGRAMS), ids=str)
def test_the_readme_compiles_and_works(snippet, readme_project, postgres_server, tmp_path):
    outboxes = suite.shop(postgres_server, tmp_path)
    run("node", readme_project / f"line{snippet.line}.js", env={"DATABASE_URL": outboxes[0].url})
    suite.assert_snippet_took_effect(snippet, outboxes)


def test_the_readmes_kafka_consumer_sets_failures_aside_and_goes_on(readme_project, postgres, brokers):
    [example] = examples("A Kafka consumer")
    command = ["node", readme_project / f"line{example.line}.js"]
    consuming.assert_kafka_consumer_sets_failures_aside(command, postgres, brokers("kafka"))


@pytest.mark.parametrize("mode", consuming.CLOUDEVENTS_MODES)
@pytest.mark.parametrize("reader", ["kafka", "rabbitmq", "nats", "redis", "redis-ioredis", "webhook"])
def test_a_message_is_made_from_what_the_relay_sent(project, sqlite, brokers, reader, mode):
    command = ["node", project / "records.js"]
    consuming.assert_messages_have_what_the_events_had(command, reader, mode, sqlite, brokers)
