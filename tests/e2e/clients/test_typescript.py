import pytest

from harness import client_suite as suite
from harness import typescript_client
from harness.clients import OFFLINE, clone_clients, compile_typescript, install_tarball, node_project
from harness.snippets import run, run_shell, snippets
from harness.typescript_client import PROGRAMS, README, examples


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return install_tarball(tmp_path_factory.mktemp("tarball"))


@pytest.fixture(scope="module")
def agent_command(project):
    return ["node", typescript_client.install_agent(project)]


@pytest.fixture(scope="class", params=["pg on postgres", "mysql2 on mysql", "better-sqlite3 on sqlite"])
def pairing(request):
    return request.param


class TestLibraries(typescript_client.TypeScriptSuite):
    pass


def test_races_have_answers_under_snapshot_isolation(agent_command, mysql):
    suite.assert_races_have_answers_under_snapshot_isolation(agent_command, "mysql2", mysql)


@pytest.fixture(scope="module")
def readme_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    project = node_project(folder)
    run_shell(*snippets(README, "sh"), project, OFFLINE | {"OUTFERRY": clone_clients(folder / "repository")})
    typescript_client.write_examples(project, *PROGRAMS, "Test")
    (project / "pools.ts").write_text(POOLS_DO_NOT_COMPILE)
    compile_typescript(project, *project.glob("*.ts"))
    return project


POOLS_DO_NOT_COMPILE = """
import mysql from "mysql2/promise";
import { publish } from "outferry";
import pg from "pg";
// @ts-expect-error
publish(new pg.Pool(), { topic: "t", payload: {} });
// @ts-expect-error
publish(mysql.createPool(""), { topic: "t", payload: {} });
"""


def test_every_example_of_the_readme_is_run():
    elsewhere = typescript_client.FRAMEWORK_PROGRAMS + typescript_client.TESTED_APART
    assert set(snippets(README, "ts")) == set(examples(*PROGRAMS, *elsewhere))


def test_the_readmes_test_passes(readme_project, sqlite):
    [example] = examples("Test")
    assert "# pass 1" in run("node", readme_project / f"line{example.line}.js", cwd=sqlite.path.parent)


def test_import_and_require_give_one_client(project):
    script = """
        const { publish, NotInTransaction } = require("outferry");
        require("outferry/testing").published.call;
        import("outferry").then((same) => console.log(same.publish === publish, typeof NotInTransaction));
    """
    assert run("node", "--input-type=commonjs", "--eval", script, cwd=project) == "true function\n"


@pytest.mark.parametrize("snippet", examples(*PROGRAMS), ids=str)
def test_the_readme_compiles_and_works(snippet, readme_project, postgres_server, tmp_path):
    outboxes = suite.shop(postgres_server, tmp_path)
    run(
        "node", readme_project / f"line{snippet.line}.js", cwd=tmp_path, env={"DATABASE_URL": outboxes[0].url}
    )
    suite.assert_snippet_took_effect(snippet, outboxes)


def test_values_become_json_and_an_async_handler_on_sqlite_claims_nothing(project, sqlite):
    script = """
        import assert from "node:assert";
        import Database from "better-sqlite3";
        import { handleOnce, InvalidEvent, publish } from "outferry";
        const db = new Database(process.env.DATABASE);
        const emptyAsJson = [new ArrayBuffer(1), { lines: new Map([[1, 2]]) }, Promise.resolve(1)];
        db.transaction(() => {
          publish(db, { topic: "t", payload: { é: [1] } });
          publish(db, { topic: "t", payload: Uint8Array.of(49) });
          for (const payload of [undefined, { total: NaN }, new Date(NaN), ...emptyAsJson]) {
            assert.throws(() => publish(db, { topic: "t", payload }), InvalidEvent);
          }
          const late = async () => { await null; db.exec("DELETE FROM outferry_events"); };
          for (const handler of [late, () => Promise.resolve()]) {
            assert.throws(() => handleOnce(db, "billing", { id: "m1" }, handler), TypeError);
          }
        })();
    """
    run("node", "--input-type=module", "--eval", script, cwd=project, env={"DATABASE": sqlite.path})
    assert [(event["payload"], event["content_type"]) for event in suite.stored_events(sqlite)] == [
        ('{"é":[1]}', "application/json"),
        ("1", "application/octet-stream"),
    ]
    assert sqlite.sql("SELECT * FROM outferry_inbox") == []


def test_ordinary_values_keep_their_digits_and_an_unknown_field_is_refused(project, sqlite):
    script = """
        import assert from "node:assert";
        import Database from "better-sqlite3";
        import { publish, setSerializer } from "outferry";
        const db = new Database(process.env.DATABASE);
        db.transaction(() => {
          const decimal = { toJSON: () => "0.100000000000000000010" };
          publish(db, { topic: "t", key: 2n ** 70n, payload: [2n ** 70n, decimal, new Date(6)] });
          const refused = (event, message) =>
            assert.throws(() => publish(db, event), { name: "InvalidEvent", message });
          refused({ topic: "t", payload: 1, content_type: "a/b" }, /no field "content_type".*contentType/);
          refused({ topic: "t" }, /payload is missing/);
          refused({ topic: "t", key: 2 ** 53, payload: 1 }, /rounded/);
          setSerializer((payload) => `<${payload}>`);
          publish(db, { topic: "t", key: 7, payload: 1 });
        })();
    """
    run("node", "--input-type=module", "--eval", script, cwd=project, env={"DATABASE": sqlite.path})
    assert [(event["key"], event["payload"]) for event in suite.stored_events(sqlite)] == [
        (str(2**70), f'[{2**70},"0.100000000000000000010","1970-01-01T00:00:00.006Z"]'),
        ("7", "<1>"),
    ]


def test_a_due_time_is_one_valid_date_or_one_finite_delay(project, sqlite):
    script = """
        import assert from "node:assert";
        import Database from "better-sqlite3";
        import { cancel, schedule } from "outferry";
        const db = new Database(process.env.DATABASE);
        db.transaction(() => {
          const event = { topic: "t", id: 7, payload: 1 };
          const refused = (due, message) =>
            assert.throws(() => schedule(db, event, due), { name: "InvalidEvent", message });
          refused({ at: new Date(NaN) }, /invalid Date/);
          for (const at of ["2099-01-02T03:04:05", Date.now(), null]) refused({ at }, /must be a Date/);
          for (const afterMs of [NaN, Infinity, -Infinity, "5"]) refused({ afterMs }, /finite number/);
          for (const due of [undefined, 5, new Date(), { after: 5 }, { at: new Date(), afterMs: 5 }]) {
            refused(due, /either/);
          }
          assert.strictEqual(schedule(db, event, { at: undefined, afterMs: 5 }), "7");
          assert.strictEqual(cancel(db, 7n), true);
        })();
    """
    run("node", "--input-type=module", "--eval", script, cwd=project, env={"DATABASE": sqlite.path})
