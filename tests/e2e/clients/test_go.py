"""The Go client with database/sql. tests/matrix/test_go.py has the other libraries."""

import pytest

from harness import client_suite as suite
from harness.clients import clone_clients
from harness.go import CLIENT, ENVIRONMENT, README, build, empty_module_cache, go, new_project
from harness.go_suite import GoSuite, versioned
from harness.process import ROOT, wait_until
from harness.schedule_suite import cancel, schedule
from harness.snippets import run_shell, snippets

AGENT = suite.AGENTS / "go"
# The first build also compiles Go's standard library.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def agent_command(tmp_path_factory):
    return [build(AGENT, tmp_path_factory.mktemp("agent"))]


@pytest.fixture(scope="class", params=["pq on postgres", "go-sql-driver on mysql", "go-sqlite3 on sqlite"])
def pairing(request):
    return request.param


class TestLibraries(GoSuite):
    pass


def test_values_and_records():
    assert go("test", "-vet=off", ".", cwd=CLIENT).startswith("ok")


def test_the_core_depends_on_nothing():
    assert go("list", "-m", "all", cwd=CLIENT).split() == ["outferry.invalid/outferry"]


def test_mariadbs_snapshot_isolation_does_not_fail_a_race(agent_command, mysql_server):
    database = mysql_server.new_outbox().init()
    database.sql("CREATE TABLE effects (name varchar(20))")
    snapshot = [{"sql": "SET innodb_snapshot_isolation = ON"}, {"sql": "SELECT count(*) FROM effects"}]
    waiting = "SELECT 1 FROM information_schema.processlist WHERE db = database() AND info LIKE '%VALUES (?%'"
    with suite.Agent(agent_command, "", database) as one, suite.Agent(agent_command, "", database) as two:
        for first, second, outcome in ((1, 1, "duplicate"), (2, 3, "handled")):
            one.do(suite.BEGIN, versioned(first))
            two.do(suite.BEGIN, *snapshot)
            two.send(versioned(second))
            wait_until(lambda: database.sql(waiting + " AND id <> connection_id()"), "the second to wait")
            one.do(suite.COMMIT)
            assert two.receive() == {"result": outcome}
            two.do(suite.COMMIT)
        one.do(suite.BEGIN, schedule("e1"), suite.COMMIT)
        two.do(suite.BEGIN, *snapshot)
        one.do(suite.BEGIN, cancel("e1", True), suite.COMMIT)
        two.do(cancel("e1", False), suite.COMMIT)
    assert suite.effects(database) == ["1", "2", "3"]


def readme_project(folder, heading):
    project = new_project(folder / "project", AGENT)
    [snippet] = snippets(README, "go", heading)
    (project / "main.go").write_text(snippet.code)
    return project, snippet


def install_from_clone(project):
    run_shell(*snippets(README, "sh", "Install"), project, ENVIRONMENT | {"OUTFERRY": ROOT})


def assert_runs(project, snippet, server, settings=None):
    outboxes = suite.shop(server, project)
    database = {"DATABASE_URL": f"{outboxes[0].url}?sslmode=disable"}
    go("run", ".", cwd=project, env=(settings or {}) | database)
    suite.assert_snippet_took_effect(snippet, outboxes)
    return outboxes[0]


def test_the_readme_publishes_and_tests_that(postgres_server, tmp_path):
    project, snippet = readme_project(tmp_path, "Publish")
    install_from_clone(project)
    database = assert_runs(project, snippet, postgres_server)
    [test] = snippets(README, "go", "Test helpers")
    (project / "main_test.go").write_text(test.code)
    settings = {"DATABASE_URL": f"{database.url}?sslmode=disable"}
    assert "--- PASS" in go("test", "-v", "-vet=off", cwd=project, env=settings)
    assert suite.stored_events(database) == []


def test_the_readme_schedules_and_cancels(postgres_server, tmp_path):
    project, snippet = readme_project(tmp_path, "Schedule and cancel")
    install_from_clone(project)
    assert_runs(project, snippet, postgres_server)


def test_the_readme_handles_once_from_the_packed_module(postgres_server, tmp_path):
    project, snippet = readme_project(tmp_path, "Handle once")
    settings = empty_module_cache(tmp_path / "modules")
    run_shell(*snippets(README, "sh", "From packed modules"), project, settings | {"OUTFERRY": ROOT})
    assert "replace" not in (project / "go.mod").read_text()
    assert_runs(project, snippet, postgres_server, settings)


def test_the_client_installs_from_a_git_url(postgres_server, tmp_path):
    project, snippet = readme_project(tmp_path, "Publish")
    settings = empty_module_cache(tmp_path / "modules") | {
        "GIT_ALLOW_PROTOCOL": "file:https",
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": f"url.{clone_clients(tmp_path / 'repository').as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://git.example.com/outferry",
    }
    run_shell(*snippets(README, "sh", "From git"), project, settings)
    assert_runs(project, snippet, postgres_server, settings)


@pytest.mark.parametrize("kind", ["DB", "Conn"])
def test_passing_a_pool_or_a_connection_does_not_compile(tmp_path, kind):
    project = new_project(tmp_path / "project", AGENT)
    imports = 'package app; import ("database/sql"; "outferry.invalid/outferry"); '
    (project / "app.go").write_text(imports + f"var _ = outferry.SQL(new(sql.{kind}), outferry.SQLite)")
    install_from_clone(project)
    with pytest.raises(AssertionError, match="missing method Commit"):
        go("build", cwd=project)
