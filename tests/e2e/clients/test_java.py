"""The Java client with JDBC. tests/matrix/test_java.py has the frameworks, and the build with Maven."""

import pytest

from harness import client_suite as suite
from harness import java_client
from harness.java import Classes
from harness.java_client import PROGRAMS, examples
from harness.process import ROOT
from harness.snippets import snippets


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    core = (ROOT / "clients/java/core/src").rglob("*.java")
    folder = tmp_path_factory.mktemp("classes")
    return Classes(folder, java_client.JDBC_JARS).compile(*core, *java_client.AGENT_SOURCES)


@pytest.fixture(scope="module")
def agent_command(classes):
    return classes.command("Agent")


@pytest.fixture(scope="class", params=["Jdbc on postgres", "Jdbc on mysql", "Jdbc on sqlite"])
def pairing(request):
    return request.param


class TestLibraries(java_client.JavaSuite):
    pass


def test_races_have_answers_under_snapshot_isolation(agent_command, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, "Jdbc", mysql)


@pytest.mark.parametrize("database", ["postgres", "mysql", "sqlite"])
def test_values_and_records(classes, request, database):
    classes.run_junit("ValuesTest", request.getfixturevalue(database))


def test_every_example_of_the_readme_is_run():
    elsewhere = java_client.FRAMEWORK_PROGRAMS + java_client.TESTED_APART
    assert set(snippets(java_client.README, "java")) == set(examples(*PROGRAMS, *elsewhere))


@pytest.mark.parametrize("snippet", examples(*PROGRAMS), ids=str)
def test_the_readme_works(snippet, classes, postgres_server, tmp_path):
    java_client.assert_example_works(snippet, classes, postgres_server, tmp_path)


def test_the_readmes_test_passes(classes, postgres_server, tmp_path):
    *_, test = map(classes.compile_snippet, examples("Publish", "Test"))
    classes.run_junit(test, suite.shop(postgres_server, tmp_path)[0])
