"""The OpenTelemetry Collector's own receiver takes the spans. scripts/matrix/collector.sh builds it."""

import json

import pytest

from harness.brokers.webhook import POISON, Endpoint
from harness.outbox import Event
from harness.process import BUILD, Server
from harness.sqlite import SqliteOutbox

TRACE, PARENT = "1a" * 16, "2b" * 8


class Receiver(Server):
    def command(self):
        return [BUILD / "collector", f"127.0.0.1:{self.port}"]

    def spans(self):
        resources = [each for line in self.log().splitlines() for each in json.loads(line)["resourceSpans"]]
        return [span for each in resources for scope in each["scopeSpans"] for span in scope["spans"]]


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_it_accepts_delivered_and_failed_sends(protocol, tmp_path):
    outbox = SqliteOutbox(tmp_path / "app.db").init()
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
    outbox.publish([Event("größe", headers=headers), Event("bad", payload=POISON, headers=headers)])
    with Receiver() as receiver, Endpoint() as endpoint:
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }
        done = outbox.run_once(endpoint.url(), env=variables, expect=3)
        spans = receiver.spans()
    assert "not exported" not in done.stderr
    assert {(span["traceId"], span["parentSpanId"], span["kind"]) for span in spans} == {(TRACE, PARENT, 4)}
    assert {(span["name"], span["status"].get("code")) for span in spans} == {
        ("send größe", None),
        ("send bad", 2),
    }
