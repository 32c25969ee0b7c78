"""The plain SQL of docs/writing-events.md, run by the drivers that it is written for.

scripts/matrix/sql_recipes.sh installs them and runs this.
"""

import base64
import json
import uuid
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.brokers.jsonl import read_lines
from harness.java import jdbc_url
from harness.process import ROOT, TOOLS, program
from harness.snippets import run, snippets
from harness.table import engine_of

PAGE = "docs/writing-events.md"
# Any reading of this as a bytea literal, as jsonb or in another encoding changes it.
JSON = r"""{"path":  "C:\\new\\x41\\101", "n": 1.10, "it's": "é😀?", "a": "$1"}"""
BINARY = bytes(range(256))
HEADERS = {"version": "2", "note": "it's \\ é"}
ENGINES = ["postgres", "mysql", "sqlite"]


def statements(heading: str) -> list[str]:
    return [" ".join(snippet.code.split()) for snippet in snippets(PAGE, "sql", heading)]


def delivered(outbox, folder: Path) -> list:
    file = folder / f"{uuid.uuid4()}.jsonl"
    outbox.run_once(f"file:{file}")
    return read_lines(file)


def write_calls(file: Path, statement: str, calls: list[list]) -> None:
    """One line for each call: the statement, then each value as TYPE:HEX, with tabs between them."""

    def field(value: object) -> str:
        return f"{type(value).__name__}:{(value if isinstance(value, bytes) else str(value).encode()).hex()}"

    file.write_text("".join("\t".join([statement, *map(field, call)]) + "\n" for call in calls))


def outcomes(outbox, folder: Path, bind: Callable, statement: str, keys_and_payloads: list[tuple]) -> list:
    """For each key and payload, the payload that was delivered, or the driver's error as a str."""
    calls = [
        ["orders", key, payload, f"type-{n}", json.dumps(HEADERS), "application/vnd.shop"]
        for n, (key, payload) in enumerate(keys_and_payloads)
    ]
    write_calls(folder / "calls", statement, calls)
    answers = bind(folder / "calls").splitlines()
    messages = {message.type: message for message in delivered(outbox, folder)}
    results = []
    for (topic, key, _, type_, _, content_type), answer in zip(calls, answers, strict=True):
        assert (answer == "ok") == (type_ in messages), answer
        if message := messages.get(type_):
            assert (message.topic, message.key) == (topic, key and str(key))
            assert (message.headers, message.content_type) == (HEADERS, content_type)
        results.append(message.payload if message else answer)
    return results


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    built = tmp_path_factory.mktemp("go") / "bind"
    compiler = program("go", TOOLS / "go/bin")
    run(
        compiler,
        "build",
        "-buildvcs=false",
        "-o",
        built,
        cwd=ROOT / "tests/matrix/sql/go",
        env={"CGO_ENABLED": 0},
    )
    return built


@pytest.fixture
def postgres(new_database):
    return new_database("postgres").init()


@pytest.mark.parametrize("setting", ["", "&stringtype=unspecified", "&preferQueryMode=simple"])
def test_jdbc_delivers_text_and_bytes_unchanged_or_fails(java, postgres, setting, tmp_path):
    def send(method, statement, cases):
        url = jdbc_url(postgres) + setting
        return outcomes(
            postgres, tmp_path, lambda file: java.run("Bind", url, method, file), statement, cases
        )

    query, update = statements("JDBC")
    either = [("k", JSON), (-(2**62), JSON), (uuid.uuid4(), JSON), (None, None)]
    expected = [JSON.encode()] * 3 + [None]
    as_bytes = [("k", JSON.encode()), ("k", BINARY)]
    assert send("query", query, either + as_bytes) == [*expected, JSON.encode(), BINARY]
    *taken, refusal = send("update", update, either + as_bytes[:1])
    assert taken == expected
    assert "convert_to(bytea, unknown) does not exist" in refusal


@pytest.mark.parametrize("engine", ["mysql", "sqlite"])
def test_jdbc_needs_no_cast_elsewhere(java, new_database, engine, tmp_path):
    outbox = new_database(engine).init()
    insert = "INSERT INTO outferry_events (topic, `key`, payload, type, headers, content_type)"
    cases = [("k", JSON), ("k", JSON.encode()), ("k", BINARY)]

    def bind(file):
        return java.run("Bind", jdbc_url(outbox), "update", file)

    sent = outcomes(outbox, tmp_path, bind, f"{insert} VALUES (?, ?, ?, ?, ?, ?)", cases)
    assert sent == [JSON.encode(), JSON.encode(), BINARY]


def go_sender(go: Path, outbox, folder: Path, driver: str, setting: str) -> Callable:
    url = f"{outbox.url}?sslmode=disable&{setting}"

    def send(statement: str, *payloads: object) -> list:
        cases = [("k", payload) for payload in payloads]
        return outcomes(outbox, folder, lambda file: run(go, driver, url, file), statement, cases)

    return send


@pytest.mark.parametrize(
    ("driver", "setting", "takes_bytes"),
    [
        ("pgx", "default_query_exec_mode=cache_statement", True),
        ("pgx", "default_query_exec_mode=cache_describe", True),
        ("pgx", "default_query_exec_mode=describe_exec", True),
        ("pgx", "default_query_exec_mode=exec", False),
        ("pgx", "default_query_exec_mode=simple_protocol", False),
        ("postgres", "binary_parameters=no", True),
        ("postgres", "binary_parameters=yes", True),
    ],
)
def test_go_delivers_text_and_bytes_unchanged_or_fails(go, postgres, driver, setting, takes_bytes, tmp_path):
    send = go_sender(go, postgres, tmp_path, driver, setting)
    for_json, for_base64 = statements("Go")

    text, nothing, as_bytes, binary = send(for_json, JSON, None, JSON.encode(), BINARY)
    assert (text, nothing) == (JSON.encode(), None)
    assert as_bytes == JSON.encode() if takes_bytes else "invalid input syntax for type json" in as_bytes
    assert isinstance(binary, str)

    encoded, *not_encoded = send(for_base64, base64.b64encode(BINARY).decode(), BINARY, JSON.encode(), JSON)
    assert encoded == BINARY
    assert all(isinstance(outcome, str) for outcome in not_encoded)


def test_the_casts_that_the_page_warns_of_do_corrupt(go, postgres, tmp_path):
    send = go_sender(go, postgres, tmp_path, "pgx", "default_query_exec_mode=simple_protocol")
    statement = statements("Go")[0]
    assert send(statement.replace("$3::json", "$3::text"), b"{}") == [rb"\x7b7d"]
    assert send(statement.replace("$3::json", "$3::bytea"), r'"a\\b"') == [rb'"a\b"']


# Each program below follows the page's recipe and example. It prints what the recipe refused.
RUBY = """
require "active_record"
settings = JSON.parse(ENV["SETTINGS"])
ActiveRecord::Base.establish_connection(settings["connection"])
class Order < ActiveRecord::Base; end
order = Order.find(7)
EXAMPLE
ActiveRecord::Base.cache do
  Order.transaction do
    2.times { Outbox.publish("orders", "k", settings["json"], headers: settings["headers"]) }
    Order.transaction(requires_new: true) do
      Outbox.publish("savepoint", "k", "{}")
      raise ActiveRecord::Rollback
    end
    Outbox.publish("orders", nil, (0..255).to_a.pack("C*"), content_type: "image/png")
  end
end
Order.transaction do
  Outbox.publish("rolled-back", "k", "{}")
  order.update!(state: "lost")
  raise ActiveRecord::Rollback
end
begin Outbox.publish("outside", "k", "{}"); rescue => error then puts error.message end
begin Order.transaction { Outbox.publish("", "k", "{}") }; rescue => error then puts error.message end
"""

PHP = """
require 'Doctrine/DBAL/autoload.php';
$settings = json_decode(getenv('SETTINGS'), true);
$db = Doctrine\\DBAL\\DriverManager::getConnection($settings['connection']);
$db->setNestTransactionsWithSavepoints(true);
$orderId = 7;
EXAMPLE
$db->transactional(function ($db) use ($settings) {
    foreach ([1, 2] as $_) publish($db, 'orders', 'k', $settings['json'], headers: $settings['headers']);
    $db->beginTransaction();
    publish($db, 'savepoint', 'k', '{}');
    $db->rollBack();
    publish($db, 'orders', null, pack('C*', ...range(0, 255)), contentType: 'image/png');
});
$db->beginTransaction();
publish($db, 'rolled-back', 'k', '{}');
$db->update('orders', ['state' => 'lost'], ['id' => $orderId]);
$db->rollBack();
try { publish($db, 'outside', 'k', '{}'); } catch (LogicException $e) { echo $e->getMessage(), "\\n"; }
try { $db->transactional(fn ($db) => publish($db, '', 'k', '{}')); }
catch (LogicException $e) { echo $e->getMessage(), "\\n"; }
"""


def check_recipe(outbox, folder: Path, language: str, source: str, connection: dict) -> None:
    outbox.sql("CREATE TABLE orders (id integer PRIMARY KEY, state text)")
    outbox.sql("INSERT INTO orders VALUES (7, 'new')")
    recipe, example = (snippet.code for snippet in snippets(PAGE, language))
    file = folder / f"recipe.{language}"
    file.write_text(("<?php\n" if language == "php" else "") + recipe + source.replace("EXAMPLE", example))
    settings = json.dumps({"connection": connection, "json": JSON, "headers": HEADERS})

    refusals = run(program(language), file, env={"SETTINGS": settings}).splitlines()

    assert refusals == ["publish inside a transaction", "the topic is empty"]
    assert outbox.sql("SELECT state FROM orders") == [("paid",)]
    # Only the events of one key have an order.
    messages = sorted(delivered(outbox, folder), key=lambda message: message.key or "last")
    assert [(m.topic, m.key, m.payload, m.headers, m.content_type) for m in messages] == [
        ("orders", "7", b'{"total":"149.95"}', {"version": "2"}, "application/json"),
        *[("orders", "k", JSON.encode(), HEADERS, "application/json")] * 2,
        ("orders", None, BINARY, {}, "image/png"),
    ]


def address(outbox, user: str, database: str) -> dict:
    name = "postgres" if engine_of(outbox) == "postgres" else "root"
    return {"host": "127.0.0.1", "port": outbox.server.port, user: name, database: outbox.database}


@pytest.mark.parametrize("engine", ENGINES)
def test_active_record(new_database, engine, tmp_path):
    outbox = new_database(engine).init()
    if engine == "sqlite":
        connection = {"adapter": "sqlite3", "database": str(outbox.path)}
    else:
        adapter = {"postgres": "postgresql", "mysql": "mysql2"}[engine]
        connection = {"adapter": adapter} | address(outbox, "username", "database")
    check_recipe(outbox, tmp_path, "ruby", RUBY, connection)


@pytest.mark.parametrize("driver", ["pdo_pgsql", "pgsql", "pdo_mysql", "mysqli", "pdo_sqlite"])
def test_doctrine(new_database, driver, tmp_path):
    engine = "postgres" if "pgsql" in driver else "mysql" if "mysql" in driver else "sqlite"
    outbox = new_database(engine).init()
    connection = {"path": str(outbox.path)} if engine == "sqlite" else address(outbox, "user", "dbname")
    charset = {"charset": "utf8mb4"} if engine == "mysql" else {}
    check_recipe(outbox, tmp_path, "php", PHP, {"driver": driver} | connection | charset)
