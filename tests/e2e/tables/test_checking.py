"""What `check` finds in a user's table, and what the relay refuses."""

import pytest

from harness.table import MINIMAL, TYPED, Table, minimal_row, refusal, sent, typed_row, warnings


def apply_fix(database, warning):
    database.sql(warning.split("run: ")[1])


@pytest.mark.parametrize("marker", ["published_at {time} NULL", "published boolean"])
def test_a_missing_index_is_reported_with_the_statement_that_adds_it(database, marker):
    Table(database, MINIMAL.replace("published_at {time} NULL", marker), name="Out box")
    [warning] = warnings(database)
    assert "no index" in warning
    # The relay adds nothing itself.
    sent(database)
    assert warnings(database) == [warning]
    apply_fix(database, warning.replace("CONCURRENTLY ", ""))
    assert warnings(database) == []


def test_an_order_that_can_tie_is_reported_with_a_fix_that_is_then_used(database):
    table = Table(database, TYPED)
    [warning] = [line for line in warnings(database) if "tie or invert" in line]
    if table.engine == "sqlite":
        database.run_arguments += ("--column", warning.split("--column ")[1])
    else:
        apply_fix(database, warning)
    assert not any("tie or invert" in line for line in warnings(database))
    rows = [typed_row(created_at=f"2024-01-0{day} 00:00:00") for day in (3, 2, 1)]
    table.add(*rows)
    assert [line["id"] for line in sent(database)] == [row["id"] for row in rows]


def test_a_cached_sequence_and_a_missing_key_are_reported(postgres):
    Table(postgres, MINIMAL.replace("{serial}", "bigint GENERATED ALWAYS AS IDENTITY (CACHE 10)"))
    key, _index, cache = warnings(postgres)
    assert "no primary key" in key
    apply_fix(postgres, cache)
    assert len(warnings(postgres)) == 2


def test_ids_that_come_back_are_reported(sqlite):
    Table(sqlite, MINIMAL.replace("{serial}", "integer PRIMARY KEY"))
    assert any("drop as a duplicate" in line for line in warnings(sqlite))


def test_a_mark_that_cannot_be_null_is_refused_rather_than_never_found(database):
    table = Table(database, MINIMAL.replace("published_at {time} NULL", "published_at bigint NOT NULL"))
    table.add(minimal_row(published_at=0))
    assert "is NOT NULL" in refusal(database)
    assert len(sent(database, "--column", "published_at=", "--column", "published=published_at")) == 1


def test_deleting_does_not_pass_over_a_column_that_may_be_the_mark(sqlite):
    table = Table(sqlite, MINIMAL.replace("published_at", "sent_at"), "--after-publish", "delete")
    table.add(minimal_row(sent_at="2020-01-01"), minimal_row())
    assert "--column published_at=sent_at" in refusal(sqlite)
    assert [line["id"] for line in sent(sqlite, "--column", "published_at=sent_at")] == ["2"]
    assert [line["id"] for line in sent(sqlite, "--column", "published_at=")] == ["1"]


def test_a_missing_table_or_column_or_a_view_is_refused_before_a_pipeline_exists(database):
    table = Table(database, MINIMAL)
    table.add(minimal_row())
    database.sql("CREATE VIEW seen AS SELECT * FROM outbox")
    assert "there is no table nowhere" in refusal(database, "--table", "nowhere")
    assert "there is no table" in refusal(database, "--table", "outbox; DROP TABLE outbox")
    assert "is not a" in refusal(database, "--table", "seen")
    assert 'no column "body"' in refusal(database, "--column", "payload=body")
    assert "needs an integer" in refusal(database, "--column", "attempts=topic")
    assert "can have no other role" in refusal(database, "--column", "published_at=created_at")
    assert (table.unpublished(), database.status()) == ([1], {})


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("--table", '"unclosed'), "SCHEMA.NAME"),
        (("--table", "a.b.c"), "SCHEMA.NAME"),
        (("--column", "paylod=x"), 'nearest is "payload"'),
        (("--published-value", "x"), "needs unpublished_value"),
        (("--topics", "orders"), "never sent"),
        (("--start", "now"), "mark them"),
        (("--shards", 2), "one reader"),
    ],
)
def test_a_setting_that_cannot_work(sqlite, arguments, advice):
    Table(sqlite, MINIMAL)
    assert advice in refusal(sqlite, *arguments)


def test_a_database_without_outferrys_tables_is_told_to_init(postgres_server):
    database = postgres_server.new_outbox()
    Table(database, MINIMAL)
    assert "outferry init" in refusal(database)


def test_a_table_whose_rows_cannot_be_told_apart_is_refused(sqlite):
    Table(sqlite, TYPED.replace(" PRIMARY KEY", ""))
    assert "no primary key" in refusal(sqlite)


def test_a_null_key_stops_the_relay_with_its_cause(sqlite):
    table = Table(sqlite, TYPED)
    table.add(typed_row(id=None))
    assert (
        "null or unusable key (id)" in sqlite.run_once("stdout:", "--stall-timeout", "500ms", expect=1).stderr
    )
    assert table.unpublished() == [None]


def test_a_role_that_cannot_mark_sends_nothing(postgres):
    Table(postgres, MINIMAL).add(minimal_row())
    role = f"reader_{postgres.database}"
    postgres.sql(f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA outferry TO {role}")
    postgres.sql(f"GRANT ALL ON ALL TABLES IN SCHEMA outferry TO {role}; GRANT SELECT ON outbox TO {role}")
    postgres.url = postgres.server.url(postgres.database, user=role)
    assert "GRANT" in refusal(postgres)
    postgres.sql(f"GRANT UPDATE (published_at) ON outbox TO {role}")
    assert len(sent(postgres)) == 1


def test_a_table_without_transactions_is_refused(mysql):
    Table(mysql, MINIMAL, options="ENGINE = MyISAM")
    assert "InnoDB" in refusal(mysql)
