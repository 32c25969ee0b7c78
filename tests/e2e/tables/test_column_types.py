"""The types that a role accepts, and payloads across a change of type."""

import pytest

from harness.table import MINIMAL, Table, minimal_row, refusal, sent


def with_payload(type_):
    return MINIMAL.replace("payload {json}", f"payload {type_}")


@pytest.mark.parametrize(
    ("column", "type_"),
    [("payload", "integer[]"), ("payload", "tsvector"), ("aggregate_id", "point"), ("topic", "text[]")],
)
def test_a_type_that_no_role_takes_is_refused_by_name(postgres, column, type_):
    Table(postgres, MINIMAL)
    postgres.sql(f"ALTER TABLE outbox ALTER {column} TYPE {type_} USING NULL")
    line = refusal(postgres)
    assert f'"{column}"' in line and f"is {type_}, but" in line and "change this one's type" in line


def test_a_mysql_geometry_is_refused_and_its_enums_and_bits_are_text(mysql):
    columns = "id {serial}, topic enum('orders', 'b'), aggregate_id bit(8), payload longtext, place point"
    Table(mysql, columns + ", published bit(1) NOT NULL DEFAULT 0").add(minimal_row(key=65))
    assert "is point, but" in refusal(mysql, "--column", "payload=place")
    assert [(line["topic"], line["key"]) for line in sent(mysql)] == [("orders", "65")]
    assert sent(mysql) == []


def test_large_objects_are_sent_as_their_bytes(postgres, stream):
    table = Table(postgres, with_payload("oid"), "--max-event-bytes", "1MB")
    payloads = [b'{"n":1}', bytes(range(256)) * 2000, b"", b"x" * (2 << 20)]
    insert = f"INSERT INTO outbox (topic, payload) VALUES ('{stream.topic}', "
    for payload in payloads:
        postgres.sql(insert + "lo_from_bytea(0, %s))", payload)
    postgres.sql(f"{insert} 7); {insert} NULL)")
    postgres.run_once(stream.url, expect=3)
    assert [event.payload for event in stream.broker.received(stream.topic)] == [*payloads[:3], None]
    errors = {event["id"]: event["last_error"] for event in postgres.dead()}
    assert "over the limit" in errors["4"] and "missing large object" in errors["5"]
    assert table.unpublished() == [4, 5]
    assert "--mode poll" in refusal(postgres, "--mode", "cdc")


CHANGES = {
    "postgres": [
        "ALTER TABLE outbox ALTER payload TYPE bytea USING ''",
        "ALTER TABLE outbox ALTER payload TYPE text USING ''",
    ],
    "mysql": ["ALTER TABLE outbox MODIFY payload longblob", "ALTER TABLE outbox MODIFY payload longtext"],
}


@pytest.mark.parametrize("database", ["postgres", "mysql"], indirect=True)
def test_payloads_survive_a_change_of_type_under_a_running_relay(database, stream):
    table = Table(database, with_payload("text"))
    written = []
    with database.relay(stream.url) as relay:
        relay.wait_until_leading()
        for alter, payload in zip(CHANGES[table.engine] * 2, [b"\x00\xff\x80", "\\x41 é"] * 2, strict=True):
            with database.connect() as connection:
                connection.cursor().execute("DELETE FROM outbox")
                connection.cursor().execute(alter)
                table.insert(connection, {"topic": stream.topic, "payload": payload})
                connection.commit()
            written.append(payload if isinstance(payload, bytes) else payload.encode())
            relay.wait_for(lambda: not table.unpublished(), "the mark")
    assert (
        list({event.id: event.payload for event in stream.broker.received(stream.topic)}.values()) == written
    )
