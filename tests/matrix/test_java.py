"""The Java client with Spring, Hibernate, jOOQ and the brokers' libraries. Run scripts/matrix/java.sh."""

import pytest

from harness import client_suite as suite
from harness import consuming, java_client
from harness.clients import clone_clients
from harness.java import MAVEN, Classes, jdbc_url
from harness.java_client import FRAMEWORK_PROGRAMS, README, examples
from harness.process import ROOT, TOOLS
from harness.snippets import run_shell, snippets

pytest_plugins = ["conftest"]
pytestmark = pytest.mark.timeout(900)

FRAMEWORKS = ("SpringJdbc", "SpringJpa", "Hibernate", "Jooq")
PAIRINGS = [
    "Jdbc+connector-j on mysql",
    *(f"{name} on {kind}" for name in FRAMEWORKS for kind in ("postgres", "mysql", "sqlite")),
]


@pytest.fixture(scope="module")
def jars(tmp_path_factory):
    """The client as the README installs it, then the frameworks."""
    folder = tmp_path_factory.mktemp("install")
    run_shell(*snippets(README, "sh"), folder, MAVEN | {"OUTFERRY": clone_clients(folder / "repository")})
    installed = sorted((TOOLS / "maven/outferry").rglob("*.jar"))
    assert len(installed) == 4
    return [*installed, TOOLS / "java-frameworks/*", java_client.JDBC_JARS]


@pytest.fixture(scope="module")
def classes(jars, tmp_path_factory):
    sources = (ROOT / "tests/matrix/java").glob("*.java")
    return Classes(tmp_path_factory.mktemp("classes"), *jars).compile(*sources, *java_client.AGENT_SOURCES)


@pytest.fixture(scope="module")
def agent_command(classes):
    return classes.command("Agent")


@pytest.fixture(scope="class", params=PAIRINGS)
def pairing(request):
    return request.param


class TestLibraries(java_client.JavaSuite):
    pass


def test_races_have_answers_under_snapshot_isolation(agent_command, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, "SpringJpa", mysql)


def test_the_starters_bean(classes, postgres):
    classes.run_junit("StarterTest", postgres)


@pytest.mark.parametrize("snippet", examples(*FRAMEWORK_PROGRAMS), ids=str)
def test_the_readme_works(snippet, jars, postgres_server, tmp_path):
    java_client.assert_example_works(snippet, Classes(tmp_path, *jars), postgres_server, tmp_path)


def test_the_readmes_kafka_consumer_sets_failures_aside_and_goes_on(classes, postgres, brokers):
    command = classes.command(classes.compile_snippet(*examples("A Kafka consumer")))
    consuming.assert_kafka_consumer_sets_failures_aside(
        command, postgres, brokers("kafka"), JDBC_URL=jdbc_url(postgres)
    )


@pytest.mark.parametrize("mode", consuming.CLOUDEVENTS_MODES)
@pytest.mark.parametrize("reader", ["kafka", "rabbitmq", "rabbitmq-spring", "nats", "redis", "webhook"])
def test_a_message_is_made_from_what_the_relay_sent(classes, sqlite, brokers, reader, mode):
    command = classes.command("Records")
    letter = "e" if reader == "nats" else "é"  # the NATS library takes only ASCII headers
    consuming.assert_messages_have_what_the_events_had(command, reader, mode, sqlite, brokers, letter)
