"""ElasticMQ in place of SQS, read back by boto3."""

import json

from harness.aws import AwsFront, ElasticMq, Entry
from harness.brokers.webhook import Answer


class Sqs(AwsFront):
    scheme = service = "sqs"
    stand_in_class, send_action = ElasticMq, "SendMessageBatch"
    # ElasticMQ has SQS's former limit of 256 kB.
    max_payload_bytes = 190_000

    def new_topic(self, is_fifo=True):
        return self.new_queue(is_fifo)

    def entries(self, request):
        return [
            Entry(
                entry["MessageBody"],
                {name: one["StringValue"] for name, one in entry["MessageAttributes"].items()},
                entry.get("MessageGroupId"),
                entry.get("MessageDeduplicationId"),
            )
            for entry in json.loads(request.body)["Entries"]
        ]

    def is_legal(self, request):
        entries, is_fifo = self.entries(request), json.loads(request.body)["QueueUrl"].endswith(".fifo")
        return all(one.is_legal(is_fifo) for one in entries) and sum(one.size() for one in entries) <= 1 << 20

    def send_some(self, request, codes):
        call = json.loads(request.body)
        pairs = list(zip(call["Entries"], codes, strict=True))
        call["Entries"] = [entry for entry, code in pairs if not code]
        answer = json.loads(self.forward(request, json.dumps(call).encode()).body) if call["Entries"] else {}
        answer["Failed"] = [{"Id": entry["Id"], "Code": code} for entry, code in pairs if code]
        return Answer(200, body=json.dumps(answer).encode())


BROKER = Sqs
