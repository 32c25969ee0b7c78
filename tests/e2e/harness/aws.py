"""Stand-ins for AWS, and a front for them that checks what they do not: signatures and AWS's limits."""

import base64
import contextlib
import http.client
import json
import re
import sys
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path

import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

from harness.brokers import Received
from harness.brokers.webhook import Answer, Endpoint
from harness.cloud import KEY_ID, SECRET_KEY
from harness.outbox import Event
from harness.process import ROOT, TOOLS, JavaServer, Server
from harness.tokens import form_of

REGION, ACCOUNT = "eu-west-1", "123456789012"
# The rules of SendMessageBatch's and PublishBatch's references.
TEXT = re.compile("[\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]+")
ATTRIBUTE_NAME = re.compile(r"(?!aws\.|amazon\.)[\w-]+(\.[\w-]+)*", re.ASCII | re.IGNORECASE)
FIFO_ID = re.compile("[!-~]{1,128}")


class Moto(Server):
    def command(self):
        return [sys.executable, "-P", Path(__file__).with_name("moto_server.py"), self.port]


class ElasticMq(JavaServer):
    def command(self):
        settings = {
            "rest-sqs.bind-hostname": "127.0.0.1",
            "rest-sqs.bind-port": self.port,
            "node-address.port": self.port,
            "rest-stats.enabled": "false",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        return [*self.java, *options, "-cp", f"{TOOLS}/elasticmq/*", "org.elasticmq.server.Main"]


def client_of(service, port):
    settings = Config(region_name=REGION, max_pool_connections=16)
    return boto3.client(service, endpoint_url=f"http://127.0.0.1:{port}", config=settings)


@dataclass
class Entry:
    """A message in a request to SQS or SNS."""

    body: str
    attributes: dict
    group: str | None
    deduplication: str | None

    def size(self):
        named = sum(len(f"{name}String{value}".encode()) for name, value in self.attributes.items())
        return len(self.body.encode()) + named

    def is_legal(self, is_fifo):
        return (
            TEXT.fullmatch(self.body)
            and len(self.attributes) <= 10
            and all(ATTRIBUTE_NAME.fullmatch(n) and TEXT.fullmatch(v) for n, v in self.attributes.items())
            and (all(FIFO_ID.fullmatch(t or "") for t in (self.group, self.deduplication)) or not is_fifo)
        )


def signing_key_of(request, secrets, service):
    """The id of the key with which botocore would have made the request's signature, if any."""
    headers = {name.lower(): value for name, value in request.headers.items()}
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/\S+ SignedHeaders=(\S+), Signature=(\w+)"
    key_id, names, signature = re.fullmatch(pattern, headers["authorization"]).groups()
    secret, token = secrets.get(key_id, ("", None))
    signed = {name: headers[name] for name in names.split(";")}
    copy = AWSRequest(request.method, f"http://{headers['host']}{request.path}", signed, request.body)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key_id, secret), service, REGION)
    expected = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
    return key_id if signature == expected and signed.get("x-amz-security-token") == token else None


def action_of(request):
    return request.headers.get("x-amz-target", "").partition(".")[2] or form_of(request)["Action"]


def xml_error(code, message="", status=400):
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Answer(status, body=f"<ErrorResponse>{error}</ErrorResponse>".encode())


class AwsFront(Endpoint):
    """Stopping it makes the service unreachable. What the stand-in has stored stays, as it would in AWS.

    A subclass names its `scheme`, `service`, `stand_in_class` and `send_action`. It defines `entries`,
    `is_legal` and `send_some`, which takes a code for each entry of a request and fails those that have one.
    """

    null_payload = None
    url_path = url_options = ""

    def __init__(self):
        super().__init__(self._respond)
        self.stand_in = self.stand_in_class()
        # The stand-ins are not safe under requests that overlap.
        self.lock = threading.RLock()
        self._taken = {}
        self.reset()

    def reset(self):
        self.secrets = {KEY_ID: (SECRET_KEY, None)}  # by key id, with the session token
        self.used_keys = []
        self.intercept = lambda request: None  # may give an Answer in the stand-in's place
        self.failure_of = lambda entry: None  # may give the code with which one entry fails
        self.requests.clear()

    def __enter__(self):
        self.stand_in.__enter__()
        self.sqs = client_of("sqs", self.stand_in.port)
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.stand_in.__exit__()

    def url(self, port=None, origin="http://127.0.0.1"):
        endpoint = f"{origin}:{port or self.port}"
        return f"{self.scheme}://{REGION}{self.url_path}?endpoint={endpoint}&timeout=20s{self.url_options}"

    def tls_url(self, port):
        return self.url(port, "https://localhost")

    def error(self, code, message="", status=400):
        return Answer(
            status, body=json.dumps({"__type": f"com.amazonaws#{code}", "message": message}).encode()
        )

    def sends(self):
        return [request for request in self.requests if action_of(request) == self.send_action]

    def forward(self, request, body=None):
        link = http.client.HTTPConnection("127.0.0.1", self.stand_in.port, timeout=60)
        with self.lock, contextlib.closing(link):
            headers = {
                n: v for n, v in request.headers.items() if n.lower() not in ("content-length", "host")
            }
            link.request("POST", "/", body or request.body, headers)
            response = link.getresponse()
            return Answer(response.status, body=response.read())

    def _respond(self, request):
        service = "sts" if action_of(request) == "GetCallerIdentity" else self.service
        if not (key_id := signing_key_of(request, self.secrets, service)):
            return self.error("SignatureDoesNotMatch", status=403)
        self.used_keys.append(key_id)
        if answer := self.intercept(request):
            return answer
        if action_of(request) != self.send_action:
            return self.forward(request)
        if not 1 <= len(self.entries(request)) <= 10 or not self.is_legal(request):
            return self.error("InvalidParameterValue", "the request breaks a limit")
        codes = [self.failure_of(entry) for entry in self.entries(request)]
        return self.send_some(request, codes) if any(codes) else self.forward(request)

    def new_queue(self, is_fifo):
        name = f"topic-{uuid.uuid4().hex[:12]}" + ".fifo" * is_fifo
        with self.lock:
            self.sqs.create_queue(QueueName=name, Attributes={"FifoQueue": "true"} if is_fifo else {})
        return name

    def messages(self, queue):
        """Empties the queue, and gives all that it has held, as boto3 does."""
        taken = self._taken.setdefault(queue, [])
        with self.lock:
            url = self.sqs.get_queue_url(QueueName=queue)["QueueUrl"]
            wanted = {"MessageAttributeNames": ["All"], "AttributeNames": ["All"], "MaxNumberOfMessages": 10}
            while page := self.sqs.receive_message(QueueUrl=url, **wanted).get("Messages"):
                taken += page
                handles = [
                    {"Id": str(n), "ReceiptHandle": one["ReceiptHandle"]} for n, one in enumerate(page)
                ]
                self.sqs.delete_message_batch(QueueUrl=url, Entries=handles)
        return list(taken)

    def received(self, topic):
        return [as_received(topic, message) for message in self.messages(topic)]

    def count(self, topic):
        return len(self.messages(topic))

    def poison(self, topic, key):
        return Event(topic, key, b"x" * (1 << 20), content_type="text/plain")


def _documented_decoder():
    """The function with which the manual tells consumers to get a message's attributes and payload."""
    names = {"json": json, "base64": base64}
    exec((ROOT / "docs/sinks/sqs.md").read_text().split("```python")[1].split("```")[0], names)
    return names["decode"]


decode = _documented_decoder()


def as_received(topic, message):
    return Received.from_attributes(topic, *decode(message))
