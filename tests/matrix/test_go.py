"""The Go client with pgx, GORM and sqlx, and with the brokers' Go libraries. scripts/matrix/go.sh runs it."""

import pytest

from harness import client_suite as suite
from harness import consuming
from harness.go import ENVIRONMENT, README, build, empty_module_cache, go, new_project
from harness.go_suite import GoSuite, publish
from harness.process import ROOT
from harness.snippets import run, run_shell, snippets

pytest_plugins = ["conftest"]
pytestmark = pytest.mark.timeout(900)

MODULE = ROOT / "tests/matrix/go"
DATABASES = ("postgres", "mysql", "sqlite")
PGX_MODES = ("cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol")


@pytest.fixture(scope="module")
def agent_command(tmp_path_factory):
    return [build(MODULE / "agent", tmp_path_factory.mktemp("agent"))]


class TestPgxAndSqlx(GoSuite):
    @pytest.fixture(
        scope="class",
        params=[f"pgx-{mode} on postgres" for mode in PGX_MODES] + [f"sqlx on {kind}" for kind in DATABASES],
    )
    @classmethod
    def pairing(cls, request):
        return request.param


class TestGorm(GoSuite, suite.PoolSuite):
    @pytest.fixture(
        scope="class",
        params=[f"{name} on {kind}" for name in ("gorm", "gorm-prepared") for kind in DATABASES],
    )
    @classmethod
    def pairing(cls, request):
        return request.param

    def test_the_outer_handle_is_refused_with_gorms_remedy(self, agent):
        assert "pass that tx, not db" in agent.ask(publish("e1") | {"on": "pool"})["message"]


def test_hooks_and_the_libraries_own_types(postgres):
    output = go(
        "test", "-v", "-count=1", "-vet=off", cwd=MODULE / "agent", env={"DATABASE_URL": postgres.url}
    )
    assert "--- PASS" in output


@pytest.fixture(scope="module")
def readme_program(tmp_path_factory):
    """Builds the example under a heading, in a project that has installed the adapters as the README says."""
    project = new_project(tmp_path_factory.mktemp("readme") / "project", MODULE)
    for heading in ("Install", "Libraries"):
        run_shell(*snippets(README, "sh", heading), project, ENVIRONMENT | {"OUTFERRY": ROOT})

    def build_example(heading):
        [snippet] = snippets(README, "go", heading)
        package = project / f"line{snippet.line}"
        package.mkdir()
        (package / "main.go").write_text(snippet.code)
        return snippet, build(package, project.parent)

    return build_example


@pytest.mark.parametrize("heading", ["pgx", "GORM"])
def test_the_readme_works(readme_program, postgres_server, tmp_path, heading):
    snippet, program = readme_program(heading)
    outboxes = suite.shop(postgres_server, tmp_path)
    run(program, env={"DATABASE_URL": outboxes[0].url})
    suite.assert_snippet_took_effect(snippet, outboxes)


@pytest.mark.parametrize("heading", ["pgx", "GORM"])
def test_an_adapter_installs_from_its_packed_module(tmp_path, heading):
    project = new_project(tmp_path / "project", MODULE)
    [snippet], adapter = (
        snippets(README, "go", heading),
        f"outferry.invalid/outferry/outferry{heading.lower()}",
    )
    (project / "main.go").write_text(snippet.code)
    run(ROOT / "packaging/go/build.py", tmp_path / "packed")
    settings = empty_module_cache(tmp_path / "modules")
    settings["GOPROXY"] = f"{(tmp_path / 'packed').as_uri()},{settings['GOPROXY']}"
    go("get", adapter, cwd=project, env=settings)
    go("build", adapter, cwd=project, env=settings)


def test_the_readmes_kafka_consumer_sets_failures_aside_and_goes_on(readme_program, postgres, brokers):
    _, program = readme_program("A Kafka consumer")
    consuming.assert_kafka_consumer_sets_failures_aside([program], postgres, brokers("kafka"))


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return build(MODULE / "records", tmp_path_factory.mktemp("records"))


@pytest.mark.parametrize("mode", consuming.CLOUDEVENTS_MODES)
@pytest.mark.parametrize("reader", ["kafka", "rabbitmq", "nats", "nats-jetstream", "redis", "webhook"])
def test_a_message_is_made_from_what_the_relay_sent(records, sqlite, brokers, reader, mode):
    consuming.assert_messages_have_what_the_events_had([records], reader, mode, sqlite, brokers)
