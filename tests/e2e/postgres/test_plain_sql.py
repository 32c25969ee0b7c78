"""What docs/writing-events.md says of plain SQL. The tests with real drivers are in tests/matrix/sql."""

import base64
import json
import re

import psycopg
import pytest

from harness.brokers.jsonl import read_lines
from harness.postgres import Postgres
from harness.snippets import snippets

JSON = r'{"path":  "C:\\new", "n": 1.10}'


@pytest.mark.parametrize("heading", ["JDBC", "Go"])
def test_the_documented_statements_deliver_text_unchanged(postgres, heading, tmp_path):
    for snippet in snippets("docs/writing-events.md", "sql", heading):
        payload = base64.b64encode(JSON.encode()).decode() if "base64" in snippet.code else JSON
        values = ("orders", "k", payload, "paid", json.dumps({"version": "2"}), "text/json")
        postgres.sql(re.sub(r"\$\d|\?", "%s", snippet.code), *values)
    postgres.run_once(f"file:{tmp_path}/sent")
    sent = [(m.key, m.payload, m.type, m.headers, m.content_type) for m in read_lines(tmp_path / "sent")]
    assert sent == [("k", JSON.encode(), "paid", {"version": "2"}, "text/json")] * 2


def test_publish_takes_autocommit_and_an_empty_topic_which_then_holds_its_key(postgres):
    with postgres.connect(autocommit=True) as connection:
        for topic, key in [("orders", "a"), ("", "b"), ("orders", "b")]:
            connection.execute("SELECT outferry.publish(%s, %s, '{}')", [topic, key])
    assert json.loads(postgres.run_once("stdout:", expect=3).stdout)["key"] == "a"
    assert postgres.has_counts(dead=1, held=1)


def test_serialize_is_limited_by_the_servers_lock_table():
    publish = (
        "SELECT count(outferry.publish('t', n::text, '{}', serialize => true)) FROM generate_series(1, %s) n"
    )
    # A server of its own, with the default size, since a full lock table can fail other sessions.
    with Postgres(max_connections=100) as server:
        outbox = server.new_outbox().init()
        assert outbox.sql(publish, 5_000) == [(5_000,)]
        with pytest.raises(psycopg.errors.OutOfMemory, match="out of shared memory"):
            outbox.sql(publish, 20_000)
