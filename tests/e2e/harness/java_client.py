"""What the Java client's tests share between `make test` and the matrix."""

import pytest

from harness import client_suite as suite
from harness.java import jdbc_url
from harness.process import TOOLS
from harness.schedule_suite import ClearScheduledSuite, ScheduleSuite
from harness.snippets import snippets

README = "clients/java/README.md"
AGENT_SOURCES = sorted((suite.AGENTS / "java").glob("*.java"))
JDBC_JARS = TOOLS / "java-jdbc/*"
# The README's headings whose examples write an order or a charge, by whether they need the matrix.
PROGRAMS = ["Publish", "Schedule and cancel", "Handle once"]
FRAMEWORK_PROGRAMS = ["Spring Boot", "JPA and Hibernate", "jOOQ"]
TESTED_APART = ["A Kafka consumer", "Test"]

# By the start of the agent's name for a library.
ADVICE = {
    "Jdbc": "setAutoCommit(false)",
    "Hibernate": "getTransaction().begin()",
    "Jooq": "dsl.transaction(",
    "Spring": "@Transactional",
}


def examples(*headings):
    return [snippet for heading in headings for snippet in snippets(README, "java", heading)]


def assert_example_works(snippet, classes, postgres_server, folder):
    outboxes = suite.shop(postgres_server, folder)
    url = jdbc_url(outboxes[0])
    classes.run(classes.compile_snippet(snippet), env={"JDBC_URL": url, "SPRING_DATASOURCE_URL": url})
    suite.assert_snippet_took_effect(snippet, outboxes)


class JavaSuite(
    ScheduleSuite, ClearScheduledSuite, suite.SurrogateSuite, suite.SkipSuite, suite.FrameworkSuite
):
    @pytest.fixture
    def advice(self, pairing):
        return next(text for library, text in ADVICE.items() if pairing.startswith(library))
