"""What `check` and the start of `run` make of a table's defaults and rows, and what `prune` then refuses."""

import pytest

from harness.table import (
    MINIMAL,
    TYPED,
    Table,
    minimal_row,
    numbers,
    refusal,
    report,
    sent,
    typed_row,
    utc,
    warnings,
)

UNMARKED = "id {serial}, topic text, aggregate_id text, payload {json}, created_at {time} NULL DEFAULT {now}"


def doubts(database, *arguments):
    """The warnings of `check` that are not about indexes, which the start of `run` must log too."""
    found = [line.split(None, 2)[2] for line in warnings(database, *arguments) if "no index" not in line]
    log = database.run_once("stdout:", *arguments).stderr
    assert all(line[:60] in log for line in found), log
    return "\n".join(found)


def prune(database, expect=0):
    return database.command("prune", "--table", "outbox", "--older-than", "now", expect=expect)


def test_a_table_that_is_as_it_seems_raises_no_doubt(database):
    Table(database, MINIMAL).add(minimal_row(), minimal_row(published_at=utc()))
    assert doubts(database) == ""


def test_a_status_value_that_matches_nothing(database):
    table = Table(
        database, UNMARKED + ", status varchar(10) DEFAULT 'PENDING'", "--column", "published=status"
    )
    values = ("--published-value", "sent", "--unpublished-value")
    assert '"PENDING"' in doubts(database, *values, "waiting"), "the default alone tells"
    table.add(minimal_row(status="QUEUED"))
    assert '"QUEUED"' in doubts(database, *values, "waiting")
    assert doubts(database, *values, "PENDING") == ""


def test_a_mark_that_is_set_on_insert_is_reported_and_stops_pruning(database):
    table = Table(database, UNMARKED + ", published_at {time} NULL DEFAULT {now}")
    table.add(minimal_row(created_at=utc(days=-1)))
    assert "a new row counts as published" in doubts(database)
    assert "may never have been sent" in prune(database, expect=2).stderr
    assert table.values("id") == [1]


def test_a_mark_that_the_application_sets_on_insert_is_reported(database):
    moment = utc(days=-1) + ".123"
    table = Table(database, MINIMAL)
    table.add(minimal_row(created_at=moment, published_at=moment))
    assert "seems to be set on insert" in doubts(database)
    prune(database, expect=2)
    assert table.values("id") == [1]


def test_an_integer_status_with_other_values_needs_its_values_named(database):
    table = Table(database, UNMARKED + ", status integer NOT NULL")
    table.add(*(minimal_row(n=n, status=n, created_at=utc(days=-1)) for n in (1, 2, 3)))
    assert "--unpublished-value" in refusal(database)
    database.run_arguments += ("--column", "published=status")
    assert "--unpublished-value" in refusal(database)
    assert numbers(sent(database, "--unpublished-value", "1", "--published-value", "2")) == [1]
    prune(database)
    assert table.values("status") == [3]


def test_an_integer_status_that_has_only_ones_is_not_pruned_on_a_guess(database):
    table = Table(database, UNMARKED + ", status integer NOT NULL", "--column", "published=status")
    table.add(minimal_row(status=1, created_at=utc(days=-1)))
    assert "is taken as 0 for waiting" in doubts(database)
    prune(database, expect=2)
    table.add(minimal_row(status=0))
    assert len(sent(database)) == 1 and doubts(database) == ""


@pytest.mark.parametrize(
    ("created_at", "doubt"),
    [(utc(hours=5), "in the future"), ("1975-01-01 00:00:00", "as far back as 1975")],
    ids=["future", "past"],
)
def test_times_far_from_now(database, created_at, doubt):
    Table(database, MINIMAL).add(minimal_row(created_at=created_at))
    assert doubt in doubts(database)


def test_an_order_column_that_ties_within_a_key(database):
    table = Table(database, TYPED)
    table.add(*(typed_row(key=key, created_at="2024-05-01 10:00:00") for key in "ab"))
    assert "does not order them" not in doubts(database)
    table.add(typed_row(key="a", created_at="2024-05-01 10:00:00"))
    assert "does not order them" in doubts(database)


@pytest.mark.parametrize(
    ("column", "doubt", "role"),
    [
        ("status varchar(10)", "a status", "published"),
        ("available_at {time} NULL", "a due time", "due_at"),
        ("abandoned_at {time} NULL", "the mark of a row", "abandoned_at"),
        ("metadata {json}", "headers", "headers"),
    ],
)
def test_an_unmapped_column_that_looks_important(database, column, doubt, role):
    Table(database, f"{MINIMAL}, {column}")
    assert f"looks like {doubt}" in doubts(database)
    assert doubts(database, "--column", f"{role}=") == ""


def test_a_filter_that_passes_no_row(database):
    Table(database, MINIMAL).add(minimal_row())
    assert "passes `where`" in doubts(database, "--where", "topic=order")


def test_text_payloads_that_may_name_large_objects(postgres):
    Table(postgres, MINIMAL.replace("{json}", "text"))
    postgres.sql("INSERT INTO outbox (topic, payload) VALUES ('t', lo_from_bytea(0, 'x')::text)")
    assert "@Lob" in doubts(postgres)


def test_check_shows_the_next_message_and_its_payload_only_when_asked(database):
    table = Table(database, MINIMAL + ", headers text, due {time} NULL", "--column", "due_at=due")
    headers = '{"tenant": "acme", "Authorization": "hunter2"}'
    table.add(
        minimal_row(n=1, published_at=utc()),
        minimal_row(n=2, due=utc(days=1)),
        minimal_row(key="k3", n=987654, headers=headers, created_at="2024-05-01 10:00:00"),
        minimal_row(n=4),
    )
    arguments = ("--topic-template", "prod.{topic}", "--header", "fixed=hunter3")
    text = report(database, *arguments)
    lines = (
        "id: 3",
        "topic: prod.orders",
        'key: "k3"',
        "header tenant: acme",
        "created at: 2024-05-01T10:00:00",
    )
    assert all(line in text for line in (*lines, "2 waiting, and 1 not yet due", "due_at = due")), text
    assert "987654" not in text and "hunter" not in text
    assert "987654" in report(database, "--show-payload")
    assert table.unpublished() == [2, 3, 4]


def test_check_says_that_the_sampled_row_would_be_dead(database, brokers):
    Table(database, MINIMAL).add(minimal_row(topic="/topic/orders"))
    to = brokers("kafka").url()
    assert "--map-topic" in report(database, to=to)
    assert "would be dead" not in report(database, "--map-topic", "/topic/orders=orders", to=to)
