"""Headers as frameworks write them, and what a mapping can take from them or do with them."""

import json

import pytest

from harness.relay import outferry
from harness.table import MINIMAL, Table, minimal_row, refusal, sent

COLUMNS = MINIMAL + ", headers text"


def with_headers(headers, topic="orders", **more):
    return minimal_row(topic, headers=headers if isinstance(headers, str) else json.dumps(headers), **more)


@pytest.mark.parametrize("sink", ["kafka", "nats", "rabbitmq", "redis", "webhook"])
@pytest.mark.parametrize("more", [(), ("--cloudevents", "binary")], ids=["plain", "cloudevents"])
def test_no_header_of_a_frameworks_kills_an_event(sqlite, brokers, sink, more):
    broker = brokers(sink)
    topic = broker.new_topic()
    stored = [
        {"ID": "0001"},
        {"type": "OrderPaid", "Content-Type": "a/b", "x-delay": "1", "ce_id": "2", "ce-id": "3", "key": "4"},
        "[ ]",
        '{"opts": {"x": [1.50,\n "a b"]}}',
        {"X-Message-Stamp-App\\Bus Name": "[{}]"},
    ]
    Table(sqlite, COLUMNS).add(*(with_headers(headers, topic) for headers in stored))
    sqlite.run_once(broker.url(), *more)
    received = broker.received(topic)
    assert [event.id for event in received] == ["1", "2", "3", "4", "5"]
    own = [{name.lower(): value for name, value in event.headers.items()} for event in received]
    assert own[0]["x-id"] == "0001" and own[3]["opts"] == '{"x":[1.50,"a b"]}'
    assert set(stored[1].values()) <= set(own[1].values()) and "[{}]" in own[4].values()


def test_headers_are_dropped_and_renamed_whatever_their_letter_case(database):
    Table(database, COLUMNS).add(
        with_headers({"X-Stamp-A\\B": "1", "x-stamp-c": "2", "ID": "3", "keep": "4"})
    )
    [line] = sent(database, "--drop-headers", "x-stamp-*,none", "--rename-header", "id=Source-Id")
    assert line["headers"] == {"Source-Id": "3", "keep": "4"}


def test_a_new_name_that_the_sink_would_refuse_is_refused_at_start(sqlite, brokers):
    Table(sqlite, COLUMNS)
    for arguments in (("--rename-header", "a=id"), ("--map-topic", "a=b c"), ("--map-topic", "a=")):
        assert arguments[0] in sqlite.run_once(brokers("kafka").url(), *arguments, expect=2).stderr


def test_the_key_topic_and_type_come_from_headers(database):
    roles = ("--from-header=key=PARTITION_ID", "--from-header=topic=to", "--from-header=type=event-type")
    table = Table(database, "id {serial}, payload {json}, headers text, published_at {time} NULL", *roles)
    headers = [
        {"PARTITION_ID": 42, "to": "orders", "Event-Type": "paid"},
        {"to": "bills"},
        {"PARTITION_ID": "x"},
    ]
    table.add(*({"payload": "1", "headers": json.dumps(own)} for own in headers))
    assert [(line["topic"], line["key"], line.get("type")) for line in sent(database, expect=3)] == [
        ("orders", "42", "paid"),
        ("bills", None, None),
    ]
    assert [(event["key"], event["last_error"]) for event in database.dead()] == [
        ("x", "the topic is empty or null")
    ]


def test_a_role_from_a_header_needs_a_column_of_headers(sqlite):
    Table(sqlite, MINIMAL)
    assert "is: headers" in refusal(sqlite, "--from-header", "key=k")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_config_translates_topics_and_filters_rows(sqlite, tmp_path, newline):
    topics = ["/topic/Orders.v1", "App\\Bill-Paid", "other", "local"]
    Table(sqlite, COLUMNS).add(*(with_headers({"a.B": "1", "c": "2"}, topic) for topic in topics))
    config = tmp_path / "outferry.toml"
    text = f"""db = "{sqlite.url}"
        to = "stdout:"
        table = "outbox"
        topic_template = "prod.{{topic}}"
        where_not = {{ topic = ["local", "x"] }}
        drop_headers = ["c"]
        rename_headers = {{ "a.B" = "ab" }}
        [topic_map]
        "/topic/Orders.v1" = "orders"
        'App\\Bill-Paid' = "bills"
        """
    config.write_text(text, newline=newline)
    lines = [json.loads(line) for line in outferry("run", "--once", "--config", config).stdout.splitlines()]
    assert [line["topic"] for line in lines] == ["prod.orders", "prod.bills", "prod.other"]
    assert lines[0]["headers"] == {"ab": "1"}
