"""An OTLP/HTTP collector that reads requests with OpenTelemetry's own message classes."""

import base64
import json

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.brokers.webhook import Answer, Endpoint


def _ids_to_base64(fields):
    """OTLP's JSON differs from that of Protocol Buffers only in having ids in hex."""
    for name in {"traceId", "spanId", "parentSpanId"} & set(fields):
        fields[name] = base64.b64encode(bytes.fromhex(fields[name])).decode()
    return fields


def attributes_of(message):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes}


class Collector(Endpoint):
    def __init__(self, **options):
        super().__init__(lambda _: Answer(200), **options)

    def variables(self, **more):
        base = self.url().removesuffix("/events")
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": base} | {
            f"OTEL_{name}": str(value) for name, value in more.items()
        }

    def resources(self):
        for request in self.requests:
            assert request.path == "/v1/traces"
            if request.headers["Content-Type"] == "application/json":
                fields = json.loads(request.body, object_hook=_ids_to_base64)
                yield from json_format.ParseDict(fields, ExportTraceServiceRequest()).resource_spans
            else:
                yield from ExportTraceServiceRequest.FromString(request.body).resource_spans

    def spans(self):
        return [
            span for resource in self.resources() for scope in resource.scope_spans for span in scope.spans
        ]
