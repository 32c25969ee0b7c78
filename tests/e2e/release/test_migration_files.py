"""`init --print --format`, without the tools. tests/matrix/sql/test_migration_tools.py runs those."""

import ast
import contextlib

import pytest

from harness.process import ROOT
from harness.relay import outferry
from harness.schemas import describe_schema
from harness.sqlite import SqliteOutbox
from harness.table import engine_of

NOWHERE = "postgres://127.0.0.1:1/none"


def printed(*arguments, db=NOWHERE):
    return outferry("init", "--print", "--db", db, *arguments).stdout


def assigned(source, name):
    [value] = [
        n.value for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Assign) and n.targets[0].id == name
    ]
    return ast.literal_eval(value)


def assert_same_as_init(outbox, statements, folder):
    with contextlib.closing(outbox.connect()) as connection:
        # psycopg takes only one statement at a time once it prepares them, as the other drivers always do.
        options = {"prepare": True} if engine_of(outbox) == "postgres" else {}
        for statement in statements:
            connection.cursor().execute(statement, **options)
        connection.commit()
    other = SqliteOutbox(folder / "other.db") if engine_of(outbox) == "sqlite" else outbox.server.new_outbox()
    assert describe_schema(outbox) == describe_schema(other.init())


def test_the_plain_form_is_the_files_as_they_are(empty):
    folder = ROOT / "sql" / engine_of(empty)
    files = sorted(folder.glob("*.sql")) + sorted(folder.glob("additions/*.sql"))
    expected = "".join(f"-- outferry: {file.relative_to(folder)}\n\n{file.read_text()}\n" for file in files)
    # A server in FIPS mode has no MD5, so the program replaces this one call.
    expected = expected.replace(
        "md5(gen_random_uuid()::text)", "encode(sha256(uuid_send(gen_random_uuid())), 'hex')"
    )
    assert printed(db=empty.url) == printed("--format", "sql", db=empty.url) == expected


def test_the_statements_run_one_at_a_time(empty, tmp_path):
    assert_same_as_init(empty, assigned(printed("--format", "alembic", db=empty.url), "STATEMENTS"), tmp_path)


@pytest.mark.parametrize("empty", ["postgres", "mysql"], indirect=True)
def test_prismas_form_may_be_cut_at_every_semicolon(empty, tmp_path):
    assert_same_as_init(empty, printed("--format", "prisma", db=empty.url).split(";")[:-1], tmp_path)


def test_a_python_migration_names_the_one_before_it():
    assert assigned(printed("--format", "alembic"), "down_revision") is None
    assert (
        assigned(printed("--format", "alembic", "--after", "1975ea83b712"), "down_revision") == "1975ea83b712"
    )
    assert assigned(printed("--format", "django"), "dependencies") == []
    assert assigned(printed("--format", "django", "--after", "shop.0007_x"), "dependencies") == [
        ("shop", "0007_x")
    ]


def test_an_alembic_revision_is_named_after_the_schema_that_it_gives():
    version, additions = (
        len(list(ROOT.glob(f"sql/postgres/{folder}*.sql"))) for folder in ("", "additions/")
    )
    assert assigned(printed("--format", "alembic"), "revision") == f"outferry_{version}_{additions}"
    assert assigned(printed("--format", "alembic", "--inbox"), "revision") == "outferry_inbox"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--format", "goose"], "goes with --print"),
        (["--inbox", "--after", "a"], "goes with --print"),
        (["--print", "--format", "rails"], "liquibase"),
        (["--print", "--format", "goose", "--after", "a"], "alembic or django"),
        (["--print", "--format", "django", "--after", "0007_x"], "APP.MIGRATION"),
        (["--print", "--format", "django", "--after", "shop."], "APP.MIGRATION"),
        (["--print", "--format", "alembic", "--after", 'a" (head)'], "alembic heads"),
    ],
)
def test_wrong_arguments_are_refused_with_advice(arguments, advice):
    done = outferry("init", "--db", NOWHERE, *arguments, expect=2)
    assert advice in done.stderr and not done.stdout
