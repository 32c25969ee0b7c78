import pytest

from harness import client_suite as suite
from harness.clients import clone_clients
from harness.process import ROOT
from harness.proxy import Proxy
from harness.schedule_suite import ScheduleSuite
from harness.snippets import run, run_shell, snippets

README = "clients/cpp/README.md"


def build(source, folder, *options):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder, "--parallel", 1)


@pytest.fixture(scope="module")
def agent_command(tmp_path_factory):
    """Finds the client with find_package."""
    folder = tmp_path_factory.mktemp("package")
    run_shell(*snippets(README, "sh"), folder, {"OUTFERRY": ROOT, "PREFIX": folder / "prefix"})
    build(suite.AGENTS, folder / "agent", f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}")
    return [folder / "agent/agent"]


@pytest.fixture(
    scope="class", params=["libpq on postgres", "libpqxx on postgres", "sqlite on sqlite", "mariadb on mysql"]
)
def pairing(request):
    return request.param


class TestLibraries(ScheduleSuite, suite.SkipSuite):
    pass


@pytest.fixture(scope="module")
def readme_programs(tmp_path_factory):
    """Finds the client with FetchContent, from a repository that lacks the relay altogether."""
    folder = tmp_path_factory.mktemp("git")
    [fetch] = snippets(README, "cmake")
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(shop CXX)"]
    for snippet in snippets(README, "cpp"):
        name = f"line{snippet.line}"
        (folder / f"{name}.cpp").write_text(snippet.code)
        lines += [f"add_executable({name} {name}.cpp)", fetch.code.replace("shop", name)]
        lines += [f"target_link_libraries({name} PRIVATE pqxx pq sqlite3)"]
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    build(folder, folder / "build", f"-DOUTFERRY={clone_clients(folder / 'repository')}")
    return folder / "build"


@pytest.mark.parametrize("snippet", snippets(README, "cpp"), ids=str)
def test_the_readme_works_when_fetched_from_git(snippet, readme_programs, postgres_server, tmp_path):
    outboxes = suite.shop(postgres_server, tmp_path)
    run(readme_programs / f"line{snippet.line}", cwd=tmp_path, env={"DATABASE_URL": outboxes[0].url})
    suite.assert_snippet_took_effect(snippet, outboxes)


@pytest.mark.parametrize("library", ["libpq", "libpqxx", "mariadb"])
def test_publish_is_one_round_trip(agent_command, library, request):
    outbox = request.getfixturevalue("mysql" if library == "mariadb" else "postgres")
    with (
        Proxy(outbox.server.port) as proxy,
        suite.Agent(agent_command, library, outbox.through(proxy.port)) as agent,
    ):
        agent.do(suite.BEGIN, {"sql": "SELECT 1"})
        requests = []
        proxy.on_request = lambda _, data: requests.append(data)
        agent.do({"publish": {"topic": "t", "key": "k", "payload": "{}", "headers": {"tenant": "a"}}})
        assert len(requests) == 1


def test_a_time_that_no_integer_holds_is_refused(agent_command, sqlite):
    with suite.Agent(agent_command, "sqlite", sqlite) as agent:
        agent.do(suite.BEGIN)
        for seconds in ("nan", "inf", "-inf", "1e300"):
            for name in ("at", "after"):
                agent.do({"schedule": {"topic": "t"}, name: seconds, "error": "InvalidEvent"})
        agent.do({"schedule": {"topic": "t"}, "at": "1.0001"}, suite.COMMIT)
    assert sqlite.sql("SELECT due_at FROM outferry_scheduled") == [("1970-01-01T00:00:01.001Z",)]


def test_races_have_answers_under_snapshot_isolation(agent_command, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, "mariadb", mysql)


def test_a_transaction_that_a_deadlock_ended_is_refused(agent_command, mysql):
    def claim(id):
        return {"claim": id, "consumer": "billing"}

    with (
        suite.Agent(agent_command, "mariadb", mysql) as one,
        suite.Agent(agent_command, "mariadb", mysql) as two,
    ):
        one.do(suite.BEGIN, claim("a"))
        two.do(suite.BEGIN, claim("b"))
        one.send(claim("b"))
        two.send(claim("a"))
        [victim] = [agent for agent in (one, two) if "error" in agent.receive()]
        victim.do({"publish": {"topic": "t"}, "error": "NotInTransaction"})
