"""Moto in place of SNS. Each topic delivers raw messages to a queue of its name, which boto3 reads back."""

import re
from urllib.parse import urlencode

from harness.aws import ACCOUNT, REGION, AwsFront, Entry, Moto, client_of, xml_error
from harness.brokers.webhook import Answer
from harness.tokens import form_of

MEMBER = "PublishBatchRequestEntries.member."


def members_of(request):
    members = {}
    for name, value in form_of(request).items():
        if name.startswith(MEMBER):
            number, _, field = name.removeprefix(MEMBER).partition(".")
            members.setdefault(number, {})[field] = value
    return list(members.values())


class Sns(AwsFront):
    scheme = service = "sns"
    stand_in_class, send_action = Moto, "PublishBatch"
    url_options = f"&account={ACCOUNT}"
    # A topic's default, which moto does not let us raise.
    max_payload_bytes = 190_000
    error = staticmethod(xml_error)

    def new_topic(self, is_fifo=True):
        name, sns = self.new_queue(is_fifo), client_of("sns", self.stand_in.port)
        with self.lock:
            topic = sns.create_topic(Name=name, Attributes={"FifoTopic": "true"} if is_fifo else {})
            queue, raw = f"arn:aws:sqs:{REGION}:{ACCOUNT}:{name}", {"RawMessageDelivery": "true"}
            sns.subscribe(TopicArn=topic["TopicArn"], Protocol="sqs", Endpoint=queue, Attributes=raw)
        return name

    def entries(self, request):
        return [
            Entry(
                member.get("Message", ""),
                {
                    value: member.get(field.removesuffix("Name") + "Value.StringValue", "")
                    for field, value in member.items()
                    if field.endswith(".Name")
                },
                member.get("MessageGroupId"),
                member.get("MessageDeduplicationId"),
            )
            for member in members_of(request)
        ]

    def is_legal(self, request):
        entries, is_fifo = self.entries(request), form_of(request)["TopicArn"].endswith(".fifo")
        return (
            all(one.is_legal(is_fifo) for one in entries) and sum(one.size() for one in entries) <= 256 << 10
        )

    def send_some(self, request, codes):
        pairs = list(zip(members_of(request), codes, strict=True))
        form = {name: value for name, value in form_of(request).items() if not name.startswith(MEMBER)}
        kept = [member for member, code in pairs if not code]
        for number, member in enumerate(kept, 1):
            form |= {f"{MEMBER}{number}.{field}": value for field, value in member.items()}
        answer = self.forward(request, urlencode(form).encode()).body.decode() if kept else ""
        passed = "".join(re.findall("<Successful>.*</Successful>", answer, re.DOTALL))
        failed = "".join(
            f"<member><Id>{m['Id']}</Id><Code>{code}</Code></member>" for m, code in pairs if code
        )
        result = f"<PublishBatchResult>{passed}<Failed>{failed}</Failed></PublishBatchResult>"
        return Answer(200, body=f"<PublishBatchResponse>{result}</PublishBatchResponse>".encode())


BROKER = Sns
