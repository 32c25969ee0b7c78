"""The inbox as SQL and on the command line, and the pages that describe the application's side."""

import contextlib
import json
import re
import time
import uuid

import pytest

from harness.process import ROOT
from harness.snippets import run_shell, run_sql, snippets
from harness.sqlite import SqliteOutbox

CONSUMING, WRITING = "docs/consuming-events.md", "docs/writing-events.md"
DAY_US = 86_400_000_000


@pytest.fixture(params=["PostgreSQL", "MySQL", "SQLite"])
def product(request):
    return request.param


@pytest.fixture
def empty(product, request, tmp_path):
    if product == "SQLite":
        return SqliteOutbox(tmp_path / "app.db")
    return request.getfixturevalue("mysql_server" if product == "MySQL" else "postgres_server").new_outbox()


@pytest.fixture
def inbox(empty):
    empty.command("init", "--inbox")
    return empty


def run_section(page, product, database):
    with contextlib.closing(database.connect()) as connection:
        results = [
            result for snippet in snippets(page, "sql", product) for result in run_sql(snippet, connection)
        ]
        connection.commit()
    return results


def table_cell(page, row):
    return re.search(rf"^\| {re.escape(row)} \| `([^`]+)` \|$", (ROOT / page).read_text(), re.MULTILINE)[1]


def add_claims(database, consumer, count, days_ago):
    start = int(time.time() * 1e6) - days_ago * DAY_US
    rows = ", ".join(f"('{consumer}', '{days_ago}-{n}', {start - n // 3})" for n in range(count))
    database.sql(f"INSERT INTO {database.tables}inbox (consumer, id, claimed_us) VALUES {rows}")


def claims(database):
    return database.sql(f"SELECT count(*) FROM {database.tables}inbox")[0][0]


def test_the_documented_claim_and_guard_work_on_an_inbox_alone(inbox, product):
    first, second = run_section(CONSUMING, product, inbox), run_section(CONSUMING, product, inbox)
    if product == "PostgreSQL":
        assert (first, second) == ([[(True,)], [("next",)]], [[(False,)], [("stale",)]])
    else:
        assert (first[0], second[0]) == (1, 2 if product == "MySQL" else 0)
        assert (first[2], second[2]) == ([(0,)], [(1,)])


def test_an_inbox_alone_is_no_outbox_but_can_become_one(inbox, product):
    run_section(CONSUMING, product, inbox)
    inbox.command("init", "--inbox")
    assert "has no outferry schema" in inbox.run_once("stdout:", expect=2).stderr
    assert "was created" in inbox.command("init").stderr
    inbox.command("init", "--inbox")
    inbox.run_once("stdout:")
    assert claims(inbox) == 1


def test_the_printed_sql_installs_the_inbox_alone(empty, product):
    script = empty.command("init", "--inbox", "--print").stdout
    assert not re.search(r"outferry[._](events|migrations)", script)
    with contextlib.closing(empty.connect()) as connection:
        for statement in 2 * ([script] if product == "PostgreSQL" else script.split(";\n")[:-1]):
            connection.cursor().execute(statement)
        connection.commit()
    run_section(CONSUMING, product, empty)
    assert claims(empty) == 1


def test_pruning_forgets_only_old_ids(inbox, product):
    run_section(CONSUMING, product, inbox)
    add_claims(inbox, "billing", 12_000, days_ago=31)
    add_claims(inbox, "billing", 5, days_ago=29)
    add_claims(inbox, "stock", 7, days_ago=31)

    def prune(*arguments):
        return inbox.command("inbox", "prune", "--older-than", *arguments).stdout

    assert "--older-than" in inbox.command("inbox", "prune", expect=2).stderr
    assert "Would prune 12007 ids" in prune("30d", "--dry-run")
    assert "Pruned 12000 ids" in prune("30d", "--consumer", "billing")
    assert claims(inbox) == 13
    inbox.sql(table_cell(CONSUMING, product))
    assert claims(inbox) == 6
    assert "Pruned 5 ids" in prune("10m")
    assert inbox.sql(f"SELECT version FROM {inbox.tables}inbox_versions") == [(1,)]


def test_pruning_forgets_more_ids_of_one_moment_than_fit_a_batch(inbox, product):
    run_section(CONSUMING, product, inbox)
    rows = ", ".join(f"('consumer-{n % 2}', '{n}', 1)" for n in range(11_000))
    inbox.sql(f"INSERT INTO {inbox.tables}inbox (consumer, id, claimed_us) VALUES {rows}")
    assert "Pruned 11000 ids" in inbox.command("inbox", "prune", "--older-than", "1d").stdout
    assert claims(inbox) == 1


def test_pruning_without_an_inbox_says_how_to_install_one(empty):
    empty.sql("CREATE TABLE other (n int)")
    assert "outferry init" in empty.command("inbox", "prune", "--older-than", "1d", expect=2).stderr


def test_the_documented_privileges_suffice_on_postgres(postgres):
    role = f"consumer_{postgres.database}"
    postgres.sql(
        f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA outferry TO {role};"
        f"GRANT INSERT ON outferry.inbox, outferry.events TO {role};"
        f"GRANT SELECT, INSERT, UPDATE ON outferry.inbox_versions TO {role}"
    )
    with postgres.connect(options=f"-c role={role}") as connection:
        connection.execute("SELECT outferry.publish('t', 'k', '1')")
        calls = "SELECT outferry.inbox_claim('c', %s), outferry.inbox_version('c', 'k', 2)"
        id = uuid.uuid4()
        assert connection.execute(calls, [id]).fetchone() == (True, "gap")
        assert connection.execute(calls, [str(id)]).fetchone() == (False, "gap")


def test_the_documented_sql_writes_an_event(empty, product):
    empty.init().sql("CREATE TABLE orders (id varchar(20), state text, version int)")
    run_section(WRITING, product, empty)
    event = json.loads(empty.run_once("stdout:").stdout)
    assert (event["key"], event["type"], event["headers"]) == ("ORD-1", "order.paid", {"version": "2"})
    assert event["payload"] == {"total": "149.95"}


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (CONSUMING, ["Pruned 0 ids"]),
        ("docs/schemas.md", ["at /total", '"payload":{"total": "149.95"}', "old payload"]),
    ],
)
def test_the_documented_commands_work(page, expected, tmp_path):
    output = "".join(run_shell(snippet, tmp_path) for snippet in snippets(page, "sh"))
    assert all(text in output for text in expected), output
