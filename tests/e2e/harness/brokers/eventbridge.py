"""Moto in place of EventBridge. A rule sends each source to a queue of its name, which boto3 reads back."""

import base64
import json
from datetime import datetime

from harness.aws import ACCOUNT, REGION, AwsFront, Moto, client_of
from harness.brokers import Received
from harness.brokers.webhook import Answer

BUS = "shop"


class EventBridge(AwsFront):
    scheme, service, url_path = "eventbridge", "events", f"/{BUS}"
    stand_in_class, send_action = Moto, "PutEvents"

    def __enter__(self):
        super().__enter__()
        self.events = client_of("events", self.stand_in.port)
        self.events.create_event_bus(Name=BUS)
        return self

    def new_topic(self, detail=None):
        name = self.new_queue(is_fifo=False)
        pattern = json.dumps({"source": [name]} | ({"detail": detail} if detail else {}))
        with self.lock:
            self.events.put_rule(Name=name, EventBusName=BUS, EventPattern=pattern)
            target = {"Id": "queue", "Arn": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{name}"}
            self.events.put_targets(Rule=name, EventBusName=BUS, Targets=[target])
        return name

    def entries(self, request):
        return json.loads(request.body)["Entries"]

    def is_legal(self, request):
        def integer(digits):
            integers.append(int(digits))

        size, integers = 0, []
        for entry in self.entries(request):
            size += 14 + len(f"{entry['Source']}{entry['DetailType']}{entry['Detail']}".encode())
            if len(entry["DetailType"]) > 128 or not isinstance(
                json.loads(entry["Detail"], parse_int=integer), dict
            ):
                return False
        return size < 1_000_000 and all(-(2**63) <= number < 2**63 for number in integers)

    def send_some(self, request, codes):
        kept = [entry for entry, code in zip(self.entries(request), codes, strict=True) if not code]
        answer = self.forward(request, json.dumps({"Entries": kept}).encode()) if kept else None
        passed = json.loads(answer.body)["Entries"] if answer else []
        results = [{"ErrorCode": code} if code else passed.pop(0) for code in codes]
        return Answer(200, body=json.dumps({"Entries": results}).encode())

    def received(self, topic):
        return [_received(json.loads(message["Body"])) for message in self.messages(topic)]


def _received(event):
    detail = event["detail"]
    payload = detail["payload"].encode() if "payload" in detail else None
    return Received(
        id=detail["id"],
        topic=event["source"],
        key=detail.get("key"),
        payload=base64.b64decode(detail["payload_base64"]) if "payload_base64" in detail else payload,
        type=detail.get("type"),
        content_type=detail.get("content_type"),
        created_at=detail.get("created_at") and datetime.fromisoformat(detail["created_at"]),
        headers=detail["headers"],
    )


BROKER = EventBridge
